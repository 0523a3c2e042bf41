"""An assumed model: a source that needs no data."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from obsval._errors import InputError
from obsval._model import (
    Affine,
    AnyObjective,
    Floats,
    Grid,
    Process,
    Target,
    TransformedMarginals,
    check_noise,
    error_variances,
)
from obsval._model.kernels import TimeVarying, as_correlation
from obsval._notation.kernels import parse_kernel
from obsval._notation.protocols import Timeline
from obsval._notation.targets import parse_target
from obsval._notation.times import TimeAxis
from obsval._options.values import ProtocolLike, TargetLike
from obsval._protocol.choice import Settings, known_method
from obsval._protocol.methods import Method

_DRAWS = 40_000
_ROUGH_DRAWS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A Gaussian signal on a grid of times. Make one with `from_kernel` or `from_correlation`.

    Attributes
    ----------
    times, correlation
        The grid, and the correlation between its times. Both constructors take the target's `weights`, and the
        signal's `mean` and `sd` as one number or one per time.
    """

    correlation: Floats
    timeline: Timeline
    marginals: Affine | TransformedMarginals
    name: str
    inputs: tuple[Path, ...] = ()
    _methods: dict[object, Method] = field(default_factory=dict, init=False)

    @classmethod
    def from_kernel(
        cls,
        kernel: str | Callable[[Floats], Floats],
        *,
        horizon: float,
        grid: int,
        weights: ArrayLike | None = None,
        mean: ArrayLike = 0.0,
        sd: ArrayLike = 1.0,
    ) -> "Model":
        """A kernel such as "ou:tau=1" at the times (j + ½) · horizon/grid.

        A function in its place gives the time scale τ(t) of a time-varying OU kernel.
        """
        times = Grid.midpoints(grid, 0.0, horizon)
        if callable(kernel):
            matrix = TimeVarying(kernel).matrix(times.times)
            name = "a time-varying kernel"
        else:
            matrix = parse_kernel(kernel).matrix(times.times)
            name = kernel
        return cls._build(matrix, times, name, weights, mean, sd)

    @classmethod
    def from_correlation(
        cls,
        correlation: ArrayLike,
        *,
        horizon: float | None = None,
        weights: ArrayLike | None = None,
        mean: ArrayLike = 0.0,
        sd: ArrayLike = 1.0,
    ) -> "Model":
        """A p × p correlation matrix at the times 0 … p − 1, or at (j + ½) · horizon/p."""
        matrix = as_correlation(correlation)
        times = Grid.indices(len(matrix)) if horizon is None else Grid.midpoints(len(matrix), 0.0, horizon)
        return cls._build(matrix, times, "a given correlation matrix", weights, mean, sd)

    @classmethod
    def _build(
        cls, matrix: Floats, grid: Grid, name: str, weights: ArrayLike | None, mean: ArrayLike, sd: ArrayLike
    ) -> "Model":
        try:
            centre, spread = (np.broadcast_to(np.asarray(x, dtype=float), grid.size) for x in (mean, sd))
        except ValueError as error:
            raise InputError(f"Give mean and sd as one number or as {grid.size}, one per time.") from error
        if not np.isfinite([centre, spread]).all() or spread.min() < 0:
            raise InputError("Each mean must be a finite number, and each sd a finite number of 0 or more.")
        weighted = grid if weights is None else grid.with_weights(weights)
        matrix.flags.writeable = False
        return cls(matrix, Timeline(weighted, TimeAxis()), Affine(centre, spread), name)

    def __repr__(self) -> str:
        return f"Model({self.name}, {len(self.times)} times)"

    @property
    def times(self) -> Floats:
        return self.timeline.grid.times

    def value(
        self, target: TargetLike, protocol: ProtocolLike, *, noise: float = 0.0, linear: bool = False
    ) -> float:
        """The R² of the best predictor of the target from the readings, or of the best linear one.

        For a peak, a quantile, a spread or an event it is simulated, to within about 0.005.
        """
        check_noise(noise, "`noise=`")
        actions = self.timeline.parse_protocol(protocol, noise)[0].actions
        return self.objective(target, "linear" if linear else "bayes").value(
            self.timeline.grid.rows(actions), error_variances(actions)
        )

    def values(
        self,
        target: TargetLike,
        protocols: Iterable[ProtocolLike],
        *,
        noise: float = 0.0,
        linear: bool = False,
    ) -> Floats:
        """`value` of each protocol. Far faster for many protocols that draw on the same readings."""
        from obsval._search.constraints import Constraints
        from obsval._search.many import values
        from obsval._search.space import Space

        check_noise(noise, "`noise=`")
        timeline = self.timeline
        numbers = defaultdict[Any, int](count().__next__)
        members = []
        for protocol in protocols:
            items = list(
                timeline.parse_protocol(protocol, noise)[0].actions if isinstance(protocol, str) else protocol
            )
            # A reading that is taken twice has two independent errors, so each copy is a candidate.
            members.append([numbers[item, items[:at].count(item)] for at, item in enumerate(items)])
        if not numbers:
            return np.zeros(len(members))
        actions = timeline.parse_protocol([item for item, _ in numbers], noise)[0].actions
        rules = Constraints(costs=np.ones(len(actions)), usable=np.ones(len(actions), dtype=bool))
        space = Space(timeline.grid, actions, np.array([action.start for action in actions]), rules)
        return values(self.objective(target, "linear" if linear else "bayes"), space, members)

    def simulate(self, units: int, *, noise: float = 0.0, seed: int | np.random.Generator = 0) -> Floats:
        """Trajectories, shape (units, p), each reading with an error of variance `noise`."""
        check_noise(noise, "noise")
        random = np.random.default_rng(seed)
        spectrum, vectors = np.linalg.eigh(self.correlation)
        # The symmetric root is unique, so a seed gives the same draws on every machine.
        root = (vectors * np.sqrt(np.maximum(spectrum, 0))) @ vectors.T
        latent = random.standard_normal((units, len(root))) @ root
        errors = np.sqrt(noise) * random.standard_normal(latent.shape)
        return self.marginals.from_latent(latent, np.arange(len(root))) + errors

    @property
    def is_weighted(self) -> bool:
        grid = self.timeline.grid
        return bool(np.ptp(grid.weights) > 1e-12) and grid.rule.lines is None

    def parse(self, target: "TargetLike | Target") -> Target:
        parsed = parse_target(target, self.timeline, self.is_weighted)
        if parsed.is_of_states and parsed is not target:
            raise InputError(
                f'An assumed model has no states, so "{parsed.name}" needs a pilot. Use a threshold such as above:0.'
            )
        if (
            parsed.needs_positive
            and isinstance(self.marginals, Affine)
            and not (self.marginals.mean > self.marginals.sd).all()
        ):
            raise InputError(
                "cv needs a signal that stays above 0. Give the model a mean well above its sd, or use sd."
            )
        return parsed

    @cached_property
    def process(self) -> Process:
        return Process.of(self.correlation, self.marginals)

    def method(
        self, target: "TargetLike | Target", predictor: str = "bayes", seed: int = 0, is_rough: bool = False
    ) -> Method:
        key = (target, predictor.replace("auto", "bayes"), seed, is_rough)
        if key not in self._methods:
            draws = _ROUGH_DRAWS if is_rough else _DRAWS
            self._methods[key] = known_method(
                self.parse(target), self.process, Settings(predictor, seed), draws
            )
        return self._methods[key]

    def objective(
        self, target: "TargetLike | Target", predictor: str = "bayes", seed: int = 0, is_rough: bool = False
    ) -> AnyObjective:
        return self.method(target, predictor, seed, is_rough).objective
