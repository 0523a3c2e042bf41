"""Trials simulated in plain NumPy, on a skewed hourly signal with three meals."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import ttest_ind

import obsval

HOURS = np.arange(24)
MEALS = sum(np.exp(-((HOURS - meal) ** 2) / 3) for meal in (8, 13, 20))
ROOT = np.linalg.cholesky(0.35 + 0.65 * np.exp(-np.abs(HOURS[:, None] - HOURS) / 2.5))
DAYTIME = (HOURS >= 6) & (HOURS < 22)
PROTOCOLS = ([4, 14], [3, 9, 15, 21], [1, 4, 7, 10, 13, 16, 19, 22])


def days(units, seed):
    latent = np.random.default_rng(seed).standard_normal((units, 24)) @ ROOT.T
    return np.exp(4.55 + 0.35 * MEALS + (0.15 + 0.1 * MEALS) * latent)


def shift(values, by):
    return values + by


def shift_by_day(values, by):
    return values + by * DAYTIME


def scale(values, by):
    return values * np.exp(by / 100)


def tilt(values, by):
    return values + by * (HOURS - HOURS.mean()) / 10


def spread(values, by):
    level = values.mean(axis=1, keepdims=True)
    return level + (values - level) * np.exp(by / 100)


def mean(values, hours):
    return values.mean(axis=1)


def share(test):
    return lambda values, hours: test(values).mean(axis=1)


def area(values, hours):
    return (values[:, 1:] + values[:, :-1]) @ np.diff(hours) / 2


def day_less_night(values, hours):
    return values[:, DAYTIME[hours]].mean(axis=1) - values[:, ~DAYTIME[hours]].mean(axis=1)


def best_window(values, hours):
    starts = hours[hours <= 16] if len(hours) == 24 else hours
    return np.max(
        [values[:, (hours >= start) & (hours < start + 8)].mean(axis=1) for start in starts], axis=0
    )


def excess(level):
    return np.maximum(level - 140, 0)


def swing(times, values):
    return values.max() - values.min()


@dataclass
class Case:
    """`figure(values, hours)` is the target and its plain estimate. `change` is what the treatment really does."""

    target: object
    effect: float
    figure: object
    change: object = shift
    options: dict = field(default_factory=dict)
    source: object = None  # from the pilot's values to the source and its options
    outcome: object = None  # the true target, where that is not the figure

    def size(self, values, protocols=PROTOCOLS):
        source, flags = self.source(values) if self.source else (values, {})
        return obsval.trial_size(
            source, target=self.target, effect=self.effect, protocols=list(protocols), **flags, **self.options
        )

    def treated(self, values):
        """The values, changed by as little as moves the true target by the effect."""
        truth = self.outcome or self.figure
        wanted = truth(values, HOURS).mean() + self.effect

        def shortfall(by):
            return (wanted - truth(self.change(values, by), HOURS).mean()) * np.sign(self.effect)

        end = next(by for size in range(5, 100, 5) for by in (size, -size) if shortfall(by) < 0)
        return self.change(values, brentq(shortfall, 0, end, xtol=1e-3))

    def endpoints(self, arms, hours, random):
        noise = np.sqrt(self.options.get("noise", 0))
        read = (arm[:, hours] for arm in arms)
        return [self.figure(one + noise * random.standard_normal(one.shape), np.array(hours)) for one in read]


def power(control, treated, size, random, trials=2000):
    """The share of trials, with subjects drawn from each arm's endpoints, in which the t test rejects."""
    trials = int(np.clip(3_000_000 // size, 400, trials))
    arms = (random.choice(one, (trials, size)) for one in (control, treated))
    return float(np.mean(ttest_ind(*arms, axis=1).pvalue < 0.05))


def as_states(values):
    return np.where(values > 125, "high", "low"), {}


def laboratory(values, hours):
    return 2 + values.mean(axis=1) / 30


def with_outcome(values):
    error = np.random.default_rng(5).normal(0, 0.1, len(values))
    return values, {"outcome": laboratory(values, HOURS) + error}


def rows(**signals):
    units = len(next(iter(signals.values())))
    keys = {"id": np.repeat(np.arange(units), 24), "hour": np.tile(HOURS, units)}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in signals.items()})


def beside_another(values):
    return rows(other=days(len(values), 9) / 50, own=values), {
        "unit": "id",
        "time": "hour",
        "value": "other,own",
    }


def scattered(values):
    """A fifth of the values, chosen at random."""
    table = rows(level=values).sample(frac=0.2, random_state=0).sort_index()
    table["hour"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(24 * table["id"] + table["hour"], "h")
    return table, {"unit": "id", "time": "hour", "value": "level", "period": "day", "min_coverage": 0}


ABOVE = share(lambda values: values > 140)
HIGH = share(lambda values: values > 125)
CASES = {
    "mean": Case("mean", 5, mean),
    "mean, by a factor": Case("mean", -8, mean, scale, {"change": "scale"}),
    "auc": Case("auc", 150, area, options={"rule": "trapezoid"}),
    "above": Case("above:140", 0.08, ABOVE),
    "above, a fall": Case("above:140", -0.08, ABOVE),
    "above, with noise": Case("above:140", 0.08, ABOVE, options={"noise": 400}),
    "above, one of two signals": Case("own=above:140", 0.08, ABOVE, source=beside_another),
    "below": Case("below:80", 0.06, share(lambda values: values < 80)),
    "between": Case("between:90:200", 0.06, share(lambda values: (values >= 90) & (values <= 200))),
    "outside": Case("outside:70:130", 0.1, share(lambda values: (values < 70) | (values > 130))),
    "logistic": Case("logistic:0.1:140", 0.06, share(lambda values: expit(0.1 * (values - 140)))),
    "contrast": Case("contrast:5.5..21.5,21.5..5.5", 6, day_less_night, shift_by_day),
    "max": Case("max", -10, lambda values, hours: values.max(axis=1)),
    "min": Case("min", 5, lambda values, hours: values.min(axis=1)),
    "max over a window": Case("max:8", 8, best_window),
    "quantile": Case(
        "quantile:0.75", 8, lambda values, hours: np.quantile(values, 0.75, axis=1, method="inverted_cdf")
    ),
    "sd": Case("sd", -5, lambda values, hours: values.std(axis=1), spread),
    "cv": Case("cv", 0.04, lambda values, hours: values.std(axis=1) / values.mean(axis=1), spread),
    "any": Case("any:above:160", 0.2, lambda values, hours: (values > 160).any(axis=1).astype(float)),
    "formula, a range": Case("max(x) - min(x)", -20, lambda values, hours: np.ptp(values, axis=1), spread),
    "formula, an excess": Case("mean((x - 140) * (x > 140))", 3, share(excess)),
    "decision": Case("mean(x) > 112", 0.2, lambda values, hours: (values.mean(axis=1) > 112).astype(float)),
    "slope": Case("slope(x)", 0.6, lambda values, hours: np.polyfit(hours, values.T, 1)[0], tilt),
    "function of a value": Case(excess, 3, share(excess)),
    "function of a record": Case(swing, -20, lambda values, hours: np.ptp(values, axis=1), spread),
    # These two are sized by reweighting, and the treatment really multiplies the signal behind them.
    "state": Case("state:high", 0.08, HIGH, scale, source=as_states),
    "outcome": Case("mean", 0.2, mean, scale, source=with_outcome, outcome=laboratory),
}
