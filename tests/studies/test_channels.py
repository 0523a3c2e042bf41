"""Several signals, places, and a signal recorded alongside."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pilots import model

import obsval
from obsval.sklearn import ProtocolRegressor

SIZE, NAMES = 6, ["A", "B", "C"]
MIXING = np.array([[1, 0.5, 0], [1, -0.5, 0], [0.3, 0, 1]])
KERNELS = [model(kernel, grid=SIZE) for kernel in ("ou:tau=6", "ou:tau=1", "matern:tau=3")]
COVARIANCE = sum(
    np.kron(np.outer(mix, mix), one.correlation) for mix, one in zip(MIXING.T, KERNELS, strict=True)
)
LONG = {"unit": "id", "time": "t"}


def draw(units, seed=0):
    """Shape (units, channels, times)."""
    random = np.random.default_rng(seed)
    return 10 + np.einsum("ak,kmt->mat", MIXING, [one.simulate(units, seed=random) for one in KERNELS])


def in_columns(values):
    index = pd.MultiIndex.from_product([range(len(values)), range(SIZE)], names=["id", "t"])
    return pd.DataFrame(values.swapaxes(1, 2).reshape(-1, 3), index, NAMES).reset_index()


def in_rows(values):
    return in_columns(values).melt(["id", "t"], var_name="site")


def by_algebra(loading, read):
    cross = (COVARIANCE @ loading)[read]
    return cross @ np.linalg.solve(COVARIANCE[np.ix_(read, read)], cross) / (loading @ COVARIANCE @ loading)


FIRST, ALL = np.kron([1, 0, 0], np.ones(SIZE)), np.ones(3 * SIZE)


@pytest.mark.parametrize(
    ("layout", "target", "protocol", "loading", "read"),
    [
        ({"place_columns": "A,B,C"}, "mean", "at:A@1,C@4", ALL, [1, 16]),
        ({"place_columns": "C,B,A"}, "a=mean", "at:B@1,C@4", FIRST, [7, 16]),
        ({"value": "A,B"}, "A=mean", "at:2", FIRST, [2, 8]),
        ({"value": "A", "alongside": "B"}, "mean", "at:2", FIRST, [2, *range(6, 12)]),
        ({"value": "A,C", "alongside": "B"}, "A=mean", "at:2", FIRST, [2, 14, *range(6, 12)]),
    ],
)
def test_values_agree_with_the_known_covariance(layout, target, protocol, loading, read):
    one = obsval.compare(
        in_columns(draw(3000)), **LONG, **layout, target=target, protocols=protocol, splits=1
    ).protocols[0]
    assert (one.model_value, one.held_out.r2) == pytest.approx([by_algebra(loading, read)] * 2, abs=0.025)


def test_the_exact_search_over_places_against_enumeration():
    pilot = obsval.read(in_rows(draw(80)), **LONG, value="value", place="site")
    result = obsval.design(pilot, target="mean", readings=2, search="exact", splits=1)
    readings = [f"{name}@{time}" for name in NAMES for time in range(SIZE)]
    everything = obsval.compare(
        pilot,
        target="mean",
        protocols=["at:" + ",".join(pair) for pair in combinations(readings, 2)],
        splits=1,
    )
    assert result.proven_optimal and result["searched"].model_value == pytest.approx(
        max(one.model_value for one in everything.protocols)
    )


def test_the_exact_search_over_visits_against_enumeration():
    pilot = obsval.read(in_columns(draw(60)), **LONG, value="A,B")
    result = obsval.design(pilot, target="B=mean", readings=2, search="exact", splits=1)
    everything = obsval.compare(
        pilot, target="B=mean", protocols=list(combinations(range(SIZE), 2)), splits=1
    )
    assert result.proven_optimal and result["searched"].model_value == pytest.approx(
        max(one.model_value for one in everything.protocols)
    )


def test_neither_the_layout_nor_the_order_of_places_changes_a_result():
    values, asked = draw(40), {"target": "mean", "readings": 3, "splits": 1}
    rows = obsval.design(in_rows(values)[::-1], **LONG, value="value", place="site", **asked)
    wide = in_columns(values).pivot(index="id", columns="t")
    wide = wide.set_axis([f"{name}_{time}" for name, time in wide.columns], axis=1).reset_index()
    for other in (
        obsval.design(in_columns(values), **LONG, place_columns="C,A,B", **asked),
        obsval.design(wide, unit="id", place_columns="B,C,A", **asked),
    ):
        assert other["searched"].labels == rows["searched"].labels
        assert other["searched"].held_out.r2 == pytest.approx(rows["searched"].held_out.r2)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("mean", lambda x: x.mean(axis=(1, 2))),
        ("max", lambda x: x.mean(axis=1).max(axis=1)),
        ("above:10", lambda x: (x.mean(axis=1) > 10).mean(axis=1)),
        ("B=sd", lambda x: x[:, 1].std(axis=1)),
        ("C=any:above:11", lambda x: (x[:, 2] > 11).any(axis=1)),
        ("C=above:10@0..2", lambda x: (x[:, 2, :3] > 10).mean(axis=1)),
    ],
)
def test_every_kind_of_target_of_the_network_or_of_one_place(target, expected, tmp_path):
    values, new = draw(60), draw(300, 1)
    pilot = obsval.read(in_rows(values), **LONG, value="value", place="site")
    np.testing.assert_allclose(pilot.targets(target), expected(values))
    result = obsval.design(pilot, target=target, readings=4, splits=1)
    result.save(tmp_path / "p.json")
    taken = {(one.place, one.start) for one in result[result.recommended].actions}
    few = in_rows(new).loc[lambda rows: [pair in taken for pair in zip(rows.site, rows.t, strict=True)]]
    estimates, checked = (
        obsval.predict(tmp_path / "p.json", few).to_frame().estimate,
        obsval.check(result, in_rows(new)),
    )
    np.testing.assert_allclose(estimates, checked.held_out.estimates[0])
    assert checked.held_out.r2 > 0.25 and checked.coverage > 0.85


def test_places_may_be_required_forbidden_and_priced(tmp_path):
    options = {**LONG, "place_columns": "A,B,C", "target": "A=mean", "splits": 1}
    table = in_columns(draw(40))
    result = obsval.design(table, **options, readings=3, forbid=["A", "B@0..3"], include="C")
    result.report(tmp_path / "r.html")
    for one in result.to_dict()["protocols"]:
        places = [action["place"] for action in one["actions"]]
        assert (
            "A" not in places
            and "C" in places
            and all(action["start"] > 3 for action in one["actions"] if action["place"] == "B")
        )
    assert "Places against time" in (tmp_path / "r.html").read_text(encoding="utf-8")
    priced = obsval.design(
        table, **options, budget=3, catalogue=pd.DataFrame({"place": NAMES, "cost": [4, 1, 2]})
    )["searched"]
    assert priced.cost == 3 and "A" not in [one.place for one in priced.actions]


def test_a_unit_with_one_time_reads_places(cli, tmp_path):
    values = draw(80)[:, :, 0]
    table = pd.DataFrame(values, columns=NAMES).assign(date=pd.date_range("2024-01-01", periods=80))[
        ["date", "C", "A", "B"]
    ]
    table.to_csv(tmp_path / "days.csv", index=False)
    table.melt("date", var_name="site").to_csv(tmp_path / "long.csv", index=False)
    asked = ["--target", "mean", "--protocol", "at:A,c", "--json"]
    for file, *flags in (
        ("days.csv", "--place-columns", "A,B,C"),
        ("days.csv", "--place-columns", "A,B,C", "--time", "date", "--period", "day"),
        ("long.csv", "--place", "site", "--value", "value", "--unit", "date"),
        ("long.csv", "--place", "site", "--value", "value", "--time", "date", "--period", "day"),
    ):
        result = cli("compare", tmp_path / file, *flags, *asked).json
        assert [one["label"] for one in result["protocols"][0]["actions"]] == ["A", "C"]
        assert result["protocols"][0]["plain"]["bias"] == pytest.approx(
            np.mean(values[:, [0, 2]].mean(axis=1) - values.mean(axis=1))
        )
    estimator = ProtocolRegressor(readings=2, places=True).fit(table[["C", "A", "B"]])
    assert (
        sorted(estimator.get_feature_names_out()) == estimator.labels_
        and estimator.score(table[["C", "A", "B"]]) > 0.8
    )


def test_scales_may_differ_by_orders_of_magnitude():
    table, options = in_columns(draw(50)), {**LONG, "value": "A,B", "protocols": "at:2", "splits": 1}
    for target in ("A=mean", "A=above:10"):
        first, second = (
            obsval.compare(table.assign(B=table.B * by), **options, target=target).protocols[0]
            for by in (1, 1e6)
        )
        assert (first.model_value, first.held_out.r2) == pytest.approx(
            (second.model_value, second.held_out.r2), abs=1e-5
        )


def test_a_missing_signal_leaves_the_others_usable(tmp_path):
    result = obsval.compare(
        in_columns(draw(60)), **LONG, value="A,B", target=["A=mean", "B=max"], protocols="even:3", splits=1
    )
    result.save(tmp_path / "p.json")
    new = draw(200, 1)
    found = obsval.predict(tmp_path / "p.json", in_columns(new).drop(columns="B")).to_frame()
    assert (found.missed == 3).all() and np.corrcoef(found.estimate, new[:, 0].mean(axis=1))[0, 1] > 0.9
    with pytest.raises(obsval.InputError, match="each target names its own"):
        obsval.compare(in_columns(new), **LONG, value="A,B", target="mean", protocols="even:3")


def test_a_signal_alongside_gives_the_ratio_estimate_and_says_what_it_is_worth(tmp_path):
    values = draw(80)
    table = in_columns(values)
    result = obsval.compare(
        table, **LONG, value="A", alongside="B", target="mean", protocols="at:0,1", splits=1
    )
    alone = obsval.compare(table, **LONG, value="A", target="mean", protocols="at:0,1", splits=1).protocols[0]
    ratio = values[:, 0, :2].mean(axis=1) * values[:, 1].mean(axis=1) / values[:, 1, :2].mean(axis=1)
    np.testing.assert_allclose(result.protocols[0].plain.estimates[0], ratio)
    assert (
        result.alongside.without.r2 == pytest.approx(alone.held_out.r2, abs=1e-6)
        and result.alongside.held_out.r2 > alone.held_out.r2 + 0.05
    )
    result.save(tmp_path / "p.json")
    sparse = table.assign(A=table.A.where(table.t < 2))
    whole, lacking = (obsval.predict(tmp_path / "p.json", one) for one in (sparse, sparse.drop(columns="B")))
    assert not whole.to_frame().missed.any() and any("B is missing" in note for note in lacking.notes)
    assert (
        lacking.predictions[0].high - lacking.predictions[0].low
        > whole.predictions[0].high - whole.predictions[0].low
    )
    same = obsval.compare(
        table.assign(B=2 * table.A + 0.01 * table.C),
        **LONG,
        value="A",
        alongside="B",
        target="mean",
        protocols="at:0",
        splits=1,
    )
    assert any("nearly is the target" in note for note in same.notes)


def test_a_signal_alongside_may_have_gaps_and_a_rate_of_its_own():
    random, stamps = np.random.default_rng(0), pd.date_range("2024-01-01", periods=60 * 48, freq="30min")
    flow = model("matern:tau=1.5", grid=48).simulate(60).ravel()
    table = pd.DataFrame(
        {
            "time": stamps,
            "flow": np.where(random.random(len(flow)) < 0.1, np.nan, flow),
            "nitrate": 5 + flow + 0.2 * random.normal(size=len(flow)),
        }
    )
    table.loc[np.arange(len(table)) % 4 > 0, "nitrate"] = np.nan
    result = obsval.compare(
        table,
        time="time",
        period="day",
        value="nitrate",
        alongside="flow",
        target="mean",
        protocols="even:1",
        splits=1,
    )
    assert result.units == 60 and result.alongside.held_out.r2 > 0.9 > 0.7 > result.alongside.without.r2


def test_identify_says_why_it_takes_no_channels():
    with pytest.raises(obsval.InputError, match="one signal at one place"):
        obsval.identify(
            in_columns(draw(40)),
            **LONG,
            value="A,B",
            target="A=mean",
            realised="even:2",
            alternative="even:3",
        )


def days(units=120):
    table = pd.DataFrame(draw(units)[:, :, 0], columns=NAMES)
    return table.assign(date=pd.date_range("2024-01-01", periods=units))[["date", *NAMES]]


@pytest.mark.parametrize(
    "target", ["above:10", "between:9:11", "max", "logistic:2:10", "any:above:10.5", "auc"]
)
def test_reading_everything_gives_a_network_its_target(target):
    everything = "at:" + ",".join(f"{name}@{time}" for name in NAMES for time in range(SIZE))
    found = obsval.compare(
        in_columns(draw(60)), **LONG, place_columns="A,B,C", target=target, protocols=everything, splits=1
    ).protocols[0]
    assert found.plain.r2 == pytest.approx(1) and min(found.model_value, found.held_out.r2) > 0.99


def test_the_plain_estimate_averages_the_places_of_a_moment_first():
    values = draw(40)
    result = obsval.compare(
        in_columns(values), **LONG, place_columns="A,B,C", target="max", protocols="at:A@1,B@1,C@4", splits=1
    )
    expected = np.maximum(values[:, :2, 1].mean(axis=1), values[:, 2, 4])
    np.testing.assert_allclose(result.protocols[0].plain.estimates[0], expected)


@pytest.mark.parametrize(("source", "readings"), [(days, 2), (lambda: in_columns(draw(40)), 5)])
def test_the_yardstick_of_a_design_can_be_compared(source, readings):
    options = {"place_columns": "A,B,C", "target": "mean", "splits": 1} | ({} if source is days else LONG)
    name = f"spread:{readings}"
    designed = obsval.design(source(), **options, readings=readings)[name]
    assert set(obsval.compare(source(), **options, protocols=name)[name].actions) == set(designed.actions)


def test_the_dates_of_a_table_of_places_may_be_in_any_column(tmp_path):
    table = days()
    for other, index in (
        (table[[*NAMES, "date"]], False),
        (table, True),
        (table.assign(y=1)[["y", *table]], False),
    ):
        other.to_csv(tmp_path / "days.csv", index=index)
        pilot = obsval.read(tmp_path / "days.csv", place_columns="A,B,C")
        assert pilot.units[:2] == ("2024-01-01", "2024-01-02") and pilot.cohort.is_one_series
    named = table.assign(who=[f"p{number}" for number in range(120)])[["who", *table]]
    assert obsval.read(named, place_columns="A,B,C").units[0] == "p0"


def test_new_data_that_lack_a_place_or_add_one():
    result = obsval.compare(days(), place_columns="A,B,C", target="mean", protocols="at:A,B", splits=1)
    with pytest.raises(obsval.InputError, match='no values of "C"'):
        obsval.check(result, days().drop(columns="C"))
    notes = " ".join(obsval.predict(result, days().drop(columns="B")).notes)
    assert 'no values of "B"' in notes and "within" not in notes
    assert not obsval.predict(result, days().drop(columns="C")).notes
    assert "did not have D" in obsval.predict(result, days().assign(D=1.0), place_columns="A,B,C,D").notes[0]
    with pytest.raises(obsval.InputError, match="reads A, B, C, and these data hold none"):
        obsval.predict(result, days().assign(D=1.0, E=2.0), place_columns="D,E")


def test_a_place_with_too_little_record_is_named_and_left_out_of_the_mean():
    values = draw(30)
    values[0, 1, 1:] = values[1, 2] = np.nan
    options = {**LONG, "place_columns": "A,B,C", "target": "mean"}
    strict, lenient = (
        obsval.inspect(in_columns(values), **options),
        obsval.inspect(in_columns(values), **options, min_coverage=0.5),
    )
    assert len(strict.targets) == 28 and "too little record at B; a lower `min_coverage=`" in strict.notes[-1]
    assert lenient.targets[:2] == pytest.approx([values[0, [0, 2]].mean(), values[1, :2].mean()])
    assert "In 2 of 30 units, a place has too little record (B in 1, C in 1)" in lenient.notes[-1]


@pytest.mark.parametrize("grid", [{}, {"grid": 3, "reading": "bin"}])
def test_gaps_in_the_signal_alongside_of_new_units_are_told(grid):
    table = in_columns(draw(60))
    result = obsval.compare(
        table, **LONG, **grid, value="A", alongside="B", target="mean", protocols="even:1"
    )
    whole, cut, beside, none = (
        obsval.predict(result, table.assign(B=table.B.where(kept)))
        for kept in (table.t >= 0, table.t < 4, (table.t < 2) | (table.t > 3), table.t < 0)
    )
    assert not whole.notes and "B is missing for up to 33% of the period" in " ".join(cut.notes)
    assert "B is missing at the time of a reading" in " ".join(beside.notes)
    assert 'no values of "B"' in " ".join(none.notes)
    widths = [one.predictions[0].high - one.predictions[0].low for one in (whole, beside, none)]
    assert widths == sorted(set(widths))
