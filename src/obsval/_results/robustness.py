"""How far a comparison holds under resampling, and under early, late and missed readings."""

from dataclasses import dataclass

from obsval._notation.protocols import Timeline

LITTLE_LOSS = 0.01


@dataclass(frozen=True)
class Family:
    """One of a series of nested families.

    `best` is its highest model value, and `expected` what its choice is worth once the resamples have
    shown its optimism. Its choice loses at most `regret_bound` = `out_of_reach` + 2 · `uniform_error`.
    """

    name: str
    best: float
    expected: float
    uniform_error: float
    out_of_reach: float
    regret_bound: float


@dataclass(frozen=True)
class Resolution:
    """`uniform_error` is ε: with 95% confidence, no model value in the family is off by more.

    Pairs in `resolved` differ by more than 2ε. `explicit_bound` is the paper's bound on ε, None where its
    conditions fail. `supported` names the finest family that is expected to beat all coarser ones.
    """

    resamples: int
    uniform_error: float
    regret_bound: float
    resolved: tuple[tuple[str, str], ...]
    explicit_bound: float | None
    vacuous: bool
    families: tuple[Family, ...] = ()
    supported: str | None = None


@dataclass(frozen=True)
class Stability:
    """The share of resamples whose search read this time, and the share that read within `near` of it."""

    label: str
    same: float
    close: float
    near: float


@dataclass(frozen=True)
class Leeway:
    """One reading, with all the others on time. Lengths are in the unit of the source's times."""

    label: str
    earlier: float
    later: float
    value_if_missed: float


@dataclass(frozen=True)
class Timing:
    """Model values, for a predictor that knows when each reading was really taken."""

    protocol: str
    jitter: float
    miss_rate: float
    planned: float
    expected: float
    standard_error: float  # of `expected`, which is an average over random draws
    readings: tuple[Leeway, ...]
    timeline: Timeline
