"""The law of one signal given those alongside: a regression on them, and a residual that is correlated in time."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._model.arrays import Floats
from obsval._model.objective import root_of

_MEMORIES = (1, 7, 30)  # steps, over which a signal's recent past is averaged
_HARMONICS = 3
_KEPT = 4  # sets of units whose means are remembered, since each protocol asks for the same ones
SPREAD_FEATURES = 5  # the first features, on which the residual's size depends


@dataclass(frozen=True)
class PowerScale:
    """z = (x + shift)^power, where the power 0 is the logarithm. Only the power 1 takes values below −shift."""

    power: float = 1.0
    shift: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        if self.power == 1:
            return values
        raised = np.maximum(values + self.shift, self.shift / 2)
        return np.log(raised) if self.power == 0 else np.sqrt(raised)

    def inverse(self, scaled: Floats) -> Floats:
        if self.power == 1:
            return scaled
        return (np.exp(scaled) if self.power == 0 else np.maximum(scaled, 0) ** 2) - self.shift

    def slope(self, values: Floats) -> Floats:
        """dx/dz at these values of x."""
        if self.power == 1:
            return np.ones(values.shape)
        raised = np.maximum(values + self.shift, self.shift / 2)
        return raised if self.power == 0 else 2 * np.sqrt(raised)

    def expected(self, means: Floats, variances: Floats) -> Floats:
        """E x, where z is normal with these moments."""
        if self.power == 1:
            return means
        if self.power == 0:
            return np.exp(means + variances / 2) - self.shift
        sd = np.sqrt(variances) + 1e-100
        ratio = np.clip(means / sd, -40, 40)
        density = np.exp(-(ratio**2) / 2) / np.sqrt(2 * np.pi)
        return (means**2 + variances) * scipy.special.ndtr(ratio) + means * sd * density - self.shift


@dataclass(frozen=True)
class Driver:
    """A signal alongside. Its standard value is q = (scale(a) − centre) / sd, in the pilot from `low` to `high`."""

    scale: PowerScale
    centre: float
    sd: float
    low: float
    high: float

    def standard(self, values: Floats) -> Floats:
        """Of records (m, p). A line bridges each gap, and a unit with no value at all is a usual one."""
        standard = (self.scale(values) - self.centre) / self.sd
        steps = np.arange(values.shape[1])
        for unit in np.flatnonzero(np.isnan(standard).any(axis=1)):
            seen = ~np.isnan(standard[unit])
            standard[unit] = np.interp(steps, steps[seen], standard[unit, seen]) if seen.any() else 0.0
        return standard


def features(drivers: tuple[Driver, ...], alongside: Floats, is_cyclic: bool) -> Floats:
    """What the signal is regressed on, shape (k, m, p), from the records alongside (m, drivers, p).

    They are 1 and the season; and for each driver q, q², q³, its mean in the unit, its lead over its recent past and
    over the next steps, and the products of q with the season and with that past. All but q itself are taken of q held
    within the pilot's range, so that a record flood does not run away with them.
    """
    season = _season(alongside.shape[2], is_cyclic)
    columns: list[Floats] = []
    for driver, values in zip(drivers, alongside.swapaxes(0, 1), strict=True):
        standard = driver.standard(values)
        held = standard.clip(driver.low, driver.high)
        leads = [held - _past(held, memory) for memory in _MEMORIES if 3 * memory <= held.shape[1]]
        columns += [held, held * held, held * held * held, held.mean(axis=1, keepdims=True), *leads]
        columns += [held - _past(held[:, ::-1], 1)[:, ::-1], *(held * one for one in (*season[:2], *leads))]
        columns.append(standard if driver.scale.power == 1 else _in_proportion(driver, standard))
    return np.array(np.broadcast_arrays(np.ones(alongside.shape[::2]), *season[:2], *columns, *season[2:]))


def _in_proportion(driver: Driver, standard: Floats) -> Floats:
    """The driver on its own scale, as a share of the pilot's highest value."""
    return np.exp((standard - driver.high) * driver.sd)


def _season(size: int, is_cyclic: bool) -> list[Floats]:
    """Harmonics of a period that repeats, or else half waves, which need not end where they begin."""
    angles = np.pi * (np.arange(size) + 0.5) / size
    if is_cyclic:
        return [wave(2 * k * angles) for k in range(1, _HARMONICS + 1) for wave in (np.sin, np.cos)]
    return [np.cos(k * angles) for k in range(1, 2 * _HARMONICS + 1)]


def _past(values: Floats, memory: float) -> Floats:
    """The exponentially weighted mean of the earlier values. Before the unit began, they were its first."""
    keep = np.exp(-1 / memory)
    size = values.shape[1]
    weights = np.append(0, (1 - keep) * keep ** np.arange(size - 1))
    first = values[:, :1]
    padded = 1 << (2 * size).bit_length()
    spectrum = np.fft.rfft(values - first, padded) * np.fft.rfft(weights, padded)
    return first + np.fft.irfft(spectrum, padded)[:, :size]


def decays(size: int) -> Floats:
    """The correlations (components, p) at each lag: noise, a level for the unit, and exponentials of 2, 6, 18… steps."""
    lags = np.arange(size)
    lengths = 2 * 3.0 ** np.arange(max(np.log(size) / np.log(3), 1))
    return np.vstack([lags == 0, np.ones(size), np.exp(-lags / lengths[:, None])])


@dataclass(frozen=True, eq=False)
class DependentProcess:
    """scale(X_t) = slopes · features_t + on_covariates · covariates + s_t e_t, for the signal in this `channel`.

    The residual e is stationary, and is a sum of `decays` with these `variances`. Its size s_t is the product of
    `spread` with the first features, and at least `least_spread`.
    """

    channel: int
    size: int  # the number of times
    is_cyclic: bool
    scale: PowerScale
    drivers: tuple[Driver, ...]
    slopes: Floats
    on_covariates: Floats
    spread: Floats
    least_spread: float
    variances: Floats
    roughness: float  # the variance of a value about the mean of its two neighbours, in the user's units
    _remembered: dict[bytes, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    @property
    def coordinates(self) -> slice:
        return slice(self.channel * self.size, (self.channel + 1) * self.size)

    @cached_property
    def covariance(self) -> Floats:
        """Of the residual e, shape (p, p)."""
        return scipy.linalg.toeplitz(self.variances @ decays(self.size))

    @cached_property
    def root(self) -> Floats:
        return root_of(self.covariance)

    def moments(self, alongside: Floats, design: Floats) -> tuple[Floats, Floats]:
        """The mean on the scale and the size s, each (m, p), from the values alongside (m, drivers · p)."""
        key = alongside.astype(float).tobytes()
        if key not in self._remembered:
            if len(self._remembered) >= _KEPT:
                self._remembered.clear()
            known = _features_of(self.drivers, key, self.size, self.is_cyclic)
            sizes = np.tensordot(self.spread, known[:SPREAD_FEATURES], 1)
            self._remembered[key] = np.tensordot(self.slopes, known, 1), np.maximum(sizes, self.least_spread)
        means, sizes = self._remembered[key]
        return means + (design[:, 1:] @ self.on_covariates)[:, None], sizes


@lru_cache(maxsize=1)
def _features_of(drivers: tuple[Driver, ...], alongside: bytes, size: int, is_cyclic: bool) -> Floats:
    """The processes of one signal's scales ask for the same, one after another."""
    return features(drivers, np.frombuffer(alongside).reshape(-1, len(drivers), size), is_cyclic)
