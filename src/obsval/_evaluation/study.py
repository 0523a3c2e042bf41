"""A pilot made ready for the procedure: its arrays for each target, and its folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obsval._calibration.channels import Rotated
from obsval._calibration.fit import Calibration, Settings, calibrate
from obsval._calibration.learners import LEARNERS, stays_a_share
from obsval._calibration.sample import Sample, observed_mean
from obsval._calibration.signal import Estimator, PlugIn, Smoothed
from obsval._errors import InputError
from obsval._evaluation.amounts import cutoff_of, tolerance_of
from obsval._evaluation.independence import Independence, codes
from obsval._evaluation.usable import check_varies, with_targets
from obsval._model import Floats, Indices, Target
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions
from obsval._pilot.pilot import Pilot
from obsval._procedure.contest import Contest
from obsval._procedure.covariates import Covariate, encode
from obsval._procedure.cross_validation import Fold, FoldOutcome, Validation, cross_validate, pool
from obsval._procedure.devices import device_on
from obsval._procedure.procedure import Procedure, Selection, Task
from obsval._resampling.folds import MIN_UNITS
from obsval._resampling.parallel import generator, one_thread
from obsval._resampling.scores import Scorer

_FOLD_STREAM = 0


@dataclass(frozen=True, eq=False)
class Aim:
    """One target of a study."""

    target: Target
    task: Task
    sample: Sample
    scorer: Scorer

    @property
    def is_share(self) -> bool:
        return stays_a_share(self.target, self.sample.targets)

    @property
    def is_certain(self) -> bool:
        return self.target.is_certain(self.sample.targets)

    @cached_property
    def calibration(self) -> Calibration:
        with one_thread():
            return calibrate(self.sample, self.task.settings)


@dataclass(frozen=True, eq=False)
class Trial:
    """A procedure fitted to all units, and scored in the folds."""

    selection: Selection
    outcomes: list[FoldOutcome]
    validations: list[Validation]  # for each target

    @property
    def contest(self) -> Contest:
        return self.selection.contest


@dataclass(frozen=True, eq=False)
class Study:
    pilot: Pilot
    options: ScoreOptions
    aims: tuple[Aim, ...]
    covariates: tuple[Covariate, ...]
    independence: Independence

    @classmethod
    def prepare(
        cls,
        pilot: Pilot,
        targets: Sequence[Target],
        options: ScoreOptions,
        fewest: int = MIN_UNITS,
        seeks_detection: bool = False,
    ) -> "Study":
        pilot, truths = with_targets(pilot, targets, options.leave_out, fewest)
        devices = [device_on(pilot, target, seed=options.seed) for target in targets]
        signals = [device.signal(pilot) for device in devices]
        own = [pilot.readings(target) for target in targets] if pilot.parts else signals
        for target, truth, signal in zip(targets, truths, own, strict=True):
            check_varies(pilot, target, truth, signal)
        independence = Independence.of(pilot.cohort, own[0], options.folds_by)
        subjects, (covariates, encoded) = independence.subjects, _covariates(pilot)
        weights = (
            1 / np.bincount(subjects)[subjects] if options.weighting == "subject" else np.ones(len(subjects))
        )
        estimator: Estimator
        estimator, learner = (
            PlugIn(options.floor) if options.estimator == "plug-in" else Smoothed(),
            LEARNERS[options.predictor],
        )
        if (grid := pilot.timeline.grid).channels:
            options.refuse(
                [
                    "jitter",
                    "miss_rate",
                    *["pilot_noise"] * bool(grid.channels.signals or grid.channels.alongside),
                ],
                "several signals or places",
            )
            estimator = (
                Rotated(estimator, grid.size, not grid.channels.places) if estimator.refines else estimator
            )
        aims: list[Aim] = []
        for device, truth, signal in zip(devices, truths, signals, strict=True):
            ids, target = np.arange(len(truth)), device.target
            sample = Sample(
                signal,
                truth,
                encoded,
                weights,
                independence.groups,
                ids,
                independence.dates,
                independence.kinship,
            )
            if device.keeps_records:
                options.refuse(
                    ["noise", "pilot_noise"], "`reading='record'`, which takes the record as it is"
                )
            noise = 0.0 if device.keeps_records else _pilot_noise(pilot, sample, options.pilot_noise)
            settings = Settings(
                device.modelled,
                estimator,
                learner,
                noise,
                pilot.cohort.outcome is not None,
                seeks_detection,
                options.seed,
                device.keeps_records,
            )
            is_share = stays_a_share(target, truth)
            scorer = Scorer(
                truth,
                weights,
                independence.groups,
                subjects,
                is_erratic=learner.is_regression,
                tolerance=tolerance_of(options.tolerance, truth, is_share, not aims),
                cutoff=None if aims else cutoff_of(options.cutoff, is_share),
                also_by=subjects if independence.is_crossed else None,
            )
            aims.append(Aim(target, Task(settings, replace(device, pilot_noise=noise)), sample, scorer))
        return cls(pilot, options, tuple(aims), covariates, independence)

    @property
    def first(self) -> Aim:
        return self.aims[0]

    @property
    def timeline(self) -> Timeline:
        return self.pilot.timeline

    @property
    def noise(self) -> float:
        """A future reading's error variance."""
        return self.first.task.settings.pilot_noise if self.options.noise is None else self.options.noise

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

    def procedure(self, contest: Contest) -> Procedure:
        setup = replace(self.pilot.setup, timeline=self.pilot.timeline)
        return Procedure(tuple(aim.task for aim in self.aims), contest, setup, self.covariates)

    def fit(self, contest: Contest) -> Selection:
        return self.procedure(contest).fit([aim.calibration for aim in self.aims])

    def run(self, contest: Contest, folds: list[Fold] | None = None) -> Trial:
        folds = folds or self.folds
        contest = contest.repeated(1 + len(folds))
        selection = self.fit(contest)
        outcomes = cross_validate(
            self.procedure(contest), [aim.sample for aim in self.aims], folds, self.options.jobs
        )
        return Trial(
            selection, outcomes, pool(outcomes, folds, contest, len(self.aims), len(self.pilot.units))
        )


def _covariates(pilot: Pilot) -> tuple[tuple[Covariate, ...], Floats]:
    given, count = pilot.cohort.covariates, len(pilot.units)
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


def _pilot_noise(pilot: Pilot, sample: Sample, given: float | None) -> float:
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
