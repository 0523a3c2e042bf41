"""Which units are independent of each other, and the folds that follow from that."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from obsval._data.cohort import Cohort
from obsval._errors import InputError
from obsval._estimation.units import observed_mean
from obsval._model import Floats, Indices
from obsval._resampling.folds import FOLDS, contiguous_folds, shuffled_folds, time_blocks
from obsval._validation.cross_validation import Fold, folds_of

# Units move together if their correlation is this large, and this many standard errors above 0.
_LEAST_CORRELATION = 0.05
_CLEAR = 3.5


@dataclass(frozen=True, eq=False)
class Independence:
    subjects: Indices
    groups: Indices  # the subjects, or runs of dates
    by_date: bool
    is_crossed: bool = False  # a fold holds out dates and subjects at once
    dates: Indices | None = None  # where units of one date move together
    date_correlation: float = 0.0
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, cohort: Cohort, signals: list[Floats], wanted: str) -> "Independence":
        """`signals` are those of the targets, each (m, p), and `wanted` the option folds_by."""
        subjects = codes(cohort.subjects)
        dates = np.zeros_like(subjects) if cohort.dates is None else codes(cohort.dates)
        people = int(subjects.max()) + 1
        count = int(dates.max()) + 1
        date_correlation = 0.0
        if cohort.is_dated and count > 1:
            date_correlation = max(_date_correlation(values, subjects, dates) for values in signals)
        if wanted == "date" and count < 2:
            raise InputError(
                "`folds_by='date'` needs units on two dates or more. Cut dated series with `period=`, or leave the "
                "option out."
            )
        is_series = count >= FOLDS and (people < FOLDS or cohort.is_one_series)
        by_date = wanted == "date" or (wanted == "auto" and (is_series or date_correlation > 0))
        if not by_date and people < FOLDS:
            raise InputError(
                f"Too few subjects: the pilot has {people}, and folds that keep subjects whole need {FOLDS}. "
                "Add subjects, or leave out `subject=` if the units are independent."
            )
        is_crossed = by_date and wanted == "auto" and not is_series and people >= FOLDS
        notes = []
        together = f"The subjects share their dates and move together (correlation {date_correlation:.2f})"
        if is_crossed:
            notes.append(
                f"{together}, so each fold holds out both subjects and dates. The evidence is that of {count:,} "
                f"periods, not of {len(dates):,} units, since units of one period are not independent."
            )
        elif date_correlation and not by_date:
            notes.append(
                f"{together}. With `folds_by='subject'` the figures hold for these same dates only, and not for new ones."
            )
        elif by_date and people > 1 and not cohort.is_one_series:
            notes.append(
                f"The units that were held out for scoring are runs of dates, so the scores are for new dates of these "
                f"{people} series, not for new series."
            )
        elif cohort.is_dated and people > 1 and np.bincount(dates).max() > 0.8 * len(dates):
            notes.append(
                "The units share a single period, so the figures hold for that period only. If something moves them all "
                "together, as weather does a city's stations, another period may give much worse; a pilot of "
                "several would show it."
            )
        if not by_date:
            return cls(subjects, subjects, False, notes=tuple(notes))
        return cls(
            subjects,
            time_blocks(dates.astype(float)),
            True,
            is_crossed,
            dates if date_correlation else None,
            date_correlation,
            tuple(notes),
        )

    def folds(self, splits: int | None, strata: Indices, random: np.random.Generator) -> list[Fold]:
        """Small pilots get more splits, since one split is a lottery. Crossed folds are many already."""
        splits = splits or (1 if self.is_crossed else 3 if len(self.subjects) < 150 else 2)
        if not self.by_date:
            return folds_of(shuffled_folds(self.groups, strata, splits, random))
        if not self.is_crossed:
            return folds_of(contiguous_folds(self.groups, splits))
        folds = []
        for split, (when, who) in enumerate(
            zip(
                contiguous_folds(self.groups, splits),
                shuffled_folds(self.subjects, strata, splits, random),
                strict=True,
            )
        ):
            for period, people in product(np.unique(when), np.unique(who)):
                held_out = (when == period) & (who == people)
                training = (when != period) & (who != people)
                if held_out.any():
                    # Where too few others remain, new dates matter more than new subjects.
                    training = training if training.sum() >= FOLDS else when != period
                    folds.append(Fold(split, np.flatnonzero(held_out), np.flatnonzero(training)))
        return folds


def codes(labels: object) -> Indices:
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def _date_correlation(values: Floats, subjects: Indices, dates: Indices) -> float:
    """The correlation of two subjects' curves on one date, beyond what is usual for each; 0 unless it is clear."""
    residuals = values - observed_mean(values, np.ones(len(values)))
    sizes = np.bincount(dates)
    pairs = float(sizes @ (sizes - 1))
    if pairs < len(dates):  # most units are alone on their date
        return 0.0
    residuals = np.nan_to_num(residuals)
    counts = np.bincount(subjects)
    residuals -= (np.bincount(subjects, residuals.mean(axis=1)) / counts * (counts > 1))[subjects, None]
    # Unit length, so that a few wild units cannot pass for agreement.
    residuals /= np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-300)
    residuals -= residuals.mean(axis=0)
    sums = np.zeros((len(sizes), values.shape[1]))
    np.add.at(sums, dates, residuals)
    own = np.sum(residuals**2)
    if not own > 0:
        return 0.0
    correlation = (np.sum(sums**2) - own) / pairs / (own / len(dates))
    # Were the units independent, a pair's product would have this mean square.
    some = residuals[:: 1 + len(dates) // 500]
    products = (some @ some.T)[np.triu_indices(len(some), 1)] / (own / len(dates))
    error = np.sqrt(2 * np.mean(products**2) / pairs)
    return float(min(correlation, 1.0)) if correlation > max(_LEAST_CORRELATION, _CLEAR * error) else 0.0
