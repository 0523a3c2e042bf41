"""The protocol's readings of new units, and what is doubtful about them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from obsval._errors import InputError
from obsval._files import PathLike
from obsval._model import Action, Floats, Indices, Mask
from obsval._options.reading import ReadOptions
from obsval._pilot.new_units import read_new
from obsval._pilot.pilot import Pilot
from obsval._procedure.covariates import encode
from obsval._procedure.device import Device, read_rows
from obsval._procedure.devices import device_on
from obsval._procedure.fitted import FittedProtocol, Taken
from obsval._procedure.promise import Promise
from obsval._procedure.saved import load
from obsval._resampling.folds import FOLDS, time_blocks

if TYPE_CHECKING:
    from obsval._results.comparison import Comparison

# How far beyond the pilot's range a value may lie without remark, as a share of that range.
_SLACK = 0.05
_GAPS_ALONGSIDE = 0.05  # of the period
_SLOWER = 6  # times the pilot's step, for which one new sample may stand
_OFF_TIME = 0.25  # of the gap to the next planned time


def open_saved(given: "PathLike | Comparison") -> tuple[FittedProtocol, tuple[Path, ...]]:
    """The protocol, and the files that it came from."""
    if isinstance(given, str | os.PathLike):
        return load(given), (Path(given),)
    from obsval._results.comparison import Comparison  # it brings the whole search with it

    if not isinstance(given, Comparison):
        raise InputError(
            f"The protocol comes first: a saved file or a result of design, not {type(given).__name__}."
        )
    return given.fitted, given.inputs


def independent(units: Pilot, fitted: FittedProtocol) -> tuple[Floats, Indices, Indices]:
    """New units' weights, independent groups and subjects, counted as the pilot's were."""
    subjects, dates = np.unique(units.cohort.subjects, return_inverse=True)[1], units.cohort.dates
    promise = fitted.promise or Promise(0.0, 0.0, by_date=subjects.max() + 1 < FOLDS)
    weights = 1 / np.bincount(subjects)[subjects] if promise.by_subject else np.ones(len(subjects))
    by_date = dates is not None and (promise.by_date or units.cohort.is_one_series)
    return weights, time_blocks(dates) if by_date and dates is not None else subjects, subjects


def unlike_pilot(taken: Floats, units: Pilot, fitted: FittedProtocol) -> list[str]:
    labels = list(
        map(fitted.timeline.label, fitted.timeline.grid.numbers(fitted.protocol.actions, paid=True))
    )
    how = fitted.likeness and fitted.likeness.unlike(
        fitted.paid(taken), *independent(units, fitted)[:2], labels
    )
    return [f"These readings are unlike the pilot's: {how}."] if how else []


def read_units(source: Any, fitted: FittedProtocol, typed: ReadOptions) -> Pilot:
    actions, grid = fitted.protocol.actions, fitted.timeline.grid
    if _is_one_per_reading(source, fitted) and typed.times is None and not grid.channels:
        if fitted.setup.layout.reading == "record":
            raise InputError(
                "With `reading='record'`, a reading is a stretch of record and not one number. Give the records."
            )
        source, columns = np.full((len(source), grid.size), np.nan), source
        for action, column in zip(actions, columns.T, strict=True):
            source[:, grid.support(action)] = column[:, None]
    return read_new(source, fitted.setup, typed)


def _is_one_per_reading(source: Any, fitted: FittedProtocol) -> bool:
    return isinstance(source, np.ndarray) and source.shape[1:] == (len(fitted.protocol.actions),) != (
        fitted.timeline.grid.size,
    )


def take(
    units: Pilot, fitted: FittedProtocol, within: str | None = None, noise_seed: int | None = None
) -> tuple[Taken, list[str]]:
    """What the protocol reads of new units, and warnings. With a seed, noise beyond the pilot's is added."""
    actions, ids = fitted.protocol.actions, np.arange(len(units.units))
    device = device_on(
        units, fitted.target, fitted.promise.pilot_noise if fitted.promise else np.inf, noise_seed or 0
    )
    if units.is_on_grid and not device.keeps_records:
        device = replace(device, tape=None)
    readings, notes = _readings(device, device.signal(units), fitted, within)
    if noise_seed is not None and fitted.promise is not None and device.adds_noise(actions):
        readings = device.with_noise(readings, fitted.numbers, ids)
        notes.append(
            "The protocol's readings are noisier than the pilot's, so that noise was added to these too."
        )
    covariates = encode(fitted.covariates, units.cohort.covariates, len(ids))
    is_partial = _partial(device, units, fitted.numbers)
    if fitted.paid(is_partial).any():
        widened = (
            "The intervals do not allow for that."
            if fitted.likeness is None
            else "The interval is as wide as if it had been missed."
        )
        notes.append(
            f"In {_some(fitted.paid(is_partial))}, a window was observed for under half its length, and what is "
            f"there counts as its average. {widened} If one value stands for longer, pass `step=`."
        )
    is_alone = _without_alongside(readings, fitted)
    is_partial[:, : is_alone.shape[1]] |= is_alone
    notes += [
        *_off_time(units, fitted),
        *_absent(units, fitted),
        *_about_alongside(readings, is_alone, fitted),
    ]
    return Taken(
        readings, device.plain(readings, ids, actions), covariates, is_partial, device.worn(ids, actions)
    ), [
        *notes,
        *_cautions(readings, covariates, fitted),
    ]


def _readings(
    device: Device, values: Floats, fitted: FittedProtocol, within: str | None
) -> tuple[Floats, list[str]]:
    timeline, actions, ids, warnings = fitted.timeline, fitted.numbers, np.arange(len(values)), []
    taken = device.observe(values, ids, actions, least=0.0)
    if within is not None and (moved := _take_nearest(taken, values, fitted, within)).any():
        warnings.append(
            f"In {_some(moved)}, a reading comes from another time within {within}. The intervals do not allow for that."
        )
    if np.isnan(fitted.paid(taken)).all():
        raise InputError(
            f"No unit has a reading at the protocol's times, {timeline.spell(fitted.protocol.actions)}. "
            "Check the times, or pass `within=` to accept readings that are a little early or late."
        )
    return taken, warnings


def _partial(device: Device, units: Pilot, actions: Sequence[Action]) -> Mask:
    """Which windows and bins were observed, but for under half their length."""
    grid, partial = device.grid, np.zeros((len(units.units), len(actions)), dtype=bool)
    # Among a few readings, each would seem to stand for the long time until the next.
    longest = (
        np.inf if units.cohort.episodes or units.cohort.layout.step else _SLOWER * grid.record_step or np.inf
    )
    for column, action in enumerate(actions):
        if action.is_window or (grid.binned and grid.is_view):
            if device.tape is None:
                share = ~np.isnan(device.signal(units)) @ grid.rows([action])[0]
            else:
                share = device.tape_for(action).observed(*grid.extent(action), longest)
            partial[:, column] = (share > 0) & (share < 0.5 - 1e-9)
    return partial


def _off_time(units: Pilot, fitted: FittedProtocol) -> Iterator[str]:
    """On an uneven plan, a sample counts for the nearest planned time, which may be far off."""
    timeline, records = fitted.timeline, units.cohort.records
    grid = timeline.grid
    if not grid.trapezoid or grid.is_view or grid.size < 2:
        return
    nearest = np.searchsorted(grid.edges[1:-1], records.time + grid.tolerance, side="right")
    for action in (one for one in fitted.protocol.actions if not one.is_window):
        index, off = grid.nearest(action.start), np.full(len(units.units), np.nan)
        np.fmin.at(off, records.unit[nearest == index], np.abs(records.time - action.start)[nearest == index])
        if (is_far := off > _OFF_TIME * np.abs(np.delete(grid.times, index) - action.start).min()).any():
            yield (
                f"In {_some(is_far[:, None])}, the sample for {timeline.label(action)} is up to "
                f"{timeline.axis.duration_label(np.nanmax(off))} early or late. It counts as on time, which may "
                "bias the estimate."
            )


def _absent(units: Pilot, fitted: FittedProtocol) -> Iterator[str]:
    for name in dict.fromkeys(one.place for one in fitted.numbers):
        if name is not None and not len(units.parts[name].cohort.records.time):
            yield f'These data hold no values of "{name}", which the protocol reads. Check its name.'


def _without_alongside(taken: Floats, fitted: FittedProtocol) -> Mask:
    """Which of the protocol's own readings were taken while the first signal alongside was not."""
    grid, paid = fitted.timeline.grid, fitted.paid(taken)
    if not grid.channels.alongside:
        return np.zeros(paid.shape, dtype=bool)
    rows = grid.rows(fitted.numbers[: paid.shape[1]]).reshape(paid.shape[1], -1, grid.size).sum(axis=1)
    return ~np.isnan(paid) & np.isnan(read_rows(taken[:, paid.shape[1] :][:, : grid.size], rows))


def _about_alongside(taken: Floats, is_alone: Mask, fitted: FittedProtocol) -> Iterator[str]:
    names, free = fitted.timeline.grid.channels.alongside, np.isnan(taken[:, fitted.paid(taken).shape[1] :])
    for name, gaps in zip(names, np.split(free, len(names), axis=1) if names else (), strict=True):
        shares = gaps.mean(axis=1, keepdims=True)
        if (lacks := shares > _GAPS_ALONGSIDE).any():
            yield (
                f"In {_some(lacks)}, {name} is missing for up to {shares.max():.0%} of the period. If that part is "
                "unlike the rest, the estimate may be off by more than its interval allows."
            )
    if is_alone.any():
        yield (
            f"In {_some(is_alone)}, {names[0]} is missing at the time of a reading, which then says less. The interval "
            "is as wide as if that reading had been missed."
        )


def _take_nearest(taken: Floats, values: Floats, fitted: FittedProtocol, within: str) -> Mask:
    """Fill missed point readings in place, using no reading twice; return which."""
    grid, actions = fitted.timeline.grid, fitted.numbers
    limit = fitted.timeline.axis.parse_duration(within) + grid.tolerance
    distances = np.abs(np.array([action.start for action in actions])[:, None] - grid.times)
    missed = np.isnan(taken)
    for column, action in enumerate(actions):
        order = np.argsort(distances[column], kind="stable")
        rivals = np.where([[one.place == action.place] for one in actions], distances, np.inf)
        for index in order[distances[column, order] <= limit]:
            if not action.is_window and rivals[:, index].argmin() == column:
                near = values[:, grid.first_of(action) + index]
                taken[:, column] = np.where(np.isnan(taken[:, column]), near, taken[:, column])
    return missed & ~np.isnan(taken)


def _cautions(taken: Floats, covariates: Floats, fitted: FittedProtocol) -> Iterator[str]:
    missed = np.isnan(fitted.paid(taken))
    if missed.any():
        grid, axis = fitted.timeline.grid, fitted.timeline.axis
        yield f"In {_some(missed)}, a reading was missed, so the interval is wider." + (
            f" If it was only early or late, pass `within=`, such as `within={axis.duration_label(grid.length / 48)!r}`."
        ) * (grid.size > 1)
    if (unread := missed.sum(axis=1, keepdims=True) == missed.shape[1]).any():
        yield f"In {_some(unread)}, every reading was missed: the estimate is only what is usual in the pilot."
    if np.isnan(covariates).any():
        yield (
            f"In {_some(np.isnan(covariates))}, a covariate is missing. The pilot's average stands in, and the "
            "intervals do not allow for that."
        )
    spans = [("a reading", fitted.own(taken), fitted.signal_range)]
    columns = [covariate for covariate in fitted.covariates for _ in covariate.columns]
    spans += [
        (one.name, covariates[:, [at]], one.span) for at, one in enumerate(columns) if one.span is not None
    ]
    for what, values, (low, high) in spans:
        if (strange := np.abs(values - (low + high) / 2) > (0.5 + _SLACK) * (high - low)).any():
            yield (
                f"In {_some(strange)}, {what} is outside the pilot's range of {low:.4g} to {high:.4g}. Check that "
                "the units of measurement are the same; such estimates are extrapolations."
            )


def _some(flagged: Mask) -> str:
    return f"{flagged.any(axis=1).sum():,} of {len(flagged):,} units" if len(flagged) > 1 else "this unit"
