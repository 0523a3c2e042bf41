"""A check as text, JSON and a table."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from obsval._notation.measures import Measure
from obsval._options.analysis import AgreementOptions
from obsval._protocol.promise import Promise
from obsval._resampling.agreement import DecisionScores
from obsval._results.check import Check, TargetCheck
from obsval._views import decisions
from obsval._views.comparison import flat_fields, held_out_fields
from obsval._views.layout import listing, paragraph, plural, r2, sections, table
from obsval._views.tables import Table, further_figures
from obsval._views.wording import limits, r2_interval

if TYPE_CHECKING:
    import pandas as pd

_NOTABLE_EXCESS = 0.25
_NOTABLE_COVERAGE = 0.85
_FAILURES = {
    "bias": "its estimates are biased, beyond what was promised",
    "error": "its error is larger than was promised",
    "coverage": "its intervals cover too seldom",
    "decisions": "its decisions are wrong more often than the certainty allows",
}


def heading(result: Check) -> str:
    what = listing([result.protocol.words(one.fitted) for one in result.targets])
    subjects = "" if result.subjects == result.units else f" of {plural(result.subjects, 'subject')}"
    return (
        f"The saved estimate of {what}, from the readings at {listing(result.protocol.labels)}, on "
        f"{plural(result.units, 'new unit')}{subjects}. Nothing was refitted."
    )


def verdict(result: Check) -> str:
    if not result.holds:
        found = "; ".join(
            (f"for {one.target} " if len(result.targets) > 1 else "")
            + listing([_FAILURES[name] for name in one.failures])
            for one in result.targets
            if one.failures
        )
        return (
            f"The protocol does not hold here: {found}, beyond chance. To refit its predictor to these data, "
            "give the file to compare and save the result; design chooses new times too."
        )
    for one in result.targets:
        excess = _excess(one)
        if excess > _NOTABLE_EXCESS or one.coverage < _NOTABLE_COVERAGE:
            error = f"the error is {excess:.0%} larger than was promised and " if excess > 0.005 else ""
            return (
                f"These data cannot tell whether the protocol holds. For {one.target}, {error}the intervals cover "
                f"{one.coverage:.0%}, but that may be chance, since these data or the pilot hold few subjects or "
                "periods."
            )
    error = "" if result.promised is None else ", excess of error"
    unknown = " This file holds no promised error to test." if result.promised is None else ""
    return (
        f"The protocol holds here: any bias{error} or lack of coverage is within chance, counting the pilot's own "
        f"uncertainty too. A small failure would not show.{unknown}"
    )


def decided(result: Check) -> list[str]:
    return [
        decisions.sentence(one.held_out.decision, one.target if result.targets[1:] else "")
        for one in result.targets
        if one.held_out.decision is not None
    ]


def measure(result: Check, target: TargetCheck) -> Measure:
    """Errors are relative if they were promised so, unless a true value here is not above 0."""
    return replace(
        result.protocol.measure(target.fitted), is_relative=target.relative_bias_interval is not None
    )


def _excess(target: TargetCheck) -> float:
    """The share by which the error is larger than was promised."""
    promise = target.promised
    if promise is not None and promise.relative is not None and target.held_out.relative_rmse is not None:
        return target.held_out.relative_rmse / promise.relative.rmse - 1
    return target.held_out.rmse / promise.rmse - 1 if promise and promise.rmse else 0.0


def figures(result: Check) -> list[Table]:
    return [
        _figures(one, measure(result, one), result.options, one.target if result.targets[1:] else "")
        for one in result.targets
    ]


def _figures(result: TargetCheck, measure: Measure, options: AgreementOptions, title: str) -> Table:
    scores = result.held_out
    promise = result.promised
    relative = None if promise is None else promise.relative
    promised_bias = result.fitted.promised_bias
    low, high = (
        measure.error_cell(*end, scores.rmse)
        for end in zip(result.bias_interval, result.relative_bias_interval or (None, None), strict=True)
    )
    rows = [
        ["R² (95% interval)", r2_interval(scores), "-" if promise is None else r2(promise.r2)],
        [
            "Error (RMSE)"
            + (f", {measure.error_words}" if measure.difference_unit or measure.is_relative else ""),
            measure.error_cell(scores.rmse, scores.relative_rmse),
            "-" if promise is None else measure.error_cell(promise.rmse, relative.rmse if relative else None),
        ],
        [
            "Bias (95% interval)"
            + (f", {measure.error_words}" if measure.difference_unit and not measure.is_relative else ""),
            f"{measure.error_cell(scores.bias, scores.relative_bias, scores.rmse)} ({low} to {high})",
            "-"
            if promised_bias is None
            else measure.error_cell(promised_bias, relative.bias if relative else None, scores.rmse),
        ],
        ["Intervals that cover", f"{result.coverage:.1%}", "95%"],
    ]
    if scores.decision is not None:
        return Table(title, ["Figure", "Here", "Promised"], rows + _decision_rows(scores.decision, promise))
    rows += [
        [measure.error_title("Limits of agreement"), limits(scores, measure), "-"],
        ["Slope", f"{scores.slope:z.2f}", "-"],
        *([name, cell, "-"] for name, cell in further_figures(scores, options).items()),
    ]
    return Table(title, ["Figure", "Here", "Promised"], rows)


def _decision_rows(scores: DecisionScores, promise: Promise | None) -> list[list[str]]:
    rows = [[title, cell, "-"] for title, cell in decisions.figures(scores).items()]
    if promise is not None and promise.certainty == scores.certainty:
        for row, share in zip(rows[-2:], (promise.undecided, promise.wrong_if_decided), strict=True):
            row[-1] = "-" if share is None else f"{share:.0%}"
    return rows


def text(result: Check) -> str:
    tables = (f"{one.title}\n{table(one.header, one.rows)}".strip() for one in figures(result))
    return sections(
        paragraph(" ".join([verdict(result), *decided(result)])), paragraph(heading(result)), *tables
    )


def as_dict(result: Check) -> dict[str, Any]:
    targets = [_target(one, measure(result, one)) for one in result.targets]
    counts = {
        "units": result.units,
        "subjects": result.subjects,
        "left_out": [one._asdict() for one in result.left_out],
    }
    return counts | targets[0] | {"holds": result.holds, "targets": targets}


def _target(result: TargetCheck, measure: Measure) -> dict[str, Any]:
    promise = result.promised
    return {
        "target": result.target,
        "target_mean": result.target_mean,
        "measured_in": measure.unit or None,
        "errors_are_relative": measure.is_relative,
        "held_out": held_out_fields(result.held_out),
        "decision": decisions.as_dict(result.held_out.decision),
        "bias_interval": list(result.bias_interval),
        "relative_bias_interval": result.relative_bias_interval and list(result.relative_bias_interval),
        "coverage": result.coverage,
        "promised": promise
        and {
            "r2": promise.r2,
            "rmse": promise.rmse,
            "bias": promise.bias,
            "relative_rmse": promise.relative and promise.relative.rmse,
        },
        "failures": list(result.failures),
    }


def frame(result: Check) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {
            "target": one.target,
            **flat_fields(one.held_out),
            **decisions.columns(one.held_out.decision),
            "coverage": one.coverage,
            "holds": not one.failures,
        }
        | {f"promised_{name}": getattr(one.promised, name, None) for name in ("r2", "rmse")}
        for one in result.targets
    ).dropna(axis=1, how="all")
