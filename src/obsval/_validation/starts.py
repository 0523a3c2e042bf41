"""A template at its other starts, and how much its error depends on which it has."""

from collections.abc import Iterator, Sequence

import numpy as np

from obsval._model import Actions, Floats, Protocol, even_indices
from obsval._notation.protocols import Timeline
from obsval._notation.templates import TEMPLATES
from obsval._results.comparison import ProtocolScore
from obsval._search.slide import positions_of
from obsval._validation.training_fit import TargetFit

_MOST_STARTS = 96  # of more, so many evenly spread ones are scored
_LONG = 128  # times. On a longer grid each start costs more,
_FEW_STARTS = 8  # and so many are scored. They are enough for a warning too.
_MUCH = 1.3  # times the error
_MOST_TEMPLATES = 6  # whose other starts are tried unasked


def is_template(protocol: Protocol) -> bool:
    return protocol.name.partition(":")[0].strip().lower() in TEMPLATES


def is_long(timeline: Timeline) -> bool:
    return timeline.grid.size > _LONG


def starts_of(protocol: Protocol, timeline: Timeline, is_quick: bool = False) -> tuple[Actions, ...]:
    """A template at every start that fits, or at evenly spread ones."""
    is_few = is_quick or is_long(timeline)
    positions = positions_of(
        protocol.actions, timeline, _steps_to_repeat(protocol, timeline) if is_few else None
    )
    moved = {
        tuple(sorted((action for action, _ in one), key=lambda one: one.start)): None for one in positions
    }
    starts = sorted(moved, key=lambda actions: [action.start for action in actions]) or [protocol.actions]
    count = min(len(starts), _FEW_STARTS if is_few else _MOST_STARTS)
    return tuple(starts[at] for at in even_indices(count, len(starts)))


def _steps_to_repeat(protocol: Protocol, timeline: Timeline) -> int | None:
    """After so many steps, evenly spaced readings are all but back where they were: 7 for every:7d in a year."""
    size = timeline.grid.size
    indices = np.unique([timeline.grid.nearest(action.start) for action in protocol.actions])
    gaps = np.diff(indices, append=indices[0] + size)
    return round(np.median(gaps)) if gaps.max() <= 1.5 * np.median(gaps) else None


def error_range(estimates: Floats, truths: Floats, shares: Floats, starts: int) -> tuple[float, float] | None:
    """The lowest and highest RMSE of a start, from held-out estimates with a row for each split and start."""
    if starts == 1:
        return None
    errors = np.sqrt(((estimates - truths) ** 2 @ shares).reshape(-1, starts).mean(axis=0))
    return float(errors.min()), float(errors.max())


def about_starts(
    protocols: Sequence[Protocol], rows: Sequence[ProtocolScore], fit: TargetFit, timeline: Timeline
) -> Iterator[str]:
    """A warning for each template whose score is not that of every start."""
    templates = [(one, row) for one, row in zip(protocols, rows, strict=True) if is_template(one)]
    for number, (protocol, row) in enumerate(templates):
        if row.held_out is None:
            continue
        if row.rmse_by_start is not None:
            low, high = row.rmse_by_start
            if high > _MUCH**2 * low:
                yield (
                    f"The error of {row.name} depends much on its start: it runs from {low:.3g} to {high:.3g}. Its "
                    "score is for a start that is left to chance."
                )
        elif number < _MOST_TEMPLATES:
            yield from _if_flattered(protocol, row.held_out.rmse, fit, timeline)


def _if_flattered(protocol: Protocol, rmse: float, fit: TargetFit, timeline: Timeline) -> Iterator[str]:
    """The other starts are tried on the fit to all the units, and the held-out error is scaled by what that shows."""

    def own_error(actions: Actions) -> float:
        return float(np.sqrt(1 - fit.own_r2(actions)))

    others = [
        one for one in starts_of(protocol, timeline, is_quick=True) if set(one) != set(protocol.actions)
    ]
    others = [one for one in others if fit.data.missed(one) < 0.5]
    if not others or not (own := own_error(protocol.actions)) > 1e-6:
        return
    errors = rmse * np.array([own_error(one) for one in others]) / own
    if np.median(errors) > _MUCH * rmse:
        yield (
            f"The score of {protocol.name} depends much on its start. Its error is {rmse:.3g} at these very times, and "
            f"about {errors.min():.3g} to {errors.max():.3g} at other starts, so this one may only have been lucky. "
            "`any_start=True` scores them all."
        )
