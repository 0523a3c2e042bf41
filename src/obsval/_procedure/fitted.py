"""A protocol that is ready for new units."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from obsval._calibration.intervals import Margins
from obsval._calibration.predictor import Predictor
from obsval._files import PathLike, write_text
from obsval._model import Floats, Mask, Mean, Protocol
from obsval._notation.protocols import Timeline
from obsval._pilot.setup import Setup
from obsval._procedure.covariates import Covariate
from obsval._procedure.promise import Likeness, Promise
from obsval._resampling.agreement import HeldOut
from obsval._resampling.scores import Scorer


@dataclass(frozen=True, eq=False)
class FittedProtocol:
    protocol: Protocol
    setup: Setup
    predictor: Predictor
    covariates: tuple[Covariate, ...]
    signal_range: tuple[float, float]  # the pilot's lowest and highest reading
    margins: Margins | None = None  # from errors on units that the fit has not seen
    promise: Promise | None = None
    likeness: Likeness | None = None

    @property
    def timeline(self) -> Timeline:
        return self.setup.timeline

    @property
    def labels(self) -> list[str]:
        return [self.timeline.label(action) for action in self.protocol.actions]

    @property
    def usual_margin(self) -> float:
        assert self.margins is not None
        return float(self.margins.widths.mean())

    def predict(self, readings: Floats, covariates: Floats) -> Floats:
        """Estimates (m,) from readings (m, d) and covariates (m, q), either with NaN where missing."""
        return np.clip(self.predictor.predict(readings, covariates), *self._limits(readings))

    def predict_interval(self, readings: Floats, covariates: Floats) -> Floats:
        """The estimates, and the low and high ends of their 95% intervals; shape (3, m)."""
        assert self.margins is not None
        estimates = self.predictor.predict(readings, covariates)
        margins = self.margins.half_widths(estimates, self.predictor.lost_variance(readings))
        return np.clip([estimates, estimates - margins, estimates + margins], *self._limits(readings))

    def score(self, readings: Floats, covariates: Floats, scorer: Scorer) -> tuple[HeldOut, Mask]:
        """The scores of the estimates against the scorer's targets, and whether each interval holds its target."""
        estimates, low, high = self.predict_interval(readings, covariates)
        slack = 1e-9 * np.ptp(scorer.targets)
        return scorer.held_out(estimates[None]), (low - slack <= scorer.targets) & (
            scorer.targets <= high + slack
        )

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        from obsval._procedure.saved import dumps  # pydantic is slow to load

        write_text(path, dumps(self), inputs)

    def _limits(self, readings: Floats) -> tuple[float, float]:
        """What the target cannot pass: 0 and 1 for a share, and 0 for the mean of a signal that is never negative."""
        if self.predictor.is_share:
            return 0.0, 1.0
        is_amount = type(self.predictor.target) is Mean and self.setup.layout.outcome is None
        is_positive = np.nanmin(readings, initial=self.signal_range[0]) >= 0
        return (0.0 if is_amount and is_positive else -np.inf), np.inf
