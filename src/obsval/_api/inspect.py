"""What was understood of a source."""

from obsval._data.overview import overview
from obsval._options.declare import takes
from obsval._options.requests import InspectRequest
from obsval._results.inspection import Inspection
from obsval._sources.opening import open_pilot
from obsval._validation.usable import with_targets


@takes(InspectRequest)
def inspect(asked: InspectRequest) -> Inspection:
    """Show how a source is read: its layout, units, span, step and coverage, and what was left out."""
    pilot = open_pilot(asked.source, asked)
    truths = None
    target = None if asked.target is None else pilot.parse(asked.target)
    if target is not None and not (pilot.cohort.outcome is None and pilot.handfuls.all()):
        pilot, (truths,) = with_targets(pilot, [target], (), 1)
    notes = list(pilot.notes_for(target))
    if target is not None and truths is None:
        notes.append("Each unit holds a handful of readings, which give no target.")
    return Inspection(
        pilot=pilot,
        overview=overview(pilot, target),
        target=None if target is None else target.name,
        targets=truths,
        notes=tuple(notes),
        inputs=pilot.inputs,
    )
