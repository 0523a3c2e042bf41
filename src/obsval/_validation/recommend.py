"""The rules that choose a protocol. A fold repeats them without its own units, so that the choice is scored too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from obsval._estimation.units import Units, effective_size
from obsval._model import Actions, Floats, Protocol
from obsval._model.paced import pace_of
from obsval._resampling.scores import mean_error
from obsval._validation.candidates import Candidates, Valued
from obsval._validation.training_fit import Estimating, TargetFit, losses

# The share of the squared error by which a search flatters itself, per reading and per 1/units: little
# on a smoothed covariance, and far more on the sample's own.
_OPTIMISM_SMOOTH = 0.125
_OPTIMISM_SAMPLE = 12.0
_VETO = 1.5  # standard errors
_CLEARLY_WORSE = 2.0  # standard errors
_LARGE_GAIN = 0.5  # times the squared error
_TIE = 1e-9


class Selection(NamedTuple):
    entries: list[Valued]
    choice: int
    expected_r2: float  # of the choice as the training units judge it; the lowest over the targets


def select(fits: Sequence[TargetFit], candidates: Candidates, estimating: Estimating) -> Selection:
    """Search, and keep the simpler protocol unless the model's gain outlasts its optimism and the units do not object."""
    units = fits[0].units
    entries = candidates.valued([fit.valuation(candidates.seeks_detection, estimating) for fit in fits])

    def own_losses(fit: TargetFit, actions: Actions) -> Floats:
        plain = fit.read(actions)[1].plain[units.ids]
        return losses(fit.data, units, estimating(fit, actions)[1], plain, candidates.seeks_detection)

    by_target = np.array([[own_losses(fit, one.protocol.actions) for one in entries] for fit in fits])
    estimated = np.flatnonzero(~np.isnan(by_target).any(axis=(0, 1)))
    by_target = by_target[..., estimated]
    judges = units.take(estimated)
    # No choice of places is the natural one, as even spacing is of times.
    has_places = bool(fits[0].data.signal.grid.channels.places)
    share = 0.0 if has_places else max(fit.sample_share for fit in fits)
    optimism = (_OPTIMISM_SMOOTH + _OPTIMISM_SAMPLE * share) / effective_size(units.weights)
    choice = (
        0 if units.has_few_dates else _simple_unless_better(entries, by_target.mean(axis=0), judges, optimism)
    )
    own_r2 = 1 - by_target[:, choice] @ judges.shares
    return Selection(entries, choice, min(*own_r2, *entries[choice].values))


def _simple_unless_better(entries: list[Valued], losses: Floats, units: Units, optimism: float) -> int:
    choice = 0
    paced = [index for index, entry in enumerate(entries) if pace_of(entry.protocol.actions) is not None]
    for index, entry in enumerate(entries):
        if index in paced:
            continue
        expected_error = (1 - entry.value) * np.exp(min(optimism * len(entry.protocol.actions), 10))
        is_vetoed = _is_clearly_less(losses[choice], losses[index], units)
        if expected_error < 1 - entries[choice].value - _TIE and not is_vetoed:
            choice = index
    # A paced protocol is harder to follow and has no value under the model, so the units themselves must favour it.
    best = min(paced, key=lambda index: losses[index] @ units.shares, default=choice)
    # The test is of the errors' sizes, since one flood would decide that of their squares.
    sizes, others = np.sqrt(losses[[best, choice]])
    own_loss, other_loss = losses[[best, choice]] @ units.shares
    is_clear = _is_clearly_less(sizes, others, units) and own_loss < other_loss
    # A few runs of years give that test little power, and a large gain is too much to forgo.
    is_large = own_loss < _LARGE_GAIN * other_loss and (sizes - others) @ units.shares < 0
    return best if is_clear or is_large else choice


def _is_clearly_less(losses: Floats, others: Floats, units: Units) -> bool:
    gains = np.bincount(units.groups, units.weights * (others - losses))
    return bool(gains.sum() > _VETO * np.linalg.norm(gains))


def lowest_error(protocols: Sequence[Protocol], losses: Floats, units: Units) -> tuple[int, int]:
    """Among fixed protocols with these held-out losses (protocols, m): the one to use, and the one with least loss.

    Of equals the cheapest leads. Further readings cannot make a protocol worse, so one that holds all of the leader's
    is used instead, unless it adds nothing at all or is worse beyond chance.
    """
    means = losses @ units.shares
    leader = min(
        np.flatnonzero(means <= means.min() + _TIE).tolist(), key=lambda index: protocols[index].cost
    )
    fuller = [
        index
        for index, protocol in enumerate(protocols)
        if set(protocol.actions) > set(protocols[leader].actions)
        and means[index] - means[leader] > _TIE
        and means[index] - means[leader]
        < _CLEARLY_WORSE * mean_error(losses[index] - losses[leader], units.weights, units.groups)
    ]
    return min(fuller, key=means.__getitem__, default=leader), leader
