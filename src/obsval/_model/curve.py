"""C(r) as a table, for targets that treat every time alike."""

from collections.abc import Callable

import numpy as np

from obsval._model.arrays import Floats

Curve = Callable[[Floats], Floats]

_CELLS = 2048
_TOLERANCE = 1e-12


class Spline:
    """Cubic pieces in θ = arcsin r, in which a threshold's C is smooth right up to |r| = 1."""

    def __init__(self, exact: Curve) -> None:
        within = np.linspace(0, 1, 4)
        samples = exact(self._correlations(within).ravel()).reshape(_CELLS, 4)
        pieces = np.linalg.solve(np.vander(within), samples.T)
        # r = 1 lands in a cell of its own.
        self._pieces = np.column_stack([pieces, [0, 0, 0, samples[-1, -1]]])
        probes = self._correlations(np.array([0.13])).ravel()
        self.is_exact = bool(
            np.abs(exact(probes) - self(probes.copy())).max() <= _TOLERANCE * samples[-1, -1]
        )

    @staticmethod
    def _correlations(within: Floats) -> Floats:
        return np.sin(((np.arange(_CELLS)[:, None] + within) / _CELLS - 0.5) * np.pi)

    def __call__(self, r: Floats) -> Floats:
        """C(r); overwrites r."""
        place = np.arcsin(r, out=r)
        place *= _CELLS / np.pi
        place += _CELLS / 2
        cell = place.astype(np.intp)
        place -= cell
        result = self._pieces[0].take(cell, mode="clip")
        part = np.empty_like(place)
        for coefficients in self._pieces[1:]:
            result *= place
            result += coefficients.take(cell, mode="clip", out=part)
        return result


class Arcsine:
    """C(r) = height² arcsin(r)/2π, for a threshold at 0."""

    def __init__(self, height: float) -> None:
        self._scale = height**2 / (2 * np.pi)

    def __call__(self, r: Floats) -> Floats:
        """C(r); overwrites r."""
        return np.multiply(np.arcsin(r, out=r), self._scale, out=r)
