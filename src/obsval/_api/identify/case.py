"""A source, turned into a question about covariance matrices."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from obsval._errors import InputError
from obsval._identification.classes import is_member
from obsval._identification.evidence import STATIONARY, Assumption, Evidence
from obsval._identification.finding import Finding, Inquiry
from obsval._identification.invisible import Invisible, invisible
from obsval._identification.linear import LinearQuestion
from obsval._identification.nonlinear import NonlinearQuestion
from obsval._identification.readings import LatentReadings
from obsval._model import Action, Affine, Floats, Form, Target, error_variances
from obsval._model.latent import LinearTarget
from obsval._notation.protocols import Timeline
from obsval._results.identification import Range
from obsval._sources.model import Model

MAX_TIMES = 512
MAX_STATIONARY_TIMES = 300
MAX_READINGS = 128

_CLASSES = {
    "stationary": "The correlation of two times depends only on the gap between them.",
    "decreasing": "The correlation of two times is not negative, depends only on the gap between them, "
    "and never rises as that grows.",
    "convex": "The correlation of two times is not negative, depends only on the gap between them, "
    "and falls ever more slowly as that grows.",
}


@dataclass(frozen=True, eq=False)
class Posed:
    """The question under one assumption; without one, `failure` says why no model was found."""

    evidence: Evidence
    question: Inquiry | None
    failure: str = ""
    is_contradicted: bool = False
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Case(ABC):
    """Times have standard deviations `sd` · `unit` in the user's units; the mathematics sees `sd` alone."""

    timeline: Timeline
    realised: tuple[Action, ...]
    target: Target
    sd: Floats
    unit: float
    noise: float
    inputs: tuple[Path, ...]
    warnings: tuple[str, ...]
    units: int | None = None

    def readings(self, actions: Sequence[Action]) -> LatentReadings:
        return LatentReadings(
            self.timeline.grid.rows(actions) * self.sd, error_variances(actions) / self.unit**2
        )

    @property
    def loading(self) -> Floats:
        return form_of(self.target).weights * self.sd

    @property
    def witness_scale(self) -> float:
        return 1.0

    @abstractmethod
    def pose(self, assumption: Assumption, seed: int) -> Posed: ...

    def assumptions(self, evidence: Evidence) -> list[str]:
        return [_CLASSES[evidence.assumption]] if evidence.is_stationary else []

    def check(self, name: str, actions: Sequence[Action]) -> None:
        if not 1 <= len(actions) <= MAX_READINGS:
            raise InputError(
                f"{name} has {len(actions)} readings, and identify takes from 1 to {MAX_READINGS}. "
                "Use a coarser `grid=`, or fewer readings."
            )

    def model_value(self, actions: Sequence[Action]) -> float | None:
        return None

    def hidden(self, posed: Posed) -> Invisible:
        return invisible(posed.evidence)

    def without_question(self, posed: Posed, actions: Sequence[Action]) -> Range:
        return Range(
            assume=posed.evidence.assumption,
            verdict="contradicted" if posed.is_contradicted else "undetermined",
            reason=posed.failure,
            invisible_dimension=self.hidden(posed).dimension,
        )

    def completed(self, found: Range, question: Inquiry, readings: LatentReadings, finding: Finding) -> Range:
        """The range, with whatever this kind of source adds to it."""
        return found


def form_of(target: Target) -> Form:
    if target.form is None:
        raise InputError(
            "identify takes averages, areas, contrasts and other linear formulas, whose value follows from pairs of "
            f"times. The value for {target.name} depends on the law of the whole curve, which a few readings never "
            "show. With a dense pilot or an assumed model, compare gives it."
        )
    return target.form


def check_grid(size: int, assumption: Assumption) -> None:
    limit = MAX_STATIONARY_TIMES if assumption in STATIONARY else MAX_TIMES
    if size > limit:
        raise InputError(
            f"The grid has {size:,} times, and identify takes at most {limit} under `assume={assumption!r}`. "
            "Coarsen the grid, with `grid=96` for instance."
        )


def is_even(times: Floats) -> bool:
    steps = np.diff(times)
    return not steps.size or bool(np.ptp(steps) <= 1e-3 * steps.mean())


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelCase(Case):
    """Unlimited data from a known model."""

    model: Model

    @classmethod
    def of(
        cls,
        model: Model,
        target: Target,
        realised: tuple[Action, ...],
        noise: float,
        warnings: list[str],
    ) -> "ModelCase":
        _ = model.objective(target).variance  # refuses a target that never varies
        unit = float(model.marginals.sd.max())
        return cls(
            timeline=model.timeline,
            realised=realised,
            target=target,
            sd=model.marginals.sd / unit,
            unit=unit,
            noise=noise,
            inputs=model.inputs,
            warnings=tuple(warnings),
            model=model,
        )

    def model_value(self, actions: Sequence[Action]) -> float:
        return self.model.objective(self.target).value(
            self.timeline.grid.rows(actions), error_variances(actions)
        )

    def assumptions(self, evidence: Evidence) -> list[str]:
        known = "The signal is Gaussian, each time's variance is known, and the realised data are unlimited."
        return [known, *super().assumptions(evidence)]

    def pose(self, assumption: Assumption, seed: int) -> Posed:
        matrix = self.model.correlation
        realised = self.readings(self.realised)
        form = form_of(self.target)
        marginals = self.model.marginals
        assert isinstance(marginals, Affine)
        latent = form.g.latent(form.weights, marginals)
        rows = realised.joint(self.loading)
        evidence = Evidence(self.loading, realised, rows @ matrix @ rows.T, assumption, unit_variance=True)
        question: Inquiry = LinearQuestion(evidence, matrix, seed)
        tested = evidence
        if not isinstance(latent, LinearTarget):
            traits = np.vstack([form.weights, marginals.mean, marginals.sd])
            question = NonlinearQuestion(evidence, matrix, seed, latent, traits)
            # The data need not fix the mean's moments, so a reading takes its place in the test.
            keep = [1, *range(1, len(rows))]
            tested = replace(evidence, loading=rows[1], moments=evidence.moments[np.ix_(keep, keep)])
        if is_member(matrix, assumption):
            return Posed(evidence, question)
        from obsval._identification.members import find_member  # loads CVXPY

        member, is_empty = find_member(tested)
        if is_empty:
            return Posed(evidence, None, f"No {assumption} model gives the realised data's moments.", True)
        if member is None or tested is not evidence:
            failure = (
                f"The given model is not {assumption}, and none that is was found to give the same data."
            )
            return Posed(evidence, None, failure)
        warning = (
            f"The given model is not {assumption}, though the realised data cannot show that. "
            "Its own value may lie outside the range."
        )
        return Posed(evidence, replace(question, member=member), warnings=(warning,))
