"""Published equations as protocols of a study, each beside a refit at its times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from obsval._data.pilot import Pilot
from obsval._errors import InputError
from obsval._model import Floats, Mask, Protocol
from obsval._protocol.doubts import off_time
from obsval._protocol.fitted import FittedProtocol
from obsval._protocol.published import PublishedEquation
from obsval._protocol.training import Readings
from obsval._resampling.parallel import one_thread
from obsval._resampling.scores import mean_statistic
from obsval._results.equations import EquationScore
from obsval._validation.held_out import HeldOutAssessment, PilotStudy
from obsval._validation.study import BaseStudy
from obsval._validation.usable import without_reasons


@dataclass(frozen=True, eq=False)
class Equations:
    """The `study` has only the units for which every equation gives a number, so that all scores are of the same."""

    study: PilotStudy
    protocols: tuple[Protocol, ...]

    @classmethod
    def open(cls, study: BaseStudy, texts: Sequence[str]) -> Self:
        if not isinstance(study, PilotStudy):
            raise InputError(
                "`equation=` is scored on units whose true target is known, so it needs a dense pilot."
            )
        _refuse_combinations(study)
        data = study.data.targets[0]
        pilot = study.pilot
        protocols = []
        reasons = np.full(len(pilot.units), "", dtype=object)
        for text in texts:
            equation = PublishedEquation.parse(text, pilot.scopes, study.covariates)
            actions = equation.actions(pilot.scopes, study.noise)
            protocols.append(Protocol(text, actions))
            observation, readings = data.read(actions)
            values = equation(observation, readings)
            reasons = np.where(reasons == "", why_none(np.isnan(values), readings), reasons)
            if data.target.is_yes_or_no(data.truths) and ((values < 0) | (values > 1)).any():
                raise InputError(
                    f'The target is a yes or no, so the equation "{text}" must give a probability, or be true or '
                    "false itself. Add its comparison, such as > 100."
                )
        if (reasons == "").all():
            return cls(study, tuple(protocols))
        if (reasons != "").mean() > 0.9:
            raise InputError(
                f"An equation gives no estimate for nearly all units ({reasons[reasons != ''][0]})."
            )
        return cls.open(PilotStudy(with_estimates(pilot, reasons), study.targets, study.options), texts)

    def among(self, others: Sequence[Protocol]) -> tuple[Protocol, ...]:
        """The equations, then a refit for those whose times none of the others has, then the others."""
        refits = {
            tuple(one.actions): Protocol(
                f"refit {self.study.timeline.spell(one.actions)}", tuple(one.actions)
            )
            for one in self.protocols
            if all(tuple(one.actions) != other.actions for other in others)
        }
        return (*self.protocols, *refits.values(), *others)

    def notes(self) -> list[str]:
        study = self.study
        return [note for one in self.protocols for note in off_time(study.pilot, study.timeline, one.actions)]

    def scores(self, assessment: HeldOutAssessment) -> tuple[EquationScore, ...]:
        truths = self.study.data.targets[0].truths
        entries = {entry.protocol.actions: at for at, entry in enumerate(assessment.entries)}
        found = []
        for at, protocol in enumerate(self.protocols):
            estimates = assessment.replay(0, at).estimates
            errors = estimates[0] - truths
            relative = self._mean_interval(errors / truths) if truths.min() > 0 else None
            refit = entries[tuple(protocol.actions)]
            found.append(
                EquationScore(
                    name=protocol.name,
                    refit=assessment.entries[refit].protocol.name,
                    bias_interval=self._mean_interval(errors),
                    relative_bias_interval=relative,
                    refit_gain_interval=self._relative_gain(assessment.replay(0, refit).estimates, estimates),
                )
            )
        return tuple(found)

    def _relative_gain(self, first: Floats, second: Floats) -> tuple[float, float] | None:
        """The interval of what the first estimates gain on the second, with each error over its true value."""
        if not self.study.data.targets[0].is_relative:
            return None
        return self.study.scorers[0].relative_difference(first, second).interval

    def _mean_interval(self, errors: Floats) -> tuple[float, float]:
        units = self.study.data.units
        return mean_statistic(errors, units.weights, units.groups).interval

    @one_thread()
    def to_save(self, assessment: HeldOutAssessment, are_alone: bool) -> FittedProtocol | None:
        """The recommended equation, or the best if no protocol was asked for; with the promise of its own errors."""
        rows = assessment.targets[0].protocols[: len(self.protocols)]
        choice = assessment.choice
        if choice >= len(rows):
            if not are_alone:
                return None
            choice = int(np.argmin([np.inf if row.held_out is None else row.held_out.rmse for row in rows]))
        estimate = self.study.fits[0].estimate(self.protocols[choice].actions)[0]
        alone = replace(
            assessment, choice=choice, choices=[choice] * len(assessment.choices), estimates=[estimate]
        )
        return alone.fitted


def _refuse_combinations(study: PilotStudy) -> None:
    if study.targets[1:]:
        raise InputError(
            "An equation estimates one target, so `equation=` does not apply to several. Give one."
        )
    if study.options.resamples:
        raise InputError("`resamples=` is about model values, which an equation has none of. Leave it out.")
    if study.targets[0].is_of_states or study.pilot.setup.layout.reading not in (None, "point"):
        raise InputError(
            "An equation takes numbers that are read at single times, and not states, bins or records."
        )


def why_none(has_none: Mask, readings: Readings) -> np.ndarray:
    """For each unit, why an equation gives it no estimate; "" where it gives one."""
    causes = [~has_none, np.isnan(readings.values).any(axis=1), np.isnan(readings.covariates).any(axis=1)]
    reasons = ["", "it lacks a reading that an equation needs", "it lacks a covariate that an equation needs"]
    return np.select(causes, reasons, "an equation is not defined for its readings").astype(object)


def with_estimates(pilot: Pilot, reasons: np.ndarray) -> Pilot:
    return without_reasons(pilot, reasons, "from every score, since an equation gives them no estimate")
