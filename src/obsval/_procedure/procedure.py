"""All that is learned from a set of training units: the model, the search, the predictors and the choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from obsval._calibration.finish import fit_finish
from obsval._calibration.fit import Calibration, Settings
from obsval._calibration.learners import fit_predictor
from obsval._calibration.sample import Sample
from obsval._model import Floats, Protocol
from obsval._pilot.setup import Setup
from obsval._procedure.contest import Actions, Contest, Entry
from obsval._procedure.covariates import Covariate
from obsval._procedure.device import Device
from obsval._procedure.fitted import FittedProtocol, Taken, likened
from obsval._procedure.recommend import lowest_error, simple_unless_better
from obsval._resampling.parallel import one_thread


@dataclass(frozen=True, eq=False)
class Task:
    """One target: how its model is fitted, and how its readings are taken."""

    settings: Settings
    device: Device

    def take(self, sample: Sample, actions: Actions) -> Taken:
        readings = self.device.read(sample, actions)
        return Taken(
            readings,
            self.device.plain(readings, sample.ids, actions),
            sample.covariates,
            worn=self.device.worn(sample.ids, actions),
        )


@dataclass(frozen=True, eq=False)
class Selection:
    """Each entry of a contest with its predictors, and which entry to use."""

    contest: Contest  # with the blur that these units show
    entries: list[Entry]
    fitted: list[dict[Actions, FittedProtocol]]  # for each target
    choice: int
    expected_r2: list[float]  # of the choice for each target, as the training units judge it

    def recommended(self, target: int = 0) -> FittedProtocol:
        protocol = self.entries[self.choice].protocol
        return replace(self.fitted[target][protocol.actions], protocol=protocol)


@dataclass(frozen=True, eq=False)
class Procedure:
    tasks: tuple[Task, ...]
    contest: Contest
    setup: Setup
    covariates: tuple[Covariate, ...] = ()

    @one_thread()
    def fit(self, calibrations: Sequence[Calibration]) -> Selection:
        """From the training units' calibration for each task."""
        contest = replace(
            self.contest,
            blur=self.tasks[0].device.blur(calibrations[0].sample, self.contest.actions),
            is_on_pilot=True,
        )
        entries = contest.entries([calibration.worth for calibration in calibrations])
        starts = [contest.starts(entry.protocol) for entry in entries]
        wanted = dict.fromkeys(
            [*(entry.protocol.actions for entry in entries), *(one for some in starts for one in some)]
        )
        fitted, losses = [], []
        for task, calibration in zip(self.tasks, calibrations, strict=True):
            fits = {actions: self._fit_one(task, calibration, contest, actions) for actions in wanted}
            fitted.append({actions: fit for actions, (fit, _) in fits.items()})
            losses.append([np.mean([fits[actions][1] for actions in some], axis=0) for some in starts])
        choose = lowest_error if contest.space is None else simple_unless_better
        choice = choose(entries, np.mean(losses, axis=0), calibrations[0])
        own_r2 = 1 - np.array(losses)[:, choice] @ calibrations[0].sample.shares
        return Selection(
            contest, entries, fitted, choice, np.minimum(own_r2, entries[choice].values).tolist()
        )

    def _fit_one(
        self, task: Task, calibration: Calibration, contest: Contest, actions: Actions
    ) -> tuple[FittedProtocol, Floats]:
        """The fitted protocol, and each training unit's squared error over the target's variance, or its miss."""
        sample, device, taken = calibration.sample, task.device, task.take(calibration.sample, actions)
        grid, scope, likening = device.grid, device.target.scope, calibration.likening
        numbers = grid.numbers(actions)
        noise, readings = (
            device.noise(numbers) + contest.blurs(numbers),
            likened(likening, taken.readings, grid, actions),
        )
        predictor, model = fit_predictor(calibration, grid.rows(numbers), noise, readings)
        is_exact = not device.adds_noise(actions) and not scope.is_network
        finish = fit_finish(model, taken.plain, sample, calibration.settings, device.target, is_exact)
        own = (
            sample.values[:, np.repeat(scope.mix > 0, grid.size)]
            if grid.channels.signals
            else sample.values[:, : grid.size * max(len(grid.channels.places), 1)]
        )
        span = (float(np.nanmin(own)), float(np.nanmax(own)))
        fitted = FittedProtocol(
            Protocol("", actions),
            self.setup,
            device.target,
            predictor,
            self.covariates,
            span,
            finish,
            is_exact,
            likening=likening,
        )
        if calibration.settings.seeks_detection or device.target.is_certain(sample.targets):
            return fitted, sample.targets * ~(taken.plain > 0) / float(sample.shares @ sample.targets)
        spread = sample.shares @ (sample.targets - sample.shares @ sample.targets) ** 2
        return fitted, (fitted.finished(model, taken) - sample.targets) ** 2 / max(float(spread), 1e-300)
