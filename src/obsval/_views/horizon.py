"""A comparison or a design over a horizon beyond the pilot, as text, JSON and a table."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from obsval._results.comparison import Comparison
from obsval._results.horizon import Band
from obsval._views import comparison
from obsval._views.horizon_words import HorizonWords
from obsval._views.layout import paragraph, sections, table
from obsval._views.tables import Table

if TYPE_CHECKING:
    import pandas as pd


def text(result: Comparison) -> str:
    words = HorizonWords(result)
    return sections(
        *_main(words), "`details()` also gives the errors by the number of days, and the differences."
    )


def details(result: Comparison) -> str:
    words = HorizonWords(result)
    return sections(*_main(words), *map(_block, words.further_tables()))


def _main(words: HorizonWords) -> list[str]:
    return [
        *map(paragraph, words.answer()),
        paragraph(words.source()),
        _block(words.protocols()),
        paragraph(words.layouts()),
        paragraph(words.weekend()),
    ]


def _block(one: Table) -> str:
    return "\n".join([one.title, table(one.header, one.rows), paragraph(one.note)])


def as_dict(result: Comparison) -> dict[str, Any]:
    words = HorizonWords(result)
    basis = words.basis
    outlook = basis.outlook
    by_days = {
        one.layout: {"rmse": _band(one.rmse), "reliability": _band(one.reliability)}
        for one in outlook.layouts
    }
    independent = {"rmse": outlook.independent_rmse, "reliability": outlook.independent_reliability}
    horizon = {
        "days": basis.days,
        "pilot_days": basis.pilot_days,
        "day": basis.day,
        "assumption": words.assumption(),
        "longer_pilot": outlook.longer_pilot and asdict(outlook.longer_pilot),
        "weekend": outlook.weekend and asdict(outlook.weekend),
        "by_days": by_days | {"spearman_brown": {name: one.tolist() for name, one in independent.items()}},
    }
    return comparison.as_dict(result) | {"horizon": horizon}


def _band(figures: Band) -> dict[str, list[float]]:
    return {name: np.asarray(one).tolist() for name, one in figures._asdict().items()}


def frame(result: Comparison) -> "pd.DataFrame":
    errors = [one.plain_error for target in result.targets for one in target.protocols]
    columns = {
        "plain_rmse": "rmse",
        "plain_low": "low",
        "plain_high": "high",
        "spearman_brown": "spearman_brown",
    }
    return comparison.frame(result).assign(
        **{column: [getattr(one, name, np.nan) for one in errors] for column, name in columns.items()}
    )
