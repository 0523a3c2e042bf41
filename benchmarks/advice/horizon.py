"""Pilots of 7 and 14 days, cut from records of 56: the promised error against the true one, and the cost of a year."""

import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

import obsval
from benchmarks.advice.long_records import DAYS, LongRecords, developed_on, kept_apart, simulated
from benchmarks.advice.table import show

PILOTS = (7, 14)
PROTOCOLS = {
    "first week": np.arange(7),
    "middle week": np.arange(24, 31),
    "three days": np.arange(26, 29),
    "seven spread days": np.arange(4, DAYS, 8),
}
WEEKS = ["first week", "middle week"]
_SUBJECTS = 60
_REPEATS = 8
_PRECISE = 0.08  # the standard error of the true RMSE's logarithm
_COLUMNS = {"unit": "unit", "time": "date", "value": "x", "target": "mean"}


def truth(records: LongRecords, days: np.ndarray) -> tuple[float, float]:
    """The plain mean's RMSE in the records that have those days, and its logarithm's standard error over clusters."""
    squares = (records.values[:, days].mean(axis=1) - np.nanmean(records.values, axis=1)) ** 2
    is_known = ~np.isnan(squares)
    relative = squares[is_known] / squares[is_known].mean() - 1
    by_cluster = np.bincount(np.unique(records.clusters[is_known], return_inverse=True)[1], relative)
    return float(np.sqrt(squares[is_known].mean())), float(np.linalg.norm(by_cluster) / is_known.sum() / 2)


def as_table(records: LongRecords, units: np.ndarray, first: int, length: int) -> pd.DataFrame:
    days = np.arange(first, first + length)
    table = {
        "unit": np.repeat(units, length),
        "date": (records.dates[units, None] + days).ravel(),
        "x": records.values[np.ix_(units, days)].ravel(),
    }
    return pd.DataFrame(table).dropna()


def compared(table: pd.DataFrame) -> obsval.Comparison:
    protocols = [[24.0 * day for day in days] for days in PROTOCOLS.values()]
    return obsval.compare(table, horizon=f"{DAYS}d", protocols=protocols, **_COLUMNS)


def cases(signals: Iterable[LongRecords], subjects: int | None = None) -> Iterator[dict]:
    """A real signal gives pilots from days 1, 15, 29 and 43 of all its records; a simulated one, from new subjects."""
    for records in signals:
        truths = [truth(records, days) for days in PROTOCOLS.values()]
        if subjects is None:
            cuts = [(np.arange(len(records.values)), first) for first in range(0, DAYS, 14)]
        else:
            cuts = [(subjects * repeat + np.arange(subjects), 0) for repeat in range(_REPEATS)]
        for length in PILOTS:
            for units, first in cuts:
                result = compared(as_table(records, units, first, length))
                for name, row, (true, doubt) in zip(PROTOCOLS, result.protocols, truths, strict=True):
                    known = {
                        "signal": records.name,
                        "pilot": length,
                        "protocol": name,
                        "true": true,
                        "doubt": doubt,
                    }
                    yield known | vars(row.plain_error)


def summary(rows: pd.DataFrame) -> pd.Series:
    own = np.log(rows["rmse"] / rows["true"])
    formula = np.log(rows["spearman_brown"] / rows["true"])
    is_precise = rows["doubt"] < _PRECISE
    margin = np.exp(rows["doubt"])
    figures = {
        "promised / true": np.exp(own.mean()),
        "Spearman–Brown / true": np.exp(formula.mean()),
        "log error": np.sqrt((own[is_precise] ** 2).mean()),
        "Spearman–Brown's": np.sqrt((formula[is_precise] ** 2).mean()),
        "range holds": rows["true"].between(rows["low"], rows["high"]).mean(),
        "or comes within its standard error": (
            (rows["true"] * margin >= rows["low"]) & (rows["true"] / margin <= rows["high"])
        ).mean(),
        "truth above it": (rows["true"] > rows["high"]).mean(),
        "ratio of ends": (rows["high"] / rows["low"]).median(),
    }
    return pd.Series(figures)


def summarised(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    parts = {", ".join(map(str, key)): summary(part) for key, part in rows.groupby(by, sort=False)}
    return pd.DataFrame(parts | {"all": summary(rows)}).T


def agreement() -> pd.DataFrame:
    """With Spearman–Brown, where days are independent."""
    found = {}
    for subjects in (_SUBJECTS, 200):
        signals = (one for one in simulated(2) if one.name.startswith("independent"))
        rows = pd.DataFrame(cases(signals, subjects))
        for length, part in rows.groupby("pilot"):
            ratio = part["rmse"] / part["spearman_brown"]
            found[f"{subjects} subjects, {length} days"] = {
                "median ratio": ratio.median(),
                "highest": ratio.max(),
                "within 15%": ratio.between(0.85, 1.15).mean(),
            }
    return pd.DataFrame(found).T


def halving() -> pd.DataFrame:
    """The logarithm of the ratio of the range's ends, in the pilot that was advised over that in the first."""
    found = {}
    for records in simulated(3):
        ratios = []
        for repeat in range(3):
            table = as_table(records, _SUBJECTS * repeat + np.arange(_SUBJECTS), 0, 7)
            run = partial(obsval.compare, horizon=f"{DAYS}d", protocols="block:7", **_COLUMNS)
            first = run(table)
            if advised := first.to_dict()["horizon"]["longer_pilot"]:
                units = 1000 * (repeat + 1) + np.arange(advised["subjects"])
                errors = [
                    one.protocols[0].plain_error
                    for one in (run(as_table(records, units, 0, advised["days"])), first)
                ]
                ratios.append(np.divide(*(np.log(one.high / one.low) for one in errors)))
        found[records.name] = {"width after / before": np.median(ratios) if ratios else np.nan}
    return pd.DataFrame(found).T


def new_units(signals: Iterable[LongRecords]) -> pd.DataFrame:
    """A week's pilot of half the clusters, and the saved estimate from a week of the others."""
    found = {}
    for records in signals:
        is_pilot = np.unique(records.clusters, return_inverse=True)[1] % 2 == 0
        pilot = as_table(records, np.flatnonzero(is_pilot)[:200], 14, 7)
        result = obsval.compare(pilot, horizon=f"{DAYS}d", protocols="block:7", **_COLUMNS)
        check = obsval.check(result, as_table(records, np.flatnonzero(~is_pilot)[:1000], 0, DAYS))
        found[records.name] = {
            "covered": check.coverage,
            "RMSE / promised": check.held_out.rmse / result.fitted.first.promise.rmse,
        }
    frame = pd.DataFrame(found).T
    frame.loc["mean"] = frame.mean()
    return frame


def costs() -> pd.DataFrame:
    """Processor seconds for a week of 60 people, with every table worked out; the least of three runs."""
    random = np.random.default_rng(0)
    shapes = {
        "daily": (1, {}),
        "hourly": (24, {}),
        "five minutes, whole days": (288, {"reading": "record", "grid": 7, "target": "above:0"}),
    }
    found = {}
    for name, (per_day, options) in shapes.items():
        days = random.standard_normal((_SUBJECTS, 1)) + random.standard_normal((_SUBJECTS, 7))
        values = np.repeat(days, per_day, axis=1) + random.standard_normal((_SUBJECTS, 7 * per_day))
        times = pd.date_range("2024-01-01", periods=7 * per_day, freq=pd.Timedelta(days=1) / per_day)
        table = pd.DataFrame(
            {
                "unit": np.repeat(np.arange(_SUBJECTS), len(times)),
                "date": np.tile(times, _SUBJECTS),
                "x": values.ravel(),
            }
        )
        asked = _COLUMNS | {"period": "7d"} | options
        for run in (
            partial(obsval.compare, protocols=["block:3", "even:3"]),
            partial(obsval.design, readings=3),
        ):
            own, week, year = (
                _seconds(partial(run, table, horizon=one, **asked)) for one in (None, "7d", "365d")
            )
            found[f"{run.func.__name__}, {name}"] = {
                "no horizon": own,
                "7 days": week,
                "a year": year,
                "year / none": year / own,
                "year / 7 days": year / week,
            }
    return pd.DataFrame(found).T


def _seconds(run: partial) -> float:
    spent = []
    for _ in range(3):
        began = time.process_time()
        str(run())
        spent.append(time.process_time() - began)
    return min(spent)


def run(options: Namespace) -> None:
    parts = {
        "real, developed on": cases(developed_on(options.data)),
        "real, kept apart": cases(kept_apart(options.data)),
        "simulated": cases(simulated(1), _SUBJECTS),
    }
    rows = pd.concat(pd.DataFrame(part).assign(kind=kind) for kind, part in parts.items())
    weeks = rows[rows["protocol"].isin(WEEKS)]
    show("The error of a week's mean, as an estimate of 56 days'", summarised(weeks, ["kind", "pilot"]), 2)
    show("The same by signal", summarised(weeks, ["signal"]), 2)
    show("By protocol", summarised(rows, ["protocol"]), 2)
    show("Independent days: the promised error over Spearman–Brown's", agreement(), 2)
    show("The pilot that should halve the range", halving(), 2)
    show(
        "Intervals on new units",
        new_units([*developed_on(options.data), *kept_apart(options.data), *simulated(1)]),
        2,
    )
    show("The cost of a year", costs(), 2)
