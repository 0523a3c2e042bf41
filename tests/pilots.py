"""Simulated pilots for the tests."""

import numpy as np
import pandas as pd

import obsval


def model(kernel="ou:tau=2", grid=24, **more):
    return obsval.Model.from_kernel(kernel, horizon=10, grid=grid, **more)


def hourly_days(people=30, days=2, seed=0):
    """A long table of skewed, dated hourly readings."""
    latent = model("matern:tau=3,trait=0.3").simulate(people * days, seed=seed)
    values = np.exp(4.7 + 0.3 * latent + 0.2 * np.sin(np.arange(24) / 4)).round(1)
    stamps = pd.date_range("2024-05-01", periods=24 * days, freq="h")
    return pd.DataFrame(
        {
            "id": np.repeat([f"p{person}" for person in range(people)], 24 * days),
            "time": np.concatenate([stamps + pd.Timedelta(days=3 * person) for person in range(people)]),
            "level": values.ravel(),
        }
    )


DAYS = {"unit": "id", "time": "time", "value": "level", "period": "day"}
DAY_FLAGS = [word for name, value in DAYS.items() for word in (f"--{name}", value)]
