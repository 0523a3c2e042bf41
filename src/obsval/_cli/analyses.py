"""The commands that run an analysis, and the parser that holds commands."""

from collections.abc import Callable, Sequence

from cyclopts import App, Parameter

from obsval import __version__
from obsval._cli.flags import Writes, command
from obsval._cli.output import with_scheduler
from obsval._options import requests

_SAVE = Writes("save", "save", "Save the recommended protocol with its predictor.")
_CSV = Writes("csv", "to_csv", "Also write the estimates to this CSV file.")


def analyses() -> list[Callable[..., None]]:
    return [
        command("compare", requests.CompareRequest, _SAVE, has_details=True),
        command("design", requests.DesignRequest, _SAVE, has_details=True),
        command("predict", requests.PredictRequest, _CSV),
        command("check", requests.CheckRequest),
        command("pilot_size", requests.PilotSizeRequest),
        command("trial_size", requests.TrialSizeRequest),
        command("identify", requests.IdentifyRequest),
        command("inspect", requests.InspectRequest),
    ]


def parser_of(commands: Sequence[Callable[..., None]]) -> App:
    app = App(
        name="obsval",
        help="Decide when to measure: value, compare and design observation protocols.\n\n"
        "Start with obsval app in a browser, or with obsval demo. Each analysis's --help has an example.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for order, function in enumerate(commands):
        app.command(with_scheduler(function), sort_key=order)
    return app
