"""Model value against the number of readings, for a caller who asks for it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from obsval._model import Protocol, even_indices
from obsval._options.analysis import SearchOptions
from obsval._results.comparison import CurvePoint
from obsval._validation.candidates import Candidates, Valuation


def searched_curve(candidates: Candidates, valuations: Sequence[Valuation]) -> tuple[CurvePoint, ...]:
    """The value that swaps find, from one reading up to twice the candidates' number."""
    size = len(candidates.fixed[0].actions)
    counts = {
        size,
        *(max(1, round(size * step / 4)) for step in range(1, 9)),
        *range(1, min(2 * size, 4) + 1),
    }
    quick = replace(candidates, options=SearchOptions(time_limit=candidates.options.time_limit)).repeated(
        len(counts)
    )
    return tuple(
        CurvePoint(count, quick.search(valuations, sized.space).value, None)
        for count in sorted(counts)
        if (sized := quick.resized(count)) is not None and sized.space is not None
    )


def thinned_curve(searched: Protocol, valuations: Sequence[Valuation]) -> tuple[CurvePoint, ...]:
    """The values of evenly spread parts of the searched protocol, which take no search."""
    actions = searched.actions
    points = []
    for count in sorted({math.ceil(len(actions) * part / 8) for part in range(1, 9)}):
        kept = [actions[index] for index in even_indices(count, len(actions))]
        points.append(CurvePoint(count, float(np.mean([one.value(kept) for one in valuations])), None))
    return tuple(points)
