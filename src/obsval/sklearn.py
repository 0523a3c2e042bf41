"""obsval as a scikit-learn estimator. It needs the extra `sklearn`."""

import warnings
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from obsval._data.new_units import read_new
from obsval._data.read import read_pilot
from obsval._data.signal import signal_of
from obsval._errors import InputError
from obsval._io.cells import exact_floats
from obsval._io.frames import as_pandas
from obsval._io.wide import times_in_headers
from obsval._model import Floats, Mask
from obsval._options.analysis import ScoreOptions, SearchOptions
from obsval._options.reading import ReadOptions
from obsval._options.requests import DesignRequest
from obsval._options.values import TargetLike, native, one_target
from obsval._protocol.training import Readings
from obsval._resampling.folds import FOLDS
from obsval._resampling.parallel import one_thread
from obsval._search.building import build_space
from obsval._validation.candidates import Candidates
from obsval._validation.prepared import PreparedPilot
from obsval._validation.recommend import select
from obsval._validation.training_fit import TargetFit

__all__ = ["ProtocolRegressor"]

_ACCEPTED = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class ProtocolRegressor(SelectorMixin, RegressorMixin, BaseEstimator):
    """Choose which columns to read, and estimate each row's target from them alone.

    X is units × times, with NaN in the gaps. `fit` searches and fits once, with no folds, so score it with
    scikit-learn's own cross-validation. Without `y` the target is computed from each whole row; a `y` is
    each unit's outcome. `transform` keeps the chosen columns, and `get_support` says which they are.

    Parameters
    ----------
    target, readings, weights, allow, forbid, include, min_gap, count
        As in `obsval.design`.
    search, estimator, predictor, noise, pilot_noise, seed
        As in `obsval.design`.
    times
        The time of each column. Default: a frame's headers, or 0, 1, 2 and so on for an array. Headers of which only
        some are times are refused, and if none is, a warning says that the columns count as evenly spaced.
    places
        Whether the columns are places, of which to keep some, rather than times. They are named by a frame's headers.

    Attributes
    ----------
    times_
        The chosen times, as numbers.
    labels_
        The same as a person writes them.
    model_value_
        The chosen protocol's R² under the fitted model, which tends to flatter it.
    """

    def __init__(
        self,
        target: TargetLike = "mean",
        readings: int = 4,
        *,
        times: Any = None,
        places: bool = False,
        weights: Any = None,
        allow: Any = None,
        forbid: Any = None,
        include: Any = None,
        min_gap: Any = None,
        count: Any = None,
        search: str = "swap",
        estimator: str = "auto",
        predictor: str = "auto",
        noise: float | None = None,
        pilot_noise: float | None = None,
        seed: int = 0,
    ) -> None:
        self.target = target
        self.readings = readings
        self.times = times
        self.places = places
        self.weights = weights
        self.allow = allow
        self.forbid = forbid
        self.include = include
        self.min_gap = min_gap
        self.count = count
        self.search = search
        self.estimator = estimator
        self.predictor = predictor
        self.noise = noise
        self.pilot_noise = pilot_noise
        self.seed = seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Search for the best columns, and fit their predictor."""
        if y is None:
            values = validate_data(self, X, ensure_min_samples=FOLDS, **_ACCEPTED)
        else:
            values, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=FOLDS, **_ACCEPTED)
        given = {name: native(value) for name, value in self.get_params().items()}
        self._places: list[str] = []
        if given.pop("places"):
            self._places = list(map(str, getattr(self, "feature_names_in_", range(values.shape[1]))))
            given |= {"times": None, "place_columns": self._places}
        elif self.times is None:
            given["times"] = _own_times(X)
        asked = DesignRequest(**given, outcome=y)
        pilot = read_pilot(self._source(_exact(X, values)), asked)
        target = pilot.parse(one_target(asked.target))
        study = PreparedPilot(pilot, [target], asked.only(ScoreOptions), fewest=FOLDS)
        count = min(asked.readings or 0, values.shape[1])
        if not count:
            raise InputError("`readings=` must be a whole number of at least 1.")
        space, notes = build_space(pilot.timeline, asked, study.noise, count)
        if count != asked.readings:
            notes.append(f"`readings={asked.readings}` is more than the {count} columns, so all are read.")
        for note in (*study.pilot.notes_for(target), *notes):
            warnings.warn(note, stacklevel=2)
        estimating = cache(TargetFit.estimate)
        with one_thread():
            entries, choice, _ = select(
                study.fits, Candidates.over(space, asked.only(SearchOptions)), estimating
            )
        actions = entries[choice].protocol.actions
        self._estimate = estimating(study.fits[0], actions)[0]
        self._setup = replace(study.pilot.setup, timeline=study.timeline)
        self.times_ = np.array([action.start for action in actions])
        self.labels_ = [study.timeline.label(action) for action in actions]
        self.model_value_ = entries[choice].value
        return self

    def predict(self, X: Any) -> Floats:
        """Each row's estimate. Only the chosen columns count, and a NaN in one is a missed reading."""
        chosen = self._get_support_mask()
        values = self._values(X)
        units = read_new(self._source(np.where(chosen, values, np.nan)), self._setup, ReadOptions())
        estimate = self._estimate
        signal = signal_of(units, estimate.target)
        # A row that has none of the readings is left out of `units`, and gets the estimate of a usual one.
        read = np.vstack([signal.observe(estimate.observation), np.full(estimate.observation.paid, np.nan)])
        read = read[units.cohort.index.unit]
        plain = signal.plain(estimate.target.figure, estimate.observation, read)
        return estimate.predict(Readings(read, plain, np.empty((len(values), 0))))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The R² of the estimates against `y`, or else against the target of each row that is whole enough."""
        estimates = self.predict(X)
        if y is not None:
            return float(r2_score(y, estimates, sample_weight=sample_weight))
        if self._setup.layout.outcome is not None:
            raise InputError("This estimator was fitted to outcomes, so its score needs y.")
        units = read_new(self._source(self._values(X)), self._setup, ReadOptions(), dense=True)
        truth = np.append(units.targets(self._estimate.target), np.nan)[units.cohort.index.unit]
        kept = ~np.isnan(truth)
        weights = None if sample_weight is None else np.asarray(sample_weight)[kept]
        return float(r2_score(truth[kept], estimates[kept], sample_weight=weights))

    def _values(self, X: Any) -> Any:
        return _exact(X, validate_data(self, X, reset=False, **_ACCEPTED))

    def _source(self, values: Any) -> Any:
        return pd.DataFrame(values, columns=self._places) if self._places else values

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        actions = self._estimate.observation.actions
        if self._places:
            return np.isin(
                [name.strip() for name in self._places], [action.place or "" for action in actions]
            )
        return np.asarray(self._estimate.observation.rows.any(axis=0))


def _own_times(X: Any) -> Any:
    if hasattr(X, "coords"):
        return X.get_index(X.dims[1])
    frame = as_pandas(X)
    if not isinstance(frame, pd.DataFrame):
        return None
    headers = list(map(str, frame.columns))
    times = times_in_headers(headers)
    if times is not None:
        return times
    others = [header for header in headers if times_in_headers([header]) is None]
    fix = "Give each column's time in `times=`, or set the parameter places if the columns are places."
    if len(others) == len(headers):
        warnings.warn(
            f"The headers are no times, so the times are taken as 0, 1, 2 and so on. {fix}", stacklevel=3
        )
        return None
    if others:
        raise InputError(f'The header "{others[0]}" is not a time, as other headers are. {fix}')
    raise InputError(f"The headers are not times of one kind. {fix}")


def _exact(X: Any, validated: Any) -> Any:
    """scikit-learn widens a frame's float32 columns, which would move 3.9 off the threshold 3.9."""
    frame = as_pandas(X)
    if isinstance(frame, pd.DataFrame) and all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        return np.column_stack([exact_floats(column) for _, column in frame.items()])
    return validated
