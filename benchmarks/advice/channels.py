"""Places, and a signal recorded alongside, against peers that have the same data."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pysensors.basis import SVD
from pysensors.reconstruction import SSPOR
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge, RidgeCV, orthogonal_mp

import obsval
from benchmarks.advice.peers import UNITS, draw_pilot, peers
from benchmarks.advice.table import show
from benchmarks.advice.years import YEARS

PILOTS = 4
STATIONS = ["Changping", "Dongsi", "Huairou"]
PAIRS = [("PM2.5", "PM10"), ("NO2", "CO"), ("O3", "TEMP"), ("SO2", "CO"), ("CO", "PM2.5"), ("PM10", "PM2.5")]


def days(data: Path, station: str, column: str) -> np.ndarray:
    return pd.read_csv(next((data / "air").glob(f"*{station}*.csv")))[column].to_numpy().reshape(-1, 24)


def as_table(values: np.ndarray, names: list[str]) -> pd.DataFrame:
    """From units × channels × times."""
    index = pd.MultiIndex.from_product([range(len(values)), range(values.shape[2])], names=["id", "t"])
    return pd.DataFrame(values.swapaxes(1, 2).reshape(len(index), -1), index, names).reset_index()


def ours(
    values: np.ndarray, names: list[str], pilot: np.ndarray, new: np.ndarray, **options: Any
) -> np.ndarray:
    result = obsval.design(
        as_table(values[pilot], names), unit="id", time="t", target="mean", splits=1, **options
    )
    # check reads only what the protocol asks for. With a paced one, predict would use the whole records.
    return obsval.check(result, as_table(values[new], names)).targets[0].held_out.estimates[0]


def by_ridge(features: np.ndarray, truth: np.ndarray, pilot: np.ndarray, new: np.ndarray) -> np.ndarray:
    standard = (features - features[pilot].mean(axis=0)) / features[pilot].std(axis=0)
    return RidgeCV(np.logspace(-3, 3, 13)).fit(standard[pilot], truth[pilot]).predict(standard[new])


def errors(name: str, estimates: dict[str, np.ndarray], truth: np.ndarray) -> dict[str, object]:
    return {"Case": name} | {method: np.mean((guess - truth) ** 2) for method, guess in estimates.items()}


def network(name: str, values: np.ndarray, number: int) -> dict[str, object]:
    (pilot, new), truth = draw_pilot(name, np.arange(len(values)), number), values.mean(axis=(1, 2))
    flat = values.reshape(len(values), -1)
    estimates = peers(flat, truth, pilot, new, False) | {
        "in turn": by_ridge(values[:, [0, 1, 2, 1], [3, 9, 15, 21]], truth, pilot, new)
    }
    return errors(
        name,
        estimates | {"obsval": ours(values, STATIONS, pilot, new, place_columns=STATIONS, readings=4)},
        truth[new],
    )


def wind(table: pd.DataFrame, number: int) -> dict[str, object]:
    values, truth = table.to_numpy(), table.mean(axis=1).to_numpy()
    pilot, new = draw_pilot("wind", np.arange(len(values)), number)
    chosen = {
        "pysensors": SSPOR(SVD(3, random_state=0), n_sensors=3)
        .fit(values[pilot], quiet=True, seed=0)
        .get_selected_sensors(),
        "greedy": SequentialFeatureSelector(Ridge(), n_features_to_select=3)
        .fit(values[pilot], truth[pilot])
        .get_support(indices=True),
    }
    estimates = {method: by_ridge(values[:, places], truth, pilot, new) for method, places in chosen.items()}
    result = obsval.design(table.iloc[pilot], place_columns=list(table), target="mean", readings=3, splits=1)
    return errors(
        "3 of 12 wind stations",
        estimates | {"obsval": obsval.predict(result, table.iloc[new]).per_unit()["estimate"].to_numpy()},
        truth[new],
    )


def alongside(name: str, values: np.ndarray, number: int) -> dict[str, object]:
    """The peers get two readings, the other signal at those times, and its daily mean or all of it."""
    (pilot, new), truth = draw_pilot(name, np.arange(len(values)), number), values[:, 0].mean(axis=1)
    (own, other), centred = values.swapaxes(0, 1), values[pilot, 0] - values[pilot, 0].mean(axis=0)
    picked = np.flatnonzero(
        orthogonal_mp(centred / centred.std(axis=0), truth[pilot] - truth[pilot].mean(), n_nonzero_coefs=2)
    )
    estimates = {}
    for selector, times in (("even", [6, 18]), ("OMP", picked)):
        estimates[f"{selector}, its mean"] = by_ridge(
            np.column_stack([own[:, times], other[:, times], other.mean(axis=1)]), truth, pilot, new
        )
        estimates[f"{selector}, all of it"] = by_ridge(
            np.column_stack([own[:, times], other]), truth, pilot, new
        )
    for method, more in (("obsval", {"alongside": "other"}), ("without", {})):
        estimates[method] = ours(values, ["own", "other"], pilot, new, value="own", readings=2, **more)
    return errors(name, estimates, truth[new])


def annual(table: pd.DataFrame, pollutant: str, year: int) -> pd.DataFrame:
    by_date = table.groupby("date")[pollutant]
    others = (by_date.transform("sum") - table[pollutant].fillna(0)) / (
        by_date.transform("count") - table[pollutant].notna()
    )
    table, is_new = table.assign(others=others), table["date"].between(f"{year}-03-01", f"{year + 1}-02-29")
    result = obsval.design(
        table[~is_new], value=pollutant, alongside="others", target="mean", readings=4, **YEARS
    )
    own, other = (obsval.read(table[is_new], value=column, **YEARS) for column in (pollutant, "others"))
    found, truth = obsval.predict(result, table[is_new]).to_frame(), own.targets("mean")
    weeks = [np.nanmean(one.readings()[:, [6, 19, 32, 45]], axis=1) for one in (own, other)]
    ratio = weeks[0] * other.targets("mean") / weeks[1]
    covered = (found["low"] <= truth) & (truth <= found["high"])
    return pd.DataFrame(
        {
            "Pollutant": pollutant,
            "obsval": (found["estimate"] - truth) ** 2,
            "ratio": (ratio - truth) ** 2,
            "covered": covered,
        }
    )


def complete(*channels: np.ndarray) -> np.ndarray:
    values = np.stack(channels, axis=1)
    return values[~np.isnan(values).any(axis=(1, 2))]


def ratios(rows: list[dict[str, object]]) -> pd.DataFrame:
    means = pd.DataFrame(rows).groupby("Case", sort=False).mean()
    frame = pd.DataFrame(
        {
            "over the best peer's": means["obsval"]
            / means.drop(columns=["obsval", "without"], errors="ignore").min(axis=1)
        }
    )
    if "without" in means:
        frame["over obsval's without it"] = means["obsval"] / means["without"]
    if len(frame) > 1:
        frame.loc["geometric mean"] = np.exp(np.log(frame).mean())
    return frame


def run(options: Namespace) -> None:
    data, parallel = options.data, Parallel(options.jobs)
    networks = {
        column: complete(*(days(data, station, column) for station in STATIONS))
        for column in ("PM2.5", "PM10", "NO2", "CO", "O3")
    }
    show(
        f"Three stations' daily mean from 4 readings: squared error, {PILOTS} pilots of {UNITS} days",
        ratios(parallel(delayed(network)(*case, n) for case in networks.items() for n in range(PILOTS))),
        2,
    )
    stations = pd.read_csv(data / "wind" / "wind.csv").drop(columns="date")
    show(
        f"The network's mean: squared error, {5 * PILOTS} pilots",
        ratios(parallel(delayed(wind)(stations, n) for n in range(5 * PILOTS))),
        2,
    )
    related = {
        f"{own} with {other}": complete(days(data, "Changping", own), days(data, "Changping", other))
        for own, other in PAIRS
    }
    shuffled = {
        f"{name}, of another day": np.stack(
            [one[:, 0], np.random.default_rng(0).permutation(one[:, 1])], axis=1
        )
        for name, one in list(related.items())[:3]
    }
    for title, cases in (("a related", related), ("an unrelated", shuffled)):
        show(
            f"A daily mean from 2 readings with {title} signal alongside: squared error",
            ratios(parallel(delayed(alongside)(*case, n) for case in cases.items() for n in range(PILOTS))),
            2,
        )
    table = pd.read_csv(data / "air-daily" / "beijing-daily.csv")
    means = (
        pd.concat(
            parallel(
                delayed(annual)(table, name, year)
                for name in ("NO2", "PM2.5", "O3")
                for year in range(2013, 2017)
            )
        )
        .groupby("Pollutant", sort=False)
        .mean()
    )
    frame = pd.DataFrame(
        {
            "RMSE": np.sqrt(means["obsval"]),
            "the ratio estimate's": np.sqrt(means["ratio"]),
            "covered": means["covered"],
        }
    )
    show(
        "An annual mean from four weeks, with the other stations' mean alongside, on 48 new station-years",
        frame,
        2,
    )
