"""From held-out predictions to scores and differences."""

from collections.abc import Sequence

import numpy as np

from obsval._model.arrays import Floats
from obsval._procedure.contest import Entry
from obsval._resampling.agreement import hit_rate, limits_of_agreement, weighted_mean, within_subject_r2
from obsval._resampling.scores import holm
from obsval._studies.comparison import Difference, HeldOut
from obsval._studies.evaluation.protocol_scores import ranked_pairs
from obsval._studies.evaluation.study import Study


def held_out(study: Study, predictions: Floats) -> HeldOut:
    targets, weights = study.sample.targets, study.sample.weights
    errors, tolerance, cutoff = predictions - targets, study.options.tolerance, study.options.cutoff
    return HeldOut(
        *study.scorer.r2(predictions),
        rmse=float(np.sqrt(weighted_mean(errors**2, weights))),
        bias=weighted_mean(errors, weights),
        limits_of_agreement=limits_of_agreement(errors, weights),
        within_subject_r2=within_subject_r2(predictions, targets, weights, study.subjects),
        within_tolerance=None if tolerance is None else weighted_mean(np.abs(errors) <= tolerance, weights),
        sensitivity=None if cutoff is None else hit_rate(predictions > cutoff, targets > cutoff, weights),
        specificity=None if cutoff is None else hit_rate(predictions <= cutoff, targets <= cutoff, weights),
        estimates=predictions,
    )


def held_out_differences(
    study: Study, entries: Sequence[Entry], predictions: Floats
) -> tuple[Difference, ...]:
    """Every pair, the better first."""
    pairs = ranked_pairs([study.scorer.r2(rows)[0] for rows in predictions])
    estimates = [study.scorer.difference(predictions[a], predictions[b]) for a, b in pairs]
    real = holm([estimate.p_value for estimate in estimates])
    return tuple(
        Difference(
            entries[a].protocol.name,
            entries[b].protocol.name,
            estimate.value,
            estimate.value - estimate.margin,
            estimate.value + estimate.margin,
            is_real and abs(estimate.value) > 1e-9,
        )
        for (a, b), estimate, is_real in zip(pairs, estimates, real, strict=True)
    )
