"""`reproduce`: rerun the paper's experiments."""

import shlex
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import obsval
from obsval._files import PathLike
from obsval._paper.settings import RunSettings, cache_folder
from obsval._paper.sources import DATASETS, find, is_half_fetched
from obsval._paper.unfinished import Unfinished
from obsval._resampling.parallel import generator, one_thread, run_all
from obsval._results.reproduction import Experiment, Reproduction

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
    call takes up the experiments that it had finished, provided that code, data, seed and `quick` are unchanged.
    They wait in the cache's folder `unfinished`, and are deleted when the run ends.
    """
    # Refuse a bad seed or number of jobs at once, not minutes into the run.
    generator(seed)
    run_all(str, (), jobs=jobs, label="")
    if data is not None and not Path(data).is_dir():
        raise obsval.InputError(
            f"{data} is not a folder. Give `data=` the folder that obsval fetch has filled."
        )
    settings = RunSettings(cache_folder() if data is None else Path(data), bool(quick), int(seed), int(jobs))
    wanted = _names(experiments)
    files = {name: find(settings.data, DATASETS[name]) if name in DATASETS else () for name in wanted}
    absent = [name for name in wanted if name in DATASETS and not files[name]]
    warnings = [
        f"The experiment {name} was not run, as {_why_absent(DATASETS[name], settings.data, data is None)}"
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
        experiments=tuple(finished), quick=quick, seed=seed, notes=tuple(warnings), inputs=inputs
    )


def _why_absent(dataset: str, data: Path, is_cache: bool) -> str:
    """The cause, and the fix."""
    command = shlex.join(["obsval", "fetch", dataset, *([] if is_cache else ["--data", str(data)])])
    if is_half_fetched(data / dataset):
        return f"the download into {data / dataset} did not finish. Finish it with: {command}"
    if data.resolve().name in DATASETS.values() and not (data / data.resolve().name).is_dir():
        above = str(data.resolve().parent)
        return f"{data} is the folder of one data set. Give the folder above it: `data={above!r}`"
    return f"{data} does not hold its data. Get them with: {command}"


def _names(experiments: str | Sequence[str]) -> list[str]:
    listed = experiments if isinstance(experiments, str) else " ".join(experiments)
    given = listed.lower().replace(",", " ").split()
    for name in given:
        if name not in EXPERIMENTS:
            raise obsval.InputError(f'"{name}" is not an experiment. Use {", ".join(EXPERIMENTS)}.')
    return list(dict.fromkeys(given or EXPERIMENTS))
