"""What was understood of a source."""

from obsval._notation.targets import parse_target
from obsval._options.declare import takes
from obsval._options.requests import InspectRequest
from obsval._pilot.overview import overview
from obsval._results.inspection import Inspection
from obsval._sources.opening import open_pilot


@takes(InspectRequest)
def inspect(asked: InspectRequest) -> Inspection:
    """Show how a source is read: its layout, units, span, step and coverage, and what was left out."""
    pilot, target = (
        open_pilot(asked.source, asked),
        None if asked.target is None else parse_target(asked.target),
    )
    return Inspection(
        pilot=pilot,
        overview=overview(pilot, target),
        target=None if target is None else target.name,
        targets=None if target is None else pilot.targets(target),
        notes=pilot.notes_for(target),
        inputs=pilot.inputs,
    )
