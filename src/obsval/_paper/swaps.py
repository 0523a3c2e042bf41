"""The author's search, which takes the first swap that improves where obsval's takes the best."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from obsval._paper.tolerances import Array

# The author compares strictly, which leaves ties to rounding errors. Here the earlier candidate wins.
_TIE = 1e-12


class Searched(NamedTuple):
    chosen: list[int]
    trials: int  # how many feasible sets were valued


def search(
    extended: Callable[[list[int]], Array], size: int, swaps: int, costs: Array | float = 1.0
) -> Searched:
    """`extended` gives the value of a set with each candidate added, or −∞ where that is not feasible."""
    chosen: list[int] = []
    value = 0.0
    trials = 0
    while len(chosen) < size and np.isfinite(values := extended(chosen)).any():
        gains = (values - value) / costs
        chosen.append(int((gains >= gains.max() - _TIE).argmax()))
        value = values[chosen[-1]]
        trials = trials + int(np.isfinite(values).sum())
    for _ in range(swaps):
        for slot, holder in enumerate(chosen):
            values = extended(chosen[:slot] + chosen[slot + 1 :])
            values[holder] = -np.inf
            better = np.flatnonzero(values > value + _TIE)
            trials += int(np.isfinite(values[: better[0] + 1 if len(better) else None]).sum())
            if len(better):
                chosen[slot] = int(better[0])
                value = values[better[0]]
                break
        else:
            break
    return Searched(chosen, trials)
