"""A pilot's size as text, JSON and a table."""

from typing import TYPE_CHECKING, Any

from obsval._results.pilot_size import PilotSize
from obsval._views.layout import paragraph, plural, sections

if TYPE_CHECKING:
    import pandas as pd


def meaning(result: PilotSize) -> str:
    return (
        f"Target: {result.target_words}, from {plural(result.readings, 'reading')}. A pilot resolves a gap "
        "in R² if, four times in five, its held-out scores tell apart two good protocols that differ by that much. "
        "Protocols that share most of their readings need fewer. From a small pilot, the size is rough."
    )


def advice(result: PilotSize) -> str:
    needed = plural(result.subjects_needed, result.noun)
    now = result.subjects_now
    goal = f"To resolve a gap of {result.resolution:g}"
    if now is None:
        return f"{goal} under this model, plan for {needed}."
    gap = f"a gap of {result.resolution_now:.3f}" if (result.resolution_now or 0) < 1 else "no gap yet"
    present = f"With {plural(now, result.noun)}, this pilot resolves {gap}."
    if result.subjects_needed <= now:
        return f"{present} {goal} takes {needed}, so it is large enough."
    return f"{present} {goal}, plan for {needed} like these: {result.subjects_needed - now:,} more."


def text(result: PilotSize) -> str:
    return sections(paragraph(meaning(result)), paragraph(advice(result)))


def as_dict(result: PilotSize) -> dict[str, Any]:
    names = ("target", "readings", "resolution", "subjects_now", "resolution_now", "subjects_needed")
    return {name: getattr(result, name) for name in names}


def frame(result: PilotSize) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([as_dict(result)])
