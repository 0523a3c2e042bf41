"""The `obsval` command. The analyses load only when one runs, to keep --help fast."""

import gc
import io
import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from obsval._cli.analyses import analyses, parser_of
from obsval._cli.app import app
from obsval._cli.demo import demo
from obsval._cli.fetch import fetch
from obsval._cli.output import tell
from obsval._cli.reproduce import reproduce
from obsval._errors import InputError, with_flags


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(with_flags(record.getMessage()))


def build_app() -> App:
    return parser_of([app, demo, *analyses(), reproduce, fetch])


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        build_app()(list(arguments), print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        tell(f"obsval: {error}\nSee obsval --help.")
        return 2
    except InputError as error:
        tell(f"obsval: {with_flags(str(error))}")
        return 2
    except BrokenPipeError:
        pass  # the reader, such as `head`, has had enough
    except OSError as error:
        tell(f"obsval: {error.filename or 'Cannot go on'}: {error.strerror or error}.")
        return 2
    return 0


def main() -> None:
    # Redirected output on Windows is in a code page that lacks signs such as − and ε.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Imports make many objects and no garbage; sweeping them again and again takes a tenth of a short command.
    gc.set_threshold(50_000)
    logging.getLogger("obsval").addHandler(_Notices())
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # `run` has dealt with it; keep Python from complaining again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # and once more at exit
    sys.exit(status)
