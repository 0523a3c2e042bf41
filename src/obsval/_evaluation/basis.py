"""What the figures of `compare`, `design` and `trial_size` rest on: a pilot's own units, or a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from obsval._errors import InputError
from obsval._model import Detection, Event, Objective, Simulated, Target, Worth
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions
from obsval._options.reading import SourceOptions
from obsval._options.values import TargetLike
from obsval._pilot.pilot import Pilot
from obsval._sources.model import Model
from obsval._sources.opening import open_source

if TYPE_CHECKING:
    from obsval._evaluation.scattered import ScatteredModel
    from obsval._evaluation.study import Study


@dataclass(frozen=True, eq=False)
class Modelled:
    """A model that is assumed, or fitted to the `pilot`'s scattered readings."""

    model: Model
    targets: tuple[Target, ...]
    options: ScoreOptions
    seeks_detection: bool = False
    pilot: Pilot | None = None
    scattered: "ScatteredModel | None" = None

    @property
    def timeline(self) -> Timeline:
        return self.model.timeline

    @property
    def noise(self) -> float:
        return self.options.noise or 0.0

    @property
    def objectives(self) -> list[Worth]:
        return [self.objective(self.model, target) for target in self.targets]

    def moments(self, target: Target) -> tuple[float, float]:
        """The target's mean and standard deviation."""
        bayes, size = self.model.objective(target, seed=self.options.seed), len(self.model.times)
        assert isinstance(bayes, Simulated | Objective)
        mean = (
            bayes.mean
            if isinstance(bayes, Simulated)
            else bayes.target.expected(np.zeros((1, size)), np.ones(size))[0]
        )
        return float(mean), float(np.sqrt(bayes.variance))

    def objective(self, model: Model, target: Target) -> Worth:
        # A refit only shows how far a value moves, which takes fewer draws.
        worth = model.objective(
            target, self.options.predictor, self.options.seed, is_rough=model is not self.model
        )
        return Detection.of(worth) if self.seeks_detection and isinstance(worth, Simulated) else worth


def open_basis(
    source: Any,
    given: Sequence[TargetLike],
    reading: SourceOptions,
    options: ScoreOptions,
    seeks_detection: bool = False,
) -> "Study | Modelled":
    opened = open_source(source, reading)
    targets = _targets(opened, given, seeks_detection)
    if isinstance(opened, Model):
        options.refuse_without_folds("an assumed model, which has no pilot data")
        options.refuse(["leave_out"], "an assumed model")
        return Modelled(opened, targets, options, seeks_detection)
    # These load slowly, and a model needs none of them.
    from obsval._evaluation.scattered import ScatteredModel
    from obsval._evaluation.study import Study
    from obsval._evaluation.usable import is_scattered, without_named

    if not is_scattered(opened):
        return Study.prepare(opened, targets, options, seeks_detection=seeks_detection)
    source_kind = "a few readings at scattered times, which give no held-out scores"
    options.refuse_without_folds(source_kind)
    opened.setup.layout.refuse(["covariate", *["reading"] * opened.timeline.grid.binned], source_kind)
    pilot = without_named(opened, options.leave_out).as_points()
    targets = _targets(pilot, given, seeks_detection)
    scattered = ScatteredModel.fit(pilot, targets, options.seed, options.jobs)
    return Modelled(scattered.model, targets, options, seeks_detection, pilot, scattered)


def _targets(source: Pilot | Model, given: Sequence[TargetLike], seeks_detection: bool) -> tuple[Target, ...]:
    targets: dict[str, Target] = {}
    for one in given:
        target = source.parse(one)
        # Two lambdas have one name.
        name = (
            f"{target.name} ({len(targets) + 1})" if callable(one) and target.name in targets else target.name
        )
        targets[name] = replace(target, name=name)
    if len(targets) > 1 and isinstance(source, Pilot) and source.cohort.outcome is not None:
        raise InputError("`outcome=` is the value of one target. Give one `target=`, or leave it out.")
    if seeks_detection and not all(isinstance(target, Event) for target in targets.values()):
        raise InputError("`criterion='detection'` needs a target such as any:above:180 or any:state:AFIB.")
    return tuple(targets.values())
