"""Four weeks of a year at twelve stations that share their weather. Each year is held out in turn."""

from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.table import show

POLLUTANTS = ["PM2.5", "PM10", "SO2", "NO2", "CO", "O3"]
YEARS = {
    "unit": "station",
    "time": "date",
    "period": "year",
    "period_start": "03-01",
    "grid": 52,
    "reading": "bin",
}


def one_year(table: pd.DataFrame, pollutant: str, year: int) -> pd.DataFrame:
    is_new = table["date"].between(f"{year}-03-01", f"{year + 1}-02-29")
    result = obsval.design(table[~is_new], value=pollutant, target="mean", readings=4, **YEARS)
    new = obsval.read(table[is_new], value=pollutant, **YEARS)
    truth, found = (
        new.targets("mean"),
        obsval.predict(result, table[is_new]).to_frame().set_index("unit").loc[list(new.units)],
    )
    plain = np.nanmean(new.readings()[:, [6, 19, 32, 45]], axis=1)
    return pd.DataFrame(
        {
            "Pollutant": pollutant,
            "obsval": (found["estimate"] - truth) ** 2,
            "plain": (plain - truth) ** 2,
            "covered": (found["low"] <= truth) & (truth <= found["high"]),
            "promised": result.recommendation.held_out.rmse**2,
        }
    )


def run(options: Namespace) -> None:
    table = pd.read_csv(options.data / "air-daily" / "beijing-daily.csv")
    tasks = (
        delayed(one_year)(table, pollutant, year) for pollutant in POLLUTANTS for year in range(2013, 2017)
    )
    means = pd.concat(Parallel(options.jobs)(tasks)).groupby("Pollutant", sort=False).mean()
    frame = pd.DataFrame(
        {
            "covered": means["covered"],
            "RMSE over the plain mean's": np.sqrt(means["obsval"] / means["plain"]),
            "RMSE over the promised one": np.sqrt(means["obsval"] / means["promised"]),
        }
    )
    frame.loc["all"] = frame.mean()
    show("The annual mean from four weeks, on 48 new station-years", frame, 2)
