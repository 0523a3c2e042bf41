"""Real signals as complete arrays."""

from pathlib import Path

import numpy as np
import pandas as pd

import obsval


def whole_units(pilot: obsval.Pilot) -> tuple[np.ndarray, np.ndarray]:
    """The units without gaps, which the peers cannot take, and their subjects. Each day of one series counts as one."""
    values = pilot.readings()
    whole = ~np.isnan(values).any(axis=1)
    return values[whole], np.array(pilot.subjects if len(set(pilot.subjects)) > 12 else pilot.units)[whole]


def signal(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """One of glucose, glucose-days, medfly, traffic, "wind STATION" and "STATION POLLUTANT"."""
    first, _, second = name.partition(" ")
    if first == "glucose":
        return whole_units(
            obsval.read(data / "glucose", time="hora", value="glucemia", period="day", grid=96)
        )
    if first == "glucose-days":
        days = {"unit": "id", "time": "time", "value": "gl", "period": "day", "grid": 48}
        pilot = obsval.read(data / "glucose-days" / "hall.csv", **days)
        # Too few days are whole, so the gaps of the others are bridged.
        return pd.DataFrame(pilot.readings()).interpolate(
            axis=1, limit_direction="both"
        ).to_numpy(), np.array(pilot.subjects)
    if first == "medfly":
        return whole_units(
            obsval.read(data / "medfly" / "medfly25.csv", unit="ID", time="Days", value="nEggs")
        )
    if first == "traffic":
        table = pd.read_csv(next((data / "traffic").glob("*.csv"))).drop_duplicates("date_time")
        return whole_units(obsval.read(table, time="date_time", value="traffic_volume", period="day"))
    if first == "wind":
        days = pd.read_csv(data / "wind" / "wind.csv")[second].to_numpy()
        weeks = days[: len(days) // 28 * 28].reshape(-1, 28)
        return weeks, np.arange(len(weeks))
    file = next((data / "air").glob(f"*{first}*.csv"))
    return whole_units(obsval.read(file, time="year,month,day,hour", value=second, period="day"))
