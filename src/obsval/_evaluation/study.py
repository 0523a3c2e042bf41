"""A pilot made ready for the procedure: its arrays, its independent groups and its folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._calibration.fit import Calibration, Settings, calibrate
from obsval._calibration.learners import LEARNERS
from obsval._calibration.sample import Sample, observed_mean
from obsval._calibration.signal import PlugIn, Smoothed
from obsval._errors import InputError
from obsval._model import Indices, TimeAverage
from obsval._options.analysis import ScoreOptions
from obsval._pilot.pilot import Pilot
from obsval._procedure.contest import Contest
from obsval._procedure.covariates import Covariate, encode
from obsval._procedure.cross_validation import Fold, Validation, cross_validate, folds_of
from obsval._procedure.device import Device
from obsval._procedure.procedure import Procedure, Selection
from obsval._resampling.folds import FOLDS, MIN_UNITS, contiguous_folds, shuffled_folds, time_blocks
from obsval._resampling.parallel import generator, one_thread
from obsval._resampling.scores import Scorer

_FOLD_STREAM = 0


@dataclass(frozen=True, eq=False)
class Study:
    pilot: Pilot
    options: ScoreOptions
    sample: Sample
    settings: Settings
    covariates: tuple[Covariate, ...]
    subjects: Indices
    by_date: bool

    @classmethod
    def prepare(
        cls, pilot: Pilot, target: TimeAverage, options: ScoreOptions, fewest: int = MIN_UNITS
    ) -> "Study":
        count = len(pilot.units)
        readings, targets = pilot.readings(target), pilot.targets(target)
        _check_units(pilot, fewest)
        if np.ptp(targets) <= 1e-12 * np.abs(targets).max():
            raise InputError(
                f"The target {target.name} is {targets[0]:.6g} for every unit, so there is nothing to predict. "
                f"Choose a target that varies; the readings run from {np.nanmin(readings):.6g} to "
                f"{np.nanmax(readings):.6g}."
            )
        subjects = _codes(pilot.subjects)
        by_date = _folds_by_date(pilot, subjects.max() + 1, options.folds_by)
        groups = time_blocks(pilot.cohort.dates) if by_date and pilot.cohort.dates is not None else subjects
        covariates = tuple(
            Covariate.describe(name, values) for name, values in pilot.cohort.covariates.items()
        )
        encoded = encode(covariates, pilot.cohort.covariates, count)
        if encoded.shape[1] > count // 4:
            raise InputError(
                f"The covariates make {encoded.shape[1]} columns, too many for {count} units (the limit is one "
                "per four units). Leave some out; a column of ids belongs in `subject=`."
            )
        for covariate in covariates:
            if pilot.cohort.outcome is not None and np.array_equal(
                pilot.cohort.covariates[covariate.name], targets
            ):
                raise InputError(
                    f'The covariate "{covariate.name}" is the outcome itself. Leave it out of `covariate=`.'
                )
        weights = 1 / np.bincount(subjects)[subjects] if options.weighting == "subject" else np.ones(count)
        sample = Sample(readings, targets, encoded, weights, groups, np.arange(count))
        settings = Settings(
            target,
            pilot.timeline.grid.weights,
            PlugIn(options.floor) if options.estimator == "plug-in" else Smoothed(),
            LEARNERS[options.predictor],
            pilot_noise(pilot, sample, options.pilot_noise),
            pilot.cohort.outcome is not None,
        )
        return cls(pilot, options, sample, settings, covariates, subjects, by_date)

    @property
    def noise(self) -> float:
        """A future reading's error variance."""
        return self.settings.pilot_noise if self.options.noise is None else self.options.noise

    @property
    def groups(self) -> int:
        return int(self.sample.groups.max()) + 1

    @property
    def device(self) -> Device:
        return Device(self.pilot.timeline.grid, self.settings.pilot_noise, self.options.seed)

    @cached_property
    def scorer(self) -> Scorer:
        sample, is_erratic = self.sample, self.settings.learner.is_regression
        return Scorer(sample.targets, sample.weights, sample.groups, self.subjects, self.options, is_erratic)

    @cached_property
    def calibration(self) -> Calibration:
        with one_thread():
            return calibrate(self.sample, self.settings)

    def procedure(self, contest: Contest) -> Procedure:
        return Procedure(self.settings, contest, self.device, self.pilot.setup, self.covariates)

    def run(self, contest: Contest, folds: list[Fold] | None = None) -> "Trial":
        """Fit the procedure to all units, and score it in the folds."""
        procedure = self.procedure(contest)
        selection = procedure.fit(self.sample, self.calibration)
        validation = cross_validate(procedure, self.sample, folds or folds_of(self.folds), self.options.jobs)
        return Trial(contest, selection, validation)

    @cached_property
    def folds(self) -> Indices:
        """Each unit's fold in each split. Small pilots get more splits, since one split is a lottery."""
        splits = self.options.splits or (3 if len(self.subjects) < 150 else 2)
        if self.by_date:
            return contiguous_folds(self.sample.groups, splits)
        strata = (
            np.zeros_like(self.subjects)
            if self.pilot.cohort.strata is None
            else _codes(self.pilot.cohort.strata)
        )
        return shuffled_folds(self.sample.groups, strata, splits, generator(self.options.seed, _FOLD_STREAM))


@dataclass(frozen=True, eq=False)
class Trial:
    contest: Contest
    selection: Selection
    validation: Validation


def _codes(labels: object) -> Indices:
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def _check_units(pilot: Pilot, fewest: int) -> None:
    if len(pilot.units) >= fewest:
        return
    if pilot.left_out:
        fix = f"{len(pilot.left_out)} more were left out (the first: {pilot.left_out[0].reason}); see `min_coverage=`."
    else:
        fix = "Add units, or cut long series into days with `period='day'`."
    raise InputError(
        f"Too few units: the pilot has {len(pilot.units)}, and held-out scores need at least {fewest}. {fix}"
    )


def _folds_by_date(pilot: Pilot, subjects: int, wanted: str) -> bool:
    dates = 0 if pilot.cohort.dates is None else len(np.unique(pilot.cohort.dates))
    if wanted == "date" and dates < FOLDS:
        raise InputError(
            f"`folds_by='date'` needs units on at least {FOLDS} dates, and this pilot has {dates}. "
            "Cut dated series with `period=`, or leave the option out."
        )
    by_date = wanted == "date" or (
        wanted == "auto" and dates >= FOLDS and (subjects < FOLDS or pilot.cohort.is_one_series)
    )
    if not by_date and subjects < FOLDS:
        raise InputError(
            f"Too few subjects: the pilot has {subjects}, and folds that keep subjects whole need {FOLDS}. "
            "Add subjects, or leave out `subject=` if the units are independent."
        )
    return by_date


def pilot_noise(pilot: Pilot, sample: Sample, given: float | None) -> float:
    """The known error variance, or else the one that replicates show."""
    noise = (pilot.cohort.replicate_noise or 0.0) if given is None else given
    centred = sample.values - observed_mean(sample.values, sample.weights)
    variance = float(observed_mean(centred**2, sample.weights).mean())
    if not variance > 1e-24 * np.nanmax(np.abs(sample.values), initial=0) ** 2:
        raise InputError(
            "The readings are the same for every unit at each time of the grid, so they cannot predict anything. "
            "Check `value=`, or use a finer `grid=` or `reading='bin'`."
        )
    if noise >= variance:
        raise InputError(
            f"The pilot's noise, {noise:.4g}, is no less than the readings' whole variance, {variance:.4g}. "
            "`pilot_noise=` is the variance of the error alone, in squared data units."
        )
    return noise
