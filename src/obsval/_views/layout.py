"""Plain-text building blocks."""

import textwrap
from collections.abc import Sequence

from obsval._printable import printable

_WIDTH = 100
_LISTED = 8


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Left-aligned columns under a rule."""
    header, *rows = ([printable(cell).replace("\n", r"\n") for cell in row] for row in (header, *rows))
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)


def sections(*parts: str | None) -> str:
    """The parts that are not empty, with a blank line between them."""
    return printable("\n\n".join(filter(None, parts)))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def r2(value: float) -> str:
    """Three decimals, unless they would round a high value up to 1."""
    return f"{value:.4f}" if 0.9995 <= value < 0.99995 else f"{value:z.3f}"


def listing(items: tuple[str, ...] | list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def short_listing(labels: tuple[str, ...], most: int = _LISTED) -> str:
    return ", ".join(labels if len(labels) <= most else (*labels[: most - 2], "…", labels[-1]))
