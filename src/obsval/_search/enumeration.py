"""Every feasible protocol, in arrays of bounded size."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from obsval._model import Indices, Mask
from obsval._search.constraints import Constraints

_ENTRIES_AT_ONCE = 1 << 17


def feasible_sets(
    rules: Constraints, *, maximal: bool = False, keep: Callable[[Indices, Mask], Mask] | None = None
) -> Iterator[Indices]:
    """Batches (m, d) of increasing indices. `maximal` leaves out sets to which a reading can be added.

    `keep(prefixes, additions)` says which branches are worth opening. Batches may be empty, so that
    a caller can watch the clock.
    """
    index = np.arange(len(rules.costs))
    # How many usable candidates, and members of each quota, come after each index.
    usable_after = rules.usable.sum() - np.cumsum(rules.usable)
    members = rules.membership * rules.usable[:, None]
    members_after = members.sum(axis=0) - np.cumsum(members, axis=0)
    at_once = max(1, _ENTRIES_AT_ONCE // len(index))
    stack = [np.zeros((1, 0), dtype=int)]
    while stack:
        sets = stack.pop()
        size = sets.shape[1]
        additions = rules.additions(sets)
        done = sets[:0]
        if size and rules.readings is None:
            is_done = (rules.membership[sets].sum(axis=1) >= rules.lows).all(axis=1)
            done = sets[is_done & ~additions.any(axis=1) if maximal else is_done]
        yield done
        if size:
            additions &= index > sets[:, -1:]
        if rules.spacing is not None and rules.readings is not None and rules.readings - size > 2:
            additions &= rules.spacing.has_room(additions, rules.readings - size)[:, None]
        if keep is not None:
            additions &= keep(sets, additions)[:, None]
        places = math.inf if rules.readings is None else rules.readings - size - 1
        if rules.readings is not None:
            additions &= usable_after >= places
        parent, last = np.nonzero(additions)
        longer = np.column_stack([sets[parent], last])
        if rules.quotas:
            lacking = rules.lows - rules.membership[longer].sum(axis=1)
            longer = longer[(lacking <= np.minimum(members_after[last], places)).all(axis=1)]
        if places == 0:
            yield longer
        else:
            stack += [longer[first : first + at_once] for first in range(0, len(longer), at_once)][::-1]


def most_sets(rules: Constraints) -> int:
    """An upper bound on the number of feasible protocols."""
    count = int(rules.usable.sum())
    if rules.readings is not None:
        return math.comb(count, rules.readings)
    return sum(math.comb(count, size) for size in range(1, most_readings(rules) + 1))


def estimated_sets(rules: Constraints, walks: int = 200) -> float:
    """About how many protocols are feasible, by Knuth's random walks down the tree of additions."""
    random = np.random.default_rng(0)
    sets = np.zeros((walks, 0), dtype=int)
    weights = np.full(walks, 1 / walks)
    total = 0.0
    while len(sets) and weights.max() < 1e100:
        additions = rules.additions(sets)
        # Each set of k readings is reached in k! orders.
        weights = weights * additions.sum(axis=1) / (sets.shape[1] + 1)
        sets = np.column_stack([sets, (random.random(additions.shape) + additions).argmax(axis=1)])
        sets = sets[weights > 0]
        weights = weights[weights > 0]
        if rules.readings in (None, sets.shape[1]):
            total += float(weights @ (rules.membership[sets].sum(axis=1) >= rules.lows).all(axis=1))
    return math.inf if len(sets) else total


def most_readings(rules: Constraints) -> int:
    """An upper bound on the size of a feasible protocol."""
    if rules.readings is not None:
        return rules.readings
    return int((np.cumsum(np.sort(rules.costs[rules.usable])) <= rules.spending_limit).sum())
