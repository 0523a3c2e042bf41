"""One result of each kind and shape, with its report, made once for all the tests of views."""

from functools import cache

import numpy as np
import pandas as pd

import obsval
from obsval._views.report import document

# As markup, as Matplotlib's mathematics, as a reference in SVG, and as a template.
ODD = '<b>$\\x$ url(#a) id="q" {{7*7}}'
DAYS = {"unit": "person", "time": "time", "value": "glucose", "period": "day"}
WEEK_OF_MODEL = {"model": "ou:tau=1", "horizon": 7, "grid": 28}


def paths(units, size, seed=0):
    return obsval.Model.from_kernel("ou:tau=0.3", horizon=1, grid=size).simulate(units, seed=seed)


def records(people=30, hours=24):
    """Hourly glucose with two covariates. The first person's record is too short to keep."""
    person = np.repeat(np.arange(people), hours)
    frame = pd.DataFrame(
        {
            "person": [f"p{number}" for number in person],
            "time": np.tile(pd.date_range("2025-03-03", periods=hours, freq="h"), people),
            "glucose": 120 + 20 * paths(people, hours).ravel(),
            "age": 40.0 + person % 17,
            "arm": np.where(person % 2, "drug", "placebo"),
        }
    )
    return frame.drop(range(3, hours))


def oddly_named():
    frame = records().rename(columns={"glucose": ODD, "age": ODD + "2"})
    return frame.assign(person=ODD + frame.person), DAYS | {"value": ODD, "covariate": ODD + "2"}


def _states():
    stages = records().assign(glucose=lambda frame: np.where(frame.glucose > 125, "REM", "N2"))
    return obsval.read(stages, **DAYS | {"period": None}, relative=True, grid=12, reading="bin")


def _odd_comparison():
    frame, flags = oddly_named()
    return obsval.compare(frame, target="mean", protocols=["even:3"], **flags)


def _identify(**options):
    question = {"target": "mean", "realised": "at:0.5", "alternatives": ["at:1.5,2.5", "at:3.5"]}
    return obsval.identify(model="ou:tau=1", horizon=4, grid=4, **question, **options)


CASES = {
    "design": lambda: obsval.design(records(), target="between:100:140", readings=3, splits=1, **DAYS),
    "windows": lambda: obsval.compare(
        records(),
        target="mean",
        protocols=["at:22:00..02:00,12:00", "at:" + ",".join(f"{hour}:00" for hour in range(6, 22))],
        covariate=["age", "arm"],
        jitter="1h",
        tolerance=5,
        cutoff=120,
        **DAYS,
    ),
    "weeks": lambda: obsval.design(
        records(hours=168), target="mean", reach=0.6, splits=1, grid=28, **DAYS | {"period": "week"}
    ),
    "states": lambda: obsval.compare(_states(), target="state:REM", protocols=["even:3", "block:3"]),
    "model": lambda: obsval.design(target="above:0", readings=3, noise=0.2, **WEEK_OF_MODEL),
    "large design": lambda: obsval.design(
        model="ou:tau=1", horizon=10, grid=128, target="mean", readings=64, noise=0.3, search="forward"
    ),
    "many units": lambda: obsval.compare(
        paths(4000, 20), target="mean", protocols=[f"even:{count}" for count in range(1, 19)], splits=1
    ),
    "fine grid": lambda: obsval.inspect(paths(20, 1024).repeat(2, axis=1), target="above:1"),
    "inspect": lambda: obsval.inspect(_states()),
    "odd comparison": _odd_comparison,
    "odd predictions": lambda: obsval.predict(result_of("odd comparison"), oddly_named()[0].tail(5 * 24)),
    "many predictions": lambda: obsval.predict(result_of("many units"), paths(4000, 20, seed=1)),
    "pilot size": lambda: obsval.pilot_size(records(), target="mean", readings=3, resolution=0.02, **DAYS),
    "identify": lambda: _identify(assume="stationary"),
}


@cache
def result_of(name):
    return CASES[name]()


@cache
def report_of(name):
    result = result_of(name)
    return document(
        result.with_curve() if isinstance(result, obsval.Design) else result, f"obsval {name} --value '{ODD}'"
    )
