"""Early, late and missed readings, as text and JSON."""

from dataclasses import asdict
from typing import Any

from obsval._results.robustness import LITTLE_LOSS, Timing
from obsval._views.layout import paragraph, sections, table
from obsval._views.tables import Table


def blocks(timing: Timing) -> tuple[str, Table]:
    duration = timing.timeline.axis.duration_label
    mishaps = []
    if timing.jitter:
        mishaps.append(f"readings come up to {duration(timing.jitter)} early or late")
    if timing.miss_rate:
        mishaps.append(f"{100 * timing.miss_rate:.3g}% of readings are missed")
    kept = (
        f"If {' and '.join(mishaps)}, the model value of {timing.protocol} goes from {timing.planned:.3f} "
        f"to {timing.expected:.3f} on average."
    )
    if timing.jitter:
        kept += " This assumes that the real time of each reading is recorded and used."
    rows = [
        [
            one.label,
            *(duration(by) if by else "-" for by in (one.earlier, one.later)),
            f"{one.value_if_missed:.3f}",
        ]
        for one in timing.readings
    ]
    title = f"How far one reading of {timing.protocol} can move, with the others on time, and lose at most {LITTLE_LOSS}"
    return kept if mishaps else "", Table(
        title, ["Reading", "Earlier by", "Later by", "Model value if missed"], rows
    )


def text(timing: Timing) -> str:
    kept, leeway = blocks(timing)
    return sections(paragraph(kept), paragraph(f"{leeway.title}:"), table(leeway.header, leeway.rows))


def as_dict(timing: Timing) -> dict[str, Any]:
    names = ("protocol", "jitter", "miss_rate", "planned", "expected", "standard_error")
    return {
        **{name: getattr(timing, name) for name in names},
        "little_loss": LITTLE_LOSS,
        "readings": [asdict(one) for one in timing.readings],
    }
