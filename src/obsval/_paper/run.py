"""`reproduce`: rerun the paper's experiments."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import obsval
from obsval._files import PathLike
from obsval._paper.settings import Settings, cache_folder
from obsval._paper.sources import DATASETS, find
from obsval._paper.unfinished import Unfinished
from obsval._resampling.parallel import generator, one_thread, run_all
from obsval._studies.reproduction import Experiment, Reproduction

# Each is a module here, with a function `run`.
EXPERIMENTS = ("identification", "calibration", "design", "af", "sleep")


def reproduce(
    experiments: str | Sequence[str] = (),
    *,
    data: PathLike | None = None,
    quick: bool = False,
    seed: int = 0,
    jobs: int = 1,
) -> Reproduction:
    """Rerun the named experiments, or all that there are data for, and set ours beside the published figures.

    `data` is a folder that `fetch` has filled; the default is its cache. If a run is interrupted, the same
    call takes up the experiments that it had finished.
    """
    # Refuse a bad seed or number of jobs at once, not minutes into the run.
    generator(seed)
    run_all(str, (), jobs=jobs, label="")
    if data is not None and not Path(data).is_dir():
        raise obsval.InputError(
            f"{data} is not a folder. Give --data the folder that obsval fetch has filled."
        )
    settings = Settings(cache_folder() if data is None else Path(data), quick, seed, jobs)
    wanted = _names(experiments)
    files = {name: find(settings.data, DATASETS[name]) if name in DATASETS else () for name in wanted}
    absent = [name for name in wanted if name in DATASETS and not files[name]]
    where = "" if data is None else f" --data {data}"
    warnings = [
        f"The experiment {name} was not run, as {settings.data} does not hold its data. "
        f"Get them with: obsval fetch {DATASETS[name]}{where}"
        for name in absent
    ]
    if absent == wanted:
        raise obsval.InputError("\n".join(warnings))
    stores = {name: Unfinished(name, settings, files[name]) for name in wanted if name not in absent}
    finished: list[Experiment] = []
    for name, store in stores.items():
        if (experiment := store.load()) is not None:
            warnings.append(
                f"The experiment {name} is taken from an interrupted run of the same code and data."
            )
        else:
            with one_thread():
                experiment = import_module(f"obsval._paper.{name}").run(settings)
            if len(finished) + 1 < len(stores):
                warnings += store.save(experiment)
        finished.append(experiment)
    for store in stores.values():
        store.discard()
    inputs = tuple(file for some in files.values() for file in some)
    return Reproduction(
        experiments=tuple(finished), quick=quick, seed=seed, warnings=tuple(warnings), _inputs=inputs
    )


def _names(experiments: str | Sequence[str]) -> list[str]:
    given = [
        name.strip().lower() for name in ([experiments] if isinstance(experiments, str) else experiments)
    ]
    for name in given:
        if name not in EXPERIMENTS:
            raise obsval.InputError(f'"{name}" is not an experiment. Use {", ".join(EXPERIMENTS)}.')
    return list(dict.fromkeys(given or EXPERIMENTS))
