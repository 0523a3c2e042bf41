"""The look that all figures share, and a figure as SVG that can stand inside a page."""

import hashlib
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.ticker import Locator, LogLocator, MaxNLocator

# Blue against orange stays distinct under every common colour blindness, and in grey.
BLUE = "#1f5fa8"
ORANGE = "#c8580a"
GREY = "#6b7480"
PALE = "#d9dde3"
INK = "#1d2530"
WIDTH = 7.0  # inches: the text of an A4 page

_STYLE = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,
    "axes.titlesize": 9.5,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceef1",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.borderpad": 0,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "svg.fonttype": "none",
}
_DPI = 150
_LETTER = 5.8  # points: the width of a digit
_TAG = re.compile(r"<[^>]+>")
_REFERENCE = re.compile(r'(?:(?<=url\(#)|(?<=href="#))[^)"]+')
_ID = re.compile(r' id="([^"]+)"')


@contextmanager
def styled() -> Iterator[None]:
    """Draw in this look, whatever the user's own settings, and put those back. Also a decorator."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser sets the text, in fonts that Matplotlib need not have.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class _Spaced(Locator):
    """Every so many of a locator's ticks across. Matplotlib's own leave room for labels of four digits only."""

    def __init__(self, ticks: Locator, axes: Axes) -> None:
        self.ticks = ticks
        self.axes = axes

    def __call__(self) -> Any:
        axes = self.axes
        ticks = np.asarray(self.ticks())
        low, high = sorted(axes.get_xlim())
        slack = 1e-9 * (high - low)
        ticks = ticks[(ticks >= low - slack) & (ticks <= high + slack)]
        letters = max(map(len, axes.xaxis.get_major_formatter().format_ticks(list(ticks))), default=0)
        width = (letters + 1) * _LETTER * axes.figure.dpi / 72
        gaps = np.abs(np.diff(axes.get_xaxis_transform().transform(np.outer(ticks, [1, 0]))[:, 0]))
        every = int(np.ceil(width / max(gaps.min(initial=np.inf), 1))) or 1
        if every == 1:
            return ticks
        with_zero = ticks[np.abs(ticks).argmin() % every :: every]
        return with_zero if len(with_zero) > 1 else ticks[::every]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.ticks.nonsingular(v0, v1)


class Canvas(Figure):
    """A figure that a notebook shows without pyplot."""

    def __init__(self, height: float, width: float = WIDTH, **options: Any) -> None:
        super().__init__(figsize=(width, height), layout="constrained", **options)

    def draw(self, renderer: RendererBase) -> None:
        for axes in self.axes:
            ticks = axes.xaxis.get_major_locator()
            if isinstance(ticks, MaxNLocator | LogLocator):
                axes.xaxis.set_major_locator(_Spaced(ticks, axes))
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        with styled():
            self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def shorten(text: str, most: int = 32) -> str:
    """A user's name for something, on one line that fits a figure. Names often differ at their ends."""
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    return line if len(line) <= most else f"{line[: most // 2 - 1]}…{line[-(most // 2) :]}"


def per_cent(share: float, _position: float) -> str:
    """A tick's label."""
    return f"{100 * share:zg}%"


def legend_above(axes: Axes) -> None:
    """One key for each label, in a line."""
    keys: dict[str, Any] = {}
    for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
        keys.setdefault(label, handle)
    if keys:
        axes.legend(keys.values(), keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(keys))


def name_rows(axes: Axes, names: Sequence[str], chosen: int | None = None) -> None:
    """Label the rows 0, 1, … from the top."""
    axes.set_yticks(range(len(names)), [shorten(name, 28) for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="y")
    if chosen is not None:
        axes.get_yticklabels()[chosen].set(color=BLUE, fontweight="bold")


def inline_svg(figure: Figure) -> str:
    """The same figure gives the same text, with ids that no other figure has and no style sheet."""
    written = io.StringIO()
    figure.savefig(
        written, format="svg", dpi=_DPI, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    svg = written.getvalue()
    # Matplotlib's one rule, for `*`, would apply to the whole page; report.css has it for figures alone.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    svg = re.sub(r"\s*\n\s*", " ", svg).replace("'DejaVu Sans'", "system-ui, 'DejaVu Sans'")
    return _renamed(svg, "f" + hashlib.sha256(_renamed(svg, "").encode()).hexdigest()[:8])


def _renamed(svg: str, prefix: str) -> str:
    """Number the ids that are referred to, and drop the others. Users' text lies outside the tags."""
    used = dict.fromkeys(_REFERENCE.findall("".join(_TAG.findall(svg))))
    names = {old: f"{prefix}-{number}" for number, old in enumerate(used)}

    def rename(tag: re.Match[str]) -> str:
        named = _ID.sub(lambda found: f' id="{names[found[1]]}"' if found[1] in names else "", tag[0])
        return _REFERENCE.sub(lambda found: names[found[0]], named)

    return _TAG.sub(rename, svg)
