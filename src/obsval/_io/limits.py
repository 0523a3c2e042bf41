"""The largest input that is read. Each check comes before the memory that it protects is taken."""

from collections.abc import Iterator
from contextlib import contextmanager

from obsval._errors import InputError

MAX_BYTES = 2 * 1024**3
MAX_ROWS = 30_000_000
MAX_UNITS = 500_000
MAX_READINGS = 50_000_000
MAX_STATES = 200


def check_limit(count: float, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,.0f}, and the limit is {limit:,}. {fix}")


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise InputError(
            "There is not enough memory for these data. Keep fewer units, or pass a smaller `grid=`."
        ) from error
