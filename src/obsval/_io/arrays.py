"""An array with a row per unit and a column per time."""

from typing import Any

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._io.cells import to_signal
from obsval._io.frames import LabelledArray, row_names
from obsval._io.limits import MAX_ROWS, MAX_UNITS, check_limit
from obsval._io.source import Rows, Source
from obsval._io.wide import header_times
from obsval._model import Records
from obsval._options.reading import Layout


def read_array(array: Any, times: Any, layout: Layout) -> Source:
    layout.refuse(
        [
            "unit",
            "time",
            "value",
            "start",
            "sheet",
            "replicates",
            "since",
            "where",
            "skip",
            "no_header",
            "begin",
        ],
        "an array",
    )
    labels = None
    facts = {}
    if isinstance(array, LabelledArray):
        facts = array.facts
        labels = array.labels
        array = array.values
    try:
        if np.ma.isMA(array):
            array = np.ma.filled(array if array.dtype.kind == "f" else array.astype(float), np.nan)
        cells = np.asarray(array)
    except (ValueError, TypeError) as error:
        raise InputError("The rows of the array differ in length. Fill the shorter ones with NaN.") from error
    if cells.ndim != 2 or not cells.size:
        raise InputError(
            f"Expected a file, a folder, a DataFrame or an array of shape (units, times), not "
            f"{type(array).__name__} of shape {cells.shape}."
        )
    count, size = cells.shape
    check_limit(count, MAX_UNITS, "units", "Keep fewer.")
    check_limit(cells.size, MAX_ROWS, "cells", "Keep fewer units or times.")
    given = np.arange(size) if times is None else times
    if np.shape(given) != (size,):
        raise InputError(f"Expected {size} times, one per column, but got shape {np.shape(given)}.")
    stamps = header_times(pd.Series(given), layout, "", lambda at: f"times[{at}]")
    if (np.diff(stamps.time) <= 0).any():
        raise InputError("The times must increase. Sort the columns, and give each time once.")

    def locate(at: int) -> str:
        return f'The array at [{at // size}, {at % size}]: "{cells.flat[at]}"'

    values, states = to_signal(pd.Series(cells.ravel()).infer_objects(), layout, "", locate)
    unit = np.repeat(np.arange(count, dtype=np.int32), size)
    offset = None if stamps.offset is None else np.tile(stamps.offset, count)
    labels = pd.RangeIndex(count) if labels is None else labels
    names = tuple(row_names(labels))
    if len(set(names)) < count:
        raise InputError("Several units have the same label. Give each its own.")
    return Source(
        layout="array",
        names=names,
        rows=Rows(labels, names),
        facts=facts,
        records=Records(unit, np.tile(stamps.time, count), np.zeros(cells.size), values, unit, offset),
        kind=stamps.kind,
        unit_seconds=stamps.unit_seconds,
        states=states,
    )
