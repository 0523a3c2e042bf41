"""The flags that say which protocols `design` may choose from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

_Text = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
_Repeatable = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, negative=())]


@Parameter(name="*", group="Candidates and constraints")
@dataclass(frozen=True, kw_only=True)
class SpaceFlags:
    readings: int | None = None
    """Choose exactly this many readings."""
    budget: float | None = None
    """Choose readings that cost at most this in all."""
    slide: _Text = None
    """Find the best position of a fixed pattern, such as block:2h or every:3d:1d."""
    candidates: _Text = None
    """A protocol whose readings are the candidates, such as even:24. Default: every time."""
    catalogue: Path | None = None
    """A table of candidates, with columns time, width, noise, repeats and cost."""
    width: _Repeatable = None
    """Offer an average over this long around each time; 0 is a single point. Repeatable."""
    repeats: _Repeatable = None
    """Offer each reading repeated this often, at a cost of 1 each. Repeatable."""
    variant: _Repeatable = None
    """Offer this at each time, like width=1h,repeats=3,noise=0.2,cost=2. Repeatable."""
    allow: _Repeatable = None
    """Read only within this span, such as 07:00..22:00. Repeatable."""
    forbid: _Repeatable = None
    """Never read within this span, such as 23:00..06:00. Repeatable."""
    include: _Repeatable = None
    """Always take this reading. Repeatable."""
    min_gap: _Text = None
    """Leave at least this long between readings, such as 2h."""
    count: _Repeatable = None
    """How many readings a span holds: 06:00..12:00=2, =1..2, =1.. or =..2. Repeatable."""
    no_overlap: Annotated[bool, Parameter(negative=())] = False
    """No two readings cover the same time."""
    one_per_time: Annotated[bool, Parameter(negative=())] = False
    """Take at most one of the variants at each time."""
