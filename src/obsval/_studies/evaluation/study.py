"""A pilot made ready for the procedure: its arrays, its independent groups and its folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from obsval._calibration.fit import Settings
from obsval._calibration.sample import Sample, observed_mean
from obsval._calibration.signal import Estimator
from obsval._errors import InputError
from obsval._model.arrays import Indices
from obsval._model.targets import Target
from obsval._procedure.covariates import Covariate, encode
from obsval._procedure.readings import Device
from obsval._resampling.folds import FOLDS, contiguous_folds, shuffled_folds, time_blocks
from obsval._resampling.parallel import generator
from obsval._resampling.scores import Scorer
from obsval._studies.evaluation.options import Options

if TYPE_CHECKING:
    from obsval._pilot.pilot import Pilot

MIN_UNITS = 10
_FOLD_STREAM = 0


@dataclass(frozen=True, eq=False)
class Study:
    pilot: "Pilot"
    options: Options
    sample: Sample
    settings: Settings
    covariates: tuple[Covariate, ...]
    subjects: Indices
    by_date: bool

    @classmethod
    def prepare(cls, pilot: "Pilot", target: Target, options: Options) -> "Study":
        count = len(pilot.units)
        readings, targets = pilot.readings(target), pilot.targets(target)
        _check_units(pilot)
        if np.ptp(targets) <= 1e-12 * np.abs(targets).max():
            raise InputError(
                f"The target {target.name} is {targets[0]:.6g} for every unit, so there is nothing to predict. "
                f"Choose a target that varies; the readings run from {np.nanmin(readings):.6g} to "
                f"{np.nanmax(readings):.6g}."
            )
        subjects = _codes(pilot.subjects)
        by_date = _folds_by_date(pilot, subjects.max() + 1, options.folds_by)
        groups = time_blocks(pilot._dates) if by_date and pilot._dates is not None else subjects
        covariates = tuple(Covariate.describe(name, values) for name, values in pilot._covariates.items())
        encoded = encode(covariates, pilot._covariates, count)
        if encoded.shape[1] > count // 4:
            raise InputError(
                f"The covariates make {encoded.shape[1]} columns, too many for {count} units (the limit is one "
                "per four units). Leave some out; a column of ids belongs in --subject."
            )
        for covariate in covariates:
            if pilot._has_outcome and np.array_equal(pilot._covariates[covariate.name], targets):
                raise InputError(
                    f'The covariate "{covariate.name}" is the outcome itself. Leave it out of --covariate.'
                )
        weights = 1 / np.bincount(subjects)[subjects] if options.weighting == "subject" else np.ones(count)
        sample = Sample(readings, targets, encoded, weights, groups, np.arange(count))
        settings = Settings(
            target,
            pilot._timeline.grid.weights,
            Estimator(options.estimator, options.floor),
            options.predictor,
            pilot_noise(pilot, sample, options.pilot_noise),
            pilot._has_outcome,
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
        return Device(self.pilot._timeline.grid, self.settings.pilot_noise, self.options.seed)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(
            self.sample.targets, self.sample.weights, self.sample.groups, self.options.predictor == "ridge"
        )

    @cached_property
    def folds(self) -> Indices:
        """Each unit's fold in each split. Small pilots get more splits, since one split is a lottery."""
        splits = self.options.splits or (3 if len(self.subjects) < 150 else 2)
        if self.by_date:
            return contiguous_folds(self.sample.groups, splits)
        strata = np.zeros_like(self.subjects) if self.pilot._strata is None else _codes(self.pilot._strata)
        return shuffled_folds(self.sample.groups, strata, splits, generator(self.options.seed, _FOLD_STREAM))


def _codes(labels: object) -> Indices:
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def _check_units(pilot: "Pilot") -> None:
    if len(pilot.units) >= MIN_UNITS:
        return
    if pilot.left_out:
        fix = f"{len(pilot.left_out)} more were left out (the first: {pilot.left_out[0].reason}); see --min-coverage."
    else:
        fix = "Add units, or cut long series into days with --period day."
    raise InputError(
        f"Too few units: the pilot has {len(pilot.units)}, and held-out scores need at least {MIN_UNITS}. {fix}"
    )


def _folds_by_date(pilot: "Pilot", subjects: int, wanted: str) -> bool:
    dates = 0 if pilot._dates is None else len(np.unique(pilot._dates))
    if wanted == "date" and dates < FOLDS:
        raise InputError(
            f"--folds-by date needs units on at least {FOLDS} dates, and this pilot has {dates}. "
            "Cut dated series with --period, or leave the option out."
        )
    by_date = wanted == "date" or (wanted == "auto" and subjects < FOLDS <= dates)
    if not by_date and subjects < FOLDS:
        raise InputError(
            f"Too few subjects: the pilot has {subjects}, and folds that keep subjects whole need {FOLDS}. "
            "Add subjects, or leave out --subject if the units are independent."
        )
    return by_date


def pilot_noise(pilot: "Pilot", sample: Sample, given: float | None) -> float:
    """The known error variance, or else the one that replicates show."""
    noise = (pilot._replicate_noise or 0.0) if given is None else given
    centred = sample.readings - observed_mean(sample.readings, sample.weights)
    variance = float(observed_mean(centred**2, sample.weights).mean())
    if not variance > 1e-24 * np.nanmax(np.abs(sample.readings), initial=0) ** 2:
        raise InputError(
            "The readings are the same for every unit at each time of the grid, so they cannot predict anything. "
            "Check --value, or use a finer --grid or --reading bin."
        )
    if noise >= variance:
        raise InputError(
            f"The pilot's noise, {noise:.4g}, is no less than the readings' whole variance, {variance:.4g}. "
            "--pilot-noise is the variance of the error alone, in squared data units."
        )
    return noise
