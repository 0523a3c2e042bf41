"""The model of a pilot whose units seldom have a protocol's readings, and how far its values may be off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from obsval._data.pilot import Pilot
from obsval._errors import InputError
from obsval._estimation.scattered import Components, Scattered, ScatteredFit
from obsval._estimation.skew import fit_box_cox
from obsval._model import Affine, BoxCox, Floats, Indices, Target, Transform, TransformedMarginals
from obsval._resampling.folds import FOLDS, MIN_UNITS, bootstrap_counts, time_blocks
from obsval._resampling.parallel import generator, one_thread, run_all
from obsval._sources.model import Model

_STREAM = 9
_RESAMPLES = 24
_MOST_TIMES = 1024
# Real signals are not stationary. On those of the benchmark that the method was developed on, that moved
# log(1 − R²) by about this standard deviation for the mean, and by more where the marginals matter too.
_WRONG_IF_LINEAR = 0.3
_WRONG_OTHERWISE = 0.4
_WRONG_IF_SHAPED = 0.5  # more again, if a shape held all the variance: its knots round off sharp changes
_NEAR_ONE = 0.005  # keeps an interval from closing up as R² nears 1

ASSUMPTIONS = (
    "The figures come from a model fitted to the pairs of times that units show together. It assumes that the "
    "correlation of two times depends only on the gap between them, apart from one shape that the data may show; "
    "that the mean and the spread change smoothly; "
    "and that when a unit was read says nothing of its values. The intervals allow for the first being somewhat wrong, "
    "as it is where meals fall at fixed hours; readings taken because of symptoms would break the last."
)


@dataclass(frozen=True, eq=False)
class ScatteredModel:
    """A fit, its bootstrap refits, and the share of each time's neighbourhood that no unit was read in."""

    model: Model
    refits: list[Model]
    unseen: Floats
    shaped: float  # the share of the variance that is not stationary

    @classmethod
    def fit(cls, pilot: Pilot, targets: Sequence[Target], seed: int, jobs: int) -> "ScatteredModel":
        grid = pilot.timeline.grid
        cohort = pilot.cohort
        _check(pilot, targets)
        readings = Scattered.of(pilot.of_signal(cohort.records, targets[0]), grid, generator(seed, _STREAM))
        if not np.ptp(readings.values[readings.seen]):
            raise InputError(
                "The readings are all the same, so they cannot predict anything. Check `value=` and `target=`."
            )
        power = None
        raw_sd = float(readings.values[readings.seen].std())
        if not any(target.is_linear for target in targets):
            power = fit_box_cox(readings.values[readings.seen][:, None])
        readings = readings if power is None else readings.transformed(power(readings.values))
        groups: Indices = np.unique(cohort.subjects, return_inverse=True)[1]
        if groups.max() + 1 < FOLDS:
            groups = np.arange(len(groups)) if cohort.dates is None else time_blocks(cohort.dates)
        groups = np.unique(groups[readings.units], return_inverse=True)[1]
        with one_thread():
            fit = readings.fit(np.ones(len(groups)))
        refits = run_all(
            partial(_refit, readings, groups, fit.mixture, seed),
            range(_RESAMPLES),
            jobs=jobs,
            label="Resampling",
        )
        model, *others = (_model(one, power, raw_sd, pilot) for one in (fit, *refits))
        near = np.abs(
            grid.times[:, None] - np.quantile(readings.times[readings.seen], np.linspace(0.002, 0.998, 250))
        )
        return cls(model, others, (near.min(axis=1) > grid.length / 24).astype(float), fit.mixture.shaped)

    def interval(
        self, target: Target, value: float, value_under: Callable[[Model], float], rows: Floats
    ) -> tuple[float, float]:
        """The 95% interval of a model value. `value_under` gives the same protocol's value under another model."""
        with one_thread():
            sampling = np.std([np.log(1 + _NEAR_ONE - value_under(refit)) for refit in self.refits], ddof=1)
        wrong = _WRONG_IF_LINEAR if target.is_linear else _WRONG_OTHERWISE
        wrong += _WRONG_IF_SHAPED * self.shaped
        # Of times that nobody was read at, the model knows only what it assumes.
        wrong += 2 * max(float(np.mean(rows @ self.unseen)), float(target.scope.weights @ self.unseen))
        factor = np.exp(2.07 * np.hypot(sampling, wrong))
        low, high = 1 + _NEAR_ONE - (1 + _NEAR_ONE - value) * np.array([factor, 1 / factor])
        return min(max(float(low), 0.0), value), min(float(high), 1.0)


def _check(pilot: Pilot, targets: Sequence[Target]) -> None:
    pairs = np.count_nonzero(np.bincount(pilot.cohort.records.unit) > 1)
    if pairs < 2 * MIN_UNITS:
        raise InputError(
            f"Too few units: a model of scattered readings needs {2 * MIN_UNITS} with two readings or more, and the "
            f"pilot has {pairs}."
        )
    if pilot.parts:
        raise InputError("A model of scattered readings takes one signal at one place.")
    if len(pilot.times) > _MOST_TIMES:
        raise InputError("A model of scattered readings needs no grid so fine. Pass `grid=96`.")
    states = {target.g.name if target.is_of_states else "" for target in targets}
    if len(states) > 1 or any(target.is_binary and target.is_of_states for target in targets):
        raise InputError(
            "Scattered readings of states can only show one state's share of the time. Use a target such as state:AFIB."
        )


def _refit(readings: Scattered, groups: Indices, start: Components, seed: int, number: int) -> ScatteredFit:
    return readings.fit(
        bootstrap_counts(int(groups.max()) + 1, generator(seed, _STREAM, number))[groups].astype(float), start
    )


def _model(fit: ScatteredFit, power: BoxCox | None, raw_sd: float, pilot: Pilot) -> Model:
    affine = Affine(fit.mean, fit.sd)
    marginals: Affine | TransformedMarginals = affine
    if power is not None:
        marginals = TransformedMarginals(
            Transform((power,), len(fit.sd)), affine, raw_sd * fit.sd / fit.sd.mean()
        )
    return Model(
        fit.correlation,
        pilot.timeline,
        marginals,
        f"fitted to {len(pilot.units):,} units' scattered readings",
        pilot.inputs,
    )
