"""Which units of a pilot have a target, and whether that target is worth predicting."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from attrs import evolve

from obsval._data.pilot import Pilot
from obsval._data.remarks import thin_advice
from obsval._errors import InputError
from obsval._estimation.units import observed_mean
from obsval._io.source import DAY
from obsval._model import Decision, Floats, Target
from obsval._notation.short_forms import expand

# Readings are scattered if units have under this share of the times that any was read at.
_SCATTERED_FILL = 1 / 3
# An average of n independent readings would vary by 1/√n of one; under this share of that, it is rounding.
_ROUNDING = 0.05
_CUT = "Add units, or cut long series into days with `period='day'`."
_HANDFUL = "a handful of readings, which give no target"


def is_scattered(pilot: Pilot) -> bool:
    """Whether most units hold just a few readings at times of their own, so that no protocol can be replayed on them."""
    if pilot.cohort.episodes or pilot.parts:
        return False
    read = np.unique(pilot.gridded.cell)
    fill = len(read) / len(pilot.units) / len(np.unique(read % len(pilot.times)))
    return bool(fill < _SCATTERED_FILL or (pilot.cohort.outcome is None and pilot.is_of_handfuls))


def without_named(pilot: Pilot, names: Sequence[str]) -> Pilot:
    for name in set(names) - set(pilot.units) - {one.unit for one in pilot.left_out}:
        example = (get_close_matches(name, pilot.units, 1, 0) or pilot.units)[0]
        raise InputError(
            f'There is no unit "{name}" to leave out. Name it as inspect does, such as `leave_out={example!r}`.'
        )
    return (
        without_reasons(pilot, np.where(np.isin(pilot.units, names), "left out by name", ""), "as asked")
        if names
        else pilot
    )


def with_targets(
    pilot: Pilot, targets: Sequence[Target], leave_out: Sequence[str], fewest: int
) -> tuple[Pilot, list[Floats]]:
    """The pilot of the units that have every target, and those targets."""
    has_span = bool(targets) and all(target.has_span for target in targets)
    pilot = without_named(pilot.with_partial_units() if has_span else pilot, leave_out)
    notes = list(_about_unspanned(pilot, targets, leave_out))
    truths = [pilot.targets(target) for target in targets]
    reasons = np.full(len(pilot.units), "", dtype=object)
    for target, truth in zip(targets, truths, strict=True):
        reasons[np.isnan(truth)] = (
            f"no {target.name}: too much of its record is missing, or the figure is not defined"
        )
        if not pilot.parts and pilot.cohort.outcome is None:
            lacks = _what_units_lack(pilot, target, truth)
            reasons[lacks != ""] = lacks[lacks != ""]
        for at, places in pilot.lacking_places(target).items():
            if np.isnan(truth[at]):
                fix = "" if pilot.setup.layout.min_coverage == 0 else "; a lower `min_coverage=` admits it"
                reasons[at] = f"too little record at {', '.join(places[:5])}{fix}"
    if pilot.cohort.outcome is None:
        reasons[pilot.handfuls & (pilot.is_of_handfuls or not has_span)] = _HANDFUL
    kept = reasons == ""
    pilot = without_reasons(pilot, reasons, "whose true target cannot be worked out")
    if len(pilot.units) < fewest:
        raise InputError(
            f"Too few units: the pilot has {len(pilot.units)}, and this needs at least {fewest}. {_more_units(pilot)}"
        )
    if has_span and not pilot.parts and pilot.cohort.outcome is None:
        coverage = np.min([pilot.coverage_of(target) for target in targets], axis=0)
        pilot = replace(pilot, cohort=replace(pilot.cohort, coverage=coverage))
    pilot = replace(pilot, setup=replace(pilot.setup, has_span=has_span))
    notes += [note for target in targets for note in _about_lacking(pilot, target)]
    return replace(pilot, notes=(*pilot.notes, *dict.fromkeys(notes))), [truth[kept] for truth in truths]


def _about_unspanned(pilot: Pilot, targets: Sequence[Target], leave_out: Sequence[str]) -> Iterator[str]:
    """A target of the whole record takes units away from those that need only a span."""
    spanned = [target for target in targets if target.has_span]
    whole = [target.name for target in targets if not target.has_span]
    if not (spanned and whole and pilot.left_out) or pilot.cohort.outcome is not None:
        return
    everyone = pilot.with_partial_units()
    is_lost = ~np.isin(everyone.units, [*pilot.units, *leave_out])
    for target in spanned:
        is_lost &= everyone.covers(target) & ~np.isnan(everyone.targets(target))
    if not is_lost.any():
        return
    cause = (
        f"Of the units that were left out, {is_lost.sum():,} would do for {', '.join(one.name for one in spanned)}. "
        f"They count for no target, because the whole record is needed for {', '.join(whole)}."
    )
    if pilot.is_new:
        yield cause
        return
    written = re.search(r"@ *([^@(),]+\.\.[^@(),]+)", spanned[0].name)
    span = written[1].strip() if written else pilot.timeline.axis.span_label(*spanned[0].scopes[0].ends)
    example = f"`target={f'{whole[0]}@{span}'!r}`" if expand(whole[0]) else f"max(x @ {span})"
    yield f"{cause} To keep them, give every target a span, as in {example}."


def _what_units_lack(pilot: Pilot, target: Target, truths: Floats) -> np.ndarray:
    """For each unit, why its record does not give the target; "" if it does."""
    lacks = np.full(len(pilot.units), "", dtype=object)
    coverage = pilot.coverage_of(target)
    for at in np.flatnonzero(~pilot.covers(target)):
        if not target.has_span:
            lacks[at] = pilot.cohort.faults[at]
        elif coverage[at]:
            lacks[at] = f"no {target.name}: coverage {np.floor(100 * coverage[at] + 1e-7):.0f}% in its span"
        else:
            lacks[at] = f"no {target.name}: no value in its span, or none at an end of it"
    for scope in target.scopes:
        if scope.lines is not None and not pilot.cohort.episodes:
            is_short = np.isnan(truths) & ~scope.is_spanned(
                pilot.of_signal(pilot.cohort.records, target), len(lacks)
            )
            first, last = map(pilot.timeline.axis.label, scope.sampled)
            lacks[is_short] = f"no {target.name}: its samples do not reach from {first} to {last}"
    return lacks


def _more_units(pilot: Pilot) -> str:
    """Only advice that can help."""
    layout = pilot.setup.layout
    if not pilot.left_out:
        grid = pilot.timeline.grid
        seconds = pilot.timeline.axis.unit_seconds or 0.0
        if pilot.is_new or layout.wrap or grid.length * seconds < 2 * DAY:
            return "Add units."
        return "Add units, or use a shorter `period=`." if layout.period else _CUT
    reasons = [one.reason for one in pilot.left_out]
    said = f"{len(reasons)} more were left out (the first: {reasons[0]})."
    if _HANDFUL in reasons:
        return (
            said if layout.min_coverage is None else f"{said} {thin_advice(evolve(layout, min_coverage=0))}"
        )
    can_lower = layout.min_coverage != 0 and any("coverage " in reason for reason in reasons)
    return f"{said} A lower `min_coverage=` admits more." if can_lower else said


def _about_lacking(pilot: Pilot, target: Target) -> Iterator[str]:
    lacking = pilot.lacking_places(target).values()
    if counts := Counter(place for places in lacking for place in places):
        named = ", ".join(f"{place} in {count:,}" for place, count in counts.most_common(5))
        yield (
            f"In {len(lacking):,} of {len(pilot.units):,} units, a place has too little record ({named}), so "
            "the target is of the other places."
        )


def without_reasons(pilot: Pilot, reasons: np.ndarray, which: str) -> Pilot:
    if not (out := np.flatnonzero(reasons != "")).size:
        return pilot
    note = (
        f"Left out {len(out):,} of {len(reasons):,} {'remaining ' if pilot.left_out else ''}units {which}. "
        f'The first is "{pilot.units[out[0]]}" '
        f"({reasons[out[0]]})."
    )
    return replace(pilot.without(reasons.astype(object)), notes=(*pilot.notes, note))


def figures_in(pilot: Pilot, target: Target, truths: Floats) -> Floats:
    """Each unit's true value of the target's figure; or its outcome, which for a decision is the answer."""
    if isinstance(target, Decision) and not target.is_yes_or_no(truths):
        raise InputError(
            f"The target {target.name} is a yes or no, so `outcome=` must name a column of 1 and 0, and this one runs "
            f"from {truths.min():g} to {truths.max():g}."
        )
    return truths if target.figure is target else pilot.targets(target.figure)


def check_varies(pilot: Pilot, target: Target, truth: Floats, signal: Floats) -> None:
    if target.is_certain(truth):
        return
    if np.ptp(truth) <= 1e-12 * np.abs(truth).max():
        raise InputError(
            f"The target {target.name} is {truth[0]:.6g} for every unit, so there is nothing to predict. "
            f"Choose a target that varies; the readings run from {np.nanmin(signal):.6g} to {np.nanmax(signal):.6g}."
        )
    if pilot.cohort.outcome is not None or target.is_share or pilot.setup.layout.reading == "record":
        return
    ones = np.ones(len(signal))
    swing = np.sqrt(observed_mean((signal - observed_mean(signal, ones)) ** 2, ones).mean())
    limit = 1e-7 * swing
    if target.is_linear:
        limit = (
            _ROUNDING
            * swing
            * np.abs(target.loading).sum()
            / np.sqrt(pilot.setup.sampling.samples or signal.shape[1])
        )
    if truth.std() < limit:
        raise InputError(
            f"The target {target.name} differs between units by only {truth.std():.2g}, where readings differ by "
            f"{swing:.3g}. That is rounding noise, as in data that were centred or scaled for each unit, and there "
            "is nothing to predict. Use the values as they were recorded."
        )
