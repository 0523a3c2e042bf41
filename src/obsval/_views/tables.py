"""The tables of a comparison, as cells of text."""

from collections.abc import Iterator
from typing import NamedTuple

from obsval._options.analysis import AgreementOptions
from obsval._results.comparison import Comparison, Design, HeldOut
from obsval._views.wording import amount, r2, r2_interval, short_listing

_MOST_ROWS = 15


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def tables(result: Comparison) -> Iterator[Table]:
    yield _protocols(result)
    if result.differences:
        yield _differences(result)
    if result.on_pilot is not None:
        yield _agreement(result)
    if isinstance(result, Design) and result.reach is not None:
        yield _curve(result)
    if isinstance(result, Design) and result.stability:
        yield _stability(result)
    if result.resolution is not None:
        yield _resolution(result)


def _protocols(result: Comparison) -> Table:
    has_costs = any(one.cost != len(one.actions) for one in result.protocols)
    header = ["Protocol", *["Cost"] * has_costs, "Model value"]
    header += [] if result.on_pilot is None else ["Held-out R² (95% interval)", "Error"]
    rows = []
    for one in result.protocols:
        row = [one.name, *[f"{one.cost:g}"] * has_costs, r2(one.model_value)]
        if one.held_out is not None:
            row += [r2_interval(one.held_out), amount(one.held_out.rmse, result.is_share)]
        rows.append([*row, short_listing(one.labels)])
    return Table("Protocols", [*header, "Readings"], rows)


def _differences(result: Comparison) -> Table:
    shown, note = list(result.differences), ""
    if len(shown) > _MOST_ROWS:
        shown = [one for one in shown if result.recommended in (one.a, one.b)]
        note = "Only pairs with the recommended protocol are shown; `to_dict()` has all. "
    if result.on_pilot is None:
        return Table(
            "Differences", ["Pair", "Difference"], [[f"{d.a} − {d.b}", r2(d.difference)] for d in shown], note
        )
    if any(one.low > 0 and not one.distinguishable for one in shown):
        note += f"The verdicts allow for {len(result.differences)} comparisons; each interval is for its pair alone."
    rows = [
        [
            f"{d.a} − {d.b}",
            f"{r2(d.difference)} ({r2(d.low)} to {r2(d.high)})",
            "yes" if d.distinguishable else "no",
        ]
        for d in shown
    ]
    return Table(
        "Differences", ["Pair", "Difference in R² (95% interval)", "Distinguishable"], rows, note.strip()
    )


def further_figures(scores: HeldOut, options: AgreementOptions) -> dict[str, str]:
    """The figures that only some results have, by their titles."""
    shares = {
        f"Within ±{options.tolerance or 0:g}": scores.within_tolerance,
        f"Sensitivity above {options.cutoff or 0:g}": scores.sensitivity,
        "Specificity": scores.specificity,
    }
    within = {} if scores.within_subject_r2 is None else {"Within-subject R²": r2(scores.within_subject_r2)}
    return within | {title: f"{share:.0%}" for title, share in shares.items() if share is not None}


def _agreement(result: Comparison) -> Table:
    scored = [(one.name, one.held_out) for one in result.protocols if one.held_out is not None]

    def row(scores: HeldOut) -> list[str]:
        bias, *limits = (
            amount(x, result.is_share, scores.rmse) for x in (scores.bias, *scores.limits_of_agreement)
        )
        return [bias, " to ".join(limits), *further_figures(scores, result.options).values()]

    header = ["Protocol", "Bias", "Limits of agreement", *further_figures(scored[0][1], result.options)]
    return Table("Agreement on held-out units", header, [[name, *row(scores)] for name, scores in scored])


def _curve(result: Design) -> Table:
    header = ["Readings", "Model value", *([] if result.on_pilot is None else ["Held-out R² (95% interval)"])]
    rows = [
        [
            str(point.readings),
            r2(point.model_value),
            *([] if point.held_out is None else [r2_interval(point.held_out)]),
        ]
        for point in result.curve
    ]
    return Table("Value against the number of readings", header, rows)


def _stability(result: Design) -> Table:
    near = result.timeline.axis.duration_label(result.stability[0].near)
    shown = sorted(result.stability, key=lambda one: one.close)[:_MOST_ROWS]
    rows = [[one.label, f"{one.same:.0%}", f"{one.close:.0%}"] for one in result.stability if one in shown]
    if result.resolution is None:
        note = "These are the folds' searches, which overlap and so agree too well; `resamples=100` runs a bootstrap."
    else:
        note = f"From {result.resolution.resamples} bootstrap resamples."
    note += f" The {_MOST_ROWS} least stable are shown." if len(shown) < len(result.stability) else ""
    return Table(
        "How often the search chose each time again", ["Time", "Same time", f"Within {near}"], rows, note
    )


def _resolution(result: Comparison) -> Table:
    found = result.resolution
    assert found is not None
    pairs = ", ".join(f"{a} > {b}" for a, b in found.resolved) or "none"
    if found.explicit_bound is None:
        explicit = "vacuous: the pilot is too small for its conditions"
    else:
        explicit = f"{found.explicit_bound:.3g}" + (", which is vacuous" if found.vacuous else "")
    note = (
        f"If the model is right, no model value is off by more than ε = {r2(found.uniform_error)} (95%, from "
        f"{found.resamples} resamples). Gaps above 2ε: {pairs}. The protocol with the best model value loses at "
        f"most {r2(found.regret_bound)}{', plus what the search missed' if found.families else ''}. "
        f"The explicit bound on ε is {explicit}."
    )
    if found.supported is not None:
        note += f" The finest family that this pilot supports: {found.supported}."
    rows = [
        [one.name, *map(r2, (one.best, one.expected, one.uniform_error, one.out_of_reach, one.regret_bound))]
        for one in found.families
    ]
    header = ["Family", "Best model value", "Expected", "ε", "Out of reach", "Regret bound"]
    return Table("What the pilot resolves", header, rows, note)
