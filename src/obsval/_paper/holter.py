"""The records of the Long-Term AF Database, as the author bins them."""

from pathlib import Path

import numpy as np
import pandas as pd

import obsval
from obsval._paper.tolerances import Array
from obsval._paper.units import Binned


def load(path: Path) -> dict[str, Array]:
    """By record, the share of AF in each whole minute from its first mark. Marks are cut to whole seconds."""
    minutes = {}
    for name, episodes in _episodes(path).groupby("record"):
        marks = np.floor(np.append(episodes.start_s, episodes.end_s.iloc[-1]) + 1e-6).astype(int)
        seconds = np.repeat(episodes.rhythm.to_numpy() == "AFIB", np.diff(marks))
        minutes[str(name)] = seconds[: len(seconds) // 60 * 60].reshape(-1, 60).mean(axis=1)
    return minutes


def _episodes(path: Path) -> pd.DataFrame:
    if path.is_file():
        return pd.read_csv(path, dtype={"record": str}).sort_values("start_s")
    cohort = obsval.read(path, grid=1, reading="bin", min_coverage=0).cohort
    records = cohort.records
    return pd.DataFrame(
        {
            "record": np.array(cohort.names)[records.unit],
            "start_s": records.time,
            "end_s": records.end,
            "rhythm": np.array(cohort.states)[records.value.astype(int)],
        }
    )


def binned(minutes: dict[str, Array], size: int) -> Binned:
    """Minute i of n goes to bin ⌊ip/n⌋, and the target is the mean of the bins."""
    places = [np.arange(len(one)) * size // len(one) for one in minutes.values()]
    bins = np.array(
        [np.bincount(at, one) / np.bincount(at) for at, one in zip(places, minutes.values(), strict=True)]
    )
    ones = np.ones(len(bins))
    return Binned(bins, bins.mean(axis=1), ones[:, None], np.array(list(minutes)), ones, ones)
