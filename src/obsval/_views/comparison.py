"""A comparison or a design as text, JSON and a table."""

from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from obsval._results.comparison import Comparison, Design, HeldOut, ProtocolScore, Rate
from obsval._views import decisions, equation, pacing, published, timing, wording
from obsval._views.layout import paragraph, sections, table
from obsval._views.tables import RATIO_NOTE, Table, asked_tables, has_plain, has_ratio, shrinkage, tables

if TYPE_CHECKING:
    import pandas as pd


def text(result: Comparison) -> str:
    """The answer, and what was asked for: on one screen, unless much was."""
    first, *others = map(_block, asked_tables(result))
    return sections(
        *map(paragraph, published.answers(result)),
        _answer(result),
        _equation(result),
        paragraph(wording.source_sentence(result)),
        first + "\n" + paragraph(_legend(result)),
        *others,
        paragraph(decisions.about_cutoff(result)),
        *_timings(result),
        paragraph(_slope(result)),
        "`details()` gives every table, and what the figures mean.",
    )


def details(result: Comparison) -> str:
    first, *others = map(_block, tables(result))
    return sections(
        *map(paragraph, published.answers(result)),
        _answer(result),
        _equation(result),
        paragraph(wording.source_sentence(result)),
        first + "\n" + paragraph(wording.method_sentence(result)),
        *others,
        paragraph(decisions.about_cutoff(result)),
        *_timings(result),
    )


def _answer(result: Comparison) -> str:
    sentences = [wording.advice(result), *decisions.answers(result)]
    if isinstance(result, Design):
        sentences = [wording.reach_sentence(result), *sentences, wording.search_sentence(result)]
    return paragraph(" ".join(filter(None, sentences)))


def _block(one: Table) -> str:
    return "\n".join(
        filter(None, [one.title, table(one.header, one.rows) if one.rows else "", paragraph(one.note)])
    )


def _timings(result: Comparison) -> list[str]:
    return [timing.text(one.timing) for one in result.protocols if one.timing is not None]


def _legend(result: Comparison) -> str:
    if result.on_pilot is None or result.first.is_certain:
        return wording.method_sentence(result)
    is_relative = result.first.is_relative and not result.is_share
    sentences = [
        "Plan on the held-out R², from units left out of all fitting and searching.",
        "The error is the RMSE, as a share of the true value." if is_relative else "The error is the RMSE.",
    ]
    if has_plain(result):
        sentences.append("Plain R² is for the target's own formula on the readings, with nothing fitted.")
    if has_ratio(result):
        sentences.append(RATIO_NOTE)
    if any(one.starts > 1 for one in result.protocols):
        sentences.append("A template is scored over all its starting positions.")
    return " ".join(sentences)


def _slope(result: Comparison) -> str:
    scores = result[result.recommended].held_out
    if scores is None or scores.decision is not None:
        return ""
    return shrinkage(result) or (
        f"When groups or periods are compared with {result.recommended}, a true difference of 10 comes back as "
        f"about {10 * scores.slope:z.1f} (slope {scores.slope:z.2f})."
    )


def _equation(result: Comparison) -> str | None:
    """For an area, which people work out by hand from a few samples."""
    if (
        result.on_pilot is None
        or result[result.recommended].starts > 1
        or not (result.basis.fitted.first.target.grows_with_time or result.equations)
    ):
        return None
    return paragraph(" ".join(equation.terms(result.basis.fitted)))


def as_dict(result: Comparison) -> dict[str, Any]:
    recommendation = result.recommendation
    targets = [
        {
            "target": one.target,
            "target_mean": one.target_mean,
            "measured_in": one.unit or None,
            "errors_are_relative": one.is_relative,
            "plain_bias": one.plain_bias and asdict(one.plain_bias),
            "protocols": list(map(_protocol, one.protocols)),
            "baseline": one.baseline and held_out_fields(one.baseline.held_out),
            "added": one.baseline
            and {"r2": one.baseline.added, "low": one.baseline.low, "high": one.baseline.high},
        }
        for one in result.targets
    ]
    content = {
        "units": result.units,
        "subjects": result.subjects,
        "left_out": [one._asdict() for one in result.left_out],
        **targets[0],
        "targets": targets,
        "equations": [asdict(one) for one in result.equations],
        "differences": [asdict(one) for one in result.differences],
        "recommended": result.recommended,
        "closed_places": [asdict(one) for one in result.closed_places] or None,
        "recommendation": {
            "reason": recommendation.reason,
            "resolved": recommendation.resolved,
            "held_out": held_out_fields(recommendation.held_out),
        },
        "alongside": result.alongside
        and {
            "signals": list(result.alongside.signals),
            "held_out": held_out_fields(result.alongside.held_out),
            "without": held_out_fields(result.alongside.without),
        },
        "resolution": None if result.resolution is None else asdict(result.resolution),
    }
    return content | (_design(result) if isinstance(result, Design) else {})


def _design(result: Design) -> dict[str, Any]:
    curve = [] if result.reach is None else result.search.curve
    return {
        "proven_optimal": result.proven_optimal,
        "upper_bound": result.upper_bound,
        "evaluated": result.evaluated,
        "stability": [asdict(one) for one in result.stability],
        "reach": None if result.reach is None else asdict(result.reach),
        "curve": [vars(point) | {"held_out": held_out_fields(point.held_out)} for point in curve],
    }


def _protocol(protocol: ProtocolScore) -> dict[str, Any]:
    content = {
        "name": protocol.name,
        "times": protocol.times,
        "cost": protocol.cost,
        "model_value": protocol.model_value,
        "held_out": held_out_fields(protocol.held_out),
        "plain": held_out_fields(protocol.plain),
        "decision": decisions.as_dict(protocol.decision),
        "ratio": held_out_fields(protocol.ratio),
        "detection": protocol.detection and asdict(protocol.detection),
        "model_interval": protocol.model_interval and list(protocol.model_interval),
        "plain_error": protocol.plain_error and asdict(protocol.plain_error),
        "simulation_error": protocol.simulation_error,
        "given_up": protocol.given_up,
        "starts": protocol.starts,
        "rmse_by_start": protocol.rmse_by_start and list(protocol.rmse_by_start),
        "pace": pacing.as_dict(protocol.pace),
        "actions": [
            asdict(action) | {"end": action.start if action.end is None else action.end, "label": label}
            for action, label in zip(protocol.actions, protocol.labels, strict=protocol.pace is None)
        ],
    }
    return content if protocol.timing is None else content | {"timing": timing.as_dict(protocol.timing)}


def held_out_fields(scores: HeldOut | None) -> dict[str, Any] | None:
    if scores is None:
        return None
    figures = {
        field.name: getattr(scores, field.name)
        for field in fields(scores)
        if field.name not in ("estimates", "decision")
    }
    return {name: asdict(one) if isinstance(one, Rate) else one for name, one in figures.items()}


def flat_fields(scores: HeldOut | None) -> dict[str, Any]:
    """Those that fit in a table's cells."""
    return {name: one for name, one in (held_out_fields(scores) or {}).items() if not isinstance(one, dict)}


def frame(result: Comparison) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {
            "protocol": one.name,
            "readings": ", ".join(one.labels),
            "cost": one.cost,
            "model_value": one.model_value,
            **flat_fields(one.held_out),
            "recommended": one.name == result.recommended,
            **{f"plain_{name}": getattr(one.plain, name, None) for name in ("r2", "rmse", "bias", "slope")},
            **decisions.columns(one.decision),
            "detection": one.detection and one.detection.share,
            **dict(zip(("model_low", "model_high"), one.model_interval or (None, None), strict=True)),
            "target": target.target if len(result.targets) > 1 else None,
            "given_up": one.given_up,
        }
        for target in result.targets
        for one in target.protocols
    ).dropna(axis=1, how="all")
