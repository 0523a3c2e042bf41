"""The treated arm of a trial: the control arm's units, changed until their true target has moved by the effect."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from obsval._errors import InputError
from obsval._estimation.units import effective_size, regress
from obsval._model import Floats, Indices, Target
from obsval._validation.trials.units import TrialUnits

# The strengths that are tried, in both directions. A strength of 1 shifts the signal by its standard deviation.
_STRENGTHS = 1.5 ** np.arange(-6, 13)
_LOG_FACTOR = 0.25  # at a strength of 1
_LEAST_KEPT = 0.25  # of the pilot's effective size, under reweighting
_NEGLIGIBLE = 0.01  # as a share of the signal's values


@dataclass(frozen=True, eq=False)
class ControlArm:
    """The control arm. Units of different groups are independent, under each of the `groupings`."""

    units: TrialUnits
    shares: Floats  # (m,), with a sum of 1
    design: Floats  # (m, 1 + q): ones, and the baseline covariates
    groupings: tuple[Indices, ...] = ()  # none for a model, which has no sampling error

    @property
    def mean(self) -> float:
        return float(self.shares @ self.units.truths)


class Part(NamedTuple):
    units: TrialUnits
    shares: Floats  # (m,); those of all parts add up to 1


@dataclass(frozen=True, eq=False)
class Treated:
    """A mixture of `parts`, whose target moves by the effect over `extension`."""

    parts: tuple[Part, ...]
    change: str
    amount: float | None  # what is added, or the factor
    words: str
    extension: float = 1.0
    notes: tuple[str, ...] = ()


def _usual_change(units: TrialUnits) -> str:
    """A shift, unless that cannot move this target."""
    if np.isin(units.signal, [units.signal.min(), units.signal.max()]).all():
        return "reweight"
    if units.target.is_spread:
        return "spread"
    for change in ("shift", "trend" if units.target.figure.is_linear else "spread"):
        moves = _changed(units, change, _amount(units, change, 1.0)).truths - units.truths
        if not np.abs(moves).max() <= 1e-6 * np.ptp(units.truths) or not np.ptp(units.truths):
            return change
    return "reweight"


def treat(control: ControlArm, wanted: str | None, effect: float) -> Treated:
    """Under the `wanted` change, or else the usual one. `effect` is signed, and in the target's units."""
    change = wanted or _usual_change(control.units)
    if change == "reweight":
        return _reweighted(control, effect)
    treated = _edited(control, change, effect)
    # A heap of values that crosses a level at once, as zeros do for above:0, is no gradual effect.
    jump = np.ptp([control.shares @ part.units.truths for part in treated.parts])
    if wanted is None and jump > max(2 * abs(effect), control.units.truths.std() / 2):
        return _reweighted(control, effect)
    return treated


def _edited(control: ControlArm, change: str, effect: float) -> Treated:
    units = control.units
    is_positive = np.mean(units.signal < 0) < _NEGLIGIBLE
    if change == "scale" and not is_positive:
        raise InputError("`change='scale'` needs a signal that is never negative. Use `change='shift'`.")

    def progress(strength: float) -> float:
        try:
            truths = _changed(units, change, _amount(units, change, strength)).truths
        except InputError:  # the target is not defined for such values
            return math.nan
        return float(control.shares @ (truths - units.truths)) / effect

    mixture, most = _reaching(progress)
    if not mixture:
        kinds = ("scale", "spread", "reweight") if is_positive else ("spread", "reweight")
        others = " or ".join(f"`change='{kind}'`" for kind in kinds if kind != change)
        raise InputError(
            f"With `change='{change}'`, {units.target.name} {'rises' if effect > 0 else 'falls'} by about "
            f"{most * abs(effect):.2g} at most from its mean of {control.mean:.3g}, and not by {abs(effect):.3g}. "
            f"Give a smaller `effect=`, one of the other sign, or try {others}."
        )
    amounts = {_amount(units, change, strength): weight for strength, weight in mixture.items()}
    parts = tuple(
        Part(_changed(units, change, one), weight * control.shares) for one, weight in amounts.items()
    )
    amount = sum(one * weight for one, weight in amounts.items())
    below_zero = sum(part.shares.sum() * np.mean(part.units.signal < 0) for part in parts)
    notes = []
    if change == "shift" and is_positive and below_zero > 2 * _NEGLIGIBLE:
        notes.append(
            f"The assumed shift takes {below_zero:.0%} of the values below 0. If the treatment acts by a factor, as "
            "on a concentration, pass `change='scale'`."
        )
    return Treated(parts, change, amount, _words(units, change, amount), notes=tuple(notes))


def _amount(units: TrialUnits, change: str, strength: float) -> float:
    if change in ("scale", "spread"):
        return math.exp(_LOG_FACTOR * strength)
    return strength * float(units.signal.std())


def _changed(units: TrialUnits, change: str, amount: float) -> TrialUnits:
    target = units.target

    def edit(values: Floats, unit: Indices, times: Floats) -> Floats:
        if change == "spread":
            level = units.levels[unit]
            spread = level + amount * (values - level)
            return np.maximum(spread, 0) if target.needs_positive else spread
        if change == "trend":
            first, last = _ends(target)
            return values + amount * (times - (first + last) / 2) / (last - first)
        moved = values + amount if change == "shift" else values * amount
        return moved if target.shifted is None else np.where(target.shifted.holds(times), moved, values)

    return units.edited(edit)


def _ends(target: Target) -> tuple[float, float]:
    times = target.scope.grid.times
    if len(times) == 1:
        raise InputError("`change='trend'` needs two times or more. Use `change='shift'`.")
    return float(times[0]), float(times[-1])


def _words(units: TrialUnits, change: str, amount: float) -> str:
    if change == "spread":
        return f"multiplies each value's distance from the unit's own mean by {amount:.3g}"
    if change == "trend":
        direction = "rises" if amount > 0 else "falls"
        line = "adds a straight line that is 0 halfway"
        return f"{line}, and from the first time to the last {direction} by {abs(amount):.3g}"
    target = units.target
    values = "every value"
    if not np.array_equal(target.mix > 0, target.scope.mix > 0):
        values += f" of {target.scope.channel or 'the signal'}"
    values += ", at all times alike," if target.shifted is None else target.shifted.words
    if change == "scale":
        return f"multiplies {values} by {amount:.3g}"
    return f"{'raises' if amount > 0 else 'lowers'} {values} by {abs(amount):.3g}"


def _reaching(progress: Callable[[float], float]) -> tuple[dict[float, float], float]:
    """The weakest strength whose progress is 1, if there is one, and how much of that progress was made.

    The strength comes as weights on two close ones either side, since a share of rounded values moves in jumps.
    """
    seen = {0.0: 0.0}

    def shortfall(strength: float) -> float:
        if strength not in seen:
            seen[strength] = progress(strength)
        return 1 - seen[strength]

    for weaker, stronger in zip([0.0, *_STRENGTHS], _STRENGTHS, strict=False):
        roots = [
            brentq(shortfall, sign * weaker, sign * stronger, xtol=1e-3 * stronger)
            for sign in (1, -1)
            if shortfall(sign * weaker) > 0 >= shortfall(sign * stronger)
        ]
        if roots:
            root = min(roots, key=abs)
            nearest = sorted(seen, key=lambda strength: abs(strength - root))
            short = next(one for one in nearest if seen[one] < 1)
            beyond = next(one for one in nearest if seen[one] >= 1)
            weight = (1 - seen[short]) / (seen[beyond] - seen[short])
            mixture = {short: 1 - weight, beyond: weight}
            return {one: share for one, share in mixture.items() if share > 1e-12}, 1.0
    return {}, float(np.nanmax(list(seen.values())))


def _reweighted(control: ControlArm, effect: float) -> Treated:
    """Exponential tilting: weights ∝ exp(strength · r), where r is the target less what the covariates explain."""
    truths = control.units.truths
    residuals = truths - control.design @ regress(control.design, truths[:, None], control.shares)[:, 0]
    if not residuals.std() > 1e-9 * np.abs(truths).max():
        raise InputError(
            f"The units do not differ in {control.units.target.name}, apart from what any `covariate=` explains, so "
            "they cannot show what a change in it looks like. Choose a target that varies."
        )
    scores = math.copysign(1, effect) * residuals / residuals.std()

    def shares(strength: float) -> Floats:
        weights = control.shares * np.exp(strength * (scores - scores.max()))
        return weights / weights.sum()

    def progress(strength: float) -> float:
        return float((shares(strength) - control.shares) @ truths) / effect

    # Further than this, a handful of units would stand for the whole arm.
    least = _LEAST_KEPT * effective_size(control.shares)
    strength = max(
        (one for one in np.linspace(0.05, 5, 100) if effective_size(shares(one)) >= least), default=0.05
    )
    extension = max(1 / progress(strength), 1.0)
    notes = []
    if extension > 1:
        notes.append(
            f"Few of the pilot's units are as far out as the treated arm, so {1 - 1 / extension:.0%} of the effect is "
            "extrapolated along a straight line. Take the sizes as rough."
        )
    else:
        strength = brentq(lambda one: progress(one) - 1, 0, strength)
    words = f"makes subjects like those of the source whose target is {'higher' if effect > 0 else 'lower'}"
    return Treated((Part(control.units, shares(strength)),), "reweight", None, words, extension, tuple(notes))
