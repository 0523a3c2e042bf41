"""The source of an analysis: a pilot, or an assumed model."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from obsval._errors import InputError
from obsval._pilot.layout import flag
from obsval._pilot.pilot import Pilot
from obsval._pilot.weights import read_weights
from obsval._studies.model import Model


def open_source(source: Any = None, **flags: Any) -> Pilot | Model:
    """A pilot or model as it is; a model from `model=` or `covariance=`; or else what `read` gives."""
    flags = {name: value for name, value in flags.items() if value is not None and value is not False}
    if isinstance(source, Pilot | Model):
        _refuse(flags, f"a {type(source).__name__}, which is already made")
        return source
    if "model" in flags or "covariance" in flags:
        if source is not None:
            raise InputError("Give either data or a model (--model or --covariance), not both.")
        return _open_model(flags)
    if source is None:
        raise InputError("There is no source. Give a file or folder of data, --model or --covariance.")
    if "horizon" in flags:
        raise InputError("--horizon applies to a model, not to data. Leave it out, or pass --period.")
    from obsval._pilot.read import check_flags, read

    check_flags(flags)
    return read(source, **flags)


def _refuse(flags: dict[str, Any], source: str) -> None:
    if flags:
        raise InputError(f"{flag(next(iter(flags)))} does not apply to {source}. Leave it out.")


def _open_model(flags: dict[str, Any]) -> Model:
    weights, horizon, grid = (flags.pop(name, None) for name in ("weights", "horizon", "grid"))
    matrix = None
    if "model" in flags:
        kernel = flags.pop("model")
        _refuse(flags, "--model")
        if horizon is None or grid is None:
            raise InputError("--model needs --horizon and --grid, such as --horizon 10 --grid 128.")
        model = Model.from_kernel(kernel, horizon=horizon, grid=grid)
    else:
        matrix = numbers = flags.pop("covariance")
        _refuse(flags, "--covariance")
        if isinstance(matrix, str | os.PathLike):
            from obsval._pilot.matrix import read_matrix

            numbers = read_matrix(matrix)
        model = Model.from_correlation(numbers, horizon=horizon)
        if grid not in (None, len(model.times)):
            raise InputError(
                f"--covariance has {len(model.times)} times, not --grid {grid}. Leave --grid out."
            )
    timeline = model._timeline
    if weights is not None:
        timeline = replace(timeline, grid=read_weights(weights, timeline).on_grid(timeline.grid, bins=True))
    inputs = tuple(Path(file) for file in (matrix, weights) if isinstance(file, str | os.PathLike))
    return replace(model, _timeline=timeline, _inputs=inputs)
