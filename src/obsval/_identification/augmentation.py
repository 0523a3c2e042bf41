"""Extra readings on the same units: the cheapest that identify a value, and the one that narrows it most."""

from functools import partial
from itertools import combinations

import numpy as np

from obsval._identification.finding import SAME, Finding, Inquiry
from obsval._identification.linear import LinearQuestion
from obsval._identification.readings import LatentReadings
from obsval._model import Floats
from obsval._resampling.parallel import run_all

# Sets are tried until this much work is spent: about 1,500 sets at 24 times, and 240 at 128.
_EFFORT = 6_000_000


def cheapest(
    question: Inquiry, alternative: LatentReadings, rows: Floats, costs: Floats
) -> tuple[list[int], bool]:
    """The candidates that identify the value whatever they read, and whether every cheaper set was tried.

    `rows` are the candidates, and begin with the alternative's own, which always suffice.
    """

    def identifies(chosen: list[int]) -> bool:
        return question.with_readings(rows[chosen]).why_identified(alternative) is not None

    best = list(range(len(alternative)))
    for index in sorted(best, key=lambda index: (-costs[index], -index)):
        if identifies(fewer := [other for other in best if other != index]):
            best = fewer
    candidates = _distinct(question, alternative, rows, costs, copies=int(costs[best].sum() / costs.min()))
    tries = 30 + _EFFORT // (30 + question.evidence.size + 2 * len(question.evidence.rows)) ** 2
    for count in range(1, len(candidates) + 1):
        if np.sort(costs[candidates])[:count].sum() >= costs[best].sum() - 1e-9:
            break
        for chosen in map(list, combinations(candidates, count)):
            if (tries := tries - 1) < 0:
                return best, False
            if costs[chosen].sum() < costs[best].sum() - 1e-9 and identifies(chosen):
                best = chosen
                if np.sort(costs[candidates])[:count].sum() >= costs[best].sum() - 1e-9:
                    return best, True
    return best, True


def narrowest(
    question: Inquiry, alternative: LatentReadings, rows: Floats, jobs: int
) -> tuple[int, Finding] | None:
    """The candidate that leaves the narrowest range, and that range; None if none narrows it."""
    candidates = _distinct(question, alternative, rows, np.ones(len(rows)), copies=1)
    additions = [rows[:0], *(rows[[index]] for index in candidates)]
    before, *widths = run_all(
        partial(_width, question, alternative),
        additions,
        jobs=jobs,
        label="Trying extra readings",
        way_out="Leave out `extra_reading=`, or use a coarser `grid=`.",
    )
    # A quick search can miss an end, so the leaders are searched in full.
    leaders = [candidates[place] for place in np.argsort(np.round(widths, 5), kind="stable")[:3]]
    if not leaders or min(widths) > before - 10 * SAME:
        return None
    found = [(index, question.with_readings(rows[[index]]).find(alternative)) for index in leaders]
    return min(found, key=lambda item: round(_span(question, item[1]), 5))


def _width(question: Inquiry, alternative: LatentReadings, rows: Floats) -> float:
    return _span(question, question.with_readings(rows).find(alternative, quick=True))


def _span(question: Inquiry, finding: Finding) -> float:
    """Values found by permutation are not a range, so there the bounds count."""
    if isinstance(question, LinearQuestion):
        return finding.highest.value - finding.lowest.value
    return finding.high_bound - finding.low_bound


def _distinct(
    question: Inquiry, alternative: LatentReadings, rows: Floats, costs: Floats, copies: int
) -> list[int]:
    """The candidates that read something new. Without stationarity, a few stand for all that are alike."""
    evidence = question.evidence
    columns = np.vstack([evidence.rows, alternative.rows])
    counts: dict[bytes, int] = {}
    kept = []
    seen = {row.tobytes() for row in evidence.realised.rows}
    for index in np.argsort(costs, kind="stable").tolist():
        row = rows[index]
        if row.tobytes() in seen or not row.any():
            continue
        seen.add(row.tobytes())
        is_alike = not evidence.is_stationary and np.count_nonzero(row) == 1
        kind = (columns[:, row.argmax()] if is_alike else row).tobytes()
        counts[kind] = counts.get(kind, 0) + 1
        if counts[kind] <= copies:
            kept.append(index)
    return kept
