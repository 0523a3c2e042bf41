"""Build a protocol's predictor from a calibration, weighing its members on the training units."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from obsval._calibration.fit import Calibration
from obsval._calibration.link import Regression
from obsval._calibration.predictor import Member, Predictor, Specialist
from obsval._calibration.ridge import ridge
from obsval._calibration.sample import effective_size
from obsval._calibration.simulating import Curves, Examples, curves, examples
from obsval._calibration.warp import Scale, Warp
from obsval._model import Floats, RecordFunction, Simulated, Target, reciprocal

# Before the data speak, g(X) as a signal of its own gets a quarter, and the Bayes predictors share the rest.
_TARGET_SCALE_SHARE = 0.25
# The prior's weight, as a number of units.
_PRIOR_STRENGTH = 8.0


Part = Member | Curves | Examples


class Learner:
    """A way to turn a calibration into a protocol's predictor. This one takes the model's own Bayes predictor."""

    blends = False  # it weighs models on several scales, and those of subgroups
    is_linear = False  # its model values are best-linear ones
    is_regression = False  # tuned on the readings alone: unbounded, and erratic from fit to fit
    is_plain = False  # the estimate is the target's own formula on the readings

    def members(
        self, calibration: Calibration, rows: Floats, noise: Floats, readings: Floats
    ) -> Sequence[Part]:
        if calibration.regression is not None:
            return [_member(calibration, "raw", rows, noise, calibration.regression)]
        members, target = (
            _nonlinear_members(calibration, rows, noise)[0 if self.blends else -1 :],
            calibration.settings.target,
        )
        if isinstance(target, RecordFunction) and isinstance(calibration.objective, Simulated):
            return [examples(members[-1], calibration.objective, rows, noise)]
        if target.form is None:
            return [curves(one, calibration.signals[one.scale], rows, calibration) for one in members]
        return members


class Plain(Learner):
    is_plain = True


class Blend(Learner):
    blends = True


class BestLinear(Learner):
    is_linear = True


class Ridge(Learner):
    is_regression = True

    def members(
        self, calibration: Calibration, rows: Floats, noise: Floats, readings: Floats
    ) -> list[Member]:
        return [ridge(readings, calibration.sample)]


LEARNERS = {"auto": Blend(), "bayes": Learner(), "linear": BestLinear(), "ridge": Ridge(), "plain": Plain()}


def fit_predictor(
    calibration: Calibration, rows: Floats, noise: Floats, readings: Floats
) -> tuple[Predictor, Floats]:
    """The predictor for rows (d, p) with error variances (d,), and its estimates for the training units."""
    settings, sample, link = calibration.settings, calibration.sample, calibration.link
    members = settings.learner.members(calibration, rows, noise, readings)
    is_share = stays_a_share(settings.target, sample.targets) and not settings.learner.is_regression
    # Such members estimate Θ_grid, which the link turns into Θ.
    is_on_grid = not isinstance(members[0], Member) or members[0].weights is not None
    offset, shares = (link.offset, link.slope * _prior(members)) if is_on_grid else (0.0, np.ones(1))
    predictor = Predictor(
        settings.target, tuple(members), shares, offset, is_share, sample.usual_covariates, 0.0
    )
    estimates = predictor.member_estimates(readings, sample.covariates)
    if is_on_grid and settings.learner.blends:
        errors = link.offset + link.slope * estimates - sample.targets
        mix = _stack(errors, sample.weights, _prior(members))
        offset, shares = offset - _sure_bias(mix @ errors, sample.weights), link.slope * mix
    explained = float(np.cov(shares @ estimates, aweights=sample.weights))
    specialists = []
    for part in calibration.subgroups:
        own = fit_predictor(
            part.calibration, rows, noise, readings[sample.covariates[:, part.column] == part.value]
        )[0]
        specialists.append(Specialist(part.column, part.value, part.share, own))
    predictor = replace(
        predictor, offset=offset, shares=shares, explained=explained, specialists=tuple(specialists)
    )
    return predictor, predictor.combine(estimates, readings, sample.covariates)


def stays_a_share(target: Target, targets: Floats) -> bool:
    """An outcome column may hold a share in per cent, or something else altogether."""
    return bool(target.is_share and targets.min() >= 0 and targets.max() <= 1)


def _nonlinear_members(calibration: Calibration, rows: Floats, noise: Floats) -> list[Member]:
    settings, signals = calibration.settings, calibration.signals
    scales = [scale for scale in signals if scale != "target"]
    members = [_member(calibration, scale, rows, noise) for scale in scales]
    # g of a window's mean, or of a noisier reading, is not the g(X) that the pilot shows.
    as_in_pilot = (np.count_nonzero(rows, axis=1) == 1).all() and (noise <= settings.pilot_noise).all()
    if "target" in signals and as_in_pilot:
        mean = Regression(signals["target"].slopes @ settings.weights, settings.weights, 0.0)
        members.append(_member(calibration, "target", rows, np.zeros(len(rows)), mean))
    return members


def _member(
    calibration: Calibration, scale: Scale, rows: Floats, noise: Floats, linear: Regression | None = None
) -> Member:
    signal = calibration.signals[scale]
    cross = rows @ signal.covariance
    covariance = cross @ rows.T
    if isinstance(scale, Warp):
        raw = np.einsum("dp,dp->d", rows @ calibration.signals["raw"].covariance, rows)
        noise = noise * np.diag(covariance) * reciprocal(raw)
    reading = (scale, signal.slopes @ rows.T, covariance + np.diag(noise))
    if linear is None:
        # The target counts the record as it was read, the pilot's own noise included.
        variances = np.diag(signal.covariance) + signal.noise
        return Member(*reading, cross, signal.slopes, variances, calibration.settings.weights)
    return Member(*reading, cross @ linear.loading[:, None], linear.slopes[:, None], np.zeros(1))


def _prior(members: Sequence[Part]) -> Floats:
    on_target = np.array([isinstance(member, Member) and member.scale == "target" for member in members])
    bayes = (1 - _TARGET_SCALE_SHARE * on_target.any()) / np.count_nonzero(~on_target)
    return np.where(on_target, _TARGET_SCALE_SHARE, bayes)


def _stack(errors: Floats, weights: Floats, prior: Floats) -> Floats:
    """The shares ≥ 0 with sum 1 that minimise the squared error plus a pull toward the prior."""
    gram = (errors * weights) @ errors.T
    gram *= effective_size(weights) / max(np.diag(gram).min(), 1e-12 * np.trace(gram), 1e-300)
    # With shares that sum to 1, the pull is a quadratic form too.
    departures = np.eye(len(prior)) - prior[:, None]
    gram += _PRIOR_STRENGTH * departures.T @ departures + 1e-9 * np.eye(len(prior))
    best = prior
    for size in range(1, len(prior) + 1):
        for used in map(list, combinations(range(len(prior)), size)):
            shares = np.zeros(len(prior))
            shares[used] = np.linalg.solve(gram[np.ix_(used, used)], np.ones(size))
            shares /= shares.sum()
            if shares.min() >= 0 and shares @ gram @ shares < best @ gram @ best:
                best = shares
    return best


def _sure_bias(errors: Floats, weights: Floats) -> float:
    """The mean error, shrunk to 0 as far as chance explains it."""
    mean = np.average(errors, weights=weights)
    chance = np.average((errors - mean) ** 2, weights=weights) / effective_size(weights)
    return float(mean**3 / max(mean**2 + chance, 1e-300))
