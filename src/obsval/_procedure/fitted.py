"""A protocol that is ready for new units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast

import numpy as np

from obsval._calibration.finish import Finish
from obsval._calibration.intervals import Margins
from obsval._calibration.likening import Likening
from obsval._calibration.predictor import Predictor
from obsval._files import PathLike, write_text
from obsval._model import Action, Average, Floats, Grid, Mask, Mean, Protocol, Target
from obsval._notation.protocols import Timeline
from obsval._pilot.setup import Setup
from obsval._procedure.covariates import Covariate
from obsval._procedure.device import Device
from obsval._procedure.devices import ChannelDevice
from obsval._procedure.promise import Likeness, Promise
from obsval._resampling.agreement import HeldOut
from obsval._resampling.scores import Scorer

_Array = TypeVar("_Array", bound=np.ndarray)


class Taken(NamedTuple):
    """What a protocol read of m units. Each array has NaN where something is missing."""

    readings: Floats  # (m, d)
    plain: Floats  # (m,)
    covariates: Floats  # (m, q)
    is_partial: Mask | None = None  # (m, d): averages over too little of their window
    worn: Floats | None = None  # (m,): the share of the period whose record was kept


def likened(likening: Likening | None, readings: Floats, grid: Grid, actions: Sequence[Action]) -> Floats:
    if likening is None:
        return readings
    return likening(readings, np.array([grid.first_of(one) // grid.size for one in grid.numbers(actions)]))


@dataclass(frozen=True, eq=False)
class FittedProtocol:
    protocol: Protocol
    setup: Setup
    target: Target
    predictor: Predictor
    covariates: tuple[Covariate, ...]
    signal_range: tuple[float, float]  # the pilot's lowest and highest reading
    finish: Finish = Finish()  # noqa: RUF009  (it is frozen)
    is_exact: bool = False  # the readings are values of the very record that the target is of
    margins: Margins | None = None  # from errors on units that the fit has not seen
    promise: Promise | None = None
    likeness: Likeness | None = None
    likening: Likening | None = None
    others: tuple["FittedProtocol", ...] = ()  # the same protocol, for further targets

    @property
    def timeline(self) -> Timeline:
        return self.setup.timeline

    @property
    def labels(self) -> list[str]:
        return [self.timeline.label(action) for action in self.protocol.actions]

    @property
    def words(self) -> str:
        return self.setup.layout.outcome or self.target.words

    @property
    def usual_margin(self) -> float:
        assert self.margins is not None
        return self.margins.usual_width

    @property
    def numbers(self) -> tuple[Action, ...]:
        """An action for each column of the readings."""
        return self.timeline.grid.numbers(self.protocol.actions)

    def paid(self, readings: _Array) -> _Array:
        """The columns that the protocol itself reads, without those alongside."""
        return cast(_Array, readings[:, : len(self.timeline.grid.numbers(self.protocol.actions, paid=True))])

    def own(self, readings: Floats) -> Floats:
        """Of those, the columns of the target's own signal."""
        is_own = [
            not self.timeline.grid.channels.signals or self.target.scope.channel in (None, one.place)
            for one in self.numbers
        ]
        return (paid := self.paid(readings))[:, is_own[: paid.shape[1]]]

    def _modelled(self, taken: Taken) -> Floats:
        readings = likened(self.likening, taken.readings, self.timeline.grid, self.protocol.actions)
        return self.predictor.predict(readings, taken.covariates)

    def predict(self, taken: Taken) -> Floats:
        return self.finished(self._modelled(taken), taken)

    def finished(self, model: Floats, taken: Taken) -> Floats:
        return np.clip(self.finish(model, taken.plain), *self._limits(taken))

    def predict_interval(self, taken: Taken) -> Floats:
        """The estimates, and the low and high ends of their 95% intervals; shape (3, m)."""
        assert self.margins is not None
        estimates = self.finish(self._modelled(taken), taken.plain)
        low, high = self._limits(taken)
        # The margins are of errors after clipping, but for format 1, which has no likeness.
        estimates = estimates if self.likeness is None else np.clip(estimates, low, high)
        is_sure = True if taken.is_partial is None or self.likeness is None else ~taken.is_partial
        ends = self.margins.interval(
            estimates, self.predictor.lost_variance(np.where(is_sure, taken.readings, np.nan))
        )
        return np.clip([estimates, *ends], low, high)

    def score(self, taken: Taken, scorer: Scorer) -> tuple[HeldOut, Mask]:
        """The scores of the estimates against the scorer's targets, and whether each interval holds its target."""
        estimates, low, high = self.predict_interval(taken)
        slack = 1e-9 * np.ptp(scorer.targets)
        covered = (low - slack <= scorer.targets) & (scorer.targets <= high + slack)
        return scorer.held_out(estimates[None], scorer.calls(estimates[None], taken.plain[None])), covered

    def equation(self) -> tuple[float, Floats, Floats] | None:
        """The intercept and the slopes on the readings and on the covariates, if the estimate is linear in them."""
        finish, count, channels = self.finish, len(self.numbers), self.timeline.grid.channels
        if self.likening is not None or channels.alongside:
            return None
        zero = (0.0, np.zeros(count), np.zeros(len(self.predictor.usual_covariates)))
        own = self.predictor.equation() if finish.on_model else zero
        form = self.target.form
        is_linear = form is not None and isinstance(form.g, Mean) and self.setup.layout.reading != "record"
        if own is None or finish.is_chance or (finish.on_plain and not is_linear):
            return None
        plain = (
            (ChannelDevice if channels else Device)(self.target, 0.0, 0).plain(
                np.eye(count), np.arange(count), self.protocol.actions
            )
            if finish.on_plain
            else 0.0
        )
        if np.isnan(plain).any():
            return None
        return (
            finish.offset + finish.on_model * own[0],
            finish.on_model * own[1] + finish.on_plain * plain,
            finish.on_model * own[2],
        )

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        from obsval._procedure.saved import dumps  # pydantic is slow to load

        write_text(path, dumps(self), inputs)

    def _limits(self, taken: Taken) -> tuple[Floats | float, Floats | float]:
        if self.setup.layout.outcome is not None or self.target.is_share != self.predictor.is_share:
            return (0.0, 1.0) if self.predictor.is_share else (-np.inf, np.inf)
        if taken.worn is not None and isinstance(self.target, Average) and self.target.is_share:
            seen = np.nan_to_num(taken.plain) * taken.worn
            return seen, np.minimum(seen + 1 - taken.worn, 1.0)
        is_positive = bool(np.nanmin(self.own(taken.readings), initial=self.signal_range[0]) >= 0)
        return self.target.limits(
            taken.plain if self.is_exact else np.full(len(taken.plain), np.nan), is_positive
        )
