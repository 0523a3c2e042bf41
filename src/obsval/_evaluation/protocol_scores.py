"""The rows of a comparison, as far as a model gives them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from obsval._evaluation.timing import timing
from obsval._model import Approximate, Worth
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions
from obsval._procedure.contest import Contest, Entry
from obsval._resampling.parallel import generator
from obsval._results.comparison import ProtocolScore

_TIMING_STREAM = 2


def model_scores(
    contest: Contest,
    entries: Sequence[Entry],
    number: int,
    objective: Worth,
    timeline: Timeline,
    options: ScoreOptions,
) -> list[ProtocolScore]:
    """For the target of this `number`, whose objective this is."""
    best, rows = (
        max(*(entry.values[number] for entry in entries), *entries[-1].bests[number : number + 1], -np.inf),
        [],
    )
    for entry in entries:
        protocol, kept = entry.protocol, None
        reads = contest.reads(protocol.actions)
        if not number and (options.jitter is not None or options.miss_rate is not None):
            random = generator(options.seed, _TIMING_STREAM)
            kept = timing(
                objective,
                timeline,
                protocol,
                jitter=options.jitter,
                miss_rate=options.miss_rate,
                random=random,
                noise=reads[1],
            )
        rows.append(
            ProtocolScore(
                name=protocol.name,
                actions=protocol.actions,
                labels=tuple(map(timeline.label, protocol.actions)),
                cost=protocol.cost,
                model_value=entry.values[number],
                held_out=None,
                simulation_error=objective.error(*reads) if isinstance(objective, Approximate) else None,
                given_up=best - entry.values[number] if len(entry.values) > 1 else None,
                starts=len(set(contest.starts(protocol))),
                timing=kept,
            )
        )
    return rows


def search_notes(contest: Contest, entries: Sequence[Entry], objective: Worth) -> list[str]:
    found = entries[-1].found
    if (
        found is not None
        and found.is_cut_short
        and not found.proven_optimal
        and contest.options.search != "forward"
    ):
        return ["`time_limit=` stopped the search before it was done, so a better protocol may exist."]
    if (
        found is None
        or found.proven_optimal
        or contest.options.search != "exact"
        or not isinstance(objective, Approximate)
    ):
        return []
    return [
        "`search='exact'` needs exact values, and with several targets at most 300,000 protocols. Swaps were used, "
        "which prove nothing."
    ]


def ranked_pairs(scores: Sequence[float]) -> list[tuple[int, int]]:
    """Every pair of indices, the higher score first."""
    return list(combinations(sorted(range(len(scores)), key=lambda index: -scores[index]), 2))
