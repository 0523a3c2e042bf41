"""The times that units share: a plan that samples were taken by, or the ticks of a device."""

from collections.abc import Iterator

import numpy as np

from obsval._data.steps import WHOLE, alike
from obsval._model import Floats, Indices, Mask, Records

_MARKS = (100, 10, 1, 1 / 2, 1 / 4, 1 / 10, 1 / 12, 1 / 20, 1 / 60, 1 / 100, 1 / 1000, 1 / 3600)
_LONGEST_PLAN = 100  # times that are matched by their order
_SMALL_LATTICE = 96


def nearest(times: Floats, actual: Floats) -> Indices:
    return np.searchsorted((times[1:] + times[:-1]) / 2, actual)


def planned_times(samples: Records, plan: Floats) -> Floats:
    """The planned time of each sample that is its unit's nearest to one, and within a quarter of the way to the next.

    Other samples keep their own times.
    """
    if len(plan) < 2:
        return samples.time
    place = nearest(plan, samples.time)
    away = np.abs(samples.time - plan[place])
    cell = np.cumsum(np.append(True, ~samples.continues | (np.diff(place) != 0))[: len(place)]) - 1
    least = np.full(len(place), np.inf)
    np.minimum.at(least, cell, away)
    return np.where((away == least[cell]) & _is_near(samples.time, plan, place), plan[place], samples.time)


def _is_near(times: Floats, plan: Floats, place: Indices) -> Mask:
    apart = np.diff(plan)
    away = times - plan[place]
    room = np.where(away < 0, np.append(apart[0], apart)[place], np.append(apart, apart[-1])[place]) / 4
    return np.abs(away) <= room


def distinct_times(samples: Records) -> tuple[Floats, Indices]:
    """Each time that occurs, and how often. Times that differ only by rounding are one."""
    times, counts = np.unique(samples.time, return_counts=True)
    firsts = np.flatnonzero(np.diff(times, prepend=-np.inf) > 1e-10 * np.ptp(times))
    return times[firsts], np.add.reduceat(counts, firsts)


def find_plan(samples: Records, times: Floats, counts: Indices) -> Floats | None:
    """Times that a quarter of the units or more have, and that three in four samples are at or near.

    `times` and `counts` are the distinct ones.
    """
    sizes = np.bincount(samples.unit)
    units = np.count_nonzero(sizes)
    if units == 1:
        return times if len(times) <= _LONGEST_PLAN else None
    least = units / 4
    common = counts >= least
    # One of a few units may add a sample of its own to an even plan.
    if (
        not _is_even(times[common])
        and _is_even(repeated := times[common & (counts > 1)])
        and len(repeated) > 3
    ):
        common &= counts > 1
    is_held = counts[common].sum() >= max(0.9 * counts.sum(), 0.6 * units * common.sum())
    exact = times[common] if is_held and not _has_twins(samples, times[common]) else None
    # Enough other samples may be one more planned time, which each unit kept only roughly.
    if exact is not None and (counts[~common].sum() < least or len(exact) < 2 or len(exact) > _LONGEST_PLAN):
        return exact
    best = None
    most = 0.75 * len(samples.time) if exact is None else _matched(samples, exact)[1].sum()
    for plan in _by_order(samples, sizes):
        place, is_near = _matched(samples, plan)
        held = np.bincount(place, minlength=len(plan))
        # Units may stop early, but a time in the middle that few have is an extra sample.
        usual = np.flatnonzero(held >= units / 2)
        is_kept = held.min() >= least and held.mean() >= 0.6 * units and (np.diff(usual) == 1).all()
        if is_kept and is_near.sum() > most:
            best = plan
            most = is_near.sum()
    return exact if best is None else _rounded(best, samples.time)


def _is_even(times: Floats) -> bool:
    return len(times) < 3 or bool(alike(np.diff(times), float(np.median(np.diff(times)))).all())


def _has_twins(samples: Records, times: Floats) -> bool:
    """Whether two neighbours are one planned time: no unit has both, and they are far closer than its samples."""
    if len(times) < 2:
        return False
    place = nearest(times, samples.time)
    together = np.zeros(len(times), dtype=bool)
    together[place[:-1][samples.continues & (np.diff(place) == 1)]] = True
    if together[:-1].all():
        return False
    apart = np.where(samples.continues, np.diff(samples.time), np.inf)
    room = np.full(len(times), np.inf)
    np.minimum.at(room, place, np.minimum(np.append(apart, np.inf), np.append(np.inf, apart)))
    return bool((~together[:-1] & (np.diff(times) < np.maximum(room[1:], room[:-1]) / 3)).any())


def _by_order(samples: Records, sizes: Indices) -> Iterator[Floats]:
    """The median time of the first, second, … sample, among units with the commonest or the most samples."""
    units = np.bincount(sizes[sizes <= _LONGEST_PLAN], minlength=3)
    units[: max(2, int(0.75 * sizes.sum() / np.count_nonzero(sizes)))] = 0  # too few to match the others
    for size in sorted({int(units.argmax()), *np.flatnonzero(units)[-3:].tolist()} - {0}):
        plan = np.median(samples.time[(sizes == size)[samples.unit]].reshape(-1, size), axis=0)
        if (np.diff(plan) > 0).all():
            yield plan


def _matched(samples: Records, plan: Floats) -> tuple[Indices, Mask]:
    """Each sample's planned time, and whether it is the unit's only one within a quarter of the way to the next."""
    place = nearest(plan, samples.time)
    is_near = _is_near(samples.time, plan, place)
    is_near[1:] &= ~(samples.continues & (np.diff(place) == 0) & is_near[:-1])
    return place, is_near


def _roundest(actual: Floats, room: float) -> float:
    """The roundest time in the middle of some actual ones, no further than `room` from their median."""
    low, middle, high = np.quantile(actual, [0.1, 0.5, 0.9]).tolist()
    if np.mean(actual == middle) >= 0.5:
        return middle
    slack = (high - low) / 4
    for mark in _MARKS:
        rounded = round(middle / mark) * mark
        if low - slack <= rounded <= high + slack and abs(rounded - middle) <= room:
            return round(float(rounded), 12)
    return middle


def _rounded(plan: Floats, actual: Floats) -> Floats:
    place = nearest(plan, actual)
    apart = np.diff(plan)
    room = np.minimum(np.append(apart, np.inf), np.append(np.inf, apart)) / 4
    groups = [actual[place == at] for at in range(len(plan))]
    low, high = np.array([np.quantile(group, [0.2, 0.8]) for group in groups]).T
    # Rounding each time alone could make an even plan uneven.
    mean = float(apart.mean())
    step = _round_step(mean, mean / 8 / len(apart))
    even = _roundest((actual - place * step).round(9), step / 8) + step * np.arange(len(plan))
    if (np.abs(even - plan) <= room).all() and (
        _is_even(plan) or (np.abs(even - even.clip(low, high)) <= step / 100).all()
    ):
        return even.round(12)
    rounded = np.array([_roundest(group, most) for group, most in zip(groups, room, strict=True)])
    if plan[0] < 0 < plan[1] and high[0] - low[0] > -plan[0] / 2 and groups[0].min() >= -np.ptp(plan) / 10:
        rounded[0] = 0.0  # some time before the dose
    return rounded if (np.diff(rounded) > 0).all() else plan


def _round_step(step: float, slack: float) -> float:
    rounded = (round(step / mark) * mark for mark in _MARKS)
    return next((one for one in rounded if abs(one - step) <= slack), step)


def is_uneven(plan: Floats, is_clock: bool, cycle: float | None) -> bool:
    """Whether the intervals differ, other than as a device's do: by a pause, or by day and night."""
    apart = np.diff(plan)
    if _is_even(plan):
        return False
    same = alike(apart[1:], apart[:-1])
    if (np.append(same, False) | np.append(False, same)).mean() >= 0.75:
        goes_round = cycle is not None and plan[0] + cycle - plan[-1] <= 1.5 * max(apart[0], apart[-1])
        if goes_round or (is_clock and len(plan) >= 24):
            return False
    # A plan thins out, while a device that pauses keeps its one step through the first and the last quarter.
    on_step = np.append(0, np.cumsum(np.where(apart <= 1.2 * apart.min(), apart, 0)))
    quarters = np.diff(np.interp(np.linspace(plan[0], plan[-1], 5), plan, on_step))[[0, -1]]
    return not (len(plan) >= WHOLE and quarters.min() > 0.7 * np.ptp(plan) / 4)


def find_ticks(
    samples: Records, times: Floats, counts: Indices, step: float, cycle: float | None
) -> Floats | None:
    """A device's ticks, a step apart, and the times between them that most units have.

    None unless the samples within a quarter step of those stand for four fifths of the time.
    """
    units = np.count_nonzero(np.bincount(samples.unit))
    spent = np.bincount(nearest(times, samples.time), samples.length, len(times))
    # Jitter blurs the step, and a slight error in it adds up over a day of ticks.
    turns = {
        one: spent @ np.exp(2j * np.pi * (times / one % 1)) for one in (_round_step(step, step / 50), step)
    }
    step = max(turns, key=lambda one: round(abs(turns[one]) / spent.sum(), 9))
    phase = float(np.angle(turns[step])) / (2 * np.pi) * step
    tick = np.round((times - phase) / step)
    offset = times - tick * step
    # A thousand of the offsets, in proportion to their time, show their middle.
    picked = np.searchsorted(np.cumsum(spent), (np.arange(1000) + 0.5) * spent.sum() / 1000)
    phase = _roundest(offset[picked].round(9), step / 8)
    is_near = np.abs(offset - phase) < 0.249 * step
    is_shared = ~is_near & (counts > max(units / 2, 1)) & (spent >= counts * step / 10)
    if spent[is_near | is_shared].sum() < 0.8 * spent.sum():
        return None
    ticks = np.unique(tick[is_near]) * step + phase
    exact = times[nearest(times, ticks)]
    ticks = np.where(np.abs(exact - ticks) <= 1e-6 * step, exact, ticks)
    if cycle is not None:
        ticks = ticks[(ticks >= 0) & (ticks < cycle - 1e-6 * step)]
    shared = times[is_shared]
    if ticks.size and shared.size:
        ticks = ticks[np.abs(ticks - shared[nearest(shared, ticks)]) > step / 4]
    return np.union1d(ticks, shared)


def small_lattice(times: Floats, counts: Indices, horizon: tuple[float, float] | None) -> Floats | None:
    """The few times that scattered samples are drawn from, carried on through the horizon if they are even."""
    if not 1 < len(times) <= _SMALL_LATTICE:
        return None
    step = float(np.diff(times).min())
    ticks = (times - times[0]) / step
    if np.abs(ticks - ticks.round()).max() < 1e-6:
        low, high = (
            (0.0, ticks[-1] + 0.5) if horizon is None else (np.array(horizon) - times[0]) / step - 1e-6
        )
        if horizon is not None and high - low < _SMALL_LATTICE + 0.5:
            return times[0] + step * np.arange(np.ceil(low), high)
        if horizon is None and len(times) > high / 2:
            return times[0] + step * np.arange(high)
    return times if horizon is None and counts.mean() >= 3 else None
