"""Reading a pilot."""

from functools import partial
from typing import Any

from obsval._data.assemble import assemble
from obsval._data.build import on_own_grid
from obsval._data.cohort import Cohort
from obsval._data.pilot import Pilot
from obsval._io.frames import adopt
from obsval._io.limits import enough_memory
from obsval._io.load import load
from obsval._io.short_names import by_full_names
from obsval._model import check_size
from obsval._notation.targets import names_span
from obsval._options.declare import takes
from obsval._options.reading import ReadOptions
from obsval._options.requests import ReadRequest


@takes(ReadRequest)
def read(asked: ReadRequest) -> Pilot:
    """Read a pilot from a file, a folder, a frame or an array.

    With an array, `subject`, `stratify`, `outcome` and `covariate` take a value per unit (`covariate` also a
    matrix, or a dictionary by name), and `weights` one number per time.
    """
    return read_pilot(asked.source, asked)


@enough_memory()
def read_pilot(given: Any, options: ReadOptions) -> Pilot:
    has_span = names_span(getattr(options, "target", None))
    return on_own_grid(read_cohort(given, options), options.weights, has_span)


def read_cohort(given: Any, options: ReadOptions) -> Cohort:
    if options.grid is not None:
        check_size(options.grid)
    return by_full_names(partial(_cohort, given), options)


def _cohort(given: Any, options: ReadOptions) -> Cohort:
    notes: list[str] = []
    given, options = adopt(given, options, notes)
    return assemble(*load(given, options, notes), notes, None, dense=True)
