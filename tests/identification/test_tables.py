import numpy as np
import pandas as pd
import pytest
from identification_cases import in_class, ou, plain_value

import obsval
from obsval import InputError, Model
from obsval._identification.moments import estimate_moments

MODEL = Model.from_correlation(ou(12, 3), horizon=24, mean=120, sd=25)
READ = [3, 4, 5]
TRUTH = MODEL.value("mean", "even:3")
LONG = {"unit": "id", "time": "time", "value": "value", "outcome": "outcome"}


def long_table(signal, columns=READ, times=None, outcome=None):
    outcome = signal.mean(axis=1) if outcome is None else outcome
    return pd.DataFrame(
        {
            "id": np.repeat(np.arange(len(signal)), len(columns)),
            "time": np.tile(MODEL.times[columns] if times is None else times, len(signal)),
            "value": signal[:, columns].ravel(),
            "outcome": np.repeat(outcome, len(columns)),
        }
    )


def identify(table, **options):
    return obsval.identify(
        table, **{"target": "mean", "alternative": "even:3", "horizon": 24, "grid": 12} | LONG | options
    )


def ends(result):
    return [result.low, result.high, *result.interval]


@pytest.fixture(scope="module")
def signal():
    return MODEL.simulate(400, seed=1)


@pytest.fixture(scope="module")
def plain(signal):
    return identify(long_table(signal), assume="convex")


@pytest.mark.parametrize("noise", [0, 100])
def test_with_nothing_assumed_only_the_shared_readings_count(signal, noise):
    result = identify(long_table(signal), alternative="at:7,9,21", noise=noise)
    rows = np.vstack([np.full(12, 1 / 12), np.eye(12)[READ]])
    for witness in result.witnesses:
        assert rows @ witness.covariance @ rows.T == pytest.approx(np.cov(rows @ signal.T))
        assert np.linalg.eigvalsh(witness.covariance)[0] > -1e-6
        assert plain_value(witness.covariance, rows[0], np.eye(12)[[3, 4, 10]], noise) == pytest.approx(
            witness.value
        )
    shared = plain_value(np.cov(signal.T), rows[0], rows[1:3], noise)
    assert [result.low_bound, result.low] == pytest.approx([shared, shared])
    assert result.high > 0.999
    assert (result.verdict, result.high_bound, result.invisible_dimension) == ("not identified", 1, 78 - 10)


def test_freeing_the_variances_takes_the_four_point_low_end_to_zero():
    white = np.random.default_rng(0).standard_normal((500, 4))
    white = (white - white.mean(axis=0)) @ np.linalg.inv(np.linalg.cholesky(np.cov(white.T))).T
    table = long_table(white @ np.linalg.cholesky(ou(4, 1)).T, [0], [0.5])
    ladder = identify(table, horizon=4, grid=4, alternative="at:1.5,2.5", ladder=True).ladder
    assert [rung.low for rung in ladder[:3]] == pytest.approx([0, 0.429942, 0.680439], abs=1e-4)
    assert [rung.invisible_dimension for rung in ladder] == [7, 4, 1, 1, 1]


def test_witnesses_are_of_the_class_and_in_the_data_units(plain):
    rows = np.vstack([np.full(12, 1 / 12), np.eye(12)[READ]])
    low, high = (witness.covariance for witness in plain.witnesses)
    assert rows @ low @ rows.T == pytest.approx(rows @ high @ rows.T)
    assert low[0, 0] == pytest.approx(25**2, rel=0.15)
    assert in_class(np.array([low, high]) / low[0, 0], "convex", 1e-8).all()


@pytest.mark.parametrize("assume", ["equal-variance", "stationary", "convex"])
def test_small_samples_are_covered_and_not_contradicted(assume):
    for seed in range(2):
        result = identify(long_table(MODEL.simulate(60, seed=seed)), assume=assume)
        assert result.verdict != "contradicted"
        assert result.interval[0] <= TRUTH <= result.interval[1]


def test_an_identified_value_is_covered():
    truth, model = MODEL.value("mean", "at:7,11"), {"alternative": "at:7,11"}
    results = [identify(long_table(MODEL.simulate(80, seed=seed)), **model) for seed in range(40)]
    assert {result.verdict for result in results} == {"identified"}
    assert sum(result.interval[0] <= truth <= result.interval[1] for result in results) >= 38
    assert np.mean([np.diff(result.interval) for result in results]) < 0.45


def test_the_interval_shrinks_toward_the_range(plain):
    limit = obsval.identify(MODEL, target="mean", realised="at:7,9,11", alternative="even:3", assume="convex")
    large = identify(long_table(MODEL.simulate(40_000, seed=2)), assume="convex")
    assert (
        plain.interval[0]
        < large.interval[0]
        <= limit.low
        < limit.high
        <= large.interval[1]
        < plain.interval[1]
    )
    assert large.interval == pytest.approx((limit.low, limit.high), abs=0.04)


def test_clock_times_wide_tables_and_thinned_pilots_agree(signal, plain):
    table = long_table(signal, times=["07:00", "09:00", "11:00"])
    wide = table.pivot(index=["id", "outcome"], columns="time", values="value").reset_index()
    question = {"target": "mean", "alternative": "even:3", "assume": "convex"}
    results = [
        identify(table, horizon=None, period="day", assume="convex"),
        obsval.identify(wide, outcome="outcome", grid=12, **question),
        obsval.identify(obsval.read(wide, outcome="outcome"), grid=12, **question),
        obsval.identify(signal, realised=READ, **question),
        obsval.identify(signal, outcome=signal.mean(axis=1), realised=READ, **question),
    ]
    for result in results:
        assert ends(result)[:2] == pytest.approx(ends(plain)[:2], abs=1e-5)
        assert result.interval == pytest.approx(plain.interval, abs=0.02)


def test_window_readings(signal):
    windows = np.column_stack([signal[:, 3:5].mean(axis=1), signal[:, 8:11].mean(axis=1)])
    table = long_table(windows, [0, 1], [7, 17], signal.mean(axis=1))
    episodes = table.assign(start=table.time - 1, end=table.time.map({7: 10, 17: 22})).drop(columns="time")
    results = [
        identify(table, realised="at:6..10,16..22", assume="convex"),
        identify(episodes, time=None, start="start", end="end", assume="convex"),
        obsval.identify(
            signal, target="mean", realised="at:3..5,8..11", alternative="even:3", assume="convex"
        ),
    ]
    for result in results:
        assert ends(result)[:2] == pytest.approx(ends(results[0])[:2], abs=1e-4)
        assert result.interval[0] <= TRUTH <= result.interval[1]
        assert "held below" in " ".join(result.assumptions)


def test_known_noise_is_taken_out():
    signal, noise = (
        MODEL.simulate(8000, seed=3),
        15 * np.random.default_rng(4).standard_normal((8000, 12)),
    )
    table = long_table(signal + noise, outcome=signal.mean(axis=1))
    for future in (None, 0):
        truth = MODEL.value("mean", "at:7,11", noise=225 if future is None else 0)
        assert identify(table, alternative="at:7,11", pilot_noise=225, noise=future).low == pytest.approx(
            truth, abs=0.02
        )
    thinned = obsval.identify(
        signal + noise, target="mean", realised=READ, alternative=[3, 5], pilot_noise=225, noise=0
    )
    assert thinned.low == pytest.approx(MODEL.value("mean", "at:7,11"), abs=0.02)
    assert identify(table, pilot_noise=700).verdict == "contradicted"


def test_missing_readings_keep_their_units(signal, plain):
    table = long_table(signal).drop(index=range(0, 1200, 19))
    result = identify(table, assume="convex")
    assert result.units == 400
    assert "64 of 1,200 readings are missing" in " ".join(result.warnings)
    assert ends(result) == pytest.approx(ends(plain), abs=0.02)


def test_moments_are_unbiased_when_missingness_depends_on_what_is_seen():
    table = Model.from_correlation(ou(3, 3)).simulate(20_000, seed=5)
    table[table[:, 0] > 0.5, 1] = np.nan
    moments = estimate_moments(table, np.arange(20_000) % 100, np.random.default_rng(0))
    assert moments.estimate == pytest.approx(ou(3, 3), abs=0.03)
    assert moments.resamples.mean(axis=0) == pytest.approx(moments.estimate, abs=0.003)


def test_copies_of_a_subject_do_not_narrow_the_interval(signal):
    copies = long_table(np.repeat(signal[:100], 4, axis=0)).assign(person=lambda table: table.id // 4)
    once = identify(long_table(signal[:100]), alternative="at:7").interval
    assert identify(copies, alternative="at:7", subject="person").interval == pytest.approx(once, abs=0.02)
    assert np.diff(identify(copies, alternative="at:7").interval) < 0.6 * np.diff(once)


def test_unequal_variances_contradict_every_class_but_nothing(signal):
    result = identify(long_table(signal * np.where(np.arange(12) == 4, 1.6, 1)), ladder=True)
    assert [rung.verdict for rung in result.ladder] == ["not identified"] + ["contradicted"] * 4


def test_a_poor_fit_gives_a_warning_and_still_an_interval(signal, plain):
    result = identify(long_table(signal * np.where(np.arange(12) == 4, 1.22, 1)), assume="equal-variance")
    assert "poorly" in result.warnings[0]
    assert result.interval[0] < result.low < result.high <= result.interval[1]
    assert not plain.warnings


def test_a_range_that_closes_by_chance_identifies_nothing():
    # Neighbours that are negatively correlated by chance force every lag to 0 under `decreasing`.
    table = long_table(np.random.default_rng(1).standard_normal((300, 12)))
    result = identify(table, assume="decreasing")
    assert result.high - result.low < 1e-3
    assert result.verdict == "undetermined"
    assert result.interval[0] < 3 / 12 < result.interval[1]


def test_an_outcome_that_is_not_the_average_of_a_fully_read_grid(signal):
    grid = {"horizon": 3, "grid": 3, "alternative": "at:0.5"}
    assert identify(long_table(signal, times=[0.5, 1.5, 2.5]), **grid).verdict == "contradicted"
    rounded = long_table(signal, times=[0.5, 1.5, 2.5], outcome=signal[:, READ].mean(axis=1).round(1))
    assert identify(rounded, **grid).verdict == "identified"


@pytest.mark.parametrize("target", ["state:high", "above:130"])
def test_states_and_thresholds_get_the_best_linear_value(signal, target):
    high = signal > 130
    table = long_table(
        np.where(high, "high", "low") if "state" in target else signal, outcome=high.mean(axis=1)
    )
    result = identify(
        table, target=target, alternative=None, alternatives=["even:3", "at:7"], assume="convex"
    )
    assert (result.quantity, result.verdict) == ("best-linear value", "undetermined")
    truth = plain_value(np.cov(high.T), np.full(12, 1 / 12), np.eye(12)[[2, 6, 10]])
    assert result.interval[0] <= truth <= result.interval[1]
    assert result.alternatives[1].verdict == "identified"
    assert not result.choice.best_worst_case.proven


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table, {"horizon": None}, "Pass `horizon=`"),
        (lambda table: table, {"outcome": None, "horizon": None, "grid": None}, "pass `outcome=`"),
        (lambda table: table, {"grid": 3}, "finer `grid=`"),
        (lambda table: table, {"horizon": 6}, "outside the period"),
        (lambda table: table, {"realised": "at:6..10"}, "matches 2 of the table's times"),
        (
            lambda table: table.assign(outcome=table.outcome / 200),
            {"target": "above:130", "noise": 4},
            "no added noise",
        ),
        (lambda table: table, {"assume": "smooth"}, "`assume=` is one of"),
        (lambda table: table.assign(age=table.id), {"covariate": "age"}, "does not apply"),
        (lambda table: table.head(15), {}, "There are 5 units"),
        (lambda table: table.assign(outcome=1.0), {}, "In every unit, the target is 1"),
        (lambda table: table.assign(ward=table.id % 3), {"subject": "ward"}, "3 subjects"),
        (lambda table: table[table.time != 7 + 2 * (table.id % 2)], {}, "Only 0 units have both"),
    ],
)
def test_bad_tables(signal, change, options, message):
    with pytest.raises(InputError, match=message):
        identify(change(long_table(signal)), **options)


def test_glucose_mornings_leave_room_for_the_full_data_value(data):
    pilot = obsval.read(data / "glucose", time="hora", value="glucemia", period="day", grid=48)
    result = obsval.identify(pilot, target="mean", realised="at:07:00,08:00,09:00", alternative="even:4")
    columns = np.column_stack([pilot.targets("mean"), pilot.readings()[:, [6, 18, 30, 42]]])
    value = plain_value(np.cov(columns[~np.isnan(columns).any(axis=1)].T), np.eye(5)[0], np.eye(5)[1:])
    assert 0 < result.interval[0] < result.low < value < result.high
