"""The one place that runs work in parallel, and shows its progress."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from obsval._errors import InputError
from obsval._resampling import dask_cluster
from obsval._resampling.pace import Pace

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_QUIET_SECONDS = 1.0
_progress = logging.getLogger("obsval.progress")
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)
_client: ContextVar[Any] = ContextVar("client", default=None)


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """A stream that depends on the seed and its purpose alone, never on who runs it or when."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"`seed=` must be a whole number of 0 or more, not {seed}.")
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=purpose))


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within this block, analyses resample on the Dask cluster whose scheduler is at `address`.

    The results are those of a local run. Its workers need the same version of obsval, but not the files: the data are
    sent to them, so use a cluster that may see your data. If a worker dies, its tasks are run again elsewhere. A worker
    stays at one BLAS thread afterwards, which is also Dask's default.
    """
    # Entering the client itself would make it Dask's current one.
    client = dask_cluster.connect(address)
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def run_all(
    work: Callable[[Item], Outcome], items: Sequence[Item], *, jobs: int = 1, label: str, way_out: str = ""
) -> list[Outcome]:
    """`work` of each item, in order. The outcomes are the same for any number of jobs, and on a cluster.

    `way_out` tells the user how to shorten the work, should it prove long.
    """
    if jobs < 1 and jobs != -1:
        raise InputError(f"`jobs=` must be at least 1, or -1 for every core, not {jobs}.")
    if _inside_task.get():
        return [work(item) for item in items]
    outcomes: Iterable[Outcome]
    pace = Pace(label, f"{way_out} `jobs=` shares the work among cores.".lstrip())
    if (client := _client.get()) is not None:
        outcomes = dask_cluster.outcomes(client, partial(_run_on_worker, work), items)
    elif jobs == 1:
        pace.at(0)  # workers take a while to start, so their pace counts from the first outcome
        outcomes = (_run_one(work, item) for item in items)
    else:
        from joblib import Parallel, cpu_count, delayed

        workers = cpu_count() if jobs == -1 else min(jobs, cpu_count())
        pool = Parallel(n_jobs=workers, return_as="generator")
        outcomes = pool(delayed(_run_one)(work, item) for item in items)
    done: list[Outcome] = []
    _progress.debug("%s: %d of %d", label, 0, len(items))
    for outcome in _with_progress(outcomes, len(items), label):
        done.append(outcome)
        _progress.debug("%s: %d of %d", label, len(done), len(items))
        pace.at(len(done) / len(items))
    return done


def is_inside_task() -> bool:
    return _inside_task.get()


def _run_on_worker(work: Callable[[Item], Outcome], item: Item) -> Outcome:
    # Never lifted: a worker runs tasks in several threads, and the first to end would lift it for the rest.
    _thread_pools().limit(limits=1)
    return _run_one(work, item)


def _run_one(work: Callable[[Item], Outcome], item: Item) -> Outcome:
    token = _inside_task.set(True)
    try:
        with one_thread():
            return work(item)
    finally:
        _inside_task.reset(token)


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread: workers then share the cores, and sums round alike in every run."""
    with _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the pools are listed)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _with_progress(outcomes: Iterable[Outcome], total: int, label: str) -> Iterator[Outcome]:
    """Pass the outcomes on, with a bar on a terminal once the work proves long."""
    if not sys.stderr.isatty():
        yield from outcomes
        return
    from rich.console import Console
    from rich.progress import Progress

    began = time.monotonic()
    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = progress.add_task(label, total=total)
    try:
        for outcome in outcomes:
            progress.advance(task)
            if time.monotonic() - began > _QUIET_SECONDS:
                progress.start()
            yield outcome
    finally:
        progress.stop()
