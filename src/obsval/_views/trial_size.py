"""A trial's size as text, JSON and a table."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from obsval._results.trial_size import Arm, TrialSize
from obsval._views.layout import listing, paragraph, plural, sections, short_listing, table
from obsval._views.tables import Table

if TYPE_CHECKING:
    import pandas as pd


def meaning(result: TrialSize) -> str:
    effect = result.measure.difference(result.effect)
    adjusted = (
        f", adjusted for {listing(result.covariates)} as known before treatment" if result.covariates else ""
    )
    return (
        f"A trial with two equal arms and one unit per subject is to detect a {'rise' if _rises(result) else 'fall'} "
        f"of {effect} in {result.target_words}, with a power of {100 * result.power:g}% in a two-sided t test at "
        f"{100 * result.alpha:g}%. The endpoint is the plain estimate{adjusted}. A subject costs "
        f"{result.subject_cost:g} besides its readings, and a cost counts both arms."
    )


def assumption(result: TrialSize) -> str:
    assumed = result.assumed_effect
    scale = min(result.effect * 10, max(abs(assumed.control_mean), abs(assumed.treated_mean)))
    before, after = (
        result.measure.amount(mean, scale) for mean in (assumed.control_mean, assumed.treated_mean)
    )
    fall = " For a fall, give a negative effect." if _rises(result) else ""
    return (
        f"The sizes assume that the treatment {assumed.description}, which takes the target's average from {before} "
        f"to {after}.{fall}"
    )


def _rises(result: TrialSize) -> bool:
    return result.assumed_effect.treated_mean > result.assumed_effect.control_mean


def advice(result: TrialSize) -> str:
    best = next(one for one in result.protocols if one.name == result.cheapest)
    assert best.subjects_per_arm is not None
    cheapest = (
        f"The cheapest is {best.name}, with {plural(best.subjects_per_arm, 'subject')} per arm, at a cost of "
        f"{best.cost:,.10g}."
    )
    if best.low == best.high:
        return cheapest
    return f"{cheapest} The pilot's own size leaves that uncertain, from {best.low:,} to {best.high:,}."


def sizes(result: TrialSize) -> Table:
    spreads = ["SD", "Adjusted SD"] if result.covariates else ["SD"]

    def row(one: Arm) -> list[str]:
        if one.subjects_per_arm is None:
            return ["-"] * (len(spreads) + 3)
        figures = [figure for figure in (one.sd, one.adjusted_sd, one.difference) if figure is not None]
        interval = "" if one.low == one.high else f" ({one.low:,} to {one.high:,})"
        return [
            *map(result.measure.number, figures),
            f"{one.subjects_per_arm:,}{interval}",
            f"{one.cost:,.10g}",
        ]

    has_dash = any(one.subjects_per_arm is None for one in result.protocols)
    return Table(
        "",
        [
            "Protocol",
            *map(result.measure.error_title, [*spreads, "Difference shown"]),
            "Subjects per arm",
            "Cost",
            "Readings",
        ],
        [[one.name, *row(one), short_listing(one.labels)] for one in result.protocols],
        "A dash marks a protocol whose plain estimate does not show the effect." if has_dash else "",
    )


def text(result: TrialSize) -> str:
    found = sizes(result)
    return sections(
        paragraph(meaning(result)),
        paragraph(assumption(result)),
        table(found.header, found.rows),
        paragraph(found.note),
        paragraph(advice(result)),
    )


def as_dict(result: TrialSize) -> dict[str, Any]:
    asked = {name: getattr(result, name) for name in ("target", "effect", "power", "alpha", "subject_cost")}
    return asked | {
        "measured_in": result.unit or None,
        "assumed_effect": asdict(result.assumed_effect),
        "covariates": list(result.covariates),
        "protocols": [asdict(one) | {"labels": list(one.labels)} for one in result.protocols],
        "cheapest": result.cheapest,
    }


def frame(result: TrialSize) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        vars(one) | {"labels": ", ".join(one.labels), "cheapest": one.name == result.cheapest}
        for one in result.protocols
    )
