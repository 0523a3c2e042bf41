"""The command `obsval app`."""

from importlib.util import find_spec
from inspect import Parameter as Argument
from inspect import Signature
from typing import Annotated, Any

from cyclopts import Parameter

from obsval._cli.flags import arguments_of
from obsval._cli.numbers import whole
from obsval._cli.output import COMMON
from obsval._errors import InputError
from obsval._options.reading import ReadOptions

_Source = Annotated[str | None, Parameter(help="A file or folder to start with.", group=COMMON)]
_Port = Annotated[
    int, Parameter(help="Default: a free one.", group=COMMON, converter=whole, show_default=False)
]
_NoBrowser = Annotated[bool, Parameter(help="Only print the address.", group=COMMON, show_default=False)]


def app(source: str | None = None, *, port: int = 0, no_browser: bool = False, **reading: Any) -> None:
    """Go from a file to a sampling plan in your browser. The data stay on this computer."""
    if not all(map(find_spec, ("starlette", "uvicorn"))):
        raise InputError(
            'The app needs a web server. Install it with pip install "obsval[app]", or in a checkout run make app.'
        )
    from obsval._app.server import serve

    serve(source, reading, port, not no_browser)


_ARGUMENTS = [
    Argument("source", Argument.POSITIONAL_ONLY, default=None, annotation=_Source),
    Argument("port", Argument.KEYWORD_ONLY, default=0, annotation=_Port),
    Argument("no_browser", Argument.KEYWORD_ONLY, default=False, annotation=_NoBrowser),
    *arguments_of(ReadOptions),
]
vars(app)["__signature__"] = Signature(_ARGUMENTS)
app.__annotations__ = {argument.name: argument.annotation for argument in _ARGUMENTS}
