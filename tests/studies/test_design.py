from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pilots import DAYS, hourly_days, model

import obsval
from obsval._validation.reach import fewest

IN_STEP = model("periodic:tau=8,period=2.5")


def true_value(truth, protocol, target="mean"):
    return truth.value(target, truth.times[np.array(protocol.times, dtype=int)])


def test_the_search_is_recommended_where_even_spacing_is_poor():
    result = obsval.design(IN_STEP.simulate(80, seed=0), target="mean", readings=4)
    assert [one.name for one in result.protocols] == ["even:4", "block:4", "searched"]
    best = obsval.design(IN_STEP, target="mean", readings=4)["searched"].model_value
    assert (
        true_value(IN_STEP, result[result.recommended]) > best - 0.05 > IN_STEP.value("mean", "even:4") + 0.3
    )
    against_even = next(d for d in result.differences if (d.a, d.b) == ("searched", "even:4"))
    assert against_even.distinguishable and against_even.low > 0


@pytest.mark.parametrize("estimator", ["auto", "plug-in"])
def test_even_spacing_is_mostly_kept_where_all_times_are_alike(estimator):
    alike = obsval.Model.from_correlation(0.5 + 0.5 * np.eye(24))
    results = [
        obsval.design(alike.simulate(50, seed=seed), target="mean", readings=4, estimator=estimator, splits=1)
        for seed in range(16)
    ]
    assert sum(result.recommended == "even:4" for result in results) >= 8
    assert not any(result.recommendation.resolved for result in results)


def test_the_default_regrets_far_less_than_the_plug_in():
    regrets = {"auto": 0.0, "plug-in": 0.0}
    for kernel in ("ou:tau=1", "periodic:tau=8,period=2.5", "varying:tau=0.5,slope=0.35"):
        truth = model(kernel, grid=36)
        best = obsval.design(truth, target="mean", readings=4)["searched"].model_value
        for seed in range(3):
            for name in regrets:
                result = obsval.design(
                    truth.simulate(50, seed=seed), target="mean", readings=4, estimator=name, splits=1
                )
                regrets[name] += best - true_value(truth, result["searched"])
    assert regrets["auto"] < 0.35 * regrets["plug-in"]


@pytest.mark.parametrize("target", ["mean", "above:0", "below:0", "logistic:1"])
@pytest.mark.parametrize(
    "options", [{}, {"estimator": "plug-in"}, {"predictor": "ridge"}, {"predictor": "linear"}]
)
def test_times_that_never_vary_break_nothing(target, options):
    readings = model().simulate(40, seed=1)
    readings[:, [0, 1, 2, 12]] = [0, 0, 0.1, 7]
    result = obsval.design(readings, target=target, readings=3, splits=1, **options)
    assert not {0, 1, 2, 12} & set(result["searched"].times)
    assert result["searched"].held_out.r2 > 0.3


def test_a_target_that_one_unit_alone_shows_is_scored_with_a_warning():
    readings = np.random.default_rng(2).random((30, 12))
    readings[0, 3:6] = 5
    result = obsval.design(readings, target="above:2", readings=2)
    assert result["searched"].held_out.r2 < 0.1
    assert any("carry most of the target's variation" in warning for warning in result.warnings)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tiny_grids(size):
    result = obsval.design(model(grid=size).simulate(20, seed=3), target="above:0", readings=size)
    assert result["searched"].held_out.r2 > 0.99


def test_pairs_of_times_never_seen_together_are_called_an_assumption():
    readings = model().simulate(60, seed=4)
    readings[::2, :3] = readings[1::2, -3:] = np.nan
    result = obsval.compare(readings, target="mean", protocols="even:3", splits=1)
    assert any("comes from an assumption" in warning for warning in result.warnings)
    assert result.target_mean == pytest.approx(np.nanmean(readings, axis=1).mean())


def test_a_quieter_device_is_not_credited_in_the_held_out_score():
    readings = model().simulate(200, noise=0.5, seed=5)
    same, quieter = (
        obsval.compare(readings, target="mean", protocols="even:3", pilot_noise=0.5, noise=noise, splits=1)
        for noise in (None, 0.0)
    )
    assert quieter.protocols[0].held_out.r2 == pytest.approx(same.protocols[0].held_out.r2)
    assert quieter.protocols[0].model_value > same.protocols[0].model_value + 0.05
    assert any("as noisy as the pilot's" in warning for warning in quieter.warnings) and not same.warnings


def test_replicates_give_the_pilots_noise():
    clean = model(grid=8).simulate(200, seed=6)
    table = pd.DataFrame(
        [(unit, time, clean[unit, time]) for unit in range(200) for time in range(8)] * 2,
        columns=["u", "t", "x"],
    )
    table["x"] += np.random.default_rng(7).normal(0, 1, len(table))
    result = obsval.compare(
        table, unit="u", time="t", value="x", replicates=True, target="mean", protocols="even:2"
    )
    assert result.protocols[0].actions[0].noise == pytest.approx(0.5, rel=0.1)


def test_one_long_series_is_split_by_date():
    result = obsval.compare(hourly_days(1, 60), **DAYS, target="mean", protocols="even:3")
    assert (result.units, result.subjects) == (60, 1)
    assert result.folds[0].tolist() == np.repeat(np.arange(5), 12).tolist()


def test_agreement_figures_follow_from_the_estimates():
    pilot = obsval.read(hourly_days(), **DAYS)
    scores = (
        obsval.compare(pilot, target="mean", protocols="even:2", tolerance=10, cutoff=120)
        .protocols[0]
        .held_out
    )
    truth = pilot.targets("mean")
    errors = scores.estimates - truth
    assert (scores.bias, scores.rmse) == pytest.approx((errors.mean(), np.sqrt(np.mean(errors**2))))
    assert scores.within_tolerance == pytest.approx(np.mean(np.abs(errors) <= 10))
    assert scores.sensitivity == pytest.approx(np.mean(scores.estimates[:, truth > 120] > 120))
    assert scores.specificity == pytest.approx(np.mean(scores.estimates[:, truth <= 120] <= 120))
    assert scores.within_subject_r2 < 1


@pytest.mark.parametrize("needed", [1, 2, 7, 10, 11, 57, 128])
def test_the_fewest_readings_against_counting(needed):
    smallest = SimpleNamespace(
        fixed=[SimpleNamespace(actions=[0])], space=SimpleNamespace(actions=range(200))
    )
    assert fewest(lambda count: (count / 200, needed / 200), smallest, None) == needed


def test_reach_on_a_model_and_on_its_pilot():
    truth = model("ou:tau=1")
    exact = obsval.design(truth, target="mean", reach=0.8)
    values = {point.readings: point.model_value for point in exact.curve}
    assert values[exact.reach.readings] >= 0.8 > values[exact.reach.readings - 1]
    piloted = obsval.design(truth.simulate(400, seed=8), target="mean", reach=0.8, splits=1)
    assert abs(piloted.reach.readings - exact.reach.readings) <= 1
    assert len(piloted[piloted.recommended].actions) == piloted.reach.readings <= piloted.reach.surely
    with pytest.raises(obsval.InputError, match="the best was"):
        obsval.design(truth, target="mean", reach=0.99, noise=5)


def test_the_bootstrap_error_covers_the_true_uniform_error():
    truth, protocols = model(), ["at:2,9", "at:6,18", "at:11,12", "at:0,1"]
    covered = 0
    for seed in range(10):
        result = obsval.compare(
            truth.simulate(80, seed=seed),
            target="mean",
            protocols=protocols,
            estimator="plug-in",
            resamples=60,
            splits=1,
        )
        error = max(abs(one.model_value - true_value(truth, one)) for one in result.protocols)
        covered += error <= result.resolution.uniform_error < 0.3
        assert all(
            true_value(truth, result[a]) > true_value(truth, result[b]) for a, b in result.resolution.resolved
        )
    assert covered >= 8 and result.resolution.vacuous and result.resolution.resolved


def test_nested_families():
    result = obsval.design(IN_STEP.simulate(100, seed=9), target="mean", readings=4, resamples=20, splits=1)
    families = result.resolution.families
    assert [one.name for one in families] == ["layouts", "phases", "coarse bins", "fine times"]
    assert np.all(np.diff([one.best for one in families]) >= -1e-9)
    assert np.all(np.diff([one.uniform_error for one in families]) >= 0)
    assert result.resolution.supported in ("coarse bins", "fine times")
    best = obsval.design(IN_STEP, target="mean", readings=4)["searched"].model_value
    assert best - true_value(IN_STEP, result["searched"]) <= families[-1].regret_bound
    assert all(0 <= one.same <= one.close <= 1 for one in result.stability) and len(result.stability) == 4


def test_the_size_that_pilot_size_names_resolves_the_gap():
    truth = model(grid=12)
    good, poor = [3, 8], [1, 4]
    gap = truth.value("mean", truth.times[good]) - truth.value("mean", truth.times[poor])
    size = obsval.pilot_size(truth.simulate(60, seed=10), target="mean", readings=2, resolution=gap)
    assert size.subjects_now == 60 and (size.resolution_now > gap) == (size.subjects_needed > 60)

    def power(subjects):
        pilots = (truth.simulate(subjects, seed=seed) for seed in range(20))
        results = (obsval.compare(pilot, target="mean", protocols=[good, poor], splits=1) for pilot in pilots)
        return np.mean([result.differences[0].distinguishable for result in results])

    assert power(size.subjects_needed) >= 0.75 > power(size.subjects_needed // 6)


def test_a_threshold_at_a_heap_of_zeros():
    """Only the latent signal's sign matters here, and early times are nearly always zero."""
    truth = model("ou:tau=3", mean=np.linspace(-4, 0.5, 24))
    readings = np.maximum(truth.simulate(400, seed=11), 0)
    result = obsval.design(readings, target="above:0", readings=3, splits=1)
    best = obsval.design(truth, target="above:0", readings=3)["searched"].model_value
    assert true_value(truth, result["searched"], "above:0") > best - 0.03
    assert result["searched"].model_value == pytest.approx(result["searched"].held_out.r2, abs=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": np.max}, "a function of two"),
        ({"allow": (7, 22)}, 'allow="7..22"'),
        ({"save": "a.json"}, "result.save"),
        ({"jitter": 30}, "30min"),
        ({"outcome": np.arange(20.0), "covariate": {"y": np.arange(20.0)}}, "outcome itself"),
    ],
)
def test_mistakes_in_python_are_named(options, cause):
    with pytest.raises(obsval.InputError, match=cause):
        obsval.design(model().simulate(20), **({"target": "mean", "readings": 2, "splits": 1} | options))


def test_a_sentinel_value_and_a_noisy_threshold_draw_warnings():
    readings = model().simulate(30, noise=0.3, seed=12)
    readings[7, 5] = 9999
    result = obsval.compare(readings, target="above:1", protocols="even:2", pilot_noise=0.3, splits=1)
    assert "`missing=9999`" in str(result) and "as the pilot's device would record it" in " ".join(
        result.warnings
    )


@pytest.mark.parametrize(("units", "is_rough"), [(25, True), (600, False)])
def test_an_uncertain_error_comes_with_its_upper_limit(units, is_rough):
    result = obsval.compare(
        model(grid=12).simulate(units), target="mean", protocols="block:2", any_start=True
    )
    assert ("or possibly" in " ".join(str(result).split())) == is_rough
