"""The web server: the page's own files, uploads, and one address for all questions.

It is plain Starlette, on which reloads, cancelling and guards are simpler than in Shiny. The page has no build step, and
asks for each result by all its inputs, so that none is stale.
"""

import asyncio
import mimetypes
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from obsval import InputError, __version__
from obsval._app import controls, internals
from obsval._app.calls import Asked, Question
from obsval._app.examples import EXAMPLES
from obsval._app.guard import Guard
from obsval._app.uploads import Uploads
from obsval._app.workers import Workers

_HOST = "127.0.0.1"
_LONGEST_QUESTION = 1 << 20  # bytes


def serve(source: str | None, options: dict[str, Any], port: int, opens_browser: bool) -> None:
    """Run until Ctrl+C. `source` and the reading `options` are what the page starts with."""
    if hasattr(signal, "SIGHUP"):  # the terminal was closed
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    # Once it has shut down, uvicorn raises the signal again. Python's default would then skip the cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with closing(Uploads()) as uploads, _listener(port) as listener, suppress(KeyboardInterrupt):
        token = secrets.token_urlsafe(24)
        port = listener.getsockname()[1]
        app = build(uploads, _start(uploads, source, options), token, port)
        address = f"http://{_HOST}:{port}/{token}/"
        print(address, flush=True)
        print("The app is at this address, for this computer only. Ctrl+C ends it.", file=sys.stderr)
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        settings = uvicorn.Config(
            app, log_level="error", proxy_headers=False, ws="none", timeout_graceful_shutdown=2
        )
        uvicorn.Server(settings).run([listener])


def _listener(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"`port=` must be from 1 to 65535, not {port}.")
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(f"Port {port} is not free. Pass another `port=`, or leave it out.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
    return listener


def _start(uploads: Uploads, source: str | None, options: dict[str, Any]) -> dict[str, Any] | None:
    """The command's source and reading options, as the page holds them."""
    if source is None:
        if options:
            raise InputError(
                f"`{next(iter(options))}=` says how to read a source. Give the file or folder too."
            )
        return None
    typed: dict[str, Any] = {}
    for name, value in options.items():
        if controls.CONTROLS[name].kind == "file":
            typed[name] = {"key": uploads.admit(value), "name": value}
        elif isinstance(value, list):
            typed[name] = "\n".join(value)
        else:
            typed[name] = value if isinstance(value, bool) else str(value)
    return {"source": {"key": uploads.admit(source), "name": source}, "options": typed}


def build(uploads: Uploads, start: dict[str, Any] | None, token: str, port: int) -> Starlette:
    workers = Workers(uploads.root)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        tending = asyncio.create_task(workers.tend())
        try:
            yield
        finally:
            tending.cancel()
            workers.close()

    async def setup(_: Request) -> Response:
        examples = {name: example.described() for name, example in EXAMPLES.items()}
        facts = {
            "examples": examples,
            "start": start,
            "largest_file": internals.MAX_BYTES,
            "version": __version__,
        }
        return JSONResponse(controls.described() | facts)

    async def begin_upload(_: Request) -> Response:
        return JSONResponse({"key": uploads.begin()})

    async def add_file(request: Request) -> Response:
        name = request.query_params.get("name", "")
        await uploads.receive(request.path_params["key"], name, _length(request), request.stream())
        return JSONResponse({})

    async def example(request: Request) -> Response:
        name = request.path_params["name"]
        if name not in EXAMPLES:
            raise InputError("There is no such example.")
        return Response(await asyncio.to_thread(EXAMPLES[name].csv), media_type="text/csv")

    async def ask(request: Request) -> Response:
        if _length(request) > _LONGEST_QUESTION:
            raise InputError("What was typed is too long. Shorten it.")
        asked = Asked.model_validate_json(await request.body())
        return JSONResponse(await workers.ask(Question.of(asked, uploads)))

    mimetypes.add_type(
        "text/javascript", ".js"
    )  # Windows may have another, with which a browser runs no module
    routes = [
        Route("/setup", setup),
        Route("/uploads", begin_upload, methods=["POST"]),
        Route("/uploads/{key}", add_file, methods=["PUT"]),
        Route("/examples/{name}", example),
        Route("/ask", ask, methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        middleware=[Middleware(Guard, token, port)],
        exception_handlers=dict.fromkeys((InputError, ValidationError, OSError, ClientDisconnect), _problem),
        lifespan=lifespan,
    )


def _length(request: Request) -> int:
    if "content-length" not in request.headers or "transfer-encoding" in request.headers:
        raise InputError("A request must state its length.")
    return int(request.headers["content-length"])


async def _problem(_: Request, error: Exception) -> Response:
    if isinstance(error, InputError):
        return JSONResponse({"problem": str(error)})
    if isinstance(error, OSError):
        return JSONResponse({"problem": f"The file could not be kept: {error.strerror}."})
    return JSONResponse({"problem": "The app did not understand this request. Reload the page."}, 400)
