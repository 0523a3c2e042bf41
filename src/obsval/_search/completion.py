"""Whether some readings can still grow into a feasible protocol, and which rules forbid it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from obsval._errors import InputError
from obsval._model import Floats, Indices, Mask
from obsval._search.constraints import Chosen, Constraints

_MAX_STATES = 100_000


def complete(rules: Constraints, chosen: Sequence[int] = ()) -> Chosen | None:
    """A feasible protocol that holds `chosen` (which breaks no rule so far), or None if there is none."""
    if rules.are_met(chosen):
        return tuple(sorted(chosen))
    free = np.flatnonzero(rules.additions_to(chosen))
    spacing = rules.spacing
    if spacing is None:
        return _sweep(rules, chosen, free, free.astype(float), free + 1.0)
    starts = spacing.starts[free]
    lengths = (spacing.ends - spacing.starts)[free]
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
    free = free[order]
    starts = starts[order]
    ends = ends[order]
    members = rules.membership[free]
    costs = rules.costs[free] * (rules.budget is not None)
    kinds = rules.kinds[free]
    is_uncapped = ~members[:, rules.caps].any(axis=1)
    last_starts = np.where(members, starts[:, None], -np.inf).max(axis=0, initial=-np.inf)
    capacities = _capacities(starts, ends)
    failed: dict[tuple[int, bytes], list[tuple[float, float]]] = {}

    def next_steps(path: list[int]) -> Iterator[int]:
        held = np.array([*chosen, *free[path]], dtype=int)
        counts = rules.membership[held].sum(axis=0)
        spent = float(rules.costs[held].sum())
        now = ends[path[-1]] if path else -np.inf
        lacking = np.maximum(rules.lows - counts, 0)
        ahead = members[starts >= now].sum(axis=0)
        needed = 0 if rules.readings is None else rules.readings - len(held)
        live = (starts >= now) & (members @ (counts >= rules.highs) == 0)
        live &= costs <= rules.spending_limit - spent
        live &= capacities >= needed
        if rules.quotas:
            used = rules.prices[held].sum(keepdims=True)
            live &= rules.affordable(counts[None], used, members, rules.prices[free])[0]
        # No more can follow than the capped quotas have room for, beside the candidates outside them.
        room = (
            np.minimum(rules.highs - counts, ahead)[rules.caps].sum() + (is_uncapped & (starts >= now)).sum()
        )
        if (lacking > ahead).any() or room < needed or (rules.readings is not None and not needed):
            return
        if lacking.any():
            # The next reading must serve the quota that closes first, or leave time for it.
            urgent = np.where(lacking > 0, last_starts, np.inf).argmin()
            live &= (members[:, urgent] > 0) | (ends <= last_starts[urgent])
            if rules.readings is None:
                live &= members @ lacking > 0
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
            if rules.readings in (None, len(protocol)) and rules.are_met(protocol):
                return tuple(sorted(protocol))
            stack.append(next_steps(path))
        elif path:
            stack.pop()
            path.pop()
        else:
            return None
    raise InputError(
        "The constraints are too tangled to tell whether any protocol meets them. "
        "Use fewer `count=` periods that overlap."
    )


def _capacities(starts: Floats, ends: Floats) -> Indices:
    """The most stretches that fit in a row from each one on; `ends` is in order."""
    by_start = np.argsort(starts, kind="stable")
    soonest = np.append(np.minimum.accumulate(by_start[::-1])[::-1], len(ends))
    follower = soonest[np.searchsorted(starts[by_start], ends)].tolist()
    capacities = [0] * (len(ends) + 1)
    for at in reversed(range(len(ends))):
        capacities[at] = 1 + capacities[follower[at]]
    return np.array(capacities[:-1], dtype=int)


def build_up(rules: Constraints, pick: Callable[[Chosen, Mask], int | None], start: Chosen = ()) -> Chosen:
    """Add `pick(chosen, allowed)` until nothing fits or it returns None, never entering a dead end.

    `start` must have a completion. The result is in the order of picking.
    """
    # Picks that end well never needed the costly look ahead, so the first try goes without it.
    chosen = _pick_all(rules, pick, start, lambda _: True)
    if rules.are_met(chosen):
        return chosen
    witness = complete(rules, start)

    def leads_on(grown: Chosen) -> bool:
        """The last completion, with one reading exchanged, often serves again."""
        nonlocal witness
        assert witness is not None
        if grown[-1] not in witness:
            takes = rules.replacements(np.array([witness]))[0, :, grown[-1]]
            spare = next(
                (one for one, ok in zip(witness, takes, strict=True) if ok and one not in grown), None
            )
            found = complete(rules, grown) if spare is None else tuple({*witness, grown[-1]} - {spare})
            witness = found or witness
        return grown[-1] in witness

    chosen = _pick_all(rules, pick, start, leads_on)
    return chosen if rules.are_met(chosen) else witness or ()


def _pick_all(
    rules: Constraints,
    pick: Callable[[Chosen, Mask], int | None],
    chosen: Chosen,
    leads_on: Callable[[Chosen], bool],
) -> Chosen:
    # What leads to a dead end now does so after more additions too.
    dead = np.zeros(len(rules.costs), dtype=bool)
    while (allowed := rules.additions_to(chosen) & ~dead).any():
        if (addition := pick(chosen, allowed)) is None:
            break
        if leads_on((*chosen, addition)):
            chosen = (*chosen, addition)
        else:
            dead[addition] = True
    return chosen


def random_protocol(rules: Constraints, random: np.random.Generator) -> Chosen:
    """Candidates in a random order. After a dead end, the first few are completed, and all are shaken."""
    rank = random.random(len(rules.costs))
    chosen = _pick_all(rules, lambda _, allowed: int((rank + allowed).argmax()), (), lambda _: True)
    if rules.are_met(chosen):
        return tuple(sorted(chosen))
    whole = list(next(filter(None, (complete(rules, chosen[:kept]) for kept in (2, 1, 0)))))
    for place in random.permutation(len(whole)).tolist():
        takers = rules.takers(np.array([whole[:place] + whole[place + 1 :]], dtype=int))[0]
        takers[whole[place]] = True
        whole[place] = int(random.choice(np.flatnonzero(takers)))
    return tuple(sorted(whole))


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
