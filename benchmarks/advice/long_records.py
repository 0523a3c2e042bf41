"""Daily records of 56 days, real and simulated, from which pilots are cut."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DAYS = 56
_SIMULATED_UNITS = 6000
_FIRST_MONDAY = np.datetime64("2001-01-01")


class LongRecords(NamedTuple):
    name: str
    values: np.ndarray  # (m, DAYS), NaN where missing
    dates: np.ndarray  # (m,), of the first days
    clusters: np.ndarray  # (m,); records of different clusters are nearly independent


def _cut(name: str, table: pd.DataFrame, by_date: bool) -> LongRecords:
    """Each column of a daily table in stretches. These begin a day later each time, and so on every weekday."""
    values = []
    dates = []
    clusters = []
    for column, series in table.asfreq("D").items():
        series = series if by_date else series.loc[series.first_valid_index() :]
        for first in range(0, len(series) - DAYS + 1, DAYS + 1):
            stretch = series.iloc[first : first + DAYS]
            if stretch.notna().mean() >= 0.8:
                values.append(stretch.to_numpy(float))
                dates.append(stretch.index[0])
                clusters.append(first if by_date else column)
    return LongRecords(name, np.array(values), np.array(dates, "datetime64[D]"), np.array(clusters))


def _dated(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, parse_dates=["date"])


def developed_on(data: Path) -> Iterator[LongRecords]:
    """The real signals on which the method's few constants were chosen."""
    yield from _wearables(data, ["steps", "resting_hr"])
    yield _cut("wind", _dated(data / "wind" / "wind.csv").set_index("date"), True)
    yield from _air(data, ["PM2.5", "NO2", "O3"])
    yield from _river(data, ["nitrate", "phosphorus"])


def kept_apart(data: Path) -> Iterator[LongRecords]:
    """Those that were first scored once the method was fixed."""
    yield from _wearables(data, ["minutesAsleep"])
    steps = _dated(data / "wearables" / "lifesnaps-daily.csv").pivot(
        index="date", columns="id", values="steps"
    )
    yield _cut("days over 10,000 steps", (steps > 10_000).where(steps.notna()).astype(float), False)
    yield from _air(data, ["PM10", "SO2", "CO"])
    yield from _river(data, ["flow", "solids", "soluble_phosphorus", "chloride", "kjeldahl_nitrogen"])
    traffic = pd.read_csv(data / "traffic" / "Metro_Interstate_Traffic_Volume.csv", parse_dates=["date_time"])
    hourly = traffic.drop_duplicates("date_time").set_index("date_time")
    for column in ("traffic_volume", "clouds_all"):
        days = hourly[column].resample("D")
        yield _cut(column, days.mean().where(days.count() >= 18).to_frame(), True)


def _wearables(data: Path, columns: list[str]) -> Iterator[LongRecords]:
    table = _dated(data / "wearables" / "lifesnaps-daily.csv")
    return (_cut(one, table.pivot(index="date", columns="id", values=one), False) for one in columns)


def _air(data: Path, columns: list[str]) -> Iterator[LongRecords]:
    table = _dated(data / "air-daily" / "beijing-daily.csv")
    return (_cut(one, table.pivot(index="date", columns="station", values=one), True) for one in columns)


def _river(data: Path, columns: list[str]) -> Iterator[LongRecords]:
    table = _dated(data / "river" / "maumee-daily.csv").set_index("date")
    return (_cut(f"river {one}", table[[one]], True) for one in columns)


def simulated(seed: int = 0) -> Iterator[LongRecords]:
    """People with a level of their own, who start on any weekday. The first two have independent days."""
    random = np.random.default_rng(seed)
    shape = (_SIMULATED_UNITS, DAYS)
    starts = random.integers(0, 7 * 200, shape[0])
    is_weekend = (starts[:, None] + np.arange(DAYS)) % 7 >= 5

    turn = 2 * np.pi * np.arange(DAYS) / 7

    def each() -> np.ndarray:
        return random.standard_normal((shape[0], 1))

    def fading(days: float) -> np.ndarray:
        lags = np.abs(np.arange(DAYS)[:, None] - np.arange(DAYS))
        return random.standard_normal(shape) @ np.linalg.cholesky(np.exp(-lags / days)).T

    def new() -> np.ndarray:
        return random.standard_normal(shape)

    signals = {
        "independent": each() + new(),
        "independent, skewed": np.exp(0.4 * each() + 0.4 * new()),
        "fading in 2 days": each() + fading(2),
        "fading in 5 days, noisy": each() + 0.7 * fading(5) + 0.7 * new(),
        "drifting over 20 days": each() + 0.7 * fading(20) + 0.7 * new(),
        "two time scales, skewed": np.exp(
            0.3 * (each() + 0.7 * fading(1.5) + 0.6 * fading(30) + 0.4 * new())
        ),
        "own weekends": each() + (0.8 + 0.8 * each()) * is_weekend + 0.5 * fading(4) + 0.7 * new(),
        "own weekly wave": each()
        + 0.6 * (each() * np.cos(turn) + each() * np.sin(turn))
        + 0.5 * fading(4)
        + 0.7 * new(),
        "random walk": 2 * each() + 0.25 * new().cumsum(axis=1) + 0.4 * new(),
    }
    for name, values in signals.items():
        yield LongRecords(name, values, _FIRST_MONDAY + starts, np.arange(shape[0]))
