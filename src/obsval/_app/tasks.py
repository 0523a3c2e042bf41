"""What a worker does for each question of the page. Every figure is one that a public function returned."""

import math
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

import obsval
from obsval._app import drawing, internals, one_person, proposal
from obsval._app.calls import Call, Question, check_notation
from obsval._app.controls import REQUESTS

Answer = dict[str, Any]

_SHOWN_ROWS = 6
_SHOWN_COLUMNS = 40
_LISTED = 200  # units that were left out
_MOST_GAINS = 48  # times at which a further reading is tried
_EXPECTED = ("r2", "low", "high", "rmse", "relative_rmse")
_UNFORESEEN = (
    "obsval failed on this by a fault of its own. Your entries are kept. The terminal has the details."
)


def answer(question: Question) -> Answer:
    """The `answer`, or the `problem` in a sentence."""
    try:
        if question.task not in _TASKS:
            raise obsval.InputError("The app has no such task. Reload the page.")
        outcome = {"answer": _TASKS[question.task](question)}
    except obsval.InputError as error:
        return {"problem": question.without_paths(str(error))}
    except Exception:
        traceback.print_exc(file=sys.stderr)
        return {"problem": _UNFORESEEN}
    return dict(_for_json(outcome, question))


def _for_json(value: Any, question: Question) -> Any:
    if isinstance(value, dict):
        return {key: _for_json(one, question) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(one, question) for one in value]
    if isinstance(value, str):
        return question.without_paths(value).encode(errors="replace").decode()
    return None if isinstance(value, float) and not math.isfinite(value) else value


@lru_cache(maxsize=2)
def _opened(call: Call) -> Any:
    """A pilot or a prepared study."""
    return getattr(obsval, call.function)(*call.paths, **call.arguments)


@lru_cache(maxsize=4)
def _result(call: Call, preparation: Call) -> Any:
    if call.function not in ("compare", "design"):
        return getattr(obsval, call.function)(*call.paths, **call.arguments)
    own = {name: value for name, value in call.arguments.items() if name not in preparation.keywords}
    return getattr(_opened(preparation), call.function)(**own)


def _table(question: Question) -> Answer:
    """The first rows of the source."""
    path = internals.first_table(question.files["source"].path)
    if path is None:
        return {"name": "", "columns": [], "rows": [], "count": 0}
    table = internals.table(path, question.options)
    rows = table.iloc[:_SHOWN_ROWS, :_SHOWN_COLUMNS].astype("string").fillna("").to_numpy().tolist()
    return {"name": path.name, "columns": list(table.columns), "rows": rows, "count": len(table)}


def _propose(question: Question) -> Answer:
    source = question.files["source"].path
    path = internals.first_table(source)
    if path is None:
        return {}
    table = internals.table(path, question.options)
    options: dict[str, Any] = {}
    if "skip" not in question.options:
        table, options = proposal.under_header(
            table, lambda skip: internals.table(path, question.options | {"skip": skip})
        )
    columns = proposal.propose(table, source.is_dir())

    def read(**more: Any) -> obsval.Pilot:
        given = {name: value for name, value in (options | columns | more).items() if value is not None}
        return _opened(replace(question, options=question.options | given).call("read"))

    options |= columns
    proposed = options | {"period": proposal.propose_period(table, columns, read)}
    if question.options.get("period", proposed["period"]) == "day":
        with suppress(obsval.InputError):
            proposed |= proposal.propose_grid(read(period="day"))
    return {name: str(value) for name, value in proposed.items()}


def _read(question: Question) -> Answer:
    """What was understood of the source, and its curves."""
    inspection = obsval.inspect(_opened(question.call("read")))
    timeline = inspection.pilot.timeline
    facts = inspection.to_dict()
    del facts["per_unit"]
    return facts | {
        "times": len(facts["times"]),
        "left_out": facts["left_out"][:_LISTED],
        "measured_in": inspection.overview.unit,
        "left_out_count": len(facts["left_out"]),
        "warnings": inspection.notes,
        "axis": drawing.axis(timeline),
        "hints": drawing.hints(timeline),
        "has_plain_times": timeline.axis.kind == "number" and timeline.grid.size > 1,
        "time_unit": internals.time_unit(inspection.overview.cohort.layout, timeline),
        "profile": drawing.profile(inspection.overview),
    }


def _target(question: Question) -> Answer:
    """One target in words, with its value in each of the pilot's units."""
    pilot = _opened(question.call("read"))
    inspection = obsval.inspect(pilot, target=question.options["target"][0])
    target = pilot.parse(question.options["target"][0])
    values = np.array([] if inspection.targets is None else inspection.targets)
    counts, edges = np.histogram(values.astype(np.float32).astype(float), bins=24)
    return {
        "words": question.options.get("outcome", target.words),
        "is_share": bool(target.is_share),
        "measured_in": inspection.overview.measure.unit,
        "error_in": inspection.overview.measure.difference_unit,
        "is_yes_or_no": bool(target.is_yes_or_no(values)),
        "units": len(values),
        "spread": [float(figure(values)) for figure in (np.min, np.mean, np.max)] if len(values) else None,
        "counts": counts.tolist(),
        "edges": edges.tolist(),
        "warnings": [note for note in inspection.notes if note not in pilot.notes],
        "profile": drawing.profile(inspection.overview),
    }


def _precision(question: Question) -> Answer:
    """Nothing, if the error to reach makes sense for every target."""
    pilot = _opened(question.call("read"))
    for target in question.options["target"]:
        request = REQUESTS["design"](target=target, reach_error=question.options["reach_error"])
        values = obsval.inspect(pilot, target=target).targets
        internals.check_precision(request, pilot.parse(target), np.array([] if values is None else values))
    return {}


def _times(timeline: Any, options: dict[str, Any]) -> Answer:
    """Every single reading by place and time, and whether it is allowed."""
    grid = timeline.grid
    allowed = set(map(timeline.label, internals.space(timeline, options, 1).actions))
    places = grid.channels.places or [None]
    labels = [
        [timeline.label(replace(grid.point(at), place=place)) for at in range(grid.size)] for place in places
    ]
    return {
        "axis": drawing.axis(timeline),
        "times": grid.times.tolist(),
        "edges": grid.edges.tolist(),
        "places": places,
        "labels": labels,
        "allowed": [[label in allowed for label in row] for row in labels],
        "closed": [drawing.closed(timeline, options, place) for place in places],
    }


def _search_times(question: Question) -> Answer:
    """The times among which a search would choose, once its goal and constraints are found sound."""
    timeline = _opened(question.call("prepare" if "horizon" in question.options else "read")).timeline
    arguments = {"target": "mean"} | question.call("design").arguments
    internals.check_search(timeline, REQUESTS["design"](**arguments))
    return _times(timeline, question.options) | {"hints": drawing.hints(timeline)}


def _study_times(question: Question) -> Answer:
    study = _opened(question.call("prepare"))
    times = _times(study.timeline, question.options)
    if "horizon" not in question.options:
        return times
    # A horizon has times of its own, on which the pilot's records all begin together.
    return times | {"profile": drawing.profile(study.compare(protocols="even:1").basis.overview)}


def _even(question: Question) -> Answer:
    """So many readings, evenly spaced over the allowed times as `design` spaces them."""
    study = _opened(question.call("prepare"))
    space = internals.space(study.timeline, question.options, question.options["readings"])
    actions = [space.actions[at] for at in next(iter(space.templates().values()))]
    labels = list(map(study.timeline.label, actions))
    return {"labels": labels, "error": float(study.errors(["at:" + ",".join(labels)])[0])}


def _error(question: Question) -> Answer:
    return {"error": float(_opened(question.call("prepare")).errors(question.options["protocols"])[0])}


def _gains(question: Question) -> Answer:
    """The model's error with one more reading, for a sample of the allowed ones."""
    study = _opened(question.call("prepare"))
    taken = question.details["readings"]
    labels = list(map(study.timeline.label, internals.space(study.timeline, question.options, 1).actions))
    places = max(len(study.timeline.grid.channels.places), 1)
    stride = math.ceil(len(labels) / places / _MOST_GAINS)
    tried = [label for at, label in enumerate(labels) if at // places % stride == stride // 2]
    protocols = ["at:" + ",".join(dict.fromkeys([*taken, label])) for label in tried]
    for protocol in protocols:
        check_notation(protocol)
    return {"errors": dict(zip(tried, study.errors(protocols).tolist(), strict=True))}


def _analysis(question: Question) -> tuple[Call, Any]:
    function = question.details["function"]
    if function not in REQUESTS or function in ("read", "prepare"):
        raise obsval.InputError("The app has no such analysis. Reload the page.")
    call = question.call(function)
    return call, _result(call, question.call("prepare"))


def _advice(result: Any) -> list[str]:
    """The paragraphs of a result's text that come before its description of the pilot."""
    first, *others = str(result).split("\n\n")
    answer = takewhile(
        lambda paragraph: not paragraph.startswith("Pilot:") and "\n---" not in paragraph, others
    )
    return [" ".join(paragraph.split()) for paragraph in (first, *answer)]


def _scores(question: Question) -> Answer:
    """A comparison or a design: its JSON, with the sentences of its advice."""
    call, result = _analysis(question)
    return result.to_dict() | {
        "warnings": result.notes,
        "advice": _advice(result),
        "expected": result.first.expected
        and {name: getattr(result.first.expected, name) for name in _EXPECTED},
        "is_relative": result.first.is_relative and not result.is_share,
        "command": call.command(save="protocol.json", report="report.html"),
        "python": call.python("result.save('protocol.json')", "result.report('report.html')"),
    }


def _page(question: Question) -> Answer:
    """Any analysis, as a notebook shows it."""
    call, result = _analysis(question)
    return {"html": result._repr_html_(), "command": call.command(), "python": call.python()}


def _file(question: Question) -> Answer:
    """The text of a report, a saved protocol or a table of estimates."""
    call, result = _analysis(question)
    if question.details["kind"] == "report" and question.details.get("caution"):
        return {"text": internals.report(result, call.command(), question.details["caution"])}
    writers: dict[str, Callable[[Path], None]] = {
        "report": lambda path: result.report(path, command=call.command()),
        "protocol": lambda path: result.save(path),
        "estimates": lambda path: result.to_csv(path),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "output")
        writers[question.details["kind"]](path)
        return {"text": path.read_bytes().decode()}


_TASKS: dict[str, Callable[[Question], Answer]] = {
    "table": _table,
    "propose": _propose,
    "read": _read,
    "target": _target,
    "precision": _precision,
    "search_times": _search_times,
    "study_times": _study_times,
    "even": _even,
    "error": _error,
    "gains": _gains,
    "scores": _scores,
    "page": _page,
    "file": _file,
    "protocol": one_person.form,
    "estimate": one_person.estimate,
}
