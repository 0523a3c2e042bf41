"""Covariates as numbers: a category becomes one indicator per level after the first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model import Floats


@dataclass(frozen=True)
class Covariate:
    name: str
    levels: tuple[str, ...] | None = None  # None for a number
    span: tuple[float, float] | None = None  # a number's lowest and highest value in the pilot

    @classmethod
    def describe(cls, name: str, values: Any) -> "Covariate":
        if values.dtype.kind != "f":
            return cls(name, tuple(sorted(set(map(str, values)) - {""})))
        known = values[~np.isnan(values)]
        return cls(name, None, (float(known.min()), float(known.max())) if known.size else None)

    @property
    def columns(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels[1:]]

    def encode(self, values: Any) -> Floats:
        """Shape (m, columns), with NaN for a unit that has no value."""
        is_numeric = values.dtype.kind == "f"
        if self.levels is None:
            if not is_numeric:
                raise InputError(
                    f'The covariate "{self.name}" held numbers in the pilot, but holds text here.'
                )
            return np.asarray(values)[:, None]
        # Levels such as 1, 2 and "none" look like numbers in a file that happens to lack the last.
        texts = ["" if np.isnan(value) else f"{value:g}" for value in values] if is_numeric else values
        index = {level.casefold(): number for number, level in enumerate(self.levels)}
        index |= {level: number for number, level in enumerate(self.levels)}
        encoded = np.full((len(values), len(self.columns)), np.nan)
        for row, text in zip(encoded, map(str, texts), strict=True):
            number = index.get(text, index.get(text.casefold()))
            if number is not None:
                row[:] = np.arange(1, len(self.levels)) == number
            elif text:
                raise InputError(
                    f'"{text}" is not a value that the covariate "{self.name}" had in the pilot. '
                    f"Use one of {', '.join(self.levels)}, or leave the cell empty."
                )
        return encoded


def encode(covariates: Sequence[Covariate], values: Mapping[str, Any], units: int) -> Floats:
    by_name = {name.casefold(): column for name, column in values.items()}
    for covariate in covariates:
        if covariate.name.casefold() not in by_name:
            raise InputError(f'The predictor needs the covariate "{covariate.name}". Add it to the readings.')
    return np.hstack(
        [np.empty((units, 0)), *(one.encode(by_name[one.name.casefold()]) for one in covariates)]
    )
