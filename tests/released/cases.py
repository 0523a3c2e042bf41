"""Calls that worked in the first release (commit 703f214), and the small simulated files that they read.

Files are named relative to the folder that `write_files` fills.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import obsval

HERE = Path(__file__).parent
SAMPLES = HERE.parent / "samples" / "format-1"


def signal(units, times=8, seed=0):
    """Skewed readings. NumPy keeps this generator's stream the same in every version."""
    random = np.random.RandomState(seed)
    lags = np.abs(np.subtract.outer(np.arange(times), np.arange(times)))
    latent = random.standard_normal((units, times)) @ np.linalg.cholesky(0.2 + 0.8 * np.exp(-lags / 3)).T
    return np.exp(4.7 + 0.25 * latent + 0.1 * np.sin(np.arange(times))).round(1)


def names(count):
    return [f"u{number:02d}" for number in range(count)]


def wide(values, **columns):
    return pd.DataFrame(values).assign(**columns).set_axis(names(len(values))).reset_index(names="id")


def long(values, stamps):
    units, times = values.shape
    return pd.DataFrame(
        {"id": np.repeat(names(units), times), "time": np.tile(stamps, units), "level": values.ravel()}
    )


def episodes(values):
    table = long(values, np.arange(values.shape[1]) * 10).rename(columns={"time": "from"})
    table = table.assign(to=table["from"] + 10, rhythm=np.where(table["level"] > 115, "AF", "N"))
    return table.dropna().drop(columns="level")


def write_files(folder):
    values, ids, number = signal(30), names(30), np.arange(30)
    marked = values.astype(object)
    marked[0, 1], marked[1, 2], marked[2, 3], marked[3, 4], marked[4, :3] = -200, "-x", "HI", "-LO", None
    stamps = pd.date_range("2024-03-02 07:00", periods=16, freq="3h", tz="Europe/Madrid")
    days = long(signal(15, 16), stamps.tz_convert("UTC").strftime("%d/%m/%Y %H:%M+00:00"))
    spells = episodes(values)
    many = signal(200, 4)
    tables = {
        "pilot": wide(values),
        "large": wide(many),
        "marked": wide(marked),
        "facts": pd.DataFrame(
            {
                "id": ids,
                "person": [f"p{one // 2}" for one in number],
                "site": np.where(number < 16, "north", "south"),
                "age": 40 + number * 7 % 23,
                "lab": values.mean(axis=1) + number % 3,
            }
        ),
        "weights": pd.DataFrame({"time": [0, 4], "weight": [1, 3]}),
        "episodes": spells[spells["rhythm"] == "AF"],
        "records": pd.DataFrame({"id": ids, "from": 0, "to": 80}),
        "sparse": long(many[:, [1]], [1.5]).assign(average=many.mean(axis=1)),
        "catalogue": pd.DataFrame(
            {"time": [1, 3, 5, 6], "noise": [0.4, 0.1, 0.2, 0.3], "cost": [1, 2, 1, 1]}
        ),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    twice = pd.concat([days, days.assign(level=days["level"] + 2)])
    twice.to_csv(folder / "days.csv", index=False, sep=";", decimal=",")
    with pd.ExcelWriter(folder / "doses.xlsx") as book:
        tables["facts"].to_excel(book, sheet_name="facts", index=False)
        doses = long(values, 30 + 60 * np.arange(8)).assign(dose=30)
        doses.to_excel(book, sheet_name="levels", index=False)
    np.savetxt(folder / "four.csv", np.exp(-np.abs(np.subtract.outer(range(4), range(4)))), delimiter=",")


@dataclass
class Call:
    function: str
    arguments: tuple
    keywords: dict

    def run(self, **more):
        return getattr(obsval, self.function)(*self.arguments, **self.keywords | more)

    def words(self):
        """The same call as a command."""
        words = [self.function.replace("_", "-"), *self.arguments]
        for name, given in self.keywords.items():
            flag = "--" + {"protocols": "protocol", "alternatives": "alternative"}.get(name, name)
            for one in given if isinstance(given, list) else [] if given is False else [given]:
                words += [flag.replace("_", "-"), *([] if one is True else [one])]
        return words


def call(function, *arguments, **keywords):
    return Call(function, arguments, keywords)


LONG = {"unit": "id", "time": "time", "value": "level"}
SPELLS = {"unit": "id", "start": "from", "end": "to", "value": "rhythm", "relative": True, "grid": 8}
MARKS = {"missing": ["-200", "-x"], "replace": ["HI=200", "-LO=50"]}
MODEL = {"model": "ou:tau=2", "horizon": 8, "grid": 8}
QUICK = {"estimator": "plug-in", "predictor": "ridge", "splits": 1}

# Between them, these use every flag for reading data: the file, a target and the flags.
SOURCES = {
    "marks": ("marked.csv", "mean", MARKS | {"weights": "weights.csv", "min_coverage": 0.6}),
    "facts": (
        "pilot.csv",
        "mean",
        {"units_table": "facts.csv", "subject": "person", "outcome": "lab"}
        | {"stratify": "site", "covariate": ["age", "site"]},
    ),
    "days": (
        "days.csv",
        "mean",
        LONG
        | {"period": "day", "period_start": "04:00", "timezone": "Europe/Madrid", "date_order": "dmy"}
        | {"decimal": "comma", "stamp": "end", "step": "3h", "replicates": True, "grid": 4, "reading": "bin"},
    ),
    "episodes": (
        "episodes.csv",
        "state:AF",
        SPELLS | {"records": "records.csv", "otherwise": "N", "close_gaps": True},
    ),
    "workbook": ("doses.xlsx", "mean", LONG | {"sheet": "levels", "since": "dose", "time_unit": "min"}),
}
MODELS = {
    "kernel": MODEL | {"weights": "weights.csv"},
    "matrix": {"covariance": "four.csv", "horizon": 8},
}
# The least that each analysis needs beside a source and a target.
ANALYSES = {
    "inspect": {},
    "compare": {"protocols": ["even:2"]},
    "design": {"readings": 2},
    "pilot_size": {"readings": 2, "resolution": 0.1},
    "identify": {"realised": "block:2", "alternative": "even:2"},
}

FIT = {"noise": 30.0, "pilot_noise": 10.0, "estimator": "plug-in", "floor": 2, "predictor": "linear"}
FIT |= {"folds_by": "subject", "weighting": "unit", "splits": 1, "seed": 3, "jobs": 1}
FIGURES = {"tolerance": 5, "cutoff": 115, "resamples": 20, "jitter": "1", "miss_rate": 0.1}
SUBJECTS = MARKS | {"units_table": "facts.csv", "subject": "person"}
# Between them, these use every keyword that limits a search. The times of both sources are about 0 to 7.
SPACES = {
    "spans": {"allow": ["0..3", "4..7"], "forbid": ["2.9..3.6", "5.9..6.6"], "min_gap": "2"},
    "quotas": {"include": ["0.5"], "count": ["0..4=2", "4..7=..1"]},
    "kinds": {"width": ["0", "2"], "repeats": ["1", "2"], "no_overlap": True},
    "variants": {"candidates": "even:4", "variant": ["noise=0.1", "repeats=2,cost=3"], "one_per_time": True},
    "catalogue": {"catalogue": "catalogue.csv"},
    "slide": {"slide": "block:2"},
}
TWO = ["even:3", "block:3"]
ALL_IDENTIFY = {"ladder": True, "extra_reading": True, "assume": "stationary", "seed": 1, "jobs": 1}

# The JSON fields, attributes and table of each of these are recorded.
RESULTS = {
    "compare a pilot": call(
        "compare", "marked.csv", target="mean", protocols=["even:3", "at:0..2"], **SUBJECTS, **FIT, **FIGURES
    ),
    "compare far apart": call(
        "compare", "large.csv", target="mean", protocols=["even:3", "at:0"], resamples=20, **QUICK
    ),
    "compare a model": call(
        "compare", target="above:0", protocols=TWO, **MODEL, noise=0.2, jitter="1", miss_rate=0.1
    ),
    "design on a pilot": call(
        "design", "marked.csv", target="mean", readings=2, **SUBJECTS, **FIT, **FIGURES
    ),
    "design on a model": call("design", target="mean", budget=2, search="exact", time_limit=60, **MODEL),
    "design to reach": call("design", "pilot.csv", target="mean", reach=0.7, **QUICK),
    "predict": call("predict", SAMPLES / "threshold.json", SAMPLES / "threshold-readings.csv", within="2h"),
    "pilot-size of a pilot": call(
        "pilot_size", "pilot.csv", target="mean", readings=2, resolution=0.05, allow=["0..3", "5..7"], **FIT
    ),
    "pilot-size of a model": call("pilot_size", target="mean", readings=2, resolution=0.05, **MODEL, **QUICK),
    "identify a model": call(
        "identify",
        covariance="four.csv",
        target="mean",
        realised="at:0",
        alternatives=["at:1,2", "at:1"],
        **ALL_IDENTIFY,
    ),
    "identify a table": call(
        "identify",
        "sparse.csv",
        **LONG,
        outcome="average",
        horizon=4,
        grid=4,
        target="mean",
        alternatives=["even:2"],
        noise=2,
        pilot_noise=1,
        **ALL_IDENTIFY | {"assume": "equal-variance", "extra_reading": False},
    ),
    "inspect numbers": call("inspect", "marked.csv", target="above:115", covariate=["age"], **SUBJECTS),
    "inspect replicates": call("inspect", "days.csv", **SOURCES["days"][2]),
    "inspect states": call("inspect", "episodes.csv", **SOURCES["episodes"][2]),
    "reproduce": call("reproduce", "identification", quick=True, data=".", seed=1, jobs=1),
}

# Each protocol's model value and held-out R² in these are recorded.
SCORES = {
    "mean": call("compare", "pilot.csv", target="mean", protocols=TWO),
    # No reading equals this level: the release let rounding decide the side of one that does.
    "threshold": call("compare", "pilot.csv", target="above:115.05", protocols=TWO, seed=1, splits=1),
    "the paper's fit": call("compare", "pilot.csv", target="above:115", protocols=TWO, **QUICK),
    "every option": call("compare", "marked.csv", target="mean", protocols=TWO, **SUBJECTS, **FIT),
    **{
        f"model, {target}": call(
            "compare", target=target, protocols=[*TWO, "at:1..3,6x2"], noise=0.2, **MODEL
        )
        for target in ("mean", "above:0.5", "below:-1", "between:-1:1", "outside:0:1", "logistic:2:0.5")
    },
}
# The model value of the searched protocol in each of these is recorded.
SEARCHES = {
    name: call("design", target="mean", readings=2, noise=0.3, **MODEL, **keywords)
    for name, keywords in (
        SPACES
        | {"forward": {"search": "forward"}, "no swaps": {"max_swaps": 0}}
        | {"criterion": {"criterion": "mutual-information", "search": "exact"}}
    ).items()
}

# A plain call of each function, to which keywords are added that should change nothing.
PLAIN = {
    "read": call("read", "pilot.csv"),
    "calibrate": call("calibrate", "pilot.csv"),
    "predict": call("predict", SAMPLES / "windows.json", SAMPLES / "windows-readings.csv"),
    **{name: call(name, "pilot.csv", target="mean", **needed) for name, needed in ANALYSES.items()},
}


def excess(level):
    return np.maximum(level - 120, 0)


def saved_source(name, units=40, seed=0, missed=False):
    """The table behind a saved sample, and its flags. With `missed`, the first unit has its first half only."""
    values, number = signal(units, 12 if name == "threshold" else 8, seed), np.arange(units)
    columns, flags = {}, {}
    if name == "model":
        values = ((values - 110) / 30).round(2)
    if name == "outcome":
        columns, flags = (
            {"lab": (2 + values.mean(axis=1) / 30 + number % 3 / 10).round(2)},
            {"outcome": "lab"},
        )
    if name == "covariates":
        # The two shifts vary at opposite times, so that each gets a predictor of its own.
        night = number % 2 == 1
        spread = np.where(night[:, None] == (np.arange(8) < 4), 1.5, 0.2)
        age = 30 + number * 7 % 41
        values = (90 + age[:, None] / 2 + (values - 110) * spread).round(1)
        columns = {
            "age": age,
            "shift": np.where(night, "night", "day"),
            "site": np.array([*"abc"])[number % 3],
        }
        flags = {"covariate": list(columns)}
    if missed:
        values[0, 5 if name == "threshold" else 4 :] = np.nan
    if name == "threshold":
        stamps = pd.date_range("2024-05-01", periods=12, freq="2h").strftime("%Y-%m-%d %H:%M")
        return long(values, stamps).dropna(), LONG | {"period": "day"}
    if name == "state":
        if missed:
            values[0, -1] = 100  # relative time needs the record's end
        return episodes(values), SPELLS
    table = wide(values, **columns)
    return (
        table.rename(columns={time: time + 0.5 for time in range(8)}) if name == "model" else table
    ), flags


# The target and the protocol of each saved sample.
SAVED = {
    "threshold": ("above:120", "at:02:00,10:00,18:00"),
    "state": ("state:AF", "even:3"),
    "windows": ("mean", "at:0..3,3x2,5..7"),
    "covariates": ("mean", "at:1,6"),
    "function": (excess, "at:1,3,6"),
    "outcome": ("mean", "at:1,3,6"),
    "model": ("between:-1:0.5", "at:1.5,3.5,6.5"),
}
