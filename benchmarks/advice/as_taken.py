"""Readings that are early or late: against the best possible estimate on known processes, and on mavoglurant."""

from argparse import Namespace

import numpy as np
import pandas as pd

import obsval
from benchmarks.advice.limited_sampling import LAST, LAYOUT, TARGET
from benchmarks.advice.table import show

FINE = np.arange(0, 23.01, 0.25)  # hours. The pilot has only the whole ones.
PLANNED = np.array([3, 9, 15, 20])
PILOT = 300
NEW = 1500
KERNELS = {
    "rough, 4 h": lambda lag: np.exp(-lag / 4),
    "smooth, 3 h": lambda lag: (1 + lag / 1.7) * np.exp(-lag / 1.7),
    "a level, a daily wave and 2 h": lambda lag: (
        0.4 + 0.3 * np.cos(np.pi * lag / 12) + 0.3 * np.exp(-lag / 2)
    ),
}


def long_table(times: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    ids = np.repeat(np.arange(len(values)), values.shape[1])
    return pd.DataFrame({"id": ids, "t": np.broadcast_to(times, values.shape).ravel(), "x": values.ravel()})


def known_process(name: str) -> dict[str, float]:
    random = np.random.default_rng(list(KERNELS).index(name))
    covariance = 100 * KERNELS[name](np.abs(FINE[:, None] - FINE))
    profile = 120 + 15 * np.sin(np.pi * FINE / 12) + 8 * np.cos(np.pi * FINE / 4)
    pilot, new = np.split(random.multivariate_normal(profile, covariance, PILOT + NEW), [PILOT])
    layout = {"unit": "id", "time": "t", "value": "x"}
    protocol = "at:" + ",".join(map(str, PLANNED))
    result = obsval.compare(long_table(FINE[::4], pilot[:, ::4]), **layout, target="mean", protocols=protocol)
    truth = new[:, ::4].mean(axis=1)
    taken = 4 * PLANNED + random.integers(-12, 12, (NEW, len(PLANNED)), endpoint=True)
    values = np.take_along_axis(new, taken, axis=1)
    cross = covariance[::4].mean(axis=0)
    best = [
        profile[::4].mean() + cross[at] @ np.linalg.lstsq(covariance[np.ix_(at, at)], own - profile[at])[0]
        for at, own in zip(taken, values, strict=True)
    ]
    table = long_table(FINE[taken], values).drop_duplicates(["id", "t"])
    found = obsval.predict(result, table, as_taken=True).to_frame()
    on_time = obsval.predict(result, long_table(PLANNED, values)).to_frame()
    least = np.sqrt(np.mean((best - truth) ** 2))
    return {
        "as taken / best": np.sqrt(np.mean((found["estimate"] - truth) ** 2)) / least,
        "as planned / best": np.sqrt(np.mean((on_time["estimate"] - truth) ** 2)) / least,
        "covered": np.mean((found["low"] <= truth) & (truth <= found["high"])),
    }


def mavoglurant(table: pd.DataFrame) -> pd.DataFrame:
    """Subjects are left out in five folds. Each gives the sample that is nearest each recommended time."""
    table = table[table["EVID"] == 0]
    folds = table["ID"].rank(method="dense") % 5
    parts = []
    for fold in range(5):
        result = obsval.design(table[folds != fold], **LAYOUT, target=TARGET, readings=3, allow=f"0..{LAST}")
        whole = obsval.read(table[folds == fold], **LAYOUT)
        truths = pd.Series(whole.targets(TARGET), whole.units).dropna()
        new = table[folds == fold]
        samples = []
        for planned in result[result.recommended].times:
            nearest = (new["TIME"] - planned).abs().groupby([new["ID"], new["OCC"]]).idxmin()
            samples.append(new.loc[nearest].assign(planned=planned))
        taken = pd.concat(samples).sort_values(["ID", "OCC", "TIME"]).drop_duplicates(["ID", "OCC", "TIME"])
        for name, readings in (("actual", taken), ("planned", taken.assign(TIME=taken["planned"]))):
            found = obsval.predict(result, readings.drop(columns="planned"), as_taken=name == "actual")
            frame = found.to_frame().set_index("unit").join(truths.rename("truth"), how="inner")
            parts.append(frame.assign(Times=name))
    found = pd.concat(parts)
    errors = found["estimate"] - found["truth"]
    figures = pd.DataFrame(
        {
            "RMSE": errors**2,
            "relative RMSE": (errors / found["truth"]) ** 2,
            "covered": found["truth"].between(found["low"], found["high"]),
        }
    )
    means = figures.groupby(found["Times"].to_numpy()).mean()
    return means.assign(**np.sqrt(means[["RMSE", "relative RMSE"]]))


def run(options: Namespace) -> None:
    frame = pd.DataFrame(map(known_process, KERNELS), KERNELS)
    show(f"A daily mean from four readings up to three hours off: RMSE on {NEW} new days", frame, 3)
    table = pd.read_csv(options.data / "pk" / "mavoglurant.csv")
    show("The AUC of mavoglurant from three samples, on subjects left out", mavoglurant(table), 3)
