"""From a source's series to a cohort: units on one axis of time, their coverage and their facts."""

from dataclasses import replace

import numpy as np

from obsval._errors import InputError
from obsval._options.reading import Layout
from obsval._pilot.cohort import Cohort
from obsval._pilot.horizon import inside_saved, observed_time, survey
from obsval._pilot.index import UnitIndex
from obsval._pilot.remarks import describe, suspect_codes
from obsval._pilot.setup import Setup
from obsval._pilot.steps import settle_steps
from obsval._pilot.units import make_units, settle_time_unit
from obsval._reading.facts import FactFinder
from obsval._reading.source import HOUR, Source
from obsval._reading.stamps import dates_in_names


def assemble(source: Source, layout: Layout, notes: list[str], saved: Setup | None, dense: bool) -> Cohort:
    """With `saved`, the units are new ones on its axis. Unless `dense`, each may be just a few readings."""
    onto = saved.timeline if saved else None
    usual_step = saved.sampling.usual_step if saved else None
    source, steps = settle_steps(settle_time_unit(source, layout, onto), layout, usual_step)
    units = make_units(source, layout, steps.usual if steps else 0.0, onto, notes)
    if np.isnan(units.records.value).all():
        raise InputError("No unit has both values and a start. Check `since=` and `records=`.")
    summary = describe(source, steps)
    notes += suspect_codes(source)
    source = replace(source, records=source.records.take(np.zeros(0, dtype=int)))  # frees their memory
    extent = None
    if saved is not None:
        units = replace(units, records=inside_saved(units, saved, notes, dense))
        coverage = observed_time(units) / saved.timeline.grid.length
    if dense:
        units, extent, coverage = survey(source, units, steps, layout, notes)
    seconds = source.unit_seconds if source.kind == "number" else 1.0
    duration = observed_time(units) * units.scale * (1.0 if seconds is None else seconds / HOUR)
    facts = FactFinder(source, layout, units.names, units.series, units.records, duration)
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
        replicate_noise=source.replicate_noise,
        summary=summary,
        layout=layout,
        inputs=source.inputs,
        notes=tuple(notes),
    )
