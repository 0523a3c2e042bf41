"""A trial's size as text, JSON and a table."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from obsval._results.trial_size import Arm, TrialSize
from obsval._views.layout import amount, paragraph, plural, sections, short_listing, table
from obsval._views.tables import Table

if TYPE_CHECKING:
    import pandas as pd


def meaning(result: TrialSize) -> str:
    effect = amount(result.effect, result.is_share).replace("%", " percentage points")
    return (
        f"A trial with two equal arms and one unit per subject is to detect a difference of {effect} in "
        f"{result.target_words}, with a power of {100 * result.power:g}% in a two-sided t test at "
        f"{100 * result.alpha:g}%. The endpoint is the plain estimate. A subject costs {result.subject_cost:g} "
        "besides its readings, and a cost counts both arms."
    )


def advice(result: TrialSize) -> str:
    best = next(one for one in result.protocols if one.name == result.cheapest)
    assert best.subjects_per_arm is not None
    margin = f" The pilot's own size leaves that uncertain, from {best.low:,} to {best.high:,}." * (
        best.low != best.high
    )
    return (
        f"The cheapest is {best.name}, with {plural(best.subjects_per_arm, 'subject')} per arm, at a cost of "
        f"{best.cost:,.10g}.{margin}"
    )


def sizes(result: TrialSize) -> Table:
    def row(one: Arm) -> list[str]:
        if one.sd is None or one.difference is None:
            return ["-"] * 4
        count = f"{one.subjects_per_arm:,}" + f" ({one.low:,} to {one.high:,})" * (one.low != one.high)
        return [
            amount(one.sd, result.is_share),
            amount(one.difference, result.is_share),
            count,
            f"{one.cost:,.10g}",
        ]

    notes = ["A dash marks a protocol whose plain estimate cannot show the effect."] * any(
        one.sd is None for one in result.protocols
    )
    if any(one.difference not in (None, result.effect) for one in result.protocols):
        notes.append(
            "A few readings show only part of a difference in this target; the part is taken to be as between the "
            "pilot's units."
        )
    header = ["Protocol", "SD", "Difference shown", "Subjects per arm", "Cost", "Readings"]
    return Table(
        "",
        header,
        [[one.name, *row(one), short_listing(one.labels)] for one in result.protocols],
        " ".join(notes),
    )


def text(result: TrialSize) -> str:
    found = sizes(result)
    return sections(
        paragraph(meaning(result)),
        table(found.header, found.rows),
        paragraph(found.note),
        paragraph(advice(result)),
    )


def as_dict(result: TrialSize) -> dict[str, Any]:
    asked = {name: getattr(result, name) for name in ("target", "effect", "power", "alpha", "subject_cost")}
    return asked | {
        "protocols": [asdict(one) | {"labels": list(one.labels)} for one in result.protocols],
        "cheapest": result.cheapest,
    }


def frame(result: TrialSize) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        vars(one) | {"labels": ", ".join(one.labels), "cheapest": one.name == result.cheapest}
        for one in result.protocols
    )
