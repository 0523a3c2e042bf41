"""A contest on an assumed model, where every value is exact."""

from collections.abc import Sequence

import numpy as np

from obsval._evaluation.protocol_scores import protocol_scores, ranked_pairs
from obsval._model import Objective, TimeAverage
from obsval._options.analysis import ScoreOptions
from obsval._procedure.contest import Entry
from obsval._results.comparison import Difference, Kind, OnModel, Recommendation, Search
from obsval._sources.model import Model

_TIE = 1e-9


def model_objective(model: Model, target: TimeAverage, options: ScoreOptions) -> Objective:
    options.refuse_for_model()
    return model.objective(target, linear=options.predictor == "linear")


def on_model(
    kind: type[Kind],
    basis: OnModel,
    options: ScoreOptions,
    entries: list[Entry],
    warnings: Sequence[str],
    search: Search | None = None,
) -> Kind:
    model, target, values = basis.model, basis.target, [one.value for one in entries]
    objective = model_objective(model, target, options)
    choice = next(index for index, value in enumerate(values) if value >= max(values) - _TIE)
    differences = tuple(
        Difference(entries[a].protocol.name, entries[b].protocol.name, gap, gap, gap, gap > _TIE)
        for a, b in ranked_pairs(values)
        for gap in [values[a] - values[b]]
    )
    is_alone = sum(value >= max(values) - _TIE for value in values) == 1
    reason = (
        "it has the highest value under the model"
        if is_alone
        else "no other has a higher value under the model"
    )
    size = len(model.times)
    return kind(
        units=None,
        subjects=None,
        target=target.name,
        target_mean=float(model.objective(target).target.expected(np.zeros((1, size)), np.ones(size))[0]),
        protocols=protocol_scores(entries, [None] * len(entries), objective, model.timeline, options),
        differences=differences,
        recommended=entries[choice].protocol.name,
        recommendation=Recommendation(reason, is_alone, None),
        search=search,
        notes=tuple(warnings),
        seed=options.seed,
        inputs=model.inputs,
        basis=basis,
        target_words=target.words,
        is_share=target.is_share,
        timeline=model.timeline,
        objective=objective,
        options=options,
    )
