"""The question that a table poses, with its sampling error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from obsval._api.identify.case import Case, Posed, form_of, is_even
from obsval._api.identify.table import SparseTable
from obsval._data.pilot import Pilot
from obsval._errors import InputError
from obsval._identification.evidence import STATIONARY, VARIANCE_CAP, Assumption, Evidence
from obsval._identification.finding import Finding, Inquiry
from obsval._identification.linear import LinearQuestion
from obsval._identification.moments import estimate_moments
from obsval._identification.readings import LatentReadings
from obsval._identification.sampled import SampledEvidence
from obsval._model import Action, Floats, Indices, Mean, Target, TimeAverage
from obsval._resampling.folds import time_blocks
from obsval._resampling.parallel import generator
from obsval._results.identification import Range

MIN_GROUPS = 10
MAX_TABLE_READINGS = 48
_BOOTSTRAP_STREAM = 1
_NARROW = 1e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class TableCase(Case):
    sample: SampledEvidence

    @classmethod
    def of(cls, table: SparseTable, noise: float | None, seed: int) -> "TableCase":
        pilot = table.pilot
        grid = table.timeline.grid
        target = table.target
        if not 1 <= len(table.actions) <= MAX_TABLE_READINGS:
            raise InputError(
                f"The data have {len(table.actions)} readings per unit, and identify takes from 1 to "
                f"{MAX_TABLE_READINGS} from a table. Pass `realised=` with fewer; for a dense pilot, use compare."
            )
        _check_transform(target.g, table.actions, table.noise)
        columns = np.column_stack([pilot.targets(target), target.g(table.readings)])
        if np.isnan(columns[:, 0]).any():
            raise InputError(
                f"Some units lack too much of their record to have {target.name}. Raise `min_coverage=` to leave "
                "them out."
            )
        _check_columns(columns, [table.timeline.label(action) for action in table.actions])
        unit = float(np.nanstd(columns, axis=0).max())
        groups = _groups(pilot)
        warnings = [*pilot.notes_for(target), *table.warnings]
        if pilot.cohort.outcome is not None:
            warnings += _scale_warnings(
                columns,
                target,
                float(form_of(target).weights.sum()),
            )
        if missing := int(np.isnan(columns).sum()):
            warnings.append(
                f"{missing:,} of {table.readings.size:,} readings are missing. They are taken to be missing at "
                "random, and their units are kept."
            )
        if missing > table.readings.size / 4 and pilot.setup.layout.period and not pilot.cohort.is_dated:
            warnings.append(
                f"The table was cut into {len(columns):,} units. If that is too many, sort each unit's rows by "
                "time, since a clock time that goes back starts a new day, and check `period_start=`."
            )
        if groups.max() + 1 < 30:
            warnings.append(
                f"With only {groups.max() + 1} independent subjects or runs of dates in the data, the 95% interval "
                "for the protocol's value is rough."
            )
        if not isinstance(target.g, Mean):
            warnings.append(
                f"The figures are for a linear predictor on {target.name} of each reading. A predictor that uses "
                "the readings themselves can do better than the upper end."
            )
        moments = estimate_moments(columns / unit, groups, generator(seed, _BOOTSTRAP_STREAM))
        errors = table.errors / unit**2
        return cls(
            timeline=table.timeline,
            realised=table.actions,
            target=target,
            sd=np.ones(grid.size),
            unit=unit,
            noise=table.noise if noise is None else noise,
            inputs=pilot.inputs,
            warnings=tuple(warnings),
            units=len(columns),
            sample=SampledEvidence(
                form_of(target).weights,
                LatentReadings(grid.rows(table.actions), np.diag(errors)[1:]),
                moments,
                errors,
            ),
        )

    @property
    def witness_scale(self) -> float:
        return self.unit**2

    def check(self, name: str, actions: Sequence[Action]) -> None:
        super().check(name, actions)
        _check_transform(self.target.g, actions, 0.0)

    def assumptions(self, evidence: Evidence) -> list[str]:
        if evidence.frees_variances:
            unread = "Nothing is assumed of the times that were never read, not even their variance."
        else:
            unread = "Every time has the same variance, whether it was read or not."
        if evidence.caps_variance:
            unread += f" Windows cannot show it, so it is held below {VARIANCE_CAP:g} times theirs."
        kind = "average" if self.target.is_mean or self.target.is_share else "sum"
        return [
            f"The target is the weighted {kind} over the grid's {evidence.size} times.",
            unread,
            *super().assumptions(evidence),
            "Only variances and covariances are used, so the figures are for the best linear predictor. "
            "For a Gaussian signal and the mean, no predictor does better.",
        ]

    def pose(self, assumption: Assumption, seed: int) -> Posed:
        if assumption in STATIONARY and not is_even(self.timeline.grid.times):
            raise InputError(
                f"`assume={assumption!r}` needs evenly spaced times. Pass `grid=`, such as `grid=48`."
            )
        evidence, member, is_contradicted = self.sample.fit(assumption)
        if is_contradicted:
            return Posed(evidence, None, self._contradiction(assumption), True)
        if member is None:
            return Posed(evidence, None, "The solver found no model of the assumed class near the data.")
        strain = (
            f"The data fit `assume={assumption!r}` poorly: no such model is in their 95% region. "
            "The interval holds only if the assumption does."
        )
        warnings = (strain,) if self.sample.is_strained(evidence) else ()
        return Posed(evidence, LinearQuestion(evidence, member, seed), warnings=warnings)

    def _contradiction(self, assumption: Assumption) -> str:
        target, *readings = self.unit * np.sqrt(np.diag(self.sample.moments.estimate))
        facts = (
            f"The readings' standard deviations run from {min(readings):.3g} to {max(readings):.3g}, and the "
            f"target's is {target:.3g}."
        )
        if self.sample.fit("nothing")[2]:
            return (
                f"No covariance at all fits the data, beyond sampling error. {facts} Check `pilot_noise=`, and that "
                "the outcome is the average over the grid's times; if those were all read, use a finer `grid=`."
            )
        return (
            f"No {assumption} model fits the data, beyond sampling error (a test at the 0.1% level). {facts}"
        )

    def completed(self, found: Range, question: Inquiry, readings: LatentReadings, finding: Finding) -> Range:
        assert isinstance(question, LinearQuestion)
        found = replace(found, interval=self.sample.interval(question, readings, finding))
        if finding.high_bound - finding.low_bound < _NARROW and not question.why_identified(readings):
            reason = (
                "The range closes up at the fitted moments, as it does when sampling error puts them at the edge "
                "of the assumed class. That identifies nothing."
            )
            return replace(found, verdict="undetermined", reason=reason)
        if found.verdict == "not identified" and type(self.target.g) is not Mean:
            reason = (
                "The data's second moments leave the best-linear value anywhere in the range. This signal is not "
                "Gaussian, so equal moments are not an equal law, and the witnesses prove nothing more."
            )
            return replace(found, verdict="undetermined", reason=reason)
        return found


def _check_transform(target: TimeAverage, actions: Sequence[Action], noise: float) -> None:
    if not isinstance(target, Mean) and (
        noise or any(action.is_window or action.noise for action in actions)
    ):
        raise InputError(
            f"On a table, {target.name} is applied to each reading, which needs single times and no added noise. "
            "Leave out windows, `noise=` and `pilot_noise=`, or use `target='mean'`."
        )


def _check_columns(columns: Floats, labels: list[str]) -> None:
    names = ["the target", *(f"the reading at {label}" for label in labels)]
    seen = (~np.isnan(columns)).astype(float)
    together = seen.T @ seen
    needed = max(MIN_GROUPS, 2 * len(names))
    if len(columns) < needed:
        raise InputError(
            f"There are {len(columns)} units, and {len(labels)} readings need at least {needed}."
        )
    if together.min() < needed:
        first, second = np.unravel_index(together.argmin(), together.shape)
        raise InputError(
            f"Only {together.min():.0f} units have both {names[first]} and {names[second]}, and {needed} are "
            "needed. Units must share their times: round them, or pass `realised=` with the times to keep. "
            "If a unit's readings cross midnight, pass `period_start=`."
        )
    for name, column in zip(names, columns.T, strict=True):
        if np.nanstd(column) <= 1e-12 * np.nanmax(np.abs(column)):
            raise InputError(
                f"In every unit, {name} is {np.nanmax(column):.6g} under this target, so it says nothing. "
                "Choose another target, or pass `realised=` with the readings that vary."
            )


def _scale_warnings(columns: Floats, target: Target, total: float) -> list[str]:
    """An outcome on another scale than the readings gives a wrong range, which the moments may not show."""
    outcome = columns[:, 0]
    readings = columns[:, 1:]
    if target.is_share and not -1e-6 <= outcome.min() <= outcome.max() <= 1 + 1e-6:
        raise InputError(
            f"The outcome runs from {outcome.min():.4g} to {outcome.max():.4g}, but {target.name} is a share, "
            "from 0 to 1. Divide a percentage by 100, or check `outcome=` and `target=`."
        )
    low, high = np.nanquantile(readings, [0.01, 0.99])
    if target.is_share or abs(total) < 1e-9 or low <= (outcome.mean() - target.offset) / total <= high:
        return []
    return [
        f"The outcome averages {outcome.mean():.4g}, but nearly all readings lie from {low:.4g} to {high:.4g}. "
        "The figures hold only if the outcome is the signal's own "
        f"{'area' if target.grows_with_time else 'average'}, in the readings' units."
    ]


def _groups(pilot: Pilot) -> Indices:
    """The subjects; or, for a few long series, runs of consecutive dates."""
    subjects = np.unique(pilot.subjects, return_inverse=True)[1]
    if subjects.max() + 1 >= MIN_GROUPS:
        return subjects
    if pilot.cohort.dates is not None and (blocks := time_blocks(pilot.cohort.dates)).max() + 1 >= MIN_GROUPS:
        return blocks
    raise InputError(
        f"There are {subjects.max() + 1} subjects, and an interval needs at least {MIN_GROUPS}. "
        "Add subjects, or leave out `subject=` if the units are independent."
    )
