"""How a pilot was read and gridded, which is how new units must be."""

from dataclasses import dataclass, field

from obsval._data.weights import Weights
from obsval._model import Target
from obsval._model.dimensions import KnownUnits
from obsval._model.rules import RuleOption
from obsval._notation.measures import Measure, target_words
from obsval._notation.protocols import Timeline
from obsval._notation.unit_names import known_units
from obsval._options.reading import Layout


@dataclass(frozen=True)
class Sampling:
    """What a few new readings cannot show of the pilot's device."""

    reach: float | None = None  # the longest step that one sample filled several bins for, on the axis
    samples: int | None = None  # in a usual unit, to tell a whole record from a few readings
    usual_step: float | None = None  # in the source's time, to find where a lone sample's step began
    filled: float = 1.0  # the share of the grid that a usual unit has readings for
    rule: RuleOption | None = None  # None in files that do not say
    plan: tuple[float, ...] | None = None  # the planned times that the trapezoid rule spans
    is_held: bool = False  # a logger wrote its values only when they changed
    is_stationary: bool = False  # the horizon may begin on any day, so a few days of wear can be placed in it
    steps_alongside: tuple[
        float, ...
    ] = ()  # for how long a sample of each signal alongside stands, on the axis


@dataclass(frozen=True, eq=False)
class Setup:
    timeline: Timeline
    layout: Layout = field(default_factory=Layout)
    sampling: Sampling = Sampling()
    weights: Weights | None = None
    has_span: bool = False  # every saved target has a span, so that new units need not be whole
    outdated: tuple[str, ...] = ()  # a warning for each saved target whose name now means another figure

    @property
    def known_units(self) -> KnownUnits:
        return known_units(self.layout, self.timeline)

    def measure(self, target: Target, is_share: bool, is_relative: bool = False) -> Measure:
        return Measure.of(target, self.known_units, self.layout.outcome, is_share, is_relative)

    def words(self, target: Target) -> str:
        """What is estimated, for a sentence."""
        outcome = self.layout.outcome
        return target_words(target, self.known_units) if outcome is None else f"the outcome {outcome}"
