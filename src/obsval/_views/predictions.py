"""Predictions as text, JSON, a table and CSV."""

from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any

from obsval._results.predictions import Prediction, Predictions
from obsval._views.layout import amount, listing, paragraph, sections, table

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def heading(result: Predictions) -> str:
    fitted = result.fitted
    what = listing([one.words for one in (fitted, *fitted.others)])
    return f"Estimates of {what}, from the readings at {listing(fitted.labels)}."


def cells(result: Predictions) -> tuple[list[str], list[list[str]]]:
    everyone, rows = (result.fitted, *result.fitted.others), []
    for one in result.predictions:
        row = [one.unit]
        for fitted, found in zip(everyone, one.estimates.values(), strict=True):
            estimate, low, high = (
                amount(value, fitted.predictor.is_share, fitted.usual_margin) for value in astuple(found)
            )
            row += [estimate, f"{low} to {high}"]
        rows.append([*row, str(one.missed or "")])
    titles = [
        title
        for fitted in everyone
        for title in (fitted.target.name if everyone[1:] else "Estimate", "95% interval")
    ]
    return ["Unit", *titles, "Missed readings"], rows


def _fields(one: Prediction) -> dict[str, Any]:
    return {"unit": one.unit, **vars(one.first), "missed": one.missed}


def text(result: Predictions) -> str:
    return sections(paragraph(heading(result)), table(*cells(result)))


def as_dict(result: Predictions) -> dict[str, Any]:
    rows = [
        _fields(one) | {"estimates": {name: asdict(found) for name, found in one.estimates.items()}}
        for one in result.predictions
    ]
    return {"target": result.target, "predictions": rows}


def frame(result: Predictions) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        _fields(one)
        | {
            f"{name} {part}": value
            for name, found in list(one.estimates.items())[1:]
            for part, value in vars(found).items()
        }
        for one in result.predictions
    )


def csv(result: Predictions) -> str:
    rows = frame(result)
    rows["unit"] = rows["unit"].astype(object).str.replace(_FORMULA, "'", regex=True)
    # The mark at the start tells Excel that the file is UTF-8.
    return ("" if all(map(str.isascii, rows["unit"])) else "\ufeff") + str(
        rows.to_csv(index=False, lineterminator="\r\n")
    )
