"""A saved protocol as a form, and the estimate from the readings that were typed into it."""

import math
from typing import Any

import numpy as np
import pandas as pd

import obsval
from obsval._app import drawing, internals
from obsval._app.calls import Question

_NO_STATE = "another state"
_MONDAY = pd.Timestamp("2001-01-01")  # it begins a week, a month of 31 days and a year of 365


def form(question: Question) -> dict[str, Any]:
    """What the protocol estimates, and a box for each value that it needs. Some protocols need whole records."""
    fitted = internals.saved_protocol(question.files["protocol"].path)
    states = _states(fitted)
    timeline = fitted.timeline
    unit = internals.time_unit(fitted.setup.layout, timeline) if timeline.grid.size > 1 else ""
    return {
        "targets": [
            {
                "words": one.estimate.words,
                "is_share": bool(one.estimate.is_share),
                "measured_in": fitted.measure(one).unit,
            }
            for one in fitted.targets
        ],
        "labels": fitted.labels,
        "time_unit": unit,
        "measured_in": list(dict.fromkeys(internals.reading_units(fitted.setup.layout, timeline).values())),
        "hints": drawing.hints(timeline),
        "alongside": timeline.grid.channels.alongside,
        "boxes": [_title(signal, action, timeline, unit) for signal, action in _boxes(fitted)],
        "states": [*states, _NO_STATE] if states else None,
        "covariates": [{"name": one.name, "levels": one.levels} for one in fitted.covariates],
    }


def _title(signal: str, action: Any, timeline: Any, unit: str) -> str:
    spoken = "" if action.is_window else internals.as_on_sheet(action.start, timeline)
    return " ".join(filter(None, [signal, timeline.label(action), unit, spoken]))


def _states(fitted: Any) -> list[str]:
    named = (getattr(one.target.g, "states", ()) for one in fitted.targets)
    return list(dict.fromkeys(state for states in named for state in states))


def _boxes(fitted: Any) -> list[tuple[str, Any]]:
    """Each value's signal, which is "" if there is only one, and its reading."""
    channels = fitted.timeline.grid.channels
    actions = fitted.protocol.actions
    needs_records = channels.alongside or fitted.setup.layout.reading == "record"
    if needs_records or (channels and any(action.is_window for action in actions)):
        return []
    return [(signal, action) for action in actions for signal in channels.signals or [""]]


def estimate(question: Question) -> dict[str, Any]:
    path = question.files["protocol"].path
    fitted = internals.saved_protocol(path)
    typed = question.details["readings"]
    covariates = {
        one.name: text if one.levels else _number(text)
        for one, text in zip(fitted.covariates, question.details["covariates"], strict=True)
    }
    # An array has no room for the names of states, signals or places, so those go in as a table.
    if any(one.target.is_of_states for one in fitted.targets):
        wide = {"unit": "typed", **dict(zip(fitted.labels, typed, strict=True)), **covariates}
        result = obsval.predict(path, pd.DataFrame([wide]))
    elif fitted.timeline.grid.channels:
        result = obsval.predict(
            path, _long_table(fitted, typed).assign(**covariates), unit="unit", time="time"
        )
    else:
        columns = {name: [value] for name, value in covariates.items()}
        result = obsval.predict(path, np.array([list(map(_number, typed))]), covariate=columns or None)
    found = result.to_dict()
    first, *others = found["predictions"]
    if others or first["missed"] > sum(not text.strip() for text in typed):
        raise obsval.InputError(
            "These readings cannot be placed without their dates. Upload them as a table."
        )
    return first | {"certainty": found.get("certainty"), "warnings": result.notes}


def _long_table(fitted: Any, typed: list[str]) -> pd.DataFrame:
    """A row for each time and place, with the pilot's own columns of values."""
    layout = fitted.setup.layout
    axis = fitted.timeline.axis
    rows: dict[tuple[float, str | None], dict[str, Any]] = {}
    for (signal, action), text in zip(_boxes(fitted), typed, strict=True):
        time = action.start
        if axis.kind == "clock":
            time = _MONDAY + pd.Timedelta(days=axis.first_day, seconds=round(3600 * (axis.origin + time)))
        place = action.place if layout.place else None
        row = rows.setdefault((action.start, place), {"unit": "typed", "time": time})
        row[signal or (layout.value if place else action.place)] = _number(text)
        row.update({layout.place: place} if place else {})
    return pd.DataFrame(rows.values())


def _number(text: str) -> float:
    """NaN for a missed reading."""
    if not text.strip():
        return math.nan
    number = float(pd.to_numeric(text.strip(), errors="coerce"))
    if not math.isfinite(number):
        raise obsval.InputError(f'"{text}" is not a number. Write it like 7.5, or leave the box empty.')
    return number
