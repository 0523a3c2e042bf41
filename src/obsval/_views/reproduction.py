"""A reproduction as text, JSON and a table."""

from typing import TYPE_CHECKING, Any

from obsval._results.reproduction import Experiment, Panel, Reproduction, Row
from obsval._views.layout import paragraph, sections, table

if TYPE_CHECKING:
    import pandas as pd

METHOD = (
    "A tolerance is half a unit of the last published digit. Where chance enters, it adds the 99% interval of "
    "the gap between two runs, from the spread over bootstraps or draws of the folds (seeds), or over replications."
)
Cells = tuple[list[str], list[list[str]]]


def verdict(result: Reproduction) -> list[str]:
    rows = [row for experiment in result.experiments for row in experiment.rows]
    agreeing = sum(row.agrees for row in rows)
    lines = [f"{agreeing} of {len(rows)} figures agree with the paper."]
    if agreeing < len(rows):
        lines.append("In obsval's repository, docs/paper.md examines the known differences.")
    if result.quick:
        lines.append("This is a quick run: it has fewer replications than the paper, and so wide tolerances.")
    return lines


def row_cells(experiment: Experiment) -> Cells:
    header = ["Figure", "Published", "Ours", "Tolerance", "From", "Agrees", "obsval's defaults"]
    width = len(header) - all(row.defaults is None for row in experiment.rows)
    return header[:width], [_cells(row)[:width] for row in experiment.rows]


def _cells(row: Row) -> list[str]:
    # One more digit than was published shows how near a rounded figure came.
    decimals = row.decimals + (row.basis != "exact")
    return [
        row.figure,
        f"{row.published:.{row.decimals}f}",
        f"{row.ours:.{decimals}f}",
        f"{row.tolerance:.{decimals}f}",
        row.basis,
        "yes" if row.agrees else "NO",
        "" if row.defaults is None else f"{row.defaults:.3f}",
    ]


def panel_cells(panel: Panel) -> Cells:
    header = [panel.x_label, *(x if isinstance(x, str) else f"{x:.4g}" for x in panel.x)]
    return header, [[name, *(f"{y:#.3g}" for y in values)] for name, values in panel.series.items()]


def text(result: Reproduction) -> str:
    parts = []
    for experiment in result.experiments:
        parts += [experiment.name.upper(), table(*row_cells(experiment))]
        parts += [
            f"{panel.title} ({panel.y_label})\n{table(*panel_cells(panel))}" for panel in experiment.panels
        ]
        parts += map(paragraph, experiment.notes)
    return sections(*parts, paragraph(METHOD), paragraph(" ".join(verdict(result))))


def _rows(result: Reproduction) -> list[dict[str, Any]]:
    names = ("figure", "published", "ours", "tolerance", "agrees", "basis", "defaults")
    return [
        {"experiment": experiment.name} | {name: getattr(row, name) for name in names}
        for experiment in result.experiments
        for row in experiment.rows
    ]


def as_dict(result: Reproduction) -> dict[str, Any]:
    names = ("title", "x_label", "y_label", "x", "series")
    return {
        "quick": result.quick,
        "rows": _rows(result),
        "panels": [
            {"experiment": experiment.name} | {name: getattr(panel, name) for name in names}
            for experiment in result.experiments
            for panel in experiment.panels
        ],
        "notes": {experiment.name: experiment.notes for experiment in result.experiments},
    }


def frame(result: Reproduction) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(_rows(result))
