"""What a user is told where a saved protocol's options, which they did not type, leave out new data."""

from collections.abc import Iterator
from typing import Any

from attrs import evolve

from obsval._data.assemble import assemble
from obsval._data.cohort import Cohort
from obsval._data.pilot import Pilot
from obsval._data.setup import Setup
from obsval._errors import InputError
from obsval._io.cells import natural
from obsval._io.load import load
from obsval._options.reading import Layout, ReadOptions

_LIFT = "To lift it, pass `where=''`, or a condition of your own in its place."


def _origin(layout: Layout) -> str:
    conditions = " ".join(f"`where={text!r}`" for text in layout.where)
    return f"The protocol was saved with the filter {conditions}, which applies to these data too."


def refusal(error: InputError, options: Layout) -> InputError:
    return InputError(f"{_origin(options)} {error} {_LIFT}")


def about_conditions(
    given: Any, options: ReadOptions, typed: Layout, saved: Setup, kept: Cohort
) -> Iterator[str]:
    """Only a second reading shows which units the other rows would have made, since a unit may be a period."""
    lifted = evolve(options, where=(), covariate=(), subject=None, outcome=None)
    # The other rows may be of another signal at the same times.
    for attempt in (lifted, evolve(lifted, replicates=True)):
        try:
            everyone = assemble(*load(given, attempt, [], typed), [], saved, dense=False)
        except InputError:
            continue
        if (count := len(everyone.names) - len(kept.names)) > 0:
            first = min(set(everyone.names) - set(kept.names), key=natural)
            yield (
                f"{_origin(kept.layout)} It leaves out {count:,} of the {len(everyone.names):,} units altogether, "
                f'such as "{first}". {_LIFT}'
            )
        elif attempt is not lifted or everyone.summary.entries > kept.summary.entries:
            yield f"{_origin(kept.layout)} It leaves out some rows, but no whole unit. {_LIFT}"
        return
    yield f"{_origin(kept.layout)} It leaves out some rows, and any unit that has no others. {_LIFT}"


def about_coverage(units: Pilot, typed: Layout) -> Iterator[str]:
    least = units.cohort.layout.min_coverage
    count = sum(one.reason.startswith("coverage") for one in units.left_out)
    if count and least is not None and typed.min_coverage is None:
        yield (
            f"The protocol was saved with `min_coverage={least:g}`, which leaves out {count:,} of these units. To "
            "keep them, pass a lower `min_coverage=`."
        )


def about_skipped_lines(layout: Layout, typed: Layout) -> Iterator[str]:
    """Without a named column, nothing shows whether the lines above the pilot's table are above this one too."""
    if (
        layout.skip
        and typed.skip is None
        and (layout.no_header or not (layout.time or layout.unit or layout.value))
    ):
        yield (
            f"The protocol was saved with `skip={layout.skip}`, so that many lines at the top of these data were not "
            "read. If they belong to the table, pass `skip=0`."
        )
