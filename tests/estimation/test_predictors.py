from dataclasses import replace

import numpy as np
import pytest
from pilots import model
from sklearn.linear_model import Ridge

import obsval
from obsval._estimation.estimators import Smoothed
from obsval._estimation.signal_fit import SignalFit
from obsval._estimation.units import Units
from obsval._model import Observation
from obsval._notation.targets import parse_average
from obsval._protocol import ridge as ridge_module
from obsval._protocol.blend import fit_predictor
from obsval._protocol.choice import Settings, fitted_method
from obsval._protocol.intervals import ConformalIntervals
from obsval._protocol.training import Readings, Training
from obsval._validation.explicit_bound import continuity, explicit_bound

READ = [3, 11, 19]


def predictor_for(readings, target, covariates=None, predictor="auto"):
    parsed, units = model().parse(target), Units.independent(len(readings))
    grid, truths = parsed.scope.grid, parsed.of_paths(readings)
    units = units if covariates is None else replace(units, covariates=covariates)
    method = fitted_method(parsed, SignalFit(grid, readings, units, Smoothed()), truths, Settings(predictor))
    observation = Observation(grid, tuple(map(grid.point, READ)))
    read = Readings(readings[:, READ], np.full(len(truths), np.nan), units.covariates)
    return fit_predictor(method, Training(units, truths, observation, read, np.zeros(3), is_exact=True))[0]


def r2(predictor, readings, targets, covariates=None):
    covariates = np.empty((len(readings), 0)) if covariates is None else covariates
    return 1 - np.mean((predictor.predict(readings[:, READ], covariates) - targets) ** 2) / targets.var()


@pytest.mark.parametrize(
    "target", ["mean", "above:11", "between:8:11", "logistic:2:10", lambda x: (x - 10) ** 2]
)
@pytest.mark.parametrize("name", ["auto", "bayes", "linear"])
def test_predictors_reach_the_value_that_the_model_promises(target, name):
    truth = model("matern:tau=3", mean=10 + np.sin(np.arange(24) / 3), sd=np.linspace(1, 2, 24))
    predictor = predictor_for(truth.simulate(1500, seed=0), target, predictor=name)
    new = truth.simulate(8000, seed=1)
    promised = truth.value(target, truth.times[READ], linear=name == "linear")
    reached = r2(predictor, new, parse_average(target)(new).mean(axis=1))
    # Keeping a share within 0 to 1 can only help a linear predictor.
    assert promised - 0.02 < reached < promised + (0.08 if name == "linear" else 0.02)


def test_the_copula_recovers_the_value_of_a_skewed_signal():
    truth = model("matern:tau=3")
    pilot, new = (np.exp(truth.simulate(count, seed=count)) for count in (200, 8000))
    reached = r2(predictor_for(pilot, "above:1"), new, (new > 1).mean(axis=1))
    assert reached == pytest.approx(truth.value("above:0", truth.times[READ]), abs=0.02)


def test_ridge_against_scikit_learn(monkeypatch):
    monkeypatch.setattr(ridge_module, "_PENALTIES", np.array([0.3]))
    readings = model(sd=np.linspace(1, 5, 24)).simulate(40, seed=2)
    standard = readings[:, READ] / readings[:, READ].std(axis=0)
    expected = Ridge(alpha=0.3 * 40).fit(standard, readings.mean(axis=1)).predict(standard)
    ours = predictor_for(readings, "mean", predictor="ridge")
    assert ours.predict(readings[:, READ], np.empty((40, 0))) == pytest.approx(expected)


def test_the_equation_gives_the_estimates():
    age = np.random.default_rng(3).normal(50, 10, (60, 1))
    readings = model().simulate(60, seed=3) + 0.1 * age
    predictor = predictor_for(readings, "mean", covariates=age)
    intercept, on_readings, on_covariates = predictor.equation()
    assert intercept + readings[:, READ] @ on_readings + age @ on_covariates == pytest.approx(
        predictor.predict(readings[:, READ], age)
    )
    assert predictor_for(readings, "above:5").equation() is None


def test_subgroups_that_vary_at_other_times_get_a_predictor_each():
    def draw(count, seed):
        side = np.arange(count)[:, None] % 2.0
        return model("ou:tau=3").simulate(count, seed=seed) * np.where(
            side, np.linspace(0.1, 3, 24), np.cos(np.arange(24) * np.pi / 4) * 0.9 + 1
        ), side

    (pilot, sides), (new, new_sides) = draw(120, 4), draw(6000, 5)
    split, pooled = (
        predictor_for(pilot, "mean", covariates=sides, predictor=name) for name in ("auto", "bayes")
    )
    assert len(split.specialists) == 2
    assert r2(split, new, new.mean(axis=1), new_sides) > r2(pooled, new, new.mean(axis=1), new_sides) + 0.005
    assert not predictor_for(model().simulate(120, seed=6), "mean", covariates=sides).specialists


def test_margins_follow_an_error_that_grows_with_the_estimate():
    random = np.random.default_rng(7)
    estimates = random.random((2, 2000))
    errors = (0.1 + estimates) * random.standard_normal(estimates.shape)
    margins = ConformalIntervals.from_errors(
        estimates[:1], errors[:1], np.zeros((1, 2000)), np.ones(2000), np.arange(2000)
    )
    covered = np.abs(errors[1]) <= margins.half_widths(estimates[1], np.zeros(2000))
    for half in (estimates[1] < 0.5, estimates[1] >= 0.5):
        assert 0.925 < covered[half].mean() < 0.975


@pytest.mark.parametrize("target", ["mean", "above:0.5", "outside:-1:1", "logistic:2"])
def test_the_continuity_constants_bound_the_targets_covariance(target):
    latent = model(grid=1).objective(target).target
    for largest in (1.0, 0.8):
        r, index = np.linspace(-largest, largest, 401), np.zeros(401, dtype=int)
        curve = latent.covariance(index, index, r)
        for exponent, constant in continuity(latent, largest):
            assert np.all(
                np.abs(curve[:, None] - curve) <= constant * np.abs(r[:, None] - r) ** exponent + 1e-9
            )


@pytest.mark.parametrize("target", ["mean", "above:0", "logistic:2"])
@pytest.mark.parametrize("linear", [False, True])
def test_the_explicit_bound_holds_where_it_says_something(target, linear):
    truth = obsval.Model.from_kernel("ou:tau=2", horizon=4, grid=4)
    shift = 1e-5 * np.array([[0, 1, -1, 1], [1, 0, 1, 0], [-1, 1, 0, 1], [1, 0, 1, 0]])
    exact, near = (
        m.objective(target, "linear" if linear else "bayes")
        for m in (truth, obsval.Model.from_correlation(truth.correlation + shift))
    )
    family = [(np.eye(4)[pair], np.full(2, 0.5)) for pair in ([0, 1], [1, 3], [0, 3])]
    bound = explicit_bound(near, family, np.linalg.norm(near.correlation - exact.correlation, 2))
    assert 0 < max(abs(exact.value(*one) - near.value(*one)) for one in family) < bound < 1
    assert explicit_bound(near, family, 2.0) == np.inf


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("kind", ["above", "below", "any:above", "any:below"])
def test_a_reading_that_equals_the_level_is_not_beyond_it(kind, skewed):
    draws = model("matern:tau=3").simulate(200, seed=0)
    predictor = predictor_for(12 * np.exp(draws / 2) if skewed else 12 + 3 * draws, f"{kind}:12")
    away = -1.0 if "above" in kind else 1.0
    others = 12 + away * np.linspace(3, 6, 40)

    def estimates(middle):
        return predictor.predict(np.column_stack([others, np.full(40, middle), others]), np.empty((40, 0)))

    assert estimates(12.0) == pytest.approx(estimates(12 + away * 1e-3), abs=0.005 + 0.02 * ("any" in kind))
    assert np.mean(estimates(12 - away * 1e-3) - estimates(12.0)) > 0.02
