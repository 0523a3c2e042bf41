"""The source of an analysis: a pilot, or an assumed model."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from obsval._data.pilot import Pilot
from obsval._data.weights import read_weights
from obsval._errors import InputError
from obsval._options.reading import ReadOptions, SourceOptions
from obsval._sources.model import Model


def is_model(source: Any, options: SourceOptions) -> bool:
    return (
        source is None
        or isinstance(source, Model)
        or options.model is not None
        or options.covariance is not None
    )


def open_source(source: Any, options: SourceOptions) -> Pilot | Model:
    if is_model(source, options):
        return open_model(source, options)
    options.refuse(["horizon"], "this analysis of data, whose length `period=` sets")
    return open_pilot(source, options)


def open_pilot(source: Any, options: ReadOptions) -> Pilot:
    if isinstance(source, Model):
        raise InputError("This needs data, and a model has none. Give a file, a folder or a frame.")
    if isinstance(source, Pilot):
        options.refuse(options.given(ReadOptions), "a Pilot, which is already made")
        return source
    from obsval._data.read import read_pilot  # a model needs no table library

    return read_pilot(source, options)


def open_model(source: Any, options: SourceOptions) -> Model:
    if isinstance(source, Model):
        options.refuse(options.given(SourceOptions), "a Model, which is already made")
        return source
    if source is not None:
        raise InputError("Give either data or a model (`model=` or `covariance=`), not both.")
    if options.model is None and options.covariance is None:
        raise InputError("There is no source. Give a file or folder of data, `model=` or `covariance=`.")
    kind = "covariance" if options.model is None else "model"
    grid = options.grid
    options.refuse(options.given(SourceOptions).keys() - {kind, "horizon", "grid", "weights"}, f"`{kind}=`")
    if isinstance(options.horizon, str):
        raise InputError(
            "A model's times have no unit, so `horizon=` must be a number, such as `horizon=10`."
        )
    if options.model is not None:
        if options.horizon is None or grid is None:
            raise InputError("`model=` needs `horizon=` and `grid=`, such as `horizon=10` `grid=128`.")
        model = Model.from_kernel(options.model, horizon=options.horizon, grid=grid)
    else:
        numbers: Any = options.covariance
        if isinstance(numbers, str | os.PathLike):
            from obsval._io.matrix import read_matrix

            numbers = read_matrix(numbers)
        model = Model.from_correlation(numbers, horizon=options.horizon)
        if grid not in (None, len(model.times)):
            raise InputError(
                f"`covariance=` has {len(model.times)} times, not `grid={grid}`. Leave `grid=` out."
            )
    timeline = model.timeline
    if options.weights is not None:
        timeline = replace(
            timeline, grid=read_weights(options.weights, timeline).on_grid(timeline.grid, bins=True)
        )
    files = (options.covariance, options.weights)
    return replace(
        model,
        timeline=timeline,
        inputs=tuple(Path(one) for one in files if isinstance(one, str | os.PathLike)),
    )
