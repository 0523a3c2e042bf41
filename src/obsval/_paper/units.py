"""Records as the author's analysis takes them, and his folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import obsval
from obsval._paper.tolerances import Array

FOLDS = 5


@dataclass(frozen=True)
class Binned:
    """Each field has a row for each record."""

    readings: Array  # (m, p)
    targets: Array
    design: Array  # a column of ones, then the free covariates
    subjects: Array
    strata: Array
    weights: Array

    def take(self, chosen: Array) -> "Binned":
        return Binned(*(values[chosen] for values in vars(self).values()))

    def regress(self, values: Array) -> tuple[Array, Array]:
        """The weighted slopes of each column on the design, and the residuals."""
        root = np.sqrt(self.weights)[:, None]
        slopes = np.linalg.lstsq(self.design * root, values * root)[0]
        return slopes, values - self.design @ slopes

    def shuffled(self, source: np.random.Generator) -> list[Array]:
        """Each stratum's subjects in a random order."""
        return [
            source.permutation(np.unique(self.subjects[self.strata == one])) for one in np.unique(self.strata)
        ]

    def folds(self, seed: int) -> Array:
        folds = np.empty(len(self.targets), dtype=int)
        for subjects in self.shuffled(np.random.default_rng(seed)):
            for fold, chunk in enumerate(np.array_split(subjects, FOLDS)):
                folds[np.isin(self.subjects, chunk)] = fold
        return folds

    def sample(self, share: float, source: np.random.Generator) -> "Binned":
        """All records of this share of each stratum's subjects."""
        drawn = [subjects[: round(share * len(subjects))] for subjects in self.shuffled(source)]
        return self.take(np.isin(self.subjects, np.concatenate(drawn)))

    def pilot(self) -> obsval.Pilot:
        """The same records for obsval's own analysis."""
        known: dict[str, Any] = {f"known {at}": one for at, one in enumerate(self.design.T) if np.ptp(one)}
        return obsval.read(
            self.readings, outcome=self.targets, subject=self.subjects, stratify=self.strata, covariate=known
        )
