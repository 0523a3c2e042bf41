"""What the second release (commit aa16733) added to the calls in cases.py.

Results that were wrong in that release are left out: spans in plain numbers, areas of equal steps, the
verdict of `check`, and trial sizes other than those of a mean.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from released import cases
from released.cases import LONG, MODEL, QUICK, TWO, call, excess, long, signal, wide

SAMPLES = cases.HERE.parent / "samples" / "format-2"
PLAN = [0, 0.5, 1, 2, 4, 8]
DAYS = LONG | {"period": "day"}
CHANNELS = {"unit": "id", "time": "time"}


def plain(units, seed):
    return wide(signal(units, 6, seed))


def stamps(count, step):
    return pd.date_range("2024-05-01", periods=count, freq=step).strftime("%Y-%m-%d %H:%M")


def days(units, seed):
    """One day each, on dates of their own."""
    table = long(signal(units, 8, seed), range(8))
    return table.assign(time=stamps(len(table), "3h"))


def stations(units, seed):
    """Five series that move together on the dates that they share."""
    common = np.tile(signal(units // 2 + 1, 6, seed + 50), (5, 1))
    values = (common + 0.3 * signal(len(common), 6, seed)).round(1).reshape(5, -1)
    return long(values, stamps(values.shape[1], "4h"))


def doses(units, seed):
    """Curves on an uneven plan, whose level differs severalfold between units."""
    size = np.exp(0.8 * np.random.RandomState(seed + 50).standard_normal((units, 1)))
    return long((size * signal(units, 6, seed) * np.exp(-np.array(PLAN) / 4)).round(1), PLAN)


def channels(units, seed):
    first, second, third = (signal(units, 4, seed + shift) for shift in (0, 50, 100))
    table = long(first, range(4)).rename(columns={"level": "A"})
    return table.assign(B=(first * second / 1000).round(2).ravel(), C=((first + third) / 2).round(1).ravel())


def network(units, seed):
    return channels(units, seed).melt(["id", "time"], var_name="site", value_name="level")


def one_time(units, seed):
    return channels(units, seed).query("time == 0").drop(columns="time")


def scattered(units, seed):
    table = long(signal(5 * units, 24, seed), range(24))
    table = table.assign(time=np.tile(stamps(24, "1h"), 5 * units))
    return table[np.random.RandomState(seed).random_sample(len(table)) < 0.13]


def whole_days(units, seed):
    return long(signal(units, 24, seed), stamps(24, "1h"))


def first_release(name):
    return lambda units, seed: cases.saved_source(name, units, seed)[0]


def swing(times, values):
    return np.abs(np.diff(values)).sum()


@dataclass
class Saved:
    """`table(units, seed)` gives the pilot and, unless there is a `new` one, the new units."""

    table: object
    target: object
    protocol: str
    flags: dict = field(default_factory=dict)
    new: object = None
    units: int = 40

    def pilot(self):
        return None if "model" in self.flags else self.table(self.units, 0)

    def dense(self):
        return (self.new or self.table)(20, 2)

    def readings(self):
        """Four units, of which the first lacks its later readings, or its last channel if it has one time."""
        table = (self.new or self.table)(4, 1).drop(columns="lab", errors="ignore").reset_index(drop=True)
        own = table.index[table["id"] == "u00"]
        if len(own) == 1:
            times = [name for name in table if not isinstance(name, str)]
            table.loc[own, times[len(times) // 2 :] or ["C"]] = np.nan
            return table
        if "rhythm" in table:  # relative time needs the record's end
            return table.drop(own[4:-1])
        times = table.loc[own, "time"].unique()
        return table.drop(own[table.loc[own, "time"].isin(times[len(times) // 2 :])])

    def check_options(self):
        return {"target": swing} if self.target is swing else {}


WEIGHTS = pd.DataFrame({"time": [0, 3], "weight": [1, 3]})
SAVED = {
    **{
        name: Saved(plain, "above:115.05", "at:1,4", {"predictor": name})
        for name in ("auto", "bayes", "linear", "ridge", "plain")
    },
    "plug-in": Saved(plain, "mean", "at:1,4", {"estimator": "plug-in"}),
    "between": Saved(days, "between:100.05:130.05", "at:03:00,15:00", DAYS),
    "logistic": Saved(plain, "logistic:0.1:115", "at:1,4"),
    "weights": Saved(plain, "mean", "at:1,4", {"weights": WEIGHTS}),
    "model": Saved(first_release("model"), "outside:-1.005:0.505", "at:1.5,6.5", MODEL),
    "model-max": Saved(first_release("model"), "max", "at:1.5,6.5", MODEL | {"noise": 0.1}),
    "scattered": Saved(
        scattered, "mean", "at:06:00,18:00", DAYS | {"grid": 6, "min_coverage": 0}, new=whole_days
    ),
    "covariates": Saved(
        first_release("covariates"), "mean", "at:1,6", {"covariate": ["age", "shift", "site"]}, units=120
    ),
    "outcome": Saved(first_release("outcome"), "mean", "at:1,6", {"outcome": "lab"}),
    "state": Saved(first_release("state"), "state:AF", "even:3", cases.SPELLS),
    "state-event": Saved(first_release("state"), "any:state:AF", "even:3", cases.SPELLS),
    "event": Saved(plain, "any:above:140.05", "at:1,4"),
    "windows": Saved(plain, "mean", "at:0..2,2x2,4..6", {"noise": 20}),
    "bins": Saved(days, "mean", "even:2", DAYS | {"grid": 4, "reading": "bin"}),
    "worn": Saved(days, "above:115.05", "even:2", DAYS | {"grid": 4, "reading": "record"}),
    "auc": Saved(doses, "auc", "at:0.5,4", LONG),
    "auc-span": Saved(doses, "auc@0..4", "at:0.5,4", LONG),
    "auc-plain": Saved(doses, "auc", "at:0,1,8", LONG | {"predictor": "plain"}),
    "night": Saved(days, "mean@21:00..06:00", "at:03:00,21:00", DAYS),
    "contrast": Saved(days, "contrast:06:00..21:00,21:00..06:00", "at:03:00,15:00", DAYS),
    "max": Saved(plain, "max", "at:1,4"),
    "window-min": Saved(days, "min:6h", "at:03:00,15:00", DAYS),
    "spreads": Saved(plain, ["sd", "cv", "quantile:0.75"], "at:0,2,5"),
    "several-targets": Saved(plain, ["mean", "below:100.05"], "at:1,4"),
    "function": Saved(plain, excess, "at:1,4"),
    "record-function": Saved(plain, swing, "at:0,2,5"),
    "two-signals": Saved(channels, ["A=mean", "B=above:12.005"], "at:0,3", CHANNELS | {"value": "A,B"}),
    "network": Saved(network, "mean", "at:A@0,C@3", LONG | {"place": "site"}),
    "one-time": Saved(one_time, "mean", "at:A,C", {"unit": "id", "place_columns": "A,B,C"}),
    "alongside": Saved(channels, "mean", "at:0,3", CHANNELS | {"value": "A", "alongside": "B"}),
    "shared-dates": Saved(stations, "mean", "at:04:00,16:00", DAYS),
}


def write_files(folder):
    for table in (doses, channels, network, scattered, stations):
        table(30, 0).to_csv(folder / f"{table.__name__}.csv", index=False)
    plain(20, 2).to_csv(folder / "dense.csv", index=False)
    rows = [f"{level:g}" for level in signal(12).ravel()]
    (folder / "column.txt").write_text("\n".join(["exported by a device", *rows]) + "\n", encoding="utf-8")
    pd.concat([doses(12, 0).assign(kind="blood"), doses(12, 1).assign(kind="urine")]).to_csv(
        folder / "specimens.csv", index=False
    )
    late = long(signal(12), stamps(12, "3h")[4:])
    late.to_csv(folder / "late.csv", index=False)


ROWS = {"skip": 1, "no_header": True, "value": "1", "step": "3h", "begin": "2024-05-01 00:00"}
SOURCES = {
    "rows": ("column.txt", "mean", ROWS | {"period": "day"}),
    "where": ("specimens.csv", "auc", LONG | {"where": ["kind=blood"], "rule": "trapezoid"}),
    "wrap": ("late.csv", "mean@00:00..12:00", LONG | {"wrap": "day"}),
    "signals": ("channels.csv", "B=max", CHANNELS | {"value": "A,B", "alongside": ["C"]}),
    "place": ("network.csv", "C=sd", LONG | {"place": "site"}),
    "place columns": ("channels.csv", "mean", CHANNELS | {"place_columns": "A,B,C"}),
}

TRIAL = {"power": 0.9, "alpha": 0.01, "subject_cost": 5, "seed": 1, "jobs": 1}
ONCE = {"splits": 1}
RESULTS = cases.RESULTS | {
    "several targets": call(
        "design", "pilot.csv", target=["mean", "max"], readings=2, leave_out=["u03"], **ONCE
    ),
    "signals": call(
        "compare", "channels.csv", target=["A=mean", "B=mean"], protocols=["even:2"], value="A,B", **CHANNELS
    ),
    "places": call(
        "design", "network.csv", target="mean", readings=2, place="site", include="C", **LONG, **ONCE
    ),
    "alongside": call(
        "compare", "channels.csv", target="mean", protocols=["even:2"], value="A", alongside="B", **CHANNELS
    ),
    "any start": call("compare", "pilot.csv", target="mean", protocols=TWO, any_start=True, **QUICK),
    "detection": call(
        "design", "pilot.csv", target="any:above:140", readings=2, criterion="detection", **ONCE
    ),
    "plain": call("compare", "doses.csv", target="auc", protocols=["at:0,1,8"], predictor="plain", **LONG),
    "reach an error": call("design", "pilot.csv", target="mean", reach_error="10%", **QUICK),
    "scattered": call(
        "compare", "scattered.csv", target="mean", protocols=["even:2"], grid=6, min_coverage=0, **DAYS
    ),
    "shared dates": call("compare", "stations.csv", target="mean", protocols=TWO, **DAYS, **ONCE),
    "a simulated target": call("compare", target="max", protocols=["even:2"], **MODEL),
    "predict several": call(
        "predict", SAMPLES / "several-targets.json", SAMPLES / "several-targets-readings.csv"
    ),
    "check": call("check", SAMPLES / "several-targets.json", "dense.csv", tolerance=5, cutoff=115, seed=1),
    "check format 1": call("check", cases.SAMPLES / "function.json", "pilot.csv"),
    "trial-size of a pilot": call(
        "trial_size", "pilot.csv", target="mean", effect="5%", protocols=TWO, pilot_noise=1, **TRIAL
    ),
    "trial-size of a model": call("trial_size", target="sd", effect=0.1, noise=0.1, **MODEL),
    "inspect places": call("inspect", "network.csv", target="mean", place="site", **LONG),
}

# The figures in these follow from a formula: the plain estimate's scores, and the trial sizes of a mean.
EXACT = {
    **{
        f"plain {target}": call("compare", "pilot.csv", target=target, protocols=["even:3"], **ONCE)
        for target in ("mean", "above:115.05", "max", "quantile:0.75", "sd", "cv")
    },
    "plain auc": RESULTS["plain"],
    "plain ratio": RESULTS["alongside"],
    "contrast on a model": call(
        "compare", target="contrast:0..4,4..8", protocols=["even:2", "at:1..3,6x2"], noise=0.2, **MODEL
    ),
    "trial on a pilot": call("trial_size", "pilot.csv", target="mean", effect="5%", **TRIAL),
    "trial on a model": call("trial_size", target="mean", effect=0.3, noise=0.5, **MODEL),
}

# The default method's scores in these are recorded.
SCORES = {name: RESULTS[name] for name in ("signals", "alongside", "shared dates", "a simulated target")}

PLAIN = cases.PLAIN | {
    "check": call("check", SAMPLES / "plug-in.json", "dense.csv"),
    "trial_size": call("trial_size", "pilot.csv", target="mean", effect=5),
}
