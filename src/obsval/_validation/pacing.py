"""Paced protocols in a study: which ones a design tries, and what a result says of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from obsval._model import Floats, Protocol
from obsval._model.alongside import bridged
from obsval._model.paced import PacedAction, pace_of
from obsval._notation.protocols import Timeline
from obsval._results.comparison import ProtocolScore
from obsval._results.pacing import Pacing
from obsval._search.space import Space
from obsval._validation.candidates import Candidates
from obsval._validation.training_fit import PilotData

_UNDERSTATED = 1.03


def with_paced(candidates: Candidates, data: PilotData) -> Candidates:
    """A design's candidates, and a protocol of the same size that is paced by each signal that is never negative."""
    space = candidates.space
    # The paper's ridge predictor has a weight for each fixed reading.
    if space is None or not _can_be_paced(space) or data.settings.predictor == "ridge":
        return candidates
    grid = space.grid
    values = data.targets[0].signal.values[:, grid.readable_width :]
    alongside = np.nan_to_num(values).reshape(len(values), -1, grid.size).swapaxes(0, 1)
    paced = (
        _paced(space, name)
        for name, own in zip(grid.channels.alongside, alongside, strict=True)
        if own.min() >= 0 and own.any()
    )
    return replace(candidates, fixed=tuple(dict.fromkeys((*candidates.fixed, *paced))))


def _can_be_paced(space: Space) -> bool:
    """Whether the readings are all of one kind, at one moment, and none is required."""
    kinds = {replace(action, start=0.0) for action in space.actions}
    is_free = not (space.rules.quotas or space.fixed_templates or space.grid.channels.places)
    return is_free and len(kinds) == 1 and not space.actions[0].is_window


def _paced(space: Space, signal: str) -> Protocol:
    grid = space.grid
    reading = space.actions[0]
    count = space.readings or min(int(space.rules.spending_limit / reading.cost), len(space.actions))
    spacing = space.rules.spacing
    gap = 0.0 if spacing is None else float(spacing.ends[0] - spacing.starts[0] + grid.tolerance)
    allowed = {grid.nearest(action.start) for action in space.actions}
    pace = PacedAction(
        grid.start,
        repeats=reading.repeats,
        noise=reading.noise,
        cost=count * reading.cost,
        signal=signal,
        count=count,
        gap=float(f"{gap:.9g}")
        if gap > np.diff(grid.times).min(initial=np.inf) + 2 * grid.tolerance
        else 0.0,
        barred=tuple(index for index in range(grid.size) if index not in allowed),
    )
    return Protocol(f"paced:{signal}:{count}", (pace,))


def with_pacing(
    row: ProtocolScore, data: PilotData, target: int, timeline: Timeline, names: tuple[str, ...]
) -> ProtocolScore:
    """A paced protocol's row has no times. It has its rule as all the units teach it, and its average cost."""
    if pace_of(row.actions) is None:
        return row
    own = data.targets[target]
    observation, readings = own.read(own.learned(row.actions, data.units))
    pace = pace_of(observation.actions)
    assert pace is not None and pace.every is not None and readings.due is not None
    grid = timeline.grid
    due = readings.due[:, : grid.size]
    counts = due.sum(axis=1)
    channel = grid.channels.names.index(pace.signal)
    pacer = _channel(own.signal.values, channel, grid.size)
    # The example is a unit with few gaps and a usual number of readings.
    example = int(np.argmin(np.abs(counts - np.median(counts)) + 100 * np.isnan(pacer).mean(axis=1)))
    whole = own.signal.values.copy()
    _channel(whole, channel, grid.size)[:] = bridged(pacer)
    whole_counts = observation.due(whole)[:, : grid.size].sum(axis=1)
    pacing = Pacing(
        signal=pace.signal,
        every=pace.every,
        fewest=int(counts.min()),
        most=int(counts.max()),
        average=float(data.units.shares @ counts),
        gap=pace.gap,
        if_whole=(int(whole_counts.min()), int(whole_counts.max()), float(data.units.shares @ whole_counts)),
        barred=pace.barred,
        example=names[example],
        example_values=pacer[example],
        example_readings=np.flatnonzero(due[example]),
    )
    cost = pacing.average * pace.cost / pace.count
    return replace(row, actions=(), labels=(timeline.label(pace),), cost=cost, pace=pacing)


def about_budgets(rows: Sequence[ProtocolScore]) -> Iterator[str]:
    """A missing sample adds nothing to the running sum, so a pilot with gaps takes fewer readings than whole records."""
    for row in rows:
        if (pace := row.pace) is not None and pace.if_whole[2] > _UNDERSTATED * pace.average:
            fewest, most, average = pace.if_whole
            yield (
                f"The pilot's gaps in {pace.signal} add nothing to its running sum. With a whole record of it, expect "
                f"{row.name} to take {average:.1f} readings on average, not {pace.average:.1f}, and from {fewest} to "
                f"{most} in one unit."
            )


def _channel(values: Floats, channel: int, size: int) -> Floats:
    return values[:, channel * size : (channel + 1) * size]
