"""Predictions as text, JSON, a table and CSV."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from obsval._results.predictions import Predictions
from obsval._views.layout import paragraph, sections, table
from obsval._views.wording import amount, listing

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def heading(result: Predictions) -> str:
    fitted = result.fitted
    what = fitted.setup.layout.outcome or fitted.predictor.target.words
    return f"Estimates of {what}, from the readings at {listing(fitted.labels)}."


def cells(result: Predictions) -> tuple[list[str], list[list[str]]]:
    is_share, scale = result.fitted.predictor.is_share, result.fitted.usual_margin
    rows = []
    for one in result.predictions:
        estimate, low, high = (amount(value, is_share, scale) for value in (one.estimate, one.low, one.high))
        rows.append([one.unit, estimate, f"{low} to {high}", str(one.missed or "")])
    return ["Unit", "Estimate", "95% interval", "Missed readings"], rows


def text(result: Predictions) -> str:
    return sections(paragraph(heading(result)), table(*cells(result)))


def as_dict(result: Predictions) -> dict[str, Any]:
    return {"target": result.target, "predictions": [asdict(one) for one in result.predictions]}


def frame(result: Predictions) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(map(vars, result.predictions))


def csv(result: Predictions) -> str:
    rows = frame(result)
    rows["unit"] = rows["unit"].astype(object).str.replace(_FORMULA, "'", regex=True)
    # The mark at the start tells Excel that the file is UTF-8.
    return ("" if all(map(str.isascii, rows["unit"])) else "\ufeff") + str(
        rows.to_csv(index=False, lineterminator="\r\n")
    )
