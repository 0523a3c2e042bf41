"""Simulated glucose days for `obsval demo`."""

from pathlib import Path

import numpy as np

from obsval._errors import InputError
from obsval._files import write_text
from obsval._model import Floats
from obsval._model.kernels import Matern
from obsval._protocol.saved.file import load
from obsval._resampling.parallel import generator

_HOURS = np.arange(48) / 2
_MEAL_PEAKS = np.array([8.75, 13.75, 20.0])
_HEADER = "person,time,glucose\n"
_MARK = "sim-"


def write_pilot(folder: Path, seed: int) -> Path:
    days = _simulate(60, 2, generator(seed, 0))
    return _write(folder / "pilot.csv", days, range(len(_HOURS)), first_person=1)


def write_new_days(folder: Path, protocol: Path, seed: int) -> Path:
    """Other people, read at the protocol's times alone."""
    fitted = load(protocol)
    times = [fitted.timeline.grid.nearest(action.start) for action in fitted.protocol.actions]
    return _write(folder / "new-days.csv", _simulate(5, 1, generator(seed, 1)), times, first_person=101)


def _simulate(people: int, days: int, random: np.random.Generator) -> Floats:
    """Shape (people, days, 48): a personal level, meals that vary in size and time, and slow drift."""
    level = random.normal(np.log(108), 0.11, (people, 1, 1))
    response = random.lognormal(0, 0.3, (people, 1, 1, 1))
    sizes = 0.3 * response * random.lognormal(0, 0.4, (people, days, 3, 1))
    peaks = _MEAL_PEAKS[:, None] + random.normal(0, 0.3, (people, days, 3, 1))
    meals = (sizes * np.exp(-(((_HOURS - peaks) / 1.1) ** 2) / 2)).sum(axis=2)
    drift = random.standard_normal(meals.shape) @ np.linalg.cholesky(Matern(3).matrix(_HOURS)).T
    return np.exp(level + meals + 0.07 * drift + random.normal(0, 0.02, meals.shape))


def _write(path: Path, glucose: Floats, times: list[int] | range, first_person: int) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        is_foreign = path.exists() and not path.read_bytes().startswith((_HEADER + _MARK).encode())
    except OSError as error:
        raise InputError(
            f"Cannot use the folder {path.parent}: {error.strerror}. Pass another `folder=`."
        ) from error
    if is_foreign:
        raise InputError(f"{path} is not the demo's own file and is not overwritten. Pass another `folder=`.")
    start = np.datetime64("2025-03-03T00:00")
    step = np.timedelta64(30, "m")
    rows = [
        f"{_MARK}{first_person + person:03d},{start + (48 * (7 * person + day) + time) * step},{values[time]:.0f}\n"
        for person, days in enumerate(glucose)
        for day, values in enumerate(days)
        for time in times
    ]
    write_text(path, _HEADER + "".join(rows).replace("T", " "))
    return path
