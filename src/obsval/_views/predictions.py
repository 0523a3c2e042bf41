"""Predictions as text, JSON, a table and CSV."""

import math
import re
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from obsval._notation.measures import Measure
from obsval._printable import printable
from obsval._protocol.fitted import CalibratedEstimate
from obsval._results.predictions import Interval, Prediction, Predictions
from obsval._views.layout import listing, paragraph, plural, sections, table

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = r"^(?=\s*[=+\-@])"


def heading(result: Predictions) -> str:
    fitted = result.fitted
    what = listing([fitted.words(one) for one in fitted.targets])
    if result.as_taken:
        return (
            f"Estimates of {what}, from all the readings that were given, each at the time when it was taken."
        )
    return f"Estimates of {what}, from the readings at {listing(fitted.labels)}."


def expected(result: Predictions) -> list[str]:
    """The error that each target's estimate was made with, in the way in which design gave it."""
    fitted = result.fitted
    sentences = []
    for one in fitted.targets:
        if one.promise is not None and not one.is_yes_or_no:
            size = fitted.measure(one).error(
                one.promise.rmse, one.promise.relative.rmse if one.promise.relative else None
            )
            which = f" for {one.target.name}" if fitted.targets[1:] else ""
            sentences.append(f"With all its readings, the protocol has an error{which} of about {size}.")
    return sentences


def cells(result: Predictions) -> tuple[list[str], list[list[str]]]:
    everyone = result.fitted.targets
    measures = list(map(result.fitted.measure, everyone))
    rows = []
    for one in result.predictions:
        row = [one.unit]
        for fitted, measure, found in zip(everyone, measures, one.estimates.values(), strict=True):
            row += _cells(fitted, measure, found)
        rows.append([*row, str(one.missed or ""), _caution(one)])
    titles = []
    for fitted, measure in zip(everyone, measures, strict=True):
        first, second = (
            ("Probability of yes", "Decision") if fitted.is_yes_or_no else ("Estimate", "95% interval")
        )
        titles += [measure.title(fitted.target.name if everyone[1:] else first), second]
    header = ["Unit", *titles, "Missed readings"]
    if any(row[-1] for row in rows):
        return [*header, "Caution"], rows
    return header, [row[:-1] for row in rows]


def _caution(one: Prediction) -> str:
    gaps = [
        f"{share:.0%} of {name} missing" for name, share in one.missing_alongside.items() if share >= 0.01
    ]
    return "; ".join((["unlike the pilot's units"] if one.unlike_pilot else []) + gaps)


def _cells(fitted: CalibratedEstimate, measure: Measure, found: Interval) -> list[str]:
    if math.isnan(found.estimate):
        return ["none", ""]
    estimate, low, high = (
        measure.number(value, fitted.intervals.usual_width)
        for value in (found.estimate, found.low, found.high)
    )
    return [estimate, found.decision or f"{low} to {high}"]


def decided(result: Predictions) -> list[str]:
    """For each target that is a yes or no, how many units have each decision."""
    sentences = []
    for name in (one.target.name for one in result.fitted.targets if one.is_yes_or_no):
        counts = Counter(one.estimates[name].decision for one in result.predictions)
        sentences.append(
            f"At a certainty of {100 * (result.certainty or 0):g}%, the answer to {name} is yes for "
            f"{plural(counts['yes'], 'unit')} and no for {counts['no']:,}, which leaves {counts['measure more']:,} "
            "to measure more."
        )
    return sentences


def _fields(one: Prediction) -> dict[str, Any]:
    return {
        "unit": one.unit,
        "estimate": one.estimate,
        "low": one.low,
        "high": one.high,
        "missed": one.missed,
    }


def _with_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: None if isinstance(one, float) and math.isnan(one) else one for name, one in fields.items()}


def text(result: Predictions) -> str:
    return sections(
        paragraph(" ".join([heading(result), *expected(result), *decided(result)])), table(*cells(result))
    )


def as_dict(result: Predictions) -> dict[str, Any]:
    rows = [
        _with_nulls(_fields(one))
        | {
            "decision": one.decision,
            "unlike_pilot": one.unlike_pilot,
            "missing_alongside": one.missing_alongside,
            "estimates": {name: _with_nulls(asdict(found)) for name, found in one.estimates.items()},
        }
        for one in result.predictions
    ]
    unit = result.fitted.measure(result.fitted.first).unit
    return {
        "target": result.target,
        "measured_in": unit or None,
        "certainty": result.certainty,
        "predictions": rows,
    }


def frame(result: Predictions) -> "pd.DataFrame":
    import pandas as pd

    has_strangers = any(one.unlike_pilot for one in result.predictions)
    with_gaps = dict.fromkeys(
        name for one in result.predictions for name, share in one.missing_alongside.items() if share
    )
    # Programs rely on the columns that an event has always had.
    decisions = {
        f"{one.target.name} decision" if at else "decision": one.target.name
        for at, one in enumerate(result.fitted.targets)
        if one.is_yes_or_no and not one.target.is_detectable
    }
    return pd.DataFrame(
        _fields(one)
        | {
            f"{name} {part}": getattr(found, part)
            for name, found in list(one.estimates.items())[1:]
            for part in ("estimate", "low", "high")
        }
        | {column: one.estimates[name].decision for column, name in decisions.items()}
        | ({"unlike_pilot": one.unlike_pilot} if has_strangers else {})
        | {f"{name} missing": one.missing_alongside[name] for name in with_gaps}
        for one in result.predictions
    )


def csv(result: Predictions) -> str:
    rows = frame(result)
    rows["unit"] = rows["unit"].map(_as_text)
    text = str(rows.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n"))
    # The mark at the start tells Excel that the file is UTF-8.
    return text if text.isascii() else "\ufeff" + text


def _as_text(name: str) -> str:
    return re.sub(_FORMULA, "'", printable(name).replace("\n", r"\n"))
