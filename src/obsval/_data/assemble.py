"""From a source's series to a cohort: units on one axis of time, their coverage and their facts."""

from dataclasses import replace

import numpy as np

from obsval._data.cohort import Cohort
from obsval._data.held import held_units, is_held
from obsval._data.horizon import inside_saved, observed_time
from obsval._data.index import UnitIndex
from obsval._data.lengths import odd_stretches
from obsval._data.remarks import describe
from obsval._data.setup import Setup
from obsval._data.steps import settle_steps
from obsval._data.survey import rule_of, survey, with_one_length
from obsval._data.units import UnitRecords, make_units, settle_time_unit
from obsval._errors import InputError
from obsval._io.facts import FactFinder
from obsval._io.source import DAY, HOUR, Source
from obsval._io.stamps import dates_in_names
from obsval._model import RULES, Floats
from obsval._notation.unit_names import check_stated, with_header_unit
from obsval._options.reading import Layout


def assemble(source: Source, layout: Layout, notes: list[str], saved: Setup | None, dense: bool) -> Cohort:
    """With `saved`, the units are new ones on its axis. Unless `dense`, each may be just a few readings."""
    onto = saved.timeline if saved else None
    if saved is None:
        check_stated(layout, source.channels, source.signal)
    layout = with_header_unit(layout, source.channels, source.signal, notes)
    usual_step = saved.sampling.usual_step if saved else None
    source, steps = settle_steps(settle_time_unit(source, layout, onto), layout, usual_step, notes)
    units = make_units(source, layout, steps.usual if steps else 0.0, onto, notes)
    if np.isnan(units.records.value).all():
        raise InputError("No unit has both values and a start. Check `since=` and `records=`.")
    if steps is not None and is_held(source, units, layout, saved.sampling if saved else None):
        units = held_units(source, layout, steps.usual, onto)
    odd = odd_stretches(source, layout, units)
    too_long = _too_long_period(source, units, layout) if saved is None else None
    summary = describe(source, steps)
    source = replace(source, records=source.records.take(np.zeros(0, dtype=int)))  # frees their memory
    # Rows that are no samples, such as a dose's, still say what is known of their unit.
    rows = units.records if source.table is not None and source.table.shape[1] else source.records
    extent = None
    faults = None
    coverage: Floats = np.ones(len(units.names))
    if saved is not None:
        units = replace(units, records=inside_saved(units, saved, notes, dense))
        if not (saved.timeline.grid.rule.weighs_by_time or units.episodes):
            units = replace(units, records=with_one_length(units.records, saved.timeline.grid.record_step))
        coverage = observed_time(units) / saved.timeline.grid.length
        if np.isnan(units.records.value).all() and dense:
            raise InputError(" ".join(["No value lies in the protocol's times.", *notes]))
    if dense:
        found = survey(source, units, steps, layout, saved.sampling if saved else None, notes)
        units = replace(units, records=found.records)
        extent = found.extent
        coverage = found.coverage
        faults = found.faults
        if too_long and not extent.is_scattered:
            if layout.min_coverage != 0:
                raise InputError(too_long)
            notes.append(too_long)
    rule = onto.grid.rule if onto else rule_of(layout, extent, units.episodes) if extent else RULES["even"]
    seconds = source.unit_seconds if source.kind == "number" else 1.0
    duration = observed_time(units) * units.scale * (1.0 if seconds is None else seconds / HOUR)
    facts = FactFinder(source, layout, units.names, units.series, rows, duration)
    owners = np.array(source.facts.get("subject", source.names), dtype=str)
    named_dates, is_one_series = (
        (None, False) if source.kind == "dated" else dates_in_names(source.names, layout, notes)
    )
    return Cohort(
        names=units.names,
        records=units.records.take(~np.isnan(units.records.value)),
        axis=units.axis,
        episodes=units.episodes,
        self_anchored=units.self_anchored,
        extent=extent,
        coverage=coverage.clip(0, 1),
        subjects=owners[units.series] if layout.subject is None else facts.labels(layout.subject, "subject"),
        strata=None if layout.stratify is None else facts.labels(layout.stratify, "stratify"),
        outcome=None if layout.outcome is None else facts.numbers(layout.outcome, "outcome"),
        covariates={name: facts.covariate(name) for name in layout.covariate},
        dates=units.dates if named_dates is None else named_dates[units.series],
        is_dated=named_dates is not None or (units.dates is not None and source.kind == "dated"),
        is_one_series=is_one_series and layout.subject is None,
        index=UnitIndex.of(source, units, layout),
        signal=source.signal,
        states=source.states,
        step=steps.usual if steps else None,
        is_irregular=bool(steps and steps.longest),
        rule=rule,
        odd=odd,
        faults=np.full(len(units.names), "") if faults is None else faults,
        replicate_noise=source.replicate_noise,
        summary=summary,
        layout=layout,
        inputs=source.inputs,
        notes=tuple(notes),
        source=source if source.channels else None,
    )


def _too_long_period(source: Source, units: UnitRecords, layout: Layout) -> str | None:
    """The refusal of a period of several days that is over twice as long as every series."""
    if units.cycle is None or units.axis.unit_seconds is None or layout.outcome is not None:
        return None
    spans = source.records.spans(len(source.names)) if source.spans is None else source.spans
    longest = float(np.nanmax(np.diff(spans)) / np.median(units.scale))
    if units.cycle * units.axis.unit_seconds < 2 * DAY or units.cycle <= 2 * longest * (1 + 1e-9):
        return None
    return (
        f"`period={layout.period!r}` is over twice as long as every series: the longest lasts "
        f"{units.axis.duration_label(longest)}. Such records cannot show how well readings estimate a figure of "
        "that period. Use a period that they cover."
    )
