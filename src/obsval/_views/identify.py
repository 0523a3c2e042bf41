"""An identification as text, JSON and a table."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from obsval._results.identification import Alternative, Choice, Identification, Range
from obsval._views.layout import paragraph, plural, sections, table

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("invisible_dimension", "low", "high", "low_bound", "high_bound")


def text(result: Identification) -> str:
    source = "a model" if result.units is None else plural(result.units, "unit")
    heading = (
        f"The {result.quantity} (R²) for {result.target_words}, given data from "
        f"{result.data_words} ({source}, {len(result.times)} times), assuming {result.assume}."
    )
    alternatives = result.alternatives
    hints = [] if result.ladder else ["`ladder=True` shows what each assumption buys"]
    hints += [] if result.narrowed else ["`extra_reading=True` finds the reading that narrows the range most"]
    is_open = any(alternative.verdict != "identified" for alternative in alternatives)
    return sections(
        paragraph(heading),
        table(*range_cells("Alternative", [(one.name, one.range) for one in alternatives])),
        *(_details(result, alternative) for alternative in alternatives),
        "\n".join(map(paragraph, [*choice_sentences(result.choice), *choice_caveats(result)]))
        if result.choice
        else None,
        paragraph("Assumed: " + " ".join(result.assumptions)),
        paragraph("; ".join(hints) + ".") if hints and is_open else None,
    )


def span(low: float | None, high: float | None, *, outward: bool = False) -> str:
    """Two ends to four places. Bounds are rounded outward, so that they stay true."""
    if low is None or high is None:
        return "-"
    if outward and high - low > 1e-9:
        low, high = math.floor(low * 1e4 + 1e-6) / 1e4, math.ceil(high * 1e4 - 1e-6) / 1e4
    return f"{low:.4f}" if f"{low:.4f}" == f"{high:.4f}" else f"{low:.4f} to {high:.4f}"


def named_ranges(result: Identification) -> list[tuple[str, Range]]:
    """One for each alternative, or with a ladder for each alternative and assumption."""
    return [
        (f"{one.name}, {found.assume}" if one.ladder else one.name, found)
        for one in result.alternatives
        for found in one.ladder or (one.range,)
    ]


def range_cells(first: str, ranges: Sequence[tuple[str, Range]]) -> tuple[list[str], list[list[str]]]:
    is_sampled = any(found.interval for _, found in ranges)
    rows = [
        [
            name,
            found.verdict,
            *([span(*(found.interval or (None, None)), outward=True)] if is_sampled else []),
            span(found.low, found.high),
            span(found.low_bound, found.high_bound, outward=True),
            f"{found.invisible_dimension:,}",
        ]
        for name, found in ranges
    ]
    figures = ["95% interval", "Attained at fit", "Proven at fit"] if is_sampled else ["Attained", "Proven"]
    return [first, "Verdict", *figures, "Invisible"], rows


def sentences(result: Identification, alternative: Alternative) -> list[str]:
    """The verdict and the remedies for one alternative, in words."""
    label = result.timeline.label
    parts = [f"{alternative.name}: {alternative.verdict}. {alternative.reason}"]
    if alternative.interval:
        parts.append(
            f"Plan on {span(*alternative.interval, outward=True)}: the figures at the fit leave out sampling error."
        )
    if alternative.model_value is not None:
        parts.append(f"Under the given model it is worth {alternative.model_value:.4f}.")
    if (remedy := alternative.augmentation) and remedy.actions:
        claim = "the cheapest set that provably does" if remedy.cheapest else "a cheaper set may exist"
        parts.append(f"Also reading {', '.join(map(label, remedy.actions))} would identify it ({claim}).")
    if extra := alternative.extra_reading:
        left = extra.range
        basis = "" if result.units is None else ", if the fitted model is right about unread times"
        parts.append(
            f"The one extra reading that narrows it most is {label(extra.action)}, which leaves "
            f"{span(left.low, left.high)} (proven: {span(left.low_bound, left.high_bound, outward=True)}){basis}."
        )
    elif result.narrowed and remedy and remedy.actions:
        parts.append("No single extra reading narrows the range.")
    return parts


def _details(result: Identification, alternative: Alternative) -> str:
    rungs = alternative.ladder
    ladder = table(*range_cells("Assuming", [(rung.assume, rung) for rung in rungs])) if rungs else None
    return sections(paragraph(" ".join(sentences(result, alternative))), ladder)


def choice_sentences(choice: Choice) -> list[str]:
    how = {True: "proven", False: "found by search"}
    lines = [
        f"{pair.better} is never worse than {pair.worse} ({how[pair.proven]})." for pair in choice.dominance
    ] or ["No alternative is best under every compatible model."]
    safest = choice.best_worst_case
    calmest = choice.minimax_regret
    return [
        *lines,
        f"Best worst case: {safest.name}, at {safest.score:.4f} ({how[safest.proven]}).",
        f"Minimax regret: {calmest.name}, which loses up to {calmest.score:.4f} ({how[calmest.proven]}).",
    ]


def choice_caveats(result: Identification) -> list[str]:
    """What "found by search" leaves out."""
    if result.units is not None:
        return [
            "What is found by search holds at the fit, without sampling error: compare the intervals too."
        ]
    if not result.gradients:
        return [
            "For a nonlinear target the search tries only exchanges of times in the given model, so other "
            "compatible models may reverse what it finds."
        ]
    return []


def _range(found: Range) -> dict[str, Any]:
    fields = {name: getattr(found, name) for name in ("assume", "verdict", "reason", *_NUMBERS)}
    return fields | {"interval": _listed(found.interval)}


def _listed(item: Any) -> Any:
    return [_listed(part) for part in item] if isinstance(item, tuple) else item


def _alternative(result: Identification, alternative: Alternative) -> dict[str, Any]:
    remedy = alternative.augmentation
    extra = alternative.extra_reading
    return {
        "name": alternative.name,
        "protocol": result.timeline.spell(alternative.actions),
        **_range(alternative.range),
        "model_value": alternative.model_value,
        "witnesses": [
            {"value": end.value, "covariance": end.covariance.tolist()} for end in alternative.witnesses
        ],
        "augmentation": remedy
        and {"times": _listed(remedy.times), "cost": remedy.cost, "cheapest": remedy.cheapest},
        "extra_reading": extra and {"time": _listed(extra.time), **_range(extra.range)},
        "ladder": [_range(rung) for rung in alternative.ladder],
    }


def as_dict(result: Identification) -> dict[str, Any]:
    alternatives = [_alternative(result, alternative) for alternative in result.alternatives]
    return {
        **alternatives[0],
        "target": result.target,
        "quantity": result.quantity,
        "units": result.units,
        "grid": result.times.tolist(),
        "realised": result.data_words,
        "assumptions": list(result.assumptions),
        "alternatives": alternatives,
        "choice": result.choice and {name: _listed(item) for name, item in asdict(result.choice).items()},
    }


def frame(result: Identification) -> "pd.DataFrame":
    """A row for each alternative, or with a ladder for each alternative and assumption."""
    import pandas as pd

    return pd.DataFrame(
        {
            "alternative": alternative.name,
            **{name: getattr(found, name) for name in ("assume", "verdict", *_NUMBERS)},
            **dict(zip(("interval_low", "interval_high"), found.interval or (None, None), strict=True)),
        }
        for alternative in result.alternatives
        for found in alternative.ladder or (alternative.range,)
    )
