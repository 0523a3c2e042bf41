"""A result as HTML: a whole page that needs nothing else, or a piece of a notebook."""

from functools import cache
from importlib import import_module

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from obsval import __version__
from obsval._errors import with_flags
from obsval._printable import printable
from obsval._results.result import Result
from obsval._views.drawing import inline_svg, styled
from obsval._views.page import Plot


def document(result: Result, command: str | None, caution: str = "") -> str:
    """`command` is quoted under the methods; None where the result came from Python.

    `caution` is what only the caller knows against the figures. It stands above them, and in the methods.
    """
    return _render(
        "document.html", result, command=command, caution=caution, version=__version__, seed=result.seed
    )


def fragment(result: Result) -> str:
    """The answer and the main sections, with styles that reach nothing else in the notebook."""
    return _render("fragment.html", result)


def _render(template: str, result: Result, **values: object) -> str:
    with styled():
        page = import_module(f"obsval._views.pages.{result.view}").page(result)
        html = _templates().get_template(template).render(page=page, warnings=result.notes, **values)
    # A file's name that is not UTF-8 arrives with surrogates, which cannot be written.
    return printable(html).encode(errors="replace").decode()


@pass_context
def _spelled(context: Context, value: object) -> object:
    """A page that a command wrote names its flags."""
    return with_flags(value) if context.get("command") and type(value) is str else value


def _svg(plot: Plot) -> Markup:
    return Markup(inline_svg(plot.draw()))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("obsval._views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_spelled,
    )
    templates.filters.update(svg=_svg, kind=lambda block: type(block).__name__)
    return templates
