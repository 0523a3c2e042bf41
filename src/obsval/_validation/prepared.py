"""A pilot made ready for a study: its arrays for each target, its folds, and their fits."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from obsval._data.overview import Overview, overview
from obsval._data.pilot import Pilot
from obsval._data.signal import Signal, signal_of
from obsval._errors import InputError
from obsval._estimation.signal_fit import estimator_for
from obsval._estimation.units import Units, observed_mean
from obsval._model import Floats, Indices, Target
from obsval._options.analysis import ScoreOptions
from obsval._protocol.choice import Settings
from obsval._protocol.covariates import Covariate, encode
from obsval._resampling.decisions import CERTAINTY
from obsval._resampling.folds import MIN_UNITS
from obsval._resampling.parallel import generator, run_all
from obsval._resampling.scores import Scorer
from obsval._validation.amounts import cutoff_of, tolerance_of
from obsval._validation.candidates import Valuation
from obsval._validation.cross_validation import Fold, fit_fold
from obsval._validation.independence import Independence, codes
from obsval._validation.training_fit import PilotData, TargetData, TargetFit
from obsval._validation.usable import check_varies, figures_in, with_targets

_FOLD_STREAM = 0
# Folds × targets × coordinates². Beyond it, kept fits would take several gigabytes, and each fold is fitted anew.
_MOST_KEPT = 100_000_000


class PreparedPilot:
    """The units that have every target. Targets of one signal share its fits."""

    def __init__(
        self, pilot: Pilot, targets: Sequence[Target], options: ScoreOptions, fewest: int = MIN_UNITS
    ) -> None:
        pilot, truths = with_targets(pilot, targets, options.leave_out, fewest)
        self.pilot = pilot
        self.targets = tuple(targets)
        self.options = options
        self.timeline = pilot.timeline
        self.setup = pilot.setup
        self.inputs = pilot.inputs
        signals = _distinct([signal_of(pilot, target, options.seed) for target in targets])
        own = [
            pilot.readings(target) if pilot.parts else signal.values
            for target, signal in zip(targets, signals, strict=True)
        ]
        for target, truth, values in zip(targets, truths, own, strict=True):
            check_varies(pilot, target, truth, values)
        self.independence = Independence.of(pilot.cohort, own, options.folds_by)
        self.covariates, encoded = _covariates(pilot)
        units = self._units(encoded)
        noisy = {one: replace(one, noise=self._pilot_noise(one, units)) for one in dict.fromkeys(signals)}
        outcome = pilot.setup.layout.outcome
        self.data = PilotData(
            tuple(
                TargetData(target, noisy[signal], truth, figures_in(pilot, target, truth), encoded, outcome)
                for target, signal, truth in zip(targets, signals, truths, strict=True)
            ),
            units,
            estimator_for(options.estimator, options.floor, self.timeline.grid),
            Settings(
                options.predictor, options.seed, outcome is not None, pilot.setup.layout.reading == "record"
            ),
        )
        self.pilot_noise = self.data.targets[0].signal.noise
        self.noise = self.pilot_noise if options.noise is None else options.noise
        self.scorers = [self._scorer(one, is_first=not at) for at, one in enumerate(self.data.targets)]

    def _units(self, covariates: Floats) -> Units:
        found = self.independence
        weights = np.ones(len(covariates))
        if self.options.weighting == "subject":
            weights = 1 / np.bincount(found.subjects)[found.subjects]
        return Units(
            covariates, weights, found.groups, np.arange(len(weights)), found.dates, found.date_correlation
        )

    def _scorer(self, data: TargetData, is_first: bool) -> Scorer:
        options = self.options
        subjects = self.independence.subjects
        return Scorer(
            data.truths,
            self.data.units.weights,
            self.data.units.groups,
            subjects,
            is_erratic=options.predictor == "ridge",
            tolerance=tolerance_of(options.tolerance, data.truths, data.is_share, is_first),
            cutoff=cutoff_of(options.cutoff, data.is_share) if is_first else None,
            certainty=(options.certainty or CERTAINTY) if data.target.is_yes_or_no(data.truths) else None,
            splits=self.folds[-1].split + 1,
            also_by=subjects if self.independence.is_crossed else None,
        )

    def _pilot_noise(self, signal: Signal, units: Units) -> float:
        """The known error variance, or else the one that replicates show."""
        if self.pilot.setup.layout.reading == "record":
            return 0.0
        given = self.options.pilot_noise
        noise = (self.pilot.cohort.replicate_noise or 0.0) if given is None else given
        centred = signal.values - observed_mean(signal.values, units.weights)
        variance = float(observed_mean(centred**2, units.weights).mean())
        if not variance > 1e-24 * np.nanmax(np.abs(signal.values), initial=0) ** 2:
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

    @cached_property
    def overview(self) -> Overview:
        return overview(self.pilot, self.targets[0])

    @cached_property
    def fits(self) -> list[TargetFit]:
        """To all the units, in which every target varies."""
        return [fit for fit in self.data.fit(self.data.units) if fit is not None]

    def valuations(self, seeks_detection: bool = False) -> list[Valuation]:
        return [fit.valuation(seeks_detection) for fit in self.fits]

    @cached_property
    def folds(self) -> list[Fold]:
        strata = self.pilot.cohort.strata
        return self.independence.folds(
            self.options.splits,
            codes(np.zeros(len(self.pilot.units)) if strata is None else strata),
            generator(self.options.seed, _FOLD_STREAM),
        )

    @property
    def fold_numbers(self) -> Indices:
        """The fold in which each unit is held out, shape (splits, m)."""
        numbers = np.zeros((self.folds[-1].split + 1, len(self.pilot.units)), dtype=int)
        for split, row in enumerate(numbers):
            for number, fold in enumerate(fold for fold in self.folds if fold.split == split):
                row[fold.held_out] = number
        return numbers

    def kept(self) -> Self:
        """With each fold's fits."""
        size = len(self.folds) * len(self.targets) * self.timeline.grid.width**2
        if self.folds[0].fits is not None or size > _MOST_KEPT:
            return self
        fits = run_all(
            partial(fit_fold, self.data), self.folds, jobs=self.options.jobs, label="Fitting the folds"
        )
        kept = copy(self)
        kept.folds = [
            replace(fold, fits=self._own(some)) for fold, some in zip(self.folds, fits, strict=True)
        ]
        return kept

    def _own(self, fits: list[TargetFit | None]) -> list[TargetFit | None]:
        """Fits from another core come back with copies of the data."""
        return [fit and replace(fit, data=own) for fit, own in zip(fits, self.data.targets, strict=True)]


def _distinct(signals: list[Signal]) -> list[Signal]:
    """With one object for those that are the same."""
    return [next((earlier for earlier in signals if earlier.is_same(one)), one) for one in signals]


def _covariates(pilot: Pilot) -> tuple[tuple[Covariate, ...], Floats]:
    given = pilot.cohort.covariates
    count = len(pilot.units)
    covariates = tuple(Covariate.describe(name, values) for name, values in given.items())
    encoded = encode(covariates, given, count)
    if encoded.shape[1] > count // 4:
        raise InputError(
            f"The covariates make {encoded.shape[1]} columns, too many for {count} units (the limit is one "
            "per four units). Leave some out; a column of ids belongs in `subject=`."
        )
    for name, values in given.items():
        if pilot.cohort.outcome is not None and np.array_equal(values, pilot.cohort.outcome):
            raise InputError(f'The covariate "{name}" is the outcome itself. Leave it out of `covariate=`.')
    return covariates, encoded
