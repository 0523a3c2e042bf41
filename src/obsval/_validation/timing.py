"""What a protocol keeps when readings come early or late, or are missed."""

from collections.abc import Callable
from functools import cache

import numpy as np

from obsval._errors import InputError
from obsval._model import AnyObjective, Floats, Indices, Objective, Protocol, error_variances
from obsval._notation.protocols import Timeline
from obsval._results.robustness import LITTLE_LOSS, Leeway, Timing

# Larger grids get fewer draws, since each costs p² steps; the standard error is reported.
_DRAWS = (100, 1000)
_ENTRIES = 10_000_000
_PROBES = 12

# For each reading, how many steps of the grid it moves; None where it is missed.
_Moves = tuple[int | None, ...]


def timing(
    objective: AnyObjective,
    timeline: Timeline,
    protocol: Protocol,
    *,
    jitter: str | float | None,
    miss_rate: float | None,
    random: np.random.Generator,
    noise: Floats | None = None,
) -> Timing:
    """Each reading moves uniformly within ± `jitter` and is missed at `miss_rate`, independently.

    `noise` replaces the readings' own error variances.
    """
    spread = timeline.axis.parse_duration(jitter or 0)
    rate = miss_rate or 0.0
    if spread > timeline.grid.length / 2:
        raise InputError(
            f"`jitter={jitter!r}` is more than half the period. A bare number is in the times' own unit, "
            "which is hours for clock times; write 30min for minutes."
        )
    grid = timeline.grid
    variances = error_variances(protocol.actions) if noise is None else noise
    supports = [grid.support(action) for action in protocol.actions]

    @cache
    def value(moves: _Moves) -> float:
        taken = [at for at, move in enumerate(moves) if move is not None]
        rows = np.zeros((len(taken), grid.size))
        for row, at in zip(rows, taken, strict=True):
            row[_moved(supports[at], moves[at] or 0, grid.size)] = 1 / len(supports[at])
        return objective.value(rows, variances[taken])

    def value_with(at: int, move: int | None) -> float:
        return value(tuple(move if other == at else 0 for other in range(len(supports))))

    firsts = np.array([support[0] for support in supports], dtype=int)
    count = int(np.clip(_ENTRIES // grid.size**2, *_DRAWS)) if isinstance(objective, Objective) else _DRAWS[0]
    # One draw in each of `count` equal slices, for every reading: far steadier than plain draws.
    slices = random.permuted(np.tile(np.arange(count), (3, len(firsts), 1)), axis=2).transpose(0, 2, 1)
    offset, rounding, chance = (slices + random.random(slices.shape)) / count
    place = np.interp(grid.times[firsts] + spread * (2 * offset - 1), grid.times, np.arange(grid.size))
    # Rounding at random lets a jitter below the grid's step still count.
    steps = np.floor(place + rounding).astype(int) - firsts
    draws = zip(steps.tolist(), (chance < rate).tolist(), strict=True)
    drawn = np.array([value(tuple(map(_unless_missed, moves, missed))) for moves, missed in draws])

    planned = value((0,) * len(supports))

    def leeway(at: int, sign: int) -> float:
        """A reading goes no further than its neighbours, nor beyond the period."""
        support = supports[at]
        ahead = sign * (firsts - firsts[at])
        room = support[0] if sign < 0 else grid.size - 1 - support[-1]
        limit = int(ahead[ahead > 0].min(initial=room))
        far = _farthest(lambda by: value_with(at, sign * by) >= planned - LITTLE_LOSS, limit)
        return float(abs(grid.times[firsts[at] + sign * far] - grid.times[firsts[at]]))

    leeways = [
        Leeway(timeline.label(action), leeway(at, -1), leeway(at, 1), value_with(at, None))
        for at, action in enumerate(protocol.actions)
    ]
    error = float(drawn.std(ddof=1) / np.sqrt(count))
    return Timing(protocol.name, spread, rate, planned, float(drawn.mean()), error, tuple(leeways), timeline)


def _unless_missed(move: int, is_missed: bool) -> int | None:
    return None if is_missed else move


def _moved(support: Indices, steps: int, size: int) -> Indices:
    """A reading stops at the ends of the period, unless it is a window that lies across them."""
    if support[-1] - support[0] >= len(support):
        return (support + steps) % size
    return support + np.clip(steps, -support[0], size - 1 - support[-1])


def _farthest(is_fine: Callable[[int], bool], limit: int) -> int:
    """The most steps up to `limit` with every probe on the way fine; the last stretch is bisected."""
    fine = 0
    for probe in np.unique(np.linspace(0, limit, _PROBES + 1).round().astype(int))[1:].tolist():
        if not is_fine(probe):
            while probe - fine > 1:
                middle = (fine + probe) // 2
                fine, probe = (middle, probe) if is_fine(middle) else (fine, middle)
            break
        fine = probe
    return fine
