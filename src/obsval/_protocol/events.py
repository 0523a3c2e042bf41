"""What a protocol sees of an event in a state, judged on the pilot's own episodes."""

import numpy as np
import scipy

from obsval._estimation.units import Units
from obsval._model import Detection, Floats, Indices, Process, Target, reciprocal

_MOST_EXAMPLES = 6000


def detection_in_pilot(
    target: Target, process: Process, values: Floats, truths: Floats, units: Units
) -> Detection:
    """The units that have the event serve as examples, also moved in time as far as other units' events bear out."""
    counts = target.support > 0
    happens = truths > 0
    examples = np.nan_to_num(target.g(values[happens])) * counts
    shifts = _plausible_shifts(examples, units.groups[happens])
    # A pilot of many units needs few copies of each.
    shifts = shifts[:: 1 + len(shifts) * len(examples) // _MOST_EXAMPLES]
    moved = np.vstack([np.roll(examples, shift, axis=1) for shift in shifts]) * counts
    weights = np.tile(units.weights[happens], len(shifts))
    prevalence = 1 - float(units.shares @ ~happens)
    return Detection(process.correlation, moved, weights / weights.sum(), prevalence)


def _plausible_shifts(examples: Floats, groups: Indices) -> Indices:
    """The widest moves under which the times of other subjects' events are, within chance, likeliest for each."""
    size = examples.shape[1]
    when = examples * reciprocal(examples.sum(axis=1))[:, None]
    by_group = np.zeros((groups.max(initial=0) + 1, size))
    np.add.at(by_group, groups, when)
    others = when.sum(axis=0) - by_group[groups] + 1 / size
    options = [
        np.arange(size),
        *(np.arange(-reach, reach + 1) for reach in (size // 6, size // 16, size // 48)),
    ]
    scores = []
    for shifts in options:
        smooth = scipy.ndimage.uniform_filter1d(others, len(shifts), axis=1, mode="wrap")
        scores.append((when * np.log(smooth / smooth.sum(axis=1, keepdims=True))).sum(axis=1))
    behind = scores[int(np.sum(scores, axis=1).argmax())] - np.array(scores)
    return options[int(np.argmax(behind.sum(axis=1) <= behind.std(axis=1) * np.sqrt(len(examples))))]
