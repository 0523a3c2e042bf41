"""Whether some readings can still grow into a feasible protocol, and which rules forbid it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices, Mask
from obsval._search.constraints import Chosen, Constraints

_MAX_STATES = 100_000


def complete(rules: Constraints, chosen: Sequence[int] = ()) -> Chosen | None:
    """A feasible protocol that holds `chosen` (which breaks no rule so far), or None if there is none."""
    if rules.are_met(chosen):
        return tuple(sorted(chosen))
    free, spacing = np.flatnonzero(rules.additions_to(chosen)), rules.spacing
    if spacing is None:
        return _sweep(rules, chosen, free, free.astype(float), free + 1.0)
    starts, lengths = spacing.starts[free], (spacing.ends - spacing.starts)[free]
    if spacing.period is None:
        return _sweep(rules, chosen, free, starts, starts + lengths)
    # A chosen stretch cuts the circle open. Without one, at most one stretch lies across the cut.
    starts = (starts - (spacing.starts[chosen[0]] if chosen else 0.0)) % spacing.period
    across = (starts + lengths > spacing.period) & (not chosen)
    found = _sweep(rules, chosen, free[~across], starts[~across], (starts + lengths)[~across])
    return found or next(filter(None, (complete(rules, [int(first)]) for first in free[across])), None)


def _sweep(
    rules: Constraints, chosen: Sequence[int], free: Indices, starts: Floats, ends: Floats
) -> Chosen | None:
    """Depth-first in time. Of candidates that count alike, one that ends sooner for no more cost wins."""
    order = np.argsort(ends, kind="stable")
    free, starts, ends = free[order], starts[order], ends[order]
    members = rules.membership[free]
    costs = rules.costs[free] * (rules.budget is not None)
    kinds = np.unique(members, axis=0, return_inverse=True)[1].ravel() if rules.quotas else 0 * free
    failed: dict[tuple[int, bytes], list[tuple[float, float]]] = {}

    def next_steps(path: list[int]) -> Iterator[int]:
        held = np.array([*chosen, *free[path]], dtype=int)
        counts, spent = rules.membership[held].sum(axis=0), float(rules.costs[held].sum())
        now, lacking = ends[path[-1]] if path else -np.inf, np.maximum(rules.lows - counts, 0)
        ahead = members[starts >= now].sum(axis=0)
        needed = 0 if rules.readings is None else rules.readings - len(held)
        live = (starts >= now) & (members @ (counts >= rules.highs) == 0)
        live &= costs <= rules.spending_limit - spent
        if rules.readings is None and lacking.any():
            live &= members @ lacking > 0
        if (lacking > ahead).any() or live.sum() < needed or (rules.readings is not None and not needed):
            return
        # Quotas that are over, or that nothing more can break, no longer tell states apart.
        matters = (ahead > 0) & ((lacking > 0) | (counts + ahead > rules.highs))
        seen = failed.setdefault((needed, np.where(matters, counts, -1).tobytes()), [])
        spent *= rules.budget is not None
        if any(then <= now and paid <= spent for then, paid in seen):
            return
        for kind in dict.fromkeys(kinds[live].tolist()):
            alike = np.flatnonzero(live & (kinds == kind))
            cheapest = np.minimum.accumulate(costs[alike])
            yield from alike[np.append(True, cheapest[1:] < cheapest[:-1])].tolist()
        seen.append((now, spent))

    path: list[int] = []
    stack = [next_steps(path)]
    for _ in range(_MAX_STATES):
        step = next(stack[-1], None)
        if step is not None:
            path.append(step)
            protocol = [*chosen, *free[path].tolist()]
            if rules.are_met(protocol):
                return tuple(sorted(protocol))
            stack.append(next_steps(path))
        elif path:
            stack.pop()
            path.pop()
        else:
            return None
    raise InputError(
        "The constraints are too tangled to tell whether any protocol meets them. "
        "Use fewer --count periods that overlap."
    )


def build_up(rules: Constraints, pick: Callable[[Chosen, Mask], int | None], start: Chosen = ()) -> Chosen:
    """Add `pick(chosen, allowed)` until nothing fits or it returns None, never entering a dead end.

    `start` must have a completion. The result is in the order of picking.
    """
    # Picks that end well never needed the costly look ahead, so the first try goes without it.
    for is_careful in (False, True):
        chosen, dead = start, np.zeros(len(rules.costs), dtype=bool)
        while (allowed := rules.additions_to(chosen) & ~dead).any():
            if (addition := pick(chosen, allowed)) is None:
                break
            if is_careful and complete(rules, (*chosen, addition)) is None:
                dead[addition] = True
            else:
                chosen = (*chosen, addition)
        if rules.are_met(chosen):
            return chosen
    whole = complete(rules, chosen)
    assert whole is not None
    return whole


def conflict(rules: Constraints) -> list[str]:
    """The names of rules that no protocol of this size meets together, none of them superfluous."""
    for quota in rules.quotas:
        fewer = replace(rules, quotas=tuple(other for other in rules.quotas if other is not quota))
        if complete(fewer) is None:
            rules = fewer
    names = list(dict.fromkeys(quota.name for quota in rules.quotas))
    if rules.spacing is not None and complete(replace(rules, spacing=None)) is not None:
        names.append(rules.spacing.name)
    return names
