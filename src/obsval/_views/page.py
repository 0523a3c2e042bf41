"""What a report holds. `pages/<view>.py` builds a `Page`, and `report.py` writes it as HTML.

Every string is plain text: nothing here is ever read as markup.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from obsval._views.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plot(NamedTuple):
    """`draw` is called only if the figure is shown. `title` also names it for a screen reader."""

    title: str
    draw: Callable[[], "Figure"]
    caption: str = ""


class Facts(NamedTuple):
    """Labelled lines."""

    lines: Sequence[tuple[str, str]]


class Terms(NamedTuple):
    """Terms that are set apart from the text, each kept on one line."""

    terms: Sequence[str]


# A string is a paragraph. An empty one is skipped, as is None.
Block = str | Table | Plot | Facts | Terms | None


class Section(NamedTuple):
    """A section with nothing in it is skipped."""

    title: str
    blocks: Sequence[Block]


class Sheet(NamedTuple):
    """A form on a page of its own. Each row has a cell for each title of the `header`, and then the empty `boxes`."""

    aim: str
    fields: Sequence[str]  # to fill in once
    instructions: str
    header: Sequence[str]
    boxes: Sequence[str]
    blocks: Sequence[Sequence[Sequence[str]]]  # of rows, which stand side by side
    equations: Sequence[
        tuple[Sequence[str], str]
    ]  # the terms of each, and the label of the box for its result
    notes: str


class Page(NamedTuple):
    """A notebook shows the answer, the warnings and `sections`; a report adds `details`, `methods` and the `sheet`.

    `answer` is in plain words, the main point first. The report completes `methods` with the version,
    the seed, the command and the citation. A generator as `details` spares a notebook their cost.
    """

    title: str
    answer: Sequence[str]
    sections: Sequence[Section]
    details: Iterable[Section] = ()
    methods: str = ""
    subtitle: str = ""
    sheet: Callable[[], Sheet] | None = None


def lead_first(text: str) -> list[str]:
    """An answer whose first sentence stands alone."""
    return re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)
