"""The tables of a comparison, as cells of text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from obsval._options.analysis import AgreementOptions
from obsval._results.comparison import Comparison, Design, HeldOut, TargetScores
from obsval._results.fieldwork import ClosedPlace
from obsval._views import decisions
from obsval._views.layout import r2, short_listing
from obsval._views.wording import error, error_size, limits, model_value, place_measure, r2_interval, rate

RATIO_NOTE = (
    "The ratio estimate takes the readings' mean, weighted by the signal alongside, for the whole period. "
    "It is biased where the readings are paced."
)
_MOST_ROWS = 15
_SIDE_BY_SIDE = 2
_WITHIN_SUBJECT = "Within-subject R²"
_SHRUNK = 0.95  # a slope below this is worth a word


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def tables(result: Comparison) -> Iterator[Table]:
    yield _protocols(result)
    if len(result.targets) > 1:
        yield _by_target(result)
    yield from (_detection(one) for one in result.targets if any(row.detection for row in one.protocols))
    for target in result.targets:
        yield from _yes_or_no(target, [one.name for one in result.protocols])
    if result.closed_places:
        yield _closed(result, result.closed_places)
    if result.differences:
        yield _differences(result)
    if any(one.held_out for one in result.protocols):
        yield _agreement(result)
    if has_plain(result):
        yield _plain(result)
    if has_ratio(result):
        yield _usual_estimates(result)
    if isinstance(result, Design) and result.reach is not None:
        yield _curve(result)
    if isinstance(result, Design) and result.stability:
        yield _stability(result)
    if result.resolution is not None:
        yield _resolution(result)


def asked_tables(result: Comparison) -> Iterator[Table]:
    """The protocols, and the tables that an option or a target calls for."""
    yield _protocols(result, with_plain=has_plain(result))
    if len(result.targets) > 1:
        yield _by_target(result)
    yield from (_detection(one) for one in result.targets if any(row.detection for row in one.protocols))
    for target in result.targets:
        yield from _yes_or_no(target, [result.recommended])
    if result.closed_places:
        yield _closed(result, sorted(result.closed_places, key=lambda one: one.r2)[:_MOST_ROWS])
    if (result.options.tolerance or result.options.cutoff) and any(one.held_out for one in result.protocols):
        yield _as_asked(result)
    if isinstance(result, Design) and result.reach is not None:
        yield _curve(result)
    if result.resolution is not None:
        if isinstance(result, Design) and result.stability:
            yield _stability(result)
        yield _resolution(result)


def has_plain(result: Comparison) -> bool:
    return any(one.plain for one in result.protocols) and result.options.predictor != "plain"


def has_ratio(result: Comparison) -> bool:
    return any(one.ratio for one in result.protocols)


def _usual_estimates(result: Comparison) -> Table:
    rows = []
    for one in result.protocols:
        for name, scores in (("fitted", one.held_out), ("plain", one.plain), ("ratio", one.ratio)):
            if scores is not None:
                rows.append(
                    [one.name, name, r2(scores.r2), error(scores, result.first), _bias(scores, result.first)]
                )
    note = f"The plain estimate interpolates the readings. {RATIO_NOTE}"
    header = ["Protocol", "Estimate", "R²", _error_title(result), _error_title(result, "Bias")]
    return Table("Against the usual estimates", header, rows, note)


def _protocols(result: Comparison, with_plain: bool = False) -> Table:
    protocols = result.protocols
    columns = {"Protocol": [one.name for one in protocols]}
    if any(one.cost != len(one.actions) for one in protocols):
        columns["Cost"] = [f"{one.cost:g}" if one.pace is None else f"{one.cost:.1f}" for one in protocols]
    columns["Model value"] = [model_value(one) for one in protocols]
    if result.on_pilot:
        cells = [_scored(one.held_out, result.first) for one in protocols]
        columns["Held-out R² (95% interval)"] = [score for score, _ in cells]
        columns[_error_title(result)] = [size for _, size in cells]
    if with_plain:
        columns["Plain R²"] = [r2(one.plain.r2) if one.plain else "-" for one in protocols]
    if with_plain and has_ratio(result):
        columns["Ratio R²"] = [r2(one.ratio.r2) if one.ratio else "-" for one in protocols]
    columns["Readings"] = [short_listing(one.labels) for one in protocols]
    title = f"Protocols, for {result.target}" if result.targets[1:] else "Protocols"
    return Table(title, list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def _scored(scores: HeldOut | None, target: TargetScores) -> list[str]:
    return ["-", "-"] if scores is None else [r2_interval(scores), error(scores, target)]


def _scored_with_unit(scores: HeldOut | None, target: TargetScores) -> list[str]:
    """For a column in which the targets' units differ."""
    if scores is None:
        return _scored(scores, target)
    size = error_size(scores, target).replace("percentage points", "points")
    return [r2_interval(scores), size]


def _by_target(result: Comparison) -> Table:
    is_pilot = bool(result.on_pilot)
    header = ["Protocol", "Target", "Model value", "Given up"]
    if is_pilot:
        header += ["Held-out R² (95% interval)", "Error", "Plain R²"]
    rows = []
    for at in range(len(result.protocols)):
        for target in result.targets:
            one = target.protocols[at]
            row = [one.name, target.target, model_value(one), r2(one.given_up or 0)]
            if is_pilot:
                row += [*_scored_with_unit(one.held_out, target), r2(one.plain.r2) if one.plain else "-"]
            rows.append(row)
    notes = ["Given up is the model value lost against the best protocol for that target alone."]
    if is_pilot and any(one.is_relative for one in result.targets):
        notes.append("An error in % is a share of the true value.")
    if is_pilot and any(one.measure.error_words == "in percentage points" for one in result.targets):
        notes.append("Points are percentage points.")
    return Table(
        "Each target", header, rows, " ".join([*notes, "The tables below are for the first target."])
    )


def _closed(result: Comparison, shown: Sequence[ClosedPlace]) -> Table:
    measure = place_measure(result)
    rows = [
        [one.place, measure.number(one.mean), r2(one.r2), measure.error_cell(one.rmse, one.relative_rmse)]
        for one in shown
    ]
    note = (
        "Each place's own mean is estimated from the recommended readings by ridge regression, and scored on units that "
        f"were left out of that fit. The error is the RMSE, {measure.error_words}."
    )
    if len(shown) < len(result.closed_places):
        note += f" These are the {len(shown)} with the lowest R², and `details()` gives all."
    return Table(
        "The places that are not read",
        ["Place", measure.title("Mean"), "Held-out R²", measure.error_title("Error")],
        rows,
        note,
    )


def _error_title(result: Comparison, name: str = "Error") -> str:
    return result.first.measure.error_title(name)


def _detection(target: TargetScores) -> Table:
    rows = [[one.name, rate(one.detection)] for one in target.protocols if one.detection]
    note = "Of the units in which it happens, these show it in a reading. A fitted probability finds no case."
    return Table(f"Detection of {target.target}", ["Protocol", "Seen (95% interval), units"], rows, note)


def _yes_or_no(target: TargetScores, names: list[str]) -> Iterator[Table]:
    """With a column for each of these protocols, and a few of them to a table."""
    scored = [
        (one.name, decisions.figures(one.decision))
        for one in target.protocols
        if one.decision and one.name in names
    ]
    which = "simulated" if target.expected is None else "held-out"
    last_note = f"{decisions.NOTE} {decisions.SIMULATED_NOTE}" if target.expected is None else decisions.NOTE
    for first in range(0, len(scored), _SIDE_BY_SIDE):
        some = dict(scored[first : first + _SIDE_BY_SIDE])
        rows = [[title, *(cells[title] for cells in some.values())] for title in scored[0][1]]
        note = last_note if first + _SIDE_BY_SIDE >= len(scored) else ""
        yield Table(f"Deciding {target.target}, on {which} units", ["Figure", *some], rows, note)


def _differences(result: Comparison) -> Table:
    shown = list(result.differences)
    note = ""
    if len(shown) > _MOST_ROWS:
        shown = [one for one in shown if result.recommended in (one.a, one.b)]
        note = "Only pairs with the recommended protocol are shown; `to_dict()` has all. "
    if result.on_pilot is None and any(one.low < one.high for one in shown):
        if any(one.model_interval for one in result.protocols):
            note += "Only units that hold the readings could tell two protocols apart."
    elif result.on_pilot is None:
        return Table(
            "Differences", ["Pair", "Difference"], [[f"{d.a} − {d.b}", r2(d.difference)] for d in shown], note
        )
    if result.on_pilot and any(one.low > 0 and not one.distinguishable for one in shown):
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
        "Differences",
        [
            "Pair",
            f"Difference in {'detection' if result.first.is_certain else 'R²'} (95% interval)",
            "Distinguishable",
        ],
        rows,
        note.strip(),
    )


def further_figures(scores: HeldOut, options: AgreementOptions) -> dict[str, str]:
    """The figures that only some results have, by their titles."""
    figures = {} if scores.within_subject_r2 is None else {_WITHIN_SUBJECT: r2(scores.within_subject_r2)}
    if scores.within_tolerance is not None:
        figures[f"Within ±{options.tolerance}"] = f"{scores.within_tolerance:.0%}"
    rates = {f"Sensitivity above {options.cutoff}": scores.positives, "Specificity": scores.negatives}
    return figures | {title: rate(found) for title, found in rates.items() if found is not None}


def _bias(scores: HeldOut, target: TargetScores) -> str:
    return target.measure.error_cell(scores.bias, scores.relative_bias, scores.rmse)


def _agreement(result: Comparison) -> Table:
    scored = [(one.name, one.held_out) for one in result.protocols if one.held_out is not None]

    def row(scores: HeldOut) -> list[str]:
        return [
            _bias(scores, result.first),
            limits(scores, result.first.measure),
            f"{scores.slope:z.2f}",
            *further_figures(scores, result.options).values(),
        ]

    header = [
        "Protocol",
        _error_title(result, "Bias"),
        _error_title(result, "Limits of agreement"),
        "Slope",
        *further_figures(scored[0][1], result.options),
    ]
    rows = [[name, *row(scores)] for name, scores in scored]
    units = " The bias and the limits are shares of the true value." if result.first.is_relative else ""
    return Table("Agreement on held-out units", header, rows, (shrinkage(result) + units).strip())


def shrinkage(result: Comparison) -> str:
    chosen = result[result.recommended].held_out
    plain = result[result.recommended].plain
    if chosen is None or chosen.decision or not chosen.slope < _SHRUNK or result.options.predictor == "plain":
        return ""
    is_plain_truer = plain is not None and abs(plain.slope - 1) < (1 - chosen.slope) / 2
    sentence = (
        f"Fitted estimates are shrunk toward the mean (slope {chosen.slope:z.2f}): with {result.recommended}, a true "
        f"difference of 10 comes back as about {10 * chosen.slope:z.1f}."
    )
    if not is_plain_truer:
        return sentence
    return f"{sentence} To compare groups or periods, use the plain estimate (`predictor='plain'`)."


def _as_asked(result: Comparison) -> Table:
    """What a tolerance and a cutoff ask for, of the fitted and the plain estimate."""
    figures = {
        one.name + kind: further_figures(scores, result.options)
        for one in result.protocols
        for kind, scores in (("", one.held_out), (", plain", one.plain if has_plain(result) else None))
        if scores is not None
    }
    titles = list(
        dict.fromkeys(title for row in figures.values() for title in row if title != _WITHIN_SUBJECT)
    )
    rows = [[name, *(row.get(title, "-") for title in titles)] for name, row in figures.items()]
    return Table("Agreement on held-out units", ["Protocol", *titles], rows)


def _plain(result: Comparison) -> Table:
    scored = [(one.name, one.plain) for one in result.protocols if one.plain is not None]
    rows = [
        [
            name,
            *_scored(scores, result.first),
            _bias(scores, result.first),
            f"{scores.slope:z.2f}",
            *further_figures(scores, result.options).values(),
        ]
        for name, scores in scored
    ]
    header = [
        "Protocol",
        "R² (95% interval)",
        _error_title(result),
        _error_title(result, "Bias"),
        "Slope",
        *further_figures(scored[0][1], result.options),
    ]
    return Table(
        "The plain estimate: the target's own formula on the readings, with nothing fitted", header, rows
    )


def _curve(result: Design) -> Table:
    """Its errors are relative if the goal is, and absolute if the goal is."""
    target = result.first
    if result.reach is not None and result.reach.measure != "r2":
        target = replace(target, is_relative=result.reach.measure == "relative_rmse")
    header = ["Readings", "Model value"]
    rows = [[str(point.readings), r2(point.model_value)] for point in result.search.curve]
    if result.on_pilot:
        header += ["Held-out R² (95% interval)", target.measure.error_title("Error")]
        for row, point in zip(rows, result.search.curve, strict=True):
            row += _scored(point.held_out, target)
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
    if result.timeline.grid.size == 1:
        return Table(
            "How often the search chose each place again", ["Place", "Share"], [row[:2] for row in rows], note
        )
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
