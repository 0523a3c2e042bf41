"""Numbers that may be a device's codes for "no value": heaps that lie apart from the other values.

A code is a usual one, such as -999, far from the rest; or one of up to three negative whole numbers in a signal that is
otherwise never negative; or a whole number that stands three times or more beyond a wide gap, as 0 or 255 in a heart
rate. The zeros of rain or of step counts lie next to the other values, and are no codes. Zeros that keep to the same
hours, as at night, are codes only if the gap is very wide.
"""

import numpy as np

from obsval._io.source import DAY, HOUR, Source
from obsval._model import Floats, Indices, Mask, Records

# One of these is suspect even where it stands only once.
_USUAL_CODES = (-99999, -9999, -999.9, -999, -200, -99.9, -99, 999, 999.9, 9999, 99999)
_LEAST_HEAP = 3
_MOST_CODES = 3
_LEAST_LEVELS = 8  # A signal with fewer is a score or a switch, and is all heaps.


def heap_warnings(source: Source) -> list[str]:
    if source.states is not None:
        return []
    notes = []
    for name, records in (source.by_channel or {source.signal: source.records}).items():
        if codes := _codes(records, source.kind != "number"):
            count = np.count_nonzero(np.isin(records.value, codes))
            spelled = [f"{code:.10g}" for code in codes]
            notes.append(
                f'"{name}" is {" or ".join(spelled)} in {count:,} places, apart from its other values. '
                f"If that means no value, pass {' and '.join(f'`missing={code}`' for code in spelled)}."
            )
    return notes


def _codes(records: Records, has_clock: bool) -> list[float]:
    """Each kind of code is set aside before the next is looked for, so that -999 does not hide a heap of zeros."""
    levels, counts = np.unique(records.value[~np.isnan(records.value)], return_counts=True)
    is_code = _usual_codes(levels)
    if np.count_nonzero(~is_code) > _LEAST_LEVELS:
        is_code[~is_code] = _negative_codes(levels[~is_code], counts[~is_code])
        is_code[~is_code] = _high_codes(levels[~is_code], counts[~is_code])
        rest = np.flatnonzero(~is_code)
        distance = _distance_below(levels[rest], counts[rest])
        # Night and the time before a dose give real zeros, which must lie further off to be named.
        if distance > 3 or (distance > 1 and not _keeps_hours(records, levels[rest[0]], has_clock)):
            is_code[rest[0]] = True
    return levels[is_code].tolist()


def _usual_codes(levels: Floats) -> Mask:
    """Those of the usual codes that have another sign than the rest, or are further from it than it is wide."""
    is_usual = np.isin(levels, _USUAL_CODES)
    rest = levels[~is_usual]
    if not rest.size:
        return np.zeros(len(levels), dtype=bool)
    low, high = rest[0], rest[-1]
    is_far = np.maximum(low - levels, levels - high) > high - low
    return is_usual & (is_far | ((levels < 0) & (low >= 0)))


def _negative_codes(levels: Floats, counts: Indices) -> Mask:
    """A few negative whole numbers, unless they continue the lowest positive values, as a frost does."""
    negative = levels < 0
    above = np.flatnonzero(levels > 0)
    is_few = 0 < negative.sum() <= _MOST_CODES and not (levels[negative] % 1).any()
    if not is_few or counts[negative].sum() < _LEAST_HEAP:
        return np.zeros(len(levels), dtype=bool)
    is_finer = (levels[above] % 1 != 0).mean() > 0.5
    nearby = counts[above[:_MOST_CODES]].max()
    has_gap = levels[above[0]] - levels[negative][-1] > 4 * max(float(np.median(np.diff(levels[above]))), 1)
    return negative & bool(is_finer or has_gap or counts[negative].max() > 2 * nearby + 2)


def _high_codes(levels: Floats, counts: Indices) -> Mask:
    """Whole numbers at the top, such as 255, that are further from the rest than it is wide."""
    is_code = np.zeros(len(levels), dtype=bool)
    for size in range(1, min(_MOST_CODES, len(levels) - _LEAST_LEVELS) + 1):
        heap = levels[-size:]
        rest = levels[:-size]
        is_heaped = (counts[-size:] >= _LEAST_HEAP).all() and not (heap % 1).any()
        if is_heaped and heap[0] - rest[-1] > rest[-1] - _quantile(rest, counts[:-size], 0.05):
            is_code[-size:] = True
    return is_code


def _distance_below(levels: Floats, counts: Indices) -> float:
    """How far a heap at the lowest level lies below the rest, in spreads of their lower half; 0 if there is none."""
    if len(levels) <= _LEAST_LEVELS or counts[0] < _LEAST_HEAP or levels[0] % 1:
        return 0.0
    low, middle = (_quantile(levels[1:], counts[1:], share) for share in (0.05, 0.5))
    step = float(np.median(np.diff(levels[1:])))
    spread = max(middle - low, step)
    has_gap = levels[1] - levels[0] > max(spread / 2, 4 * step)
    return float((low - levels[0]) / spread) if has_gap else 0.0


def _quantile(levels: Floats, counts: Indices, share: float) -> float:
    return float(levels[np.searchsorted(np.cumsum(counts), share * counts.sum())])


def _keeps_hours(records: Records, level: float, has_clock: bool) -> bool:
    """Whether the level is the rule at the hours of the day, or at the times, at which it occurs."""
    seen = records.take(~np.isnan(records.value))
    local = seen.time if seen.offset is None else seen.time + seen.offset
    slots = np.unique(local % DAY // HOUR if has_clock else local, return_inverse=True)[1]
    is_level = seen.value == level
    shares = np.bincount(slots, is_level) / np.bincount(slots)
    is_repeated = (
        not has_clock or len(np.unique(np.stack([seen.unit, local // DAY])[:, is_level], axis=1).T) > 1
    )
    return is_repeated and bool(np.median(shares[slots[is_level]]) > 0.75)
