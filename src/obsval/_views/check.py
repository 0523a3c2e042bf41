"""A check as text, JSON and a table."""

from typing import TYPE_CHECKING, Any

from obsval._results.check import Check
from obsval._views.comparison import held_out_fields
from obsval._views.layout import paragraph, plural, sections, table
from obsval._views.tables import Table, further_figures
from obsval._views.wording import amount, listing, r2, r2_interval

if TYPE_CHECKING:
    import pandas as pd

_FAILURES = {
    "bias": "its estimates are biased",
    "error": "its error is larger than was promised",
    "coverage": "its intervals cover too seldom",
}


def heading(result: Check) -> str:
    fitted = result.fitted
    what = fitted.setup.layout.outcome or fitted.predictor.target.words
    subjects = "" if result.subjects == result.units else f" of {plural(result.subjects, 'subject')}"
    return (
        f"The saved estimate of {what}, from the readings at {listing(fitted.labels)}, on "
        f"{plural(result.units, 'new unit')}{subjects}. Nothing was refitted."
    )


def verdict(result: Check) -> str:
    if result.failures:
        found = listing([_FAILURES[name] for name in result.failures])
        return (
            f"The protocol does not hold here: {found}, beyond chance. To refit its predictor to these data, "
            "give the file to compare and save the result; design chooses new times too."
        )
    error = "" if result.promised is None else ", no larger error than was promised"
    unknown = " This file is from an earlier release, and holds no promised error to test." * (
        result.promised is None
    )
    return (
        f"The protocol holds here: the data show no bias{error} and no lack of coverage, beyond chance. "
        f"A failure smaller than the intervals in the table would not show.{unknown}"
    )


def figures(result: Check) -> Table:
    scores, promise, is_share = result.held_out, result.promised, result.fitted.predictor.is_share
    bias, low, high, *limits = (
        amount(value, is_share, scores.rmse)
        for value in (scores.bias, *result.bias_interval, *scores.limits_of_agreement)
    )
    rows = [
        ["R² (95% interval)", r2_interval(scores), "-" if promise is None else r2(promise.r2)],
        [
            "Error (RMSE)",
            amount(scores.rmse, is_share),
            "-" if promise is None else amount(promise.rmse, is_share),
        ],
        ["Bias (95% interval)", f"{bias} ({low} to {high})", "0"],
        ["Intervals that cover", f"{result.coverage:.1%}", "95%"],
        ["Limits of agreement", " to ".join(limits), "-"],
        *([title, cell, "-"] for title, cell in further_figures(scores, result.options).items()),
    ]
    return Table("", ["Figure", "Here", "Promised"], rows)


def text(result: Check) -> str:
    found = figures(result)
    return sections(paragraph(verdict(result)), paragraph(heading(result)), table(found.header, found.rows))


def as_dict(result: Check) -> dict[str, Any]:
    promise = result.promised
    return {
        "units": result.units,
        "subjects": result.subjects,
        "left_out": [one._asdict() for one in result.left_out],
        "target": result.target,
        "target_mean": result.target_mean,
        "held_out": held_out_fields(result.held_out),
        "bias_interval": list(result.bias_interval),
        "coverage": result.coverage,
        "promised": promise and {"r2": promise.r2, "rmse": promise.rmse},
        "holds": result.holds,
        "failures": list(result.failures),
    }


def frame(result: Check) -> "pd.DataFrame":
    import pandas as pd

    promised = (
        {}
        if result.promised is None
        else {"promised_r2": result.promised.r2, "promised_rmse": result.promised.rmse}
    )
    row = (
        (held_out_fields(result.held_out) or {})
        | {"coverage": result.coverage, "holds": result.holds}
        | promised
    )
    return pd.DataFrame([row]).dropna(axis=1)
