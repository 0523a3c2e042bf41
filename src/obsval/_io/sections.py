"""Where a table ends because another begins below it."""

import re
from collections.abc import Sequence

LOOKAHEAD = 6  # rows, for the other table's titles, its header and its first row

_NUMERIC = re.compile(r"\s*[-+−<>]? ?[.,]?\d")
_NO_VALUE = {"", "na", "n/a", "nan", "null", ".", "-", "?"}


def _cells(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip().lower() not in _NO_VALUE]


def begins_table(header: Sequence[str], top: Sequence[Sequence[str]], below: Sequence[Sequence[str]]) -> bool:
    """Whether the rows `below` an empty one are another table than that with this header and these `top` rows.

    They are if they bring a header of their own, or the same one under a title.
    """
    names = _cells(header)
    known = {cell for row in top for cell in _cells(row)}
    rows = [cells for row in below if (cells := _cells(row))]
    numbers = [sum(bool(_NUMERIC.match(cell)) for cell in cells) for cells in rows]
    usual = max((sum(bool(_NUMERIC.match(cell)) for cell in row) for row in top[:3]), default=0)
    for at, cells in enumerate(rows[:-1]):
        if cells == names:
            return at > 0 and not all(row[0].startswith("#") for row in rows[:at])
        is_new = len(set(cells)) == len(cells) > 1 and not numbers[at] and not known.intersection(cells)
        is_header = (is_new and usual > 0) or (
            len(cells) > 1 and cells[:1] == names[:1] and cells[0] not in known
        )
        if is_header and numbers[at + 1] and not cells[0].startswith("#"):
            return True
        if numbers[at] >= max(usual, 1) or (len(cells) > 1 and known.intersection(cells)):
            return False
    return False


def second_table_warning(name: str, row: int) -> str:
    return f"{name}, row {row}: another table begins, and is not read. To read it instead, pass `skip={row - 1}`."
