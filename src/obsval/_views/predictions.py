"""Predictions as text, JSON, a table and CSV."""

import re
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any

from obsval._printable import printable
from obsval._results.predictions import Prediction, Predictions
from obsval._views.layout import amount, listing, paragraph, sections, table

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = r"^(?=\s*[=+\-@])"


def heading(result: Predictions) -> str:
    fitted = result.fitted
    what = listing([one.estimate.words for one in fitted.targets])
    return f"Estimates of {what}, from the readings at {listing(fitted.labels)}."


def cells(result: Predictions) -> tuple[list[str], list[list[str]]]:
    everyone = result.fitted.targets
    rows = []
    for one in result.predictions:
        row = [one.unit]
        for fitted, found in zip(everyone, one.estimates.values(), strict=True):
            estimate, low, high = (
                amount(value, fitted.estimate.is_share, fitted.intervals.usual_width)
                for value in astuple(found)
            )
            row += [estimate, f"{low} to {high}"]
        rows.append([*row, str(one.missed or ""), "unlike the pilot's units" if one.unlike_pilot else ""])
    titles = [
        title
        for fitted in everyone
        for title in (fitted.target.name if everyone[1:] else "Estimate", "95% interval")
    ]
    header = ["Unit", *titles, "Missed readings"]
    if any(one.unlike_pilot for one in result.predictions):
        return [*header, "Caution"], rows
    return header, [row[:-1] for row in rows]


def _fields(one: Prediction) -> dict[str, Any]:
    return {"unit": one.unit, **vars(one.first), "missed": one.missed}


def text(result: Predictions) -> str:
    return sections(paragraph(heading(result)), table(*cells(result)))


def as_dict(result: Predictions) -> dict[str, Any]:
    rows = [
        _fields(one)
        | {
            "unlike_pilot": one.unlike_pilot,
            "estimates": {name: asdict(found) for name, found in one.estimates.items()},
        }
        for one in result.predictions
    ]
    return {"target": result.target, "predictions": rows}


def frame(result: Predictions) -> "pd.DataFrame":
    import pandas as pd

    has_strangers = any(one.unlike_pilot for one in result.predictions)
    return pd.DataFrame(
        _fields(one)
        | {
            f"{name} {part}": value
            for name, found in list(one.estimates.items())[1:]
            for part, value in vars(found).items()
        }
        | ({"unlike_pilot": one.unlike_pilot} if has_strangers else {})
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
