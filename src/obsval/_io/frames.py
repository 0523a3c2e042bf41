"""Data as Python holds them: frames of any library, a Series, an index of times, an xarray."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from attrs import evolve

from obsval._errors import InputError
from obsval._io.cells import as_text, exact_floats
from obsval._io.delimited import key
from obsval._options.reading import Layout, ReadOptions

_TIME_DIMENSION = re.compile(r"t|times?|hours?|minutes?|seconds?|clock|time_?of_?day")


@dataclass(frozen=True, eq=False)
class LabelledArray:
    """Values (units, times), with the caller's label for each unit and what else is known of them."""

    values: Any
    labels: pd.Index
    facts: dict[str, Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)


def as_pandas(table: Any) -> Any:
    """A frame of polars, Arrow or another library as a DataFrame. Anything else is left as it is."""
    if hasattr(type(table), "collect_schema") and hasattr(type(table), "collect"):
        table = table.collect()  # a LazyFrame of polars
    is_foreign = hasattr(table, "__arrow_c_stream__") and not isinstance(table, pd.DataFrame)
    if not (is_foreign and hasattr(table, "columns")):
        return table
    try:
        table = pa.table(table)
        return table.cast(pa.schema(map(_signed, table.schema), table.schema.metadata)).to_pandas(
            date_as_object=False
        )
    except pa.ArrowException as error:
        raise InputError(f"This frame cannot be read ({error}). Keep only the columns in use.") from error


def _signed(column: pa.Field) -> pa.Field:
    """polars numbers its categories without a sign, which older versions of Arrow cannot hand to pandas."""
    if not pa.types.is_dictionary(column.type):
        return column
    return column.with_type(pa.dictionary(pa.int64(), column.type.value_type, column.type.ordered))


def adopt(given: Any, options: ReadOptions, notes: list[str]) -> tuple[Any, ReadOptions]:
    """The source as a path, a DataFrame, a Series or an array; and the options that still apply to it."""
    if hasattr(given, "dims") and hasattr(given, "coords"):
        return _from_xarray(given, options)
    frame = as_pandas(given)
    if not isinstance(frame, pd.DataFrame):
        return given, options
    is_numeric = all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
    is_bare = not (
        options.unit
        or options.time
        or options.start
        or options.may_have_channels
        or re.search(r"\d", str(list(frame.columns)))
    )
    if is_numeric and options.times is None and frame is not given and is_bare:
        notes.append(
            "The headers are no times, so each column is one reading: at 0, 1, 2 and so on. `times=` sets them."
        )
    elif options.times is None:
        return frame, options
    elif not is_numeric:
        raise InputError(
            "`times=` needs a frame of readings alone. Drop its other columns, or leave `times=` out."
        )
    return LabelledArray(
        np.column_stack([exact_floats(column) for _, column in frame.items()]), frame.index, {}
    ), options


def _from_xarray(array: Any, options: ReadOptions) -> tuple[Any, ReadOptions]:
    facts = dict(array.coords)
    if hasattr(array, "data_vars"):
        facts |= dict(array.data_vars)
        names = [
            name
            for name, one in array.data_vars.items()
            if options.value in (None, name) and one.ndim == len(array.dims)
        ]
        if len(names) != 1:
            raise InputError(
                f"Pass `value=` with one of the Dataset's variables: {', '.join(map(str, array.data_vars))}."
            )
        array = array[names[0]]
    if array.ndim == 1:
        return array.to_series(), options
    dimensions = list(array.dims)
    if array.ndim != 2 or not {options.time, options.unit} - {None} <= set(dimensions):
        raise InputError(
            f"An xarray needs one dimension of units and one of times, which `unit=` and `time=` may name. "
            f"This one has {', '.join(map(str, dimensions))}. Select or stack the others."
        )
    others = [name for name in dimensions if name != options.unit]
    named = [name for name in others if _TIME_DIMENSION.fullmatch(str(name).lower())]
    time = options.time or (named or others)[-1]
    unit = dimensions[1 - dimensions.index(time)]
    known = {str(name): one.to_numpy() for name, one in facts.items() if one.dims == (unit,)}
    times = array.get_index(time) if options.times is None and time in array.coords else options.times
    labelled = LabelledArray(array.transpose(unit, time).to_numpy(), array.get_index(unit), known)
    return labelled, evolve(options, unit=None, time=None, value=None, times=times)


def timed_by_index(given: Any, options: ReadOptions, typed: Layout) -> tuple[Any, ReadOptions]:
    """A Series, or a frame's column of values under an index of times, as a long table.

    A name in `options` that was not `typed` is a saved protocol's, and gives way to the index.
    """
    if not isinstance(given, pd.Series | pd.DataFrame):
        return given, options
    if isinstance(given.index, pd.PeriodIndex):
        given = given.to_timestamp()
    kinds = [given.index.get_level_values(level).dtype.kind for level in range(given.index.nlevels)]
    timed = [level for level, kind in enumerate(kinds) if kind in "mM"]
    value = options.value
    if isinstance(given, pd.Series):
        value = "value" if given.name is None else str(given.name)
        timed = timed or [len(kinds) - 1]
        given = given.to_frame(value)
    elif given.shape[1] == 1 and options.period is not None:
        value = typed.value or str(given.columns[0])
    present = {key(name) for name in (*given.columns, *given.index.names)}
    is_named = (
        typed.time
        or typed.begin
        or options.start
        or (options.time and key(options.time.split(",")[0]) in present)
    )
    if value is None or not timed:
        return given, options
    if is_named:
        return given, evolve(options, value=value)
    levels = [
        name or ("time" if level == timed[-1] else "unit") for level, name in enumerate(given.index.names)
    ]
    others = [name for level, name in enumerate(levels) if level != timed[-1]]
    unit = options.unit if typed.unit or key(options.unit) in present else next(iter(others), None)
    return given.rename_axis(levels), evolve(options, unit=unit, time=levels[timed[-1]], value=value)


def with_facts(frame: pd.DataFrame, facts: dict[str, Any], layout: Layout) -> pd.DataFrame:
    """With a column for each array of facts. A Series is matched by its index, and anything else by position."""
    for name, values in facts.items():
        if name in (layout.unit, layout.time, layout.value):
            raise InputError(
                f'The frame already uses a column "{name}". Rename it, or pass a column\'s name.'
            )
        if isinstance(values, pd.Series) and not values.index.equals(frame.index):
            if not (values.index.is_unique and frame.index.isin(values.index).all()):
                raise InputError(
                    f"The index of {name} does not match the frame's. Pass its values alone, in the rows' order."
                )
            values = values.reindex(frame.index)
        if np.shape(values) != (len(frame),):
            raise InputError(
                f"Expected {len(frame)} values of {name}, one per row, but got shape {np.shape(values)}."
            )
        frame = frame.assign(**{name: np.asarray(values)})
    return frame


def row_names(labels: pd.Index) -> pd.Series:
    """Text for each label, with a space between the levels of a MultiIndex."""
    levels = [labels.get_level_values(level) for level in range(labels.nlevels)]
    return pd.Series(
        [
            " ".join(parts)
            for parts in zip(*(as_text(pd.Series(one)).to_pylist() for one in levels), strict=True)
        ]
    )
