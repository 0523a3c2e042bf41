"""A simulated pilot for each main field, with the question that is usually asked of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]
Random: TypeAlias = np.random.Generator


@dataclass(frozen=True)
class Example:
    title: str
    about: str
    simulate: Callable[[Random], "pd.DataFrame"]
    reading: dict[str, str | bool]
    question: dict[str, str]

    def described(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "simulate"}

    def csv(self) -> str:
        return str(self.simulate(np.random.default_rng(0)).to_csv(index=False))


def _drift(random: Random, units: int, times: Floats, scale: float) -> Floats:
    """Standard normal, with the correlation exp(−lag / scale); shape (units, times)."""
    factor = np.linalg.cholesky(np.exp(-np.abs(times[:, None] - times) / scale))
    return random.standard_normal((units, len(times))) @ factor.T


def _bump(times: Floats, centre: Floats | float, width: float) -> Floats:
    return np.exp(-(((times - centre) / width) ** 2) / 2)


def _table(times: Any, unit: str | None = None, **signals: Floats) -> "pd.DataFrame":
    """A long table of signals whose shape is (units, times). Without `unit`, they are one series."""
    import pandas as pd

    units, size = next(iter(signals.values())).shape
    columns = {name: values.ravel() for name, values in signals.items()}
    if unit is None:
        return pd.DataFrame({"time": times, **columns})
    names = np.repeat([f"sim-{number:03d}" for number in range(1, units + 1)], size)
    return pd.DataFrame({unit: names, "time": np.tile(times, units), **columns})


def _clock(hours: Floats) -> list[str]:
    return [f"{int(hour):02d}:{round(60 * (hour % 1)):02d}" for hour in hours]


def _glucose(random: Random) -> "pd.DataFrame":
    people = 120
    hours = np.arange(96) / 4
    peaks = np.array([8.5, 13.5, 20.0])[:, None] + random.normal(0, 0.35, (people, 3, 1))
    sizes = 0.3 * random.lognormal(0, 0.25, (people, 1, 1)) * random.lognormal(0, 0.4, (people, 3, 1))
    meals = (sizes * _bump(hours, peaks, 1.1)).sum(axis=1)
    level = random.normal(np.log(112), 0.1, (people, 1))
    glucose = np.exp(level + meals + 0.085 * _drift(random, people, hours, 5))
    return _table(_clock(hours), "person", glucose=glucose.round().astype(int))


def _pressure(random: Random) -> "pd.DataFrame":
    people = 100
    hours = np.arange(48) / 2
    night = _bump((hours + 9) % 24, 12, 2.6)
    shared = random.normal(0, 11, (people, 1)) - random.normal(16, 7, (people, 1)) * night
    shared += 7 * _drift(random, people, hours, 2.5)
    systolic = 136 + shared + random.normal(0, 4, shared.shape)
    diastolic = 83 + 0.55 * shared + random.normal(0, 5, (people, 1)) + random.normal(0, 3, shared.shape)
    return _table(
        _clock(hours), "person", SBP=systolic.round().astype(int), DBP=diastolic.round().astype(int)
    )


def _drug(random: Random) -> "pd.DataFrame":
    patients = 60
    hours = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12])
    uptake = 0.6 + random.lognormal(0, 0.5, (patients, 1))
    loss = random.lognormal(np.log(0.17), 0.3, (patients, 1))
    size = random.lognormal(np.log(24), 0.25, (patients, 1)) * uptake / (uptake - loss)
    level = size * (np.exp(-loss * hours) - np.exp(-uptake * hours) + 0.25 * np.exp(-loss * (hours + 12)))
    return _table(hours, "patient", concentration=(level * random.lognormal(0, 0.07, level.shape)).round(2))


def _ozone(random: Random) -> "pd.DataFrame":
    days = 240
    hours = np.arange(24.0)
    sun = np.exp(0.4 * _drift(random, 1, np.arange(days, dtype=float), 2)).T
    background = 38 * np.exp(0.35 * _drift(random, days, hours, 9))
    afternoon = 55 * sun * _bump(hours, random.normal(15, 0.8, (days, 1)), 3.2)
    times = np.datetime64("2024-03-01T00:00") + np.arange(24 * days) * np.timedelta64(1, "h")
    return _table(times, ozone=(background + afternoon).round(1))


def _river(random: Random) -> "pd.DataFrame":
    dates = np.arange("1995-01-01", "2025-01-01", dtype="datetime64[D]")
    season = np.cos(2 * np.pi * (np.arange(len(dates)) / 365.25 - 0.2))

    def memory(days: float) -> Floats:
        past = np.exp(-np.arange(10 * days) / days)
        return np.convolve(random.standard_normal(len(dates)), past / np.linalg.norm(past))[: len(dates)]

    wetness = 0.6 * season + 0.7 * memory(8) + 0.25 * memory(200)
    phosphorus = 0.15 * np.exp(0.35 * wetness + 0.2 * memory(12) + 0.15 * memory(300))
    return _table(dates, flow=(40 * np.exp(wetness)).round(1)[None], phosphorus=phosphorus.round(3)[None])


def _steps(random: Random) -> "pd.DataFrame":
    people = 90
    days = np.arange(14.0)
    weekend = random.normal(-0.15, 0.25, (people, 1)) * (days % 7 >= 5)
    level = random.normal(np.log(7500), 0.3, (people, 1)) + weekend + 0.15 * _drift(random, people, days, 5)
    steps = np.exp(level + random.normal(0, 0.22, level.shape))
    return _table(np.arange(1, 15), "person", steps=steps.round().astype(int))


def _sleep(random: Random) -> "pd.DataFrame":
    people = 100
    minutes = np.arange(0.0, 480, 10)
    cycle = np.cos(2 * np.pi * minutes / random.normal(95, 7, (people, 1)))
    lightness = 0.8 * cycle * (minutes > 45) + minutes / 400 + random.normal(0, 0.45, (people, 1))
    lightness += 0.6 * _drift(random, people, minutes, 40)
    stages = np.array(["deep", "light", "REM"])[np.digitize(lightness, [-0.3, 1.3])]
    return _table(minutes.astype(int), "person", stage=stages)


def _mornings(random: Random) -> "pd.DataFrame":
    people = 400
    hours = np.arange(12) * 2.0 + 1
    days = 110 + 20 * _drift(random, people, hours, 8)
    read = [3, 4, 5]
    means = np.repeat(days.mean(axis=1, keepdims=True), len(read), axis=1)
    return _table(_clock(hours[read]), "person", glucose=days[:, read].round(1), daily_mean=means.round(2))


_DAYS: dict[str, str | bool] = {"unit": "person", "time": "time", "period": "day"}
EXAMPLES = {
    "glucose": Example(
        "Glucose",
        "Which four finger-pricks stand for a day of monitoring?",
        _glucose,
        _DAYS | {"value": "glucose", "measured_in": "mg/dL"},
        {"target": "mean", "readings": "4", "allow": "07:00..22:00"},
    ),
    "pressure": Example(
        "Blood pressure",
        "When should a cuff be used, to know the 24-hour mean?",
        _pressure,
        _DAYS | {"value": "SBP,DBP", "measured_in": "mmHg"},
        {"target": "SBP=mean", "readings": "3", "allow": "06:00..23:00"},
    ),
    "drug": Example(
        "Drug exposure",
        "Which three blood samples give the area under the curve?",
        _drug,
        {
            "unit": "patient",
            "time": "time",
            "value": "concentration",
            "time_unit": "h",
            "measured_in": "ng/mL",
        },
        {"target": "auc", "readings": "3", "allow": "0..6"},
    ),
    "ozone": Example(
        "Air quality",
        "Which two visits in working hours give the day's ozone?",
        _ozone,
        {"time": "time", "value": "ozone", "period": "day", "measured_in": "µg/m³"},
        {"target": "mean", "readings": "2", "allow": "08:00..18:00"},
    ),
    "river": Example(
        "River water",
        "When should twelve samples be taken, to know a year's load?",
        _river,
        {
            "time": "time",
            "value": "phosphorus",
            "alongside": "flow",
            "period": "year",
            "measured_in": "phosphorus=mg/L\nflow=m³/s",
        },
        {"target": "auc(phosphorus * flow)", "readings": "12"},
    ),
    "steps": Example(
        "Daily steps",
        "On which days should a tracker be worn?",
        _steps,
        {"unit": "person", "time": "time", "value": "steps", "time_unit": "d", "measured_in": "steps"},
        {"target": "mean", "readings": "4"},
    ),
    "sleep": Example(
        "Sleep stages",
        "Which moments of a night tell its share of REM sleep?",
        _sleep,
        {"unit": "person", "time": "time", "value": "stage", "time_unit": "min"},
        {"target": "state:REM", "readings": "8"},
    ),
    "mornings": Example(
        "Sparse data",
        "What do morning readings say about a plan that was never run?",
        _mornings,
        _DAYS
        | {"value": "glucose", "outcome": "daily_mean", "grid": "12", "measured_in": "mg/dL\ntarget=mg/dL"},
        {"target": "mean", "readings": "4"},
    ),
}
