"""All that some training units show of a signal. It is fitted once, and gives each target its Process."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from obsval._estimation.channels import ByComponent
from obsval._estimation.estimators import Estimator, Fit, MeanAndCovariance, PlugIn, Smoothed
from obsval._estimation.skew import fit_transform
from obsval._estimation.subgroups import subgroups
from obsval._estimation.units import Units, scatter
from obsval._model import Floats, Grid, Indices, Process, Transform, reciprocal


def estimator_for(name: str, floor: float, grid: Grid) -> Estimator:
    """From the options `estimator` and `floor`."""
    if name == "plug-in":
        return PlugIn(floor)
    return ByComponent(grid) if len(grid.channels) > 1 else Smoothed()


class Side(NamedTuple):
    """The units whose covariate in `column` has this value. Their own model should give `share` of an estimate."""

    column: int
    value: float
    share: float
    members: Indices
    fit: "SignalFit"


@dataclass(frozen=True, eq=False)
class SignalFit:
    """Each costly part is worked out when a target first needs it."""

    grid: Grid
    values: Floats  # (m, width), NaN where missing
    units: Units
    estimator: Estimator
    noise: float = 0.0  # the error variance of the values
    like: Fit | None = None  # the fit of the values that these are a function of
    _processes: dict[MeanAndCovariance, Process] = field(default_factory=dict, init=False)

    @property
    def is_papers(self) -> bool:
        """The paper's estimate is left as the paper has it, with no transform and no subgroups."""
        return isinstance(self.estimator, PlugIn)

    @property
    def residuals(self) -> Floats:
        return self._raw.residuals

    @cached_property
    def _raw(self) -> Fit:
        return self.estimator.fit(self.values, self.units, self.noise, self.like)

    @cached_property
    def _transformed(self) -> tuple[Transform, Fit, float] | None:
        """With the noise on the transformed scale."""
        transform = Transform() if self.is_papers else fit_transform(self.values, self.grid)
        if transform.is_identity:
            return None
        values = transform(self.values)
        noise = float(self.noise * np.nanvar(values) / np.nanvar(self.values))
        return transform, self.estimator.fit(values, self.units, noise, self._raw), noise

    def process(self, loading: Floats) -> Process:
        """On the scale of the readings, for a target that is about loadingᵀX."""
        return self._process(self._raw.tuned(loading), self.noise)

    def transformed_process(self, loading: Floats) -> Process | None:
        """The same after a power transform. None where no signal is skewed."""
        if self._transformed is None:
            return None
        transform, fit, noise = self._transformed
        process = self._process(fit.tuned(loading), noise)
        stretch = np.sqrt(np.diag(process.covariance) * reciprocal(np.diag(self.process(loading).covariance)))
        return replace(process, transform=transform, stretch=stretch)

    def of(self, values: Floats) -> "SignalFit":
        """The fit of a function of the values, which is taken to have no noise."""
        return SignalFit(self.grid, values, self.units, self.estimator, like=self._raw)

    @cached_property
    def sides(self) -> list[Side]:
        """The two sides of a yes/no covariate, where they vary at clearly different times."""
        sides = []
        for column, value, share in () if self.is_papers else subgroups(self.residuals, self.units):
            members = np.flatnonzero(self.units.covariates[:, column] == value)
            own = replace(self, values=self.values[members], units=self.units.take(members))
            sides.append(Side(column, value, share, members, own))
        return sides

    def _process(self, moments: MeanAndCovariance, noise: float) -> Process:
        if moments not in self._processes:
            spectrum, vectors = np.linalg.eigh(scatter(self.units.design[:, 1:], self.units.weights))
            self._processes[moments] = Process(
                moments.slopes,
                moments.covariance,
                noise=noise,
                covariate_root=vectors * np.sqrt(np.maximum(spectrum, 0)),
                sample_share=moments.sample_share,
            )
        return self._processes[moments]
