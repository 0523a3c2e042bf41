"""The `obsval` command. Command modules import the studies inside their functions, to keep --help fast."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from obsval import __version__
from obsval._cli.output import with_scheduler
from obsval._errors import InputError

# Each is the function of that name in the module of that name.
_COMMANDS: tuple[str, ...] = (
    "demo",
    "compare",
    "design",
    "predict",
    "pilot_size",
    "identify",
    "inspect",
    "reproduce",
    "fetch",
)


def build_app() -> App:
    app = App(
        name="obsval",
        help="Decide when to measure: value, compare and design observation protocols.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for order, name in enumerate(_COMMANDS):
        app.command(with_scheduler(getattr(import_module(f"obsval._cli.{name}"), name)), sort_key=order)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        build_app()(list(arguments), print_error=False, exit_on_error=False)
    except CycloptsError as error:
        print(f"obsval: {error}\nSee obsval --help.", file=sys.stderr)
        return 2
    except InputError as error:
        print(f"obsval: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # The reader, such as `head`, has had enough; keep Python from complaining as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def main() -> None:
    sys.exit(run(sys.argv[1:]))
