"""A river's annual load from 12 samples, even or paced by the flow, on years that were left out of all fitting."""

import time
from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.table import show

DEVELOPED_ON = ["phosphorus", "nitrate"]
OTHERS = ["solids", "soluble_phosphorus", "chloride", "kjeldahl_nitrogen"]
LAYOUT = {"time": "date", "value": "C", "period": "year"}
LOAD = {"alongside": "flow", "target": "auc(C * flow)"}
FOLDS = 5
FEWEST_DAYS = 300
DAYS = np.arange(365)


def years_of(table: pd.DataFrame, substance: str) -> pd.DataFrame:
    """The days that have both values, in the years that have enough of them. `day` counts from 0."""
    days = table[["date", "flow"]].assign(C=table[substance]).dropna()
    dates = days["date"].dt
    days = days.assign(year=dates.year, day=dates.dayofyear - 1 - (dates.is_leap_year & (dates.month > 2)))
    days = days[(dates.month != 2) | (dates.day != 29)]
    return days[days.groupby("year")["day"].transform("size") >= FEWEST_DAYS]


def monthly(year: pd.DataFrame) -> np.ndarray:
    """The recorded day that is nearest the middle of each month."""
    nearest = np.abs(year["day"].to_numpy()[:, None] - (np.arange(12) + 0.5) * 365 / 12).argmin(axis=0)
    return np.isin(np.arange(len(year)), nearest)


def paced(year: pd.DataFrame, every: float) -> np.ndarray:
    return np.diff(np.floor(year["flow"].cumsum() / every + 0.5), prepend=0) > 0


def usual_estimates(year: pd.DataFrame) -> dict[str, float]:
    read = year[monthly(year)]
    hours = 24 * 365
    return {
        "truth": hours * (year["C"] * year["flow"]).mean(),
        "interpolation": hours * (np.interp(year["day"], read["day"], read["C"]) * year["flow"]).mean(),
        "ratio": hours * np.average(read["C"], weights=read["flow"]) * year["flow"].mean(),
    }


def left_out(days: pd.DataFrame, pilot_years: np.ndarray, new_years: np.ndarray) -> pd.DataFrame:
    """Each new year's estimates, from its flow and the protocol's samples alone."""
    columns = ["date", "flow", "C"]
    study = obsval.prepare(days.loc[days["year"].isin(pilot_years), columns], **LAYOUT, **LOAD, jobs=1)
    years = [days[days["year"] == year] for year in new_years]
    found = pd.DataFrame(map(usual_estimates, years))
    for name, protocol in (("even", "even:12"), ("paced", "paced:flow:12")):
        result = study.compare(protocols=protocol)
        pace = result[protocol].pace
        new = [
            one.assign(C=one["C"].where(paced(one, pace.every) if pace else monthly(one))) for one in years
        ]
        estimates = obsval.predict(result, pd.concat(new)[columns], as_taken=True).to_frame()
        found[name] = estimates["estimate"]
        found[f"{name} covered"] = found["truth"].between(estimates["low"], estimates["high"])
    return found


def scores(table: pd.DataFrame, substance: str, pilot_size: int | None) -> dict[str, float]:
    """Each block of years is left out in turn. A smaller pilot is spread evenly over the other years."""
    days = years_of(table, substance)
    years = days["year"].unique()
    parts = []
    for new in np.array_split(years, FOLDS):
        others = np.setdiff1d(years, new)
        kept = np.linspace(0, len(others) - 1, pilot_size or len(others)).round().astype(int)
        parts.append(left_out(days, others[kept], new))
    found = pd.concat(parts)
    errors = found[["interpolation", "ratio", "even", "paced"]].sub(found["truth"], axis=0)
    rmse = np.sqrt((errors**2).mean())
    usual = min(rmse["interpolation"], rmse["ratio"])
    return {
        "usual RMSE / mean load": usual / found["truth"].mean(),
        "even / usual": rmse["even"] / usual,
        "paced / usual": rmse["paced"] / usual,
        "even covered": found["even covered"].mean(),
        "paced covered": found["paced covered"].mean(),
    }


def seconds(days: pd.DataFrame, **options: str) -> float:
    """The least processor time of two validated designs."""
    times = []
    for _ in range(2):
        start = time.process_time()
        obsval.design(days[["date", "flow", "C"]], **LAYOUT, readings=12, jobs=1, **options)
        times.append(time.process_time() - start)
    return min(times)


def run(options: Namespace) -> None:
    table = pd.read_csv(options.data / "river" / "maumee-daily.csv", parse_dates=["date"])
    substances = DEVELOPED_ON + OTHERS
    for title, size in (("all the other years", None), ("15 years", 15)):
        rows = Parallel(options.jobs)(delayed(scores)(table, name, size) for name in substances)
        frame = pd.DataFrame(rows, substances)
        means = frame.mean().where(frame.columns.str.contains("covered"), np.exp(np.log(frame).mean()))
        frame.loc["all (geometric mean of ratios)"] = means
        show(f"An annual load from 12 samples, with a pilot of {title}", frame, 2)
    days = years_of(table, "phosphorus")
    times = {"the mean alone": seconds(days, target="mean"), "the load": seconds(days, **LOAD)}
    show(f"A design on {days['year'].nunique()} years of days", pd.Series(times).to_frame("seconds"), 1)
