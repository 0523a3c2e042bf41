"""A file that holds a square matrix."""

import re
from itertools import dropwhile
from typing import Any

import numpy as np
import pyarrow as pa

from obsval._errors import InputError
from obsval._io.cells import parse_numbers
from obsval._io.delimited import filled, load_text, sniff, split_rows
from obsval._io.tables import existing_file, opening
from obsval._io.workbooks import WORKBOOKS, sheet_rows
from obsval._model import Floats


def read_matrix(source: Any) -> Floats:
    """p rows of p numbers, with no header. Lines of text above them are skipped."""
    path = existing_file(source)
    with opening(path):
        if path.suffix.lower() in WORKBOOKS:
            rows = sheet_rows(path, None, ())
        else:
            data = load_text(path)
            rows = split_rows(data.decode(), sniff(data, ())[0])
    body = {n: [c.strip() for c in row if c.strip()] for n, row in enumerate(rows, 1) if filled(row)}
    body = dict(
        dropwhile(lambda item: not re.match(r"[-+−]?[.,]?\d|nan|n/a", item[1][-1].lower()), body.items())
    )
    if not body:
        raise InputError(f"{path.name} is empty. Give p rows of p numbers, with no header.")
    for number, row in body.items():
        if len(row) != len(body):
            raise InputError(
                f"{path.name} has {len(body)} rows, but row {number} has {len(row)} cells. "
                "Give p rows of p numbers, with no header."
            )
    cells = [cell.replace(",", ".") for row in body.values() for cell in row]
    values = parse_numbers(pa.array(cells), "point")
    for position in np.flatnonzero(np.isnan(values))[:1]:
        raise InputError(
            f'{path.name}, row {list(body)[position // len(body)]}: "{cells[position]}" is not a number. '
            "Give p rows of p numbers, with no header."
        )
    return values.reshape(len(body), -1)
