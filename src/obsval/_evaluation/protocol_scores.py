"""The rows of a comparison, whatever its source."""

from collections.abc import Sequence
from itertools import combinations

from obsval._evaluation.timing import timing
from obsval._model import Objective
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions
from obsval._procedure.contest import Entry
from obsval._resampling.parallel import generator
from obsval._results.comparison import HeldOut, ProtocolScore

_TIMING_STREAM = 2


def protocol_scores(
    entries: Sequence[Entry],
    held_out: Sequence[HeldOut | None],
    objective: Objective,
    timeline: Timeline,
    options: ScoreOptions,
) -> tuple[ProtocolScore, ...]:
    rows = []
    for entry, scores in zip(entries, held_out, strict=True):
        protocol, kept = entry.protocol, None
        if options.jitter is not None or options.miss_rate is not None:
            kept = timing(
                objective,
                timeline,
                protocol,
                jitter=options.jitter,
                miss_rate=options.miss_rate,
                random=generator(options.seed, _TIMING_STREAM),
            )
        labels = tuple(map(timeline.label, protocol.actions))
        rows.append(
            ProtocolScore(protocol.name, protocol.actions, labels, protocol.cost, entry.value, scores, kept)
        )
    return tuple(rows)


def ranked_pairs(scores: Sequence[float]) -> list[tuple[int, int]]:
    """Every pair of indices, the higher score first."""
    return list(combinations(sorted(range(len(scores)), key=lambda index: -scores[index]), 2))
