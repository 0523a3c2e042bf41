"""The figures of a comparison or a design."""

from matplotlib.figure import Figure, FigureBase

from obsval._results.comparison import Comparison, Design, ProtocolScore
from obsval._views.charts import agreement, scores, time
from obsval._views.drawing import Canvas, name_rows

MOST_PROTOCOLS = 16
_MOST_PLACES = 50
# Heights, in inches.
_ROW = 0.25
_PROFILE = 2.3
_MARGINS = 0.75


def overview(result: Comparison) -> Figure:
    heights = [_times_height(result), _rows_height(result) + _MARGINS]
    canvas = Canvas(sum(heights))
    places = canvas.add_gridspec(2, height_ratios=heights)
    _draw_times(canvas.add_subfigure(places[0]), result)
    _draw_scores(canvas.add_subfigure(places[1]), result)
    return canvas


def times(result: Comparison) -> Figure:
    canvas = Canvas(_times_height(result))
    _draw_times(canvas, result)
    return canvas


def places(result: Comparison) -> Figure:
    """The recommended readings, with a row for each place."""
    grid = result.timeline.grid
    actions = result[result.recommended].actions
    names = [
        name
        for name in grid.channels.places
        if len(grid.channels.places) <= _MOST_PLACES or any(one.place == name for one in actions)
    ]
    canvas = Canvas(_ROW * len(names) + _MARGINS)
    axes = canvas.subplots()
    time.schedule(axes, grid, [[one for one in actions if one.place == name] for name in names], None)
    name_rows(axes, names)
    time.mark_times(axes.xaxis, result.timeline)
    axes.grid(axis="y")
    return canvas


def values(result: Comparison) -> Figure:
    canvas = Canvas(_rows_height(result) + _MARGINS)
    _draw_scores(canvas, result)
    return canvas


def budget(result: Design) -> Figure:
    canvas = Canvas(2.5)
    scores.by_budget(canvas.subplots(), result)
    return canvas


def errors(result: Comparison) -> Figure:
    held_out = result[result.recommended].held_out
    assert held_out is not None and result.on_pilot is not None
    return agreement.both(result.on_pilot.truths, held_out, result.first.measure)


def correlation(result: Comparison) -> Figure:
    canvas = Canvas(3.1)
    time.correlation_map(canvas.subplots(), result.timeline, result.correlation)
    return canvas


def _drawn(result: Comparison) -> tuple[list[ProtocolScore], int]:
    """The best protocols that fit, in their own order, and the row of the recommended one."""
    chosen = result[result.recommended]
    ranked = sorted(
        result.protocols,
        key=lambda one: (one is not chosen, -(one.model_value if one.held_out is None else one.held_out.r2)),
    )
    drawn = [one for one in result.protocols if one in ranked[:MOST_PROTOCOLS]]
    return drawn, drawn.index(chosen)


def _rows_height(result: Comparison) -> float:
    return _ROW * min(len(result.protocols), MOST_PROTOCOLS)


def _times_height(result: Comparison) -> float:
    return _rows_height(result) + _MARGINS + (0 if result.on_pilot is None else _PROFILE)


def _draw_times(canvas: FigureBase, result: Comparison) -> None:
    (drawn, chosen) = _drawn(result)
    study = result.on_pilot
    grid = result.timeline.grid
    if study is None:
        rows = canvas.add_subplot()
    else:
        top, rows = canvas.subplots(2, sharex=True, height_ratios=[_PROFILE, _rows_height(result)])
        time.profile(top, grid, study.overview.profile, study.overview.shown.g, study.overview.signal_title)
        time.mark_readings(top, grid, drawn[chosen].actions)
    time.schedule(rows, grid, [one.actions for one in drawn], chosen)
    name_rows(rows, [one.name for one in drawn], chosen)
    time.mark_times(rows.xaxis, result.timeline)


def _draw_scores(canvas: FigureBase, result: Comparison) -> None:
    (drawn, chosen) = _drawn(result)
    axes = canvas.add_subplot()
    scores.by_protocol(axes, drawn, chosen)
    name_rows(axes, [one.name for one in drawn], chosen)
