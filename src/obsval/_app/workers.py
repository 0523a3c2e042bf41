"""The processes that do the work, so that the page stays quick and any work can be stopped.

The page asks a question again and again until the answer is there. Work goes on for as long as somebody asks for it.
That one rule serves cancelling, a reload, a closed tab, and two tabs that ask the same.
"""

import asyncio
import logging
import multiprocessing
import signal
import sys
import tempfile
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import anyio

from obsval._app.calls import Question

_MOST_WORKERS = 6
_MOST_ANSWERS = 200
_POLL_SECONDS = 0.4  # how long a request waits for its answer
_PATIENCE_SECONDS = 2.5  # how long work goes on unasked, which is enough for a reload
_TASKS = "obsval._app.tasks"
_LOST = "The calculation ended without an answer, perhaps for lack of memory. Try fewer units or a smaller `grid=`."


class _Relay(logging.Handler):
    """Sends the library's progress and its forecasts of long work to the server."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "obsval.progress":
            self._pipe.send({"progress": record.args})
        elif record.levelno >= logging.WARNING:
            self._pipe.send({"notice": record.getMessage()})


def _work(pipe: Connection, folder: Path) -> None:
    from obsval._app.tasks import answer

    tempfile.tempdir = str(folder)  # so that what a stopped worker leaves is removed with the uploads
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which ends its workers
    logger = logging.getLogger("obsval")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(_Relay(pipe))
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send({"outcome": answer(pipe.recv())})


class _Worker:
    """A process that keeps the studies it has prepared. It serves one lane, so a drag never waits for a search."""

    def __init__(self, context: Any, folder: Path, lane: str) -> None:
        self.lane = lane
        self.subject = ""
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, folder), daemon=True)
        self._process.start()
        theirs.close()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


@dataclass
class _Job:
    asked_at: float
    status: dict[str, Any] = field(default_factory=dict)
    task: "asyncio.Task[dict[str, Any]]" = field(init=False)


class Workers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # A fork of a process that has loaded the library starts at once, but only Linux forks safely.
        self._context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
        self._context.set_forkserver_preload([_TASKS, "obsval._app.preload"])
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._room = asyncio.Semaphore(_MOST_WORKERS)
        self._jobs: dict[str, _Job] = {}
        self._answers: OrderedDict[str, dict[str, Any]] = OrderedDict()

    async def ask(self, question: Question) -> dict[str, Any]:
        """The `answer` or the `problem`; or, if they take longer, any `progress` and `notice` so far."""
        key = repr(question)
        if key in self._answers:
            self._answers.move_to_end(key)
            return self._answers[key]
        if key not in self._jobs:
            self._jobs[key] = _Job(time.monotonic())
            self._jobs[key].task = asyncio.create_task(self._run(key, question))
        job = self._jobs[key]
        job.asked_at = time.monotonic()
        await asyncio.wait([job.task], timeout=_POLL_SECONDS)
        return job.task.result() if job.task.done() and not job.task.cancelled() else job.status

    async def tend(self) -> None:
        """Have a worker ready, and then keep stopping the work that nobody asks for."""
        self._idle.append(await self._new("read"))
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for job in self._jobs.values():
                if time.monotonic() - job.asked_at > _PATIENCE_SECONDS:
                    job.task.cancel()

    def close(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.stop()

    async def _run(self, key: str, question: Question) -> dict[str, Any]:
        try:
            async with self._room:
                outcome = await self._outcome(question, self._jobs[key].status)
        except (EOFError, OSError):
            outcome = {"problem": _LOST}
        else:
            self._answers[key] = outcome
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.popitem(last=False)
        finally:
            del self._jobs[key]
        return outcome

    async def _outcome(self, question: Question, status: dict[str, Any]) -> dict[str, Any]:
        worker = self._take(question) or await self._new(question.lane)
        worker.subject = question.subject
        self._busy.add(worker)
        try:
            await asyncio.to_thread(worker.pipe.send, question)
            while "outcome" not in (
                message := await anyio.to_thread.run_sync(worker.pipe.recv, abandon_on_cancel=True)
            ):
                status.update(message)
        except BaseException:
            worker.stop()
            raise
        finally:
            self._busy.remove(worker)
        self._idle.append(worker)
        if len(self._idle) + len(self._busy) > _MOST_WORKERS:
            self._idle.pop(0).stop()
        return dict(message["outcome"])

    async def _new(self, lane: str) -> _Worker:
        return await asyncio.to_thread(_Worker, self._context, self._folder, lane)

    def _take(self, question: Question) -> _Worker | None:
        """An idle worker of the question's lane: one that last had the same study, or else the one used last."""
        in_lane = [worker for worker in reversed(self._idle) if worker.lane == question.lane]
        if not in_lane:
            return None
        worker = max(in_lane, key=lambda one: one.subject == question.subject)
        self._idle.remove(worker)
        return worker
