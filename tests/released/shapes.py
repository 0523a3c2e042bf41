"""Results as plain data that can be recorded and compared."""

import json
import re
from collections import defaultdict

import numpy as np

import obsval

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "text", list: "list", dict: "object"}
# The keys of these objects are data, not fields.
_MAPS = ("states", "notes", "panels[].series", "predictions[].estimates")


def fields(content):
    """Every value in a JSON object by its dotted path, in which [] is each item and * each key."""
    found = defaultdict(list)

    def visit(value, path):
        found[path].append(value)
        if isinstance(value, dict):
            for key, item in value.items():
                visit(item, f"{path}.{'*' if path in _MAPS else key}")
        # Whether there are any warnings is a matter of wording.
        elif isinstance(value, list) and path != "warnings":
            for item in value:
                visit(item, f"{path}[]")

    for key, value in content.items():
        visit(value, key)
    return dict(found)


def types(values):
    return {"null" if value is None else _TYPES[type(value)] for value in values}


def attribute(result, path):
    """The values at a path, reached by attributes, as JSON would hold them."""
    values = [result]
    for step in re.findall(r"\w+|\[\]", path):
        present = [value for value in values if value is not None]
        if step == "[]":
            values = [item for value in present if np.iterable(value) for item in value]
        else:
            values = [getattr(value, step) for value in present]
    return json.loads(json.dumps(values, default=lambda array: array.tolist()))


def content(result):
    """What two calls must share to count as the same."""
    if isinstance(result, obsval.Pilot):
        return [result.units, result.subjects, result.times.tolist(), result.targets("mean").tolist()]
    if isinstance(result, obsval.Model):
        return [result.times.tolist(), result.correlation.tolist()]
    return json.loads(result.to_json())


def summary(pilot, target):
    """Figures that change if a source is read in another way."""
    return {
        "units": len(pilot.units),
        "subjects": len(set(pilot.subjects)),
        "last_time": float(pilot.times[-1]),
        "first_reading": float(np.nanmean(pilot.readings(target)[:, 0])),
        "target": float(pilot.targets(target).mean()),
    }


def scores(result):
    found = {f"{one.name} model value": one.model_value for one in result.protocols}
    return found | {f"{one.name} R2": one.held_out.r2 for one in result.protocols if one.held_out}


def exact_figures(result):
    """Those that no fitted model enters."""
    if isinstance(result, obsval.TrialSize):
        names = ("sd", "difference", "subjects_per_arm", "cost")
        return {f"{one.name} {name}": getattr(one, name) for one in result.protocols for name in names}
    if result.units is None:
        return scores(result)
    names = ("r2", "rmse", "bias", "slope")
    return {f"{one.name} {name}": getattr(one.plain, name) for one in result.protocols for name in names}


def checked(result):
    """The figures of a check, without its verdict."""
    found = {"units": result.units, "subjects": result.subjects}
    for one in result.to_dict()["targets"]:
        figures = {name: one[name] for name in ("target_mean", "coverage")}
        figures |= {name: one["held_out"][name] for name in ("r2", "rmse", "bias")}
        figures |= {f"promised {name}": one["promised"][name] for name in ("r2", "rmse")}
        found |= {f"{one['target']} {name}": value for name, value in figures.items()}
    return found


def flags(text):
    return set(re.findall(r"--[a-z][a-z-]*[a-z]", text))
