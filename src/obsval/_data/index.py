"""The caller's own labels for the units, so that results can be joined back on them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from obsval._model import Indices

if TYPE_CHECKING:
    import pandas as pd

    from obsval._data.units import UnitRecords
    from obsval._io.source import Source
    from obsval._options.reading import Layout


@dataclass(frozen=True, eq=False)
class UnitIndex:
    labels: "pd.Index"
    unit: Indices  # for each label its unit, or -1 where that was left out

    @classmethod
    def of(cls, source: "Source", units: "UnitRecords", layout: "Layout") -> "UnitIndex":
        """A row's own label where a row is a unit; or else the series' name, the period's start, or both."""
        import pandas as pd

        names = pd.Index(source.names)[units.series]
        if source.rows is not None and names.is_unique:
            return cls(source.rows.labels, names.get_indexer(source.rows.names))
        held = [source.labels.get(name, name) for name in source.names]
        if held and all(isinstance(label, tuple) for label in held):
            labels = pd.MultiIndex.from_tuples(held, names=(layout.unit or "").split(","))[units.series]
        else:
            labels = pd.Index(held, name=layout.unit or "unit", tupleize_cols=False)[units.series]
        if units.dates is not None and layout.period is not None:
            periods = pd.Index(units.dates.astype(int) + 1, name="period")
            if source.kind == "dated":
                periods = pd.to_datetime(np.round(units.dates * 86400), unit="s").rename("period")
            if source.zone is not None:
                zone = "UTC" if layout.since else layout.timezone or source.zone
                summer = np.ones(len(periods), dtype=bool)
                periods = periods.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward").tz_convert(
                    source.zone
                )
            is_single = layout.unit is None and len(source.names) == 1
            levels = [labels.get_level_values(level) for level in range(labels.nlevels)]
            labels = periods if is_single else pd.MultiIndex.from_arrays([*levels, periods])
        return cls(labels, np.arange(len(labels)))

    def table(self, columns: dict[Any, Any]) -> "pd.DataFrame":
        """From columns with a value per unit. A unit that was left out has an empty row."""
        import pandas as pd

        return pd.DataFrame(columns).reindex(self.unit).set_axis(self.labels)
