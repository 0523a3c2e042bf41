"""Units with their timed records and what is known of each, before any grid."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from obsval._data.extent import Extent
from obsval._data.index import UnitIndex
from obsval._io.source import Source
from obsval._model import Floats, Mask, Records, Rule
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout


class LeftOut(NamedTuple):
    unit: str
    reason: str


@dataclass(frozen=True)
class Summary:
    """What was understood of a source, in words."""

    layout: str
    entries: int
    span: str
    step: str | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort:
    """Arrays have one entry per unit. Records all hold a value, and their times are on `axis`."""

    names: tuple[str, ...]
    records: Records
    axis: TimeAxis
    episodes: bool
    self_anchored: bool  # time counts from each unit's first entry, so only whole records can be placed
    extent: Extent | None  # None for new units, which need not be whole records
    coverage: Floats
    subjects: Any
    strata: Any
    outcome: Floats | None
    covariates: dict[str, Any]
    dates: Floats | None  # in days, or else each period's number
    is_dated: bool
    is_one_series: bool  # the units are named by nothing but their dates
    index: UnitIndex
    signal: str
    states: tuple[str, ...] | None
    step: float | None  # the usual one, in the source's own time
    is_irregular: bool
    rule: Rule  # if it joins samples, the records' lengths are the trapezoid's weights, and 0 beyond its span
    odd: Floats  # the hours that each period lacks or has twice; see odd_stretches
    faults: Any  # why each unit has no target of its own, or ""
    replicate_noise: float | None
    summary: Summary
    layout: Layout
    inputs: tuple[Path, ...]
    notes: tuple[str, ...]
    left_out: tuple[LeftOut, ...] = ()
    # Kept only where it has channels, which are cut into units once there is a grid.
    source: Source | None = None

    def without(self, reasons: Any) -> "Cohort":
        """Without the units that have a reason, which is "" for the others."""
        keep: Mask = reasons == ""
        if keep.all():
            return self

        def kept(values: Any) -> Any:
            return None if values is None else values[keep]

        place = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
        records = self.records.take(keep[self.records.unit])
        return replace(
            self,
            names=tuple(self.names[index] for index in np.flatnonzero(keep).tolist()),
            records=replace(records, unit=place[records.unit]),
            coverage=self.coverage[keep],
            odd=self.odd[keep],
            faults=self.faults[keep],
            subjects=self.subjects[keep],
            strata=kept(self.strata),
            outcome=kept(self.outcome),
            covariates={name: values[keep] for name, values in self.covariates.items()},
            dates=kept(self.dates),
            index=replace(self.index, unit=np.append(place, -1)[self.index.unit]),
            left_out=(
                *self.left_out,
                *(LeftOut(self.names[at], reasons[at]) for at in np.flatnonzero(~keep).tolist()),
            ),
        )
