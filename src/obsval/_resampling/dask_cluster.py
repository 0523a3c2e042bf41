"""Tasks on a Dask cluster."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from obsval._errors import InputError

_CONNECT_SECONDS = 10


def connect(address: str) -> Any:
    """A client that leaves Dask's own default alone."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A cluster needs Dask. Install it with: pip install distributed") from error
    # Given no address, Dask would start a cluster of its own.
    if not isinstance(address, str) or not address.strip():
        raise InputError("A cluster needs the address of a Dask scheduler, such as tcp://127.0.0.1:8786.")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` prints."
        ) from error
    if not client.nthreads():
        print(f"Waiting for workers: the scheduler at {address} has none yet.", file=sys.stderr)
    return client


def outcomes(client: Any, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """`work` of each item, in order.

    Everything travels as bytes, so Dask never takes an argument for a task, and tasks in one worker share
    nothing. The work is sent once, as a task rather than as scattered data, which would die with its worker.
    """
    from cloudpickle import dumps

    shared = client.submit(bytes, dumps(work), pure=False)
    futures = deque(client.map(_call, [dumps(item) for item in items], work=shared, pure=False))
    try:
        while futures:
            yield futures.popleft().result()
    finally:
        for future in (shared, *futures):
            future.release()


def _call(item: bytes, work: bytes) -> Any:
    return pickle.loads(work)(pickle.loads(item))
