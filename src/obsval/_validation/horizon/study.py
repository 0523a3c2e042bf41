"""A study of a horizon that is longer than the pilot's records, which give a model and no held-out scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from obsval._data.overview import overview
from obsval._data.short_pilot import ShortPilot
from obsval._errors import InputError
from obsval._estimation.day_fit import DayFit
from obsval._model import Floats, Target, split_covariance
from obsval._options.analysis import ScoreOptions
from obsval._protocol.fitted import FittedProtocol
from obsval._resampling.parallel import generator, one_thread
from obsval._results.comparison import Difference, PlainError, ProtocolScore, Recommendation, TargetScores
from obsval._results.horizon import OnHorizon, Outlook
from obsval._validation.candidates import Candidates, Valuation, Valued
from obsval._validation.horizon.cautions import about_fit, about_reading
from obsval._validation.horizon.errors import HorizonTarget, band
from obsval._validation.horizon.outlook import outlook
from obsval._validation.horizon.protocol import calibrated
from obsval._validation.horizon.sample import Stretches, day_sample
from obsval._validation.model_study import ModelAssessment, ModelStudy
from obsval._validation.study import Expectation, Findings, ranked_pairs

_FIT_STREAM = 23
_TIE = 0.01  # squared errors within this share of each other are as good as equal
_SHOWN_TIMES = 512  # of which a result holds the correlation


class HorizonStudy(ModelStudy):
    """Each target has a law of its own, that of the signal whose mean it is. So there is no one `model`."""

    has_quick_ranges = True

    @one_thread()
    def __init__(self, short: ShortPilot, targets: Sequence[Target], options: ScoreOptions) -> None:
        pilot = short.pilot
        self.short = short
        self.targets = tuple(targets)
        self.options = options
        self.timeline = pilot.timeline
        self.noise = options.noise or 0.0
        self.inputs = pilot.inputs
        self.setup = pilot.setup
        self.overview = overview(pilot, targets[0])
        self.reading_notes = (*pilot.notes, *about_reading(short))
        self.owners: list[HorizonTarget] = []
        self.stretches: list[Stretches] = []
        notes: list[str] = []
        for target in targets:
            is_of_values = _check_target(target, short)
            sample, stretches = day_sample(short, target, notes)
            fit = DayFit.of(sample, short.day_grid.days, generator(options.seed, _FIT_STREAM))
            owner = HorizonTarget(target, fit, self.timeline.grid, is_of_values, options.predictor == "plain")
            notes += about_fit(owner)
            self.owners.append(owner)
            self.stretches.append(stretches)
        self.source_notes = tuple(notes)

    def valuations(self, seeks_detection: bool = False) -> list[Valuation]:
        return [owner.valuation for owner in self.owners]

    def moments(self, target: Target) -> tuple[float, float]:
        owner = self.owners[self.targets.index(target)]
        return owner.mean, math.sqrt(owner.variance)

    @one_thread()
    def assess(self, candidates: Candidates) -> "HorizonAssessment":
        # A search gives the value of the best linear estimate, which need not be the one that was asked for.
        entries = [
            replace(one, values=tuple(owner.value([one.protocol.actions]) for owner in self.owners))
            if one.found
            else one
            for one in candidates.valued(self.valuations())
        ]
        return HorizonAssessment(self, candidates, entries, self._choice(entries, candidates))

    def _choice(self, entries: list[Valued], candidates: Candidates) -> int:
        """The best; or of several that are nearly so, the first of those whose range nearly ends highest."""
        tied = _nearly_highest([entry.value for entry in entries])
        lows = [
            np.mean(
                [band(owner.values(candidates.starts(entries[at].protocol))).low for owner in self.owners]
            )
            for at in tied
        ]
        return tied[_nearly_highest(lows)[0]]

    @one_thread()
    def fitted(self, entry: Valued) -> FittedProtocol:
        estimates = (
            calibrated(owner, self.short, stretches, entry.protocol.actions)
            for owner, stretches in zip(self.owners, self.stretches, strict=True)
        )
        return FittedProtocol(entry.protocol, self.setup, (), tuple(estimates))


def _nearly_highest(values: ArrayLike) -> list[int]:
    unexplained = 1 - np.asarray(values, dtype=float)
    return [int(at) for at in np.flatnonzero(unexplained <= (1 + _TIE) * unexplained.min() + 1e-12)]


def _check_target(target: Target, short: ShortPilot) -> bool:
    """Raise unless it is a mean over time. Return whether a window gives the mean of what it averages."""
    if not _is_time_average(target):
        raise InputError(
            f"A horizon beyond the pilot is for a mean or a share of time, and {target.name} is neither. The pilot "
            "shows how days are correlated, which settles the error of an average and of no other figure. Use a target "
            "such as mean or above:LEVEL, or a pilot as long as the horizon. For a total, multiply the mean's error by "
            "the horizon's length."
        )
    is_of_values = target.is_linear or short.pilot.setup.layout.reading == "record"
    if short.day_grid.grid.binned and not is_of_values:
        raise InputError(
            f"A bin's mean does not give {target.words} over a horizon. Pass `reading='record'`, which keeps all that "
            "was recorded in the bin."
        )
    return is_of_values


def _is_time_average(target: Target) -> bool:
    """Whether it is the mean of g(X) over its span, with nothing added and no factor."""
    form = target.form
    if form is None or form.offset or np.count_nonzero(form.weights) < 2 or target.grows_with_time:
        return False
    return bool(np.allclose(form.weights, target.support, rtol=1e-9, atol=0))


@dataclass(frozen=True, eq=False)
class HorizonAssessment(ModelAssessment):
    study: HorizonStudy

    def _with_evidence(self, number: int, rows: list[ProtocolScore]) -> TargetScores:
        owner = self.study.owners[number]
        target = owner.target
        protocols = []
        for entry, row in zip(self.entries, rows, strict=True):
            starts = self.candidates.starts(entry.protocol)
            _, low, high = band(np.append(row.model_value, owner.values(starts)[1:]))
            protocols.append(
                replace(
                    row, model_interval=(float(low), float(high)), plain_error=self._plain_error(owner, entry)
                )
            )
        return TargetScores(target.name, owner.mean, tuple(protocols), target.words, target.is_share)

    def _plain_error(self, owner: HorizonTarget, entry: Valued) -> PlainError | None:
        starts = self.candidates.starts(entry.protocol)
        plain = owner.plain(starts, owner.law)
        independent = owner.plain(starts, owner.fit.independent)
        if plain is None or independent is None:
            return None
        best, low, high = band(np.sqrt(plain.squared_error.mean(axis=0)))
        return PlainError(float(best), float(low), float(high), math.sqrt(independent.squared_error.mean()))

    @property
    def correlation(self) -> Floats:
        """Between the times of the first days, since those of a year would take longer than all else."""
        law = self.study.owners[0].law
        return split_covariance(law.covariance(max(_SHOWN_TIMES // law.slots, 1)))[0]

    @property
    def has_exact_values(self) -> bool:
        return len(self.valuations) == 1

    @one_thread()
    def findings(self) -> Findings:
        study = self.study
        day_grid = study.short.day_grid
        sample = study.owners[0].fit.sample
        chosen = self.entries[self.choice]
        differences = self._differences()
        is_ahead = all(one.distinguishable for one in differences if chosen.protocol.name in (one.a, one.b))
        basis = OnHorizon(
            name="a stationary model of the pilot's days",
            overview=study.overview,
            fit=partial(study.fitted, chosen),
            days=day_grid.days,
            pilot_days=sample.days,
            groups=sample.group_count,
            day=day_grid.day,
            is_calendar_day=day_grid.is_calendar_day,
            look_out=self._outlook,
        )
        return Findings(
            units=len(study.short.pilot.units),
            subjects=len(set(study.short.pilot.subjects)),
            differences=differences,
            recommendation=Recommendation(
                "no other is more than slightly better under the model", is_ahead, None
            ),
            alongside=None,
            basis=basis,
        )

    def _differences(self) -> tuple[Difference, ...]:
        """Each version of the law scores both protocols, so what the pilot leaves open for both cancels."""
        owner = self.study.owners[0]
        names = [entry.protocol.name for entry in self.entries]
        values = [owner.values(self.candidates.starts(entry.protocol)) for entry in self.entries]
        best = [entry.values[0] for entry in self.entries]
        differences = []
        for a, b in ranked_pairs(best):
            gap, low, high = map(float, band(np.append(best[a] - best[b], (values[a] - values[b])[1:])))
            differences.append(Difference(names[a], names[b], gap, low, high, low > 1e-6))
        return tuple(differences)

    @one_thread()
    def _outlook(self) -> Outlook:
        return outlook(self.study.owners[0], self.candidates.starts(self.entries[self.choice].protocol))

    def expectations(self) -> list[Expectation]:
        """An error to reach is that of the plain estimate, which is what a study of whole days reports."""
        found = []
        for owner, scores in zip(self.study.owners, self.targets, strict=True):
            row = scores.protocols[self.choice]
            assert row.model_interval is not None
            sd = math.sqrt(owner.variance)
            plain = row.plain_error or PlainError(sd, sd, sd, sd)
            found.append(
                Expectation(
                    row.model_value,
                    row.model_interval[0],
                    plain.rmse,
                    plain.rmse / owner.mean if owner.mean > 0 else None,
                    owner.target.is_share,
                    highest_rmse=plain.high,
                )
            )
        return found
