"""What is lost at each place that a thinned network no longer reads."""

from collections.abc import Iterator, Sequence

import numpy as np

from obsval._estimation.units import Units, design_matrix
from obsval._model import Actions, Floats, Indices, patterns, row_means
from obsval._protocol.ridge import ridge
from obsval._resampling.agreement import keeps_from_zero
from obsval._resampling.folds import MIN_UNITS
from obsval._results.fieldwork import ClosedPlace
from obsval._validation.cross_validation import Fold
from obsval._validation.training_fit import TargetData


def closed_places(
    data: TargetData, actions: Actions, units: Units, folds: Sequence[Fold]
) -> Iterator[ClosedPlace]:
    """Each one's own mean over the target's span, from a ridge regression that is fitted anew in each fold."""
    grid = data.signal.grid
    kept = {action.place for action in actions}
    if not grid.channels.places or None in kept or data.target.is_of_states:
        return
    observation, readings = data.read(actions)
    values = readings.values[:, : observation.paid]
    by_place = data.signal.values.reshape(len(values), -1, grid.size)
    means = {
        place: row_means(by_place[:, number], data.target.scope.weights[None])[:, 0]
        for number, place in enumerate(grid.channels.places)
        if place not in kept
    }
    is_relative = data.is_relative and all(keeps_from_zero(one[~np.isnan(one)]) for one in means.values())
    for place, truths in means.items():
        known = ~np.isnan(truths)
        if known.sum() < MIN_UNITS or not np.ptp(truths[known]):
            continue
        # Relative errors are least for a regression on the logarithms.
        if is_relative and np.nanmin(values) > 0:
            errors = np.exp(_held_out(np.log(values), np.log(truths), units, folds)) - truths
        else:
            errors = _held_out(values, truths, units, folds) - truths
        scored = ~np.isnan(errors)
        if scored.sum() < MIN_UNITS:
            continue
        shares = units.weights[scored] / units.weights[scored].sum()
        truths = truths[scored]
        errors = errors[scored]
        mean = float(shares @ truths)
        squared = float(shares @ errors**2)
        r2 = 1 - squared / max(float(shares @ (truths - mean) ** 2), 1e-300)
        relative = float(np.sqrt(shares @ (errors / truths) ** 2)) if is_relative else None
        yield ClosedPlace(place, mean, r2, squared**0.5, relative)


def _held_out(readings: Floats, truths: Floats, units: Units, folds: Sequence[Fold]) -> Floats:
    """In the first split; NaN for a unit whose fold leaves too few to learn from."""
    estimates = np.full(len(truths), np.nan)
    for fold in (fold for fold in folds if fold.split == 0):
        training: Indices = fold.training[~np.isnan(truths[fold.training])]
        if len(training) < MIN_UNITS:
            continue
        # The regression fills gaps with the mean, so it learns from whole rows where there are enough.
        whole = training[~np.isnan(readings[training]).any(axis=1)]
        training = whole if len(whole) >= max(MIN_UNITS, len(training) / 2) else training
        own = units.take(training)
        law = ridge(readings[training], truths[training], own)
        usual = design_matrix(units.covariates[fold.held_out], own.usual_covariates) @ law.slopes
        departures = readings[fold.held_out] - usual[:, :-1]
        for rows, taken in patterns(departures):
            at = np.flatnonzero(taken)
            slopes = np.linalg.solve(law.covariance[np.ix_(at, at)], law.covariance[at, -1])
            estimates[fold.held_out[rows]] = usual[rows, -1] + departures[rows][:, at] @ slopes
    return estimates
