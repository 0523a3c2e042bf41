"""Data as Python users hold them give what the plain array gives."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from pilots import DAYS, hourly_days, model

import obsval
from obsval import InputError, read

VALUES = (80 + 10 * model(grid=8).simulate(40, seed=1)).round(1)
HOURS = np.arange(0, 24, 3)
DATES = pd.date_range("2024-03-01", periods=40)
WIDE = pd.DataFrame(VALUES, index=DATES, columns=[f"{hour:02d}:00" for hour in HOURS])
SERIES = pd.Series(VALUES.ravel(), index=pd.date_range("2024-03-01", periods=320, freq="3h"), name="o3")
CUBE = xr.DataArray(VALUES, coords={"day": DATES, "hour": HOURS})
WITH_DATE = WIDE.reset_index(names="date")

SHAPES = {
    "a DatetimeIndex": (WIDE, {}),
    "polars with a date column": (pl.from_pandas(WITH_DATE).with_columns(pl.col("date").dt.date()), {}),
    "Arrow": (pa.Table.from_pandas(WITH_DATE), {}),
    "an xarray": (CUBE, {}),
    "an xarray, transposed": (CUBE.T, {}),
    "an xarray, with its dimension named": (CUBE.T.rename(hour="slot"), {"time": "slot"}),
    "a Dataset": (xr.Dataset({"o3": CUBE, "no2": CUBE + 1}), {"value": "o3"}),
    "a Series": (SERIES, {"period": "day"}),
    "a Series with a zone": (SERIES.tz_localize("Asia/Shanghai"), {"period": pd.Timedelta(days=1)}),
    "a one-dimensional xarray": (SERIES.rename_axis("time").to_xarray(), {"period": np.timedelta64(1, "D")}),
    "a column under a DatetimeIndex": (SERIES.to_frame().assign(no2=1), {"value": "o3", "period": "day"}),
    "long polars": (pl.from_pandas(SERIES.reset_index()), {"time": "index", "value": "o3", "period": "day"}),
}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_keeps_its_values_times_and_dates(name):
    source, options = SHAPES[name]
    pilot = read(source, **options)
    np.testing.assert_array_equal(pilot.readings(), VALUES)
    np.testing.assert_array_equal(pilot.times, HOURS)
    result = obsval.compare(pilot, target="mean", protocols="even:2", splits=1)
    assert result["even:2"].times == [6, 18]
    assert result.folds[0].tolist() == np.repeat(np.arange(5), 8).tolist()


def test_units_named_by_dates_can_still_be_shuffled():
    folds = obsval.compare(WIDE, target="mean", protocols="even:2", folds_by="subject").folds[0]
    assert (np.diff(folds) < 0).any()


def test_an_index_of_station_and_date_names_the_subjects():
    frame = WIDE.set_axis(pd.MultiIndex.from_product([list("abcde"), DATES[:8]], names=["station", "date"]))
    pilot = read(frame)
    assert (pilot.subjects, pilot.units[0]) == (tuple(np.repeat(list("abcde"), 8)), "a 2024-03-01 00:00:00")
    assert (
        obsval.compare(frame, target="mean", protocols="even:2", folds_by="date").folds[0, ::8].tolist()
        == [0] * 5
    )


def test_facts_come_from_coordinates_arrays_and_series():
    people = np.arange(40) // 4
    expected = tuple(map(str, people))
    assert read(CUBE.assign_coords(person=("day", people)), subject="person").subjects == expected
    assert read(WIDE, subject=people).subjects == expected
    assert read(WIDE, subject=pd.Series(people, DATES)[::-1]).subjects == expected
    with pytest.raises(InputError, match="does not match"):
        read(WIDE, subject=pd.Series(people))


def test_a_foreign_frame_of_bare_readings_is_an_array():
    frame = pl.DataFrame(VALUES, schema=list("abcdefgh"), orient="row")
    assert read(frame).times.tolist() == list(range(8)) and "one reading" in read(frame).warnings[0]
    np.testing.assert_array_equal(read(frame, times=HOURS).readings(), VALUES)
    with pytest.raises(InputError, match="readings alone"):
        read(SHAPES["polars with a date column"][0], times=range(9))


def test_side_tables_may_be_foreign_too():
    weights = pl.DataFrame({"time": ["00:00", "12:00"], "weight": [1, 0]})
    np.testing.assert_allclose(read(WIDE, weights=weights).targets("mean"), VALUES[:, :4].mean(axis=1))


ON_THE_LEVEL = np.array([[3.9, 3.9, 4.0, 3.8]] * 2, dtype=np.float32)
LONG = pd.DataFrame({"id": [1] * 4 + [2] * 4, "t": [0, 1, 2, 3] * 2, "x": ON_THE_LEVEL.ravel()})


@pytest.mark.parametrize(
    "dtype", ["float32", "Float32", "float[pyarrow]", "float16", "category", "Sparse[float32]"]
)
def test_a_narrow_float_on_the_threshold_is_not_above_it(dtype):
    long = LONG.astype({"x": dtype})
    for pilot in (read(long, unit="id", time="t", value="x"), read(pd.DataFrame(ON_THE_LEVEL).astype(dtype))):
        assert pilot.targets("above:3.9").tolist() == pilot.targets("below:3.9").tolist() == [0.25] * 2


def test_nor_is_it_in_other_containers(tmp_path):
    LONG.to_parquet(tmp_path / "a.parquet")
    sources = [
        read(one, unit="id", time="t", value="x")
        for one in (pl.from_pandas(LONG), pa.table(LONG), tmp_path / "a.parquet")
    ]
    sources += map(
        read, (np.ma.masked_invalid(ON_THE_LEVEL), xr.DataArray(ON_THE_LEVEL), pl.DataFrame(ON_THE_LEVEL))
    )
    assert [pilot.targets("above:3.9").tolist() for pilot in sources] == [[0.25] * 2] * 6


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x - x.mean()) ** 2,
        lambda x: x / x.max(),
        np.cumsum,
        np.sort,
        np.gradient,
        lambda x: x > np.median(x),
        lambda x: x[::-1],
    ],
)
def test_a_function_that_is_not_pointwise_is_refused(function):
    with pytest.raises(InputError, match="depends on the other values"):
        read(VALUES).targets(function)
    with pytest.raises(InputError, match="depends on the other values"):
        model().value(function, "even:2")


def test_a_function_cannot_change_the_data():
    def doubled(values):
        values *= 2
        return values

    np.testing.assert_allclose(read(VALUES).targets(doubled), 2 * VALUES.mean(axis=1))


def test_durations_and_times_of_day_may_be_objects():
    hour = pd.Timedelta(hours=1)
    spelled = {"min_gap": "6h", "width": "6h", "include": "09:00", "jitter": "90min"}
    objects = {
        "min_gap": 6 * hour,
        "width": np.timedelta64(6, "h"),
        "include": datetime.time(9),
        "jitter": datetime.timedelta(minutes=90),
    }
    first, second = (
        obsval.design(WIDE, target="mean", readings=2, splits=1, **one).to_dict()
        for one in (spelled, objects)
    )
    assert first == second
    assert obsval.compare(WIDE, target="mean", protocols=[6 * hour, 18 * hour]).protocols[0].times == [6, 18]


@pytest.fixture(scope="module")
def saved():
    return obsval.compare(hourly_days(15), target="mean", protocols="even:3", **DAYS)


def test_predict_takes_a_pilot_or_a_series(saved):
    new = hourly_days(3, seed=5)
    expected = obsval.predict(saved, new).to_frame()
    for pilot in (
        read(new, **DAYS),
        read(new, grid=6, reading="bin", **DAYS),
        read(new[new.time.dt.hour % 8 == 4], **DAYS),
    ):
        pd.testing.assert_frame_equal(obsval.predict(saved, pilot).to_frame(), expected)
    series = new.set_index(["id", "time"]).level
    pd.testing.assert_frame_equal(obsval.predict(saved, series).to_frame(), expected)
    alone = obsval.predict(saved, series["p0"].rename(None).rename_axis(None)).to_frame()
    assert alone.estimate.tolist() == expected.estimate[:2].tolist()


@pytest.mark.parametrize(
    "other",
    [{"period_start": "04:00"}, {"period": "2d"}, {"period": None}, {"period": None, "relative": True}],
)
def test_a_pilot_that_counts_time_otherwise_is_refused(saved, other):
    with pytest.raises(InputError, match="counts time in another way"):
        obsval.predict(saved, read(hourly_days(3), **(DAYS | {"min_coverage": 0} | other)))


def test_results_join_back_on_the_callers_index(saved):
    wide = pd.DataFrame(
        np.arange(12.0).reshape(4, 3) + 100, index=[30, 4, 17, 9], columns=["04:00", "12:00", "20:00"]
    )
    wide.loc[17] = np.nan
    joined = wide.join(obsval.predict(saved, wide).per_unit())
    alone = [obsval.predict(saved, wide.loc[[label]]).predictions[0].estimate for label in (30, 4, 9)]
    assert joined.estimate.dropna().tolist() == pytest.approx(alone) and np.isnan(joined.estimate[17])

    long = hourly_days(12).assign(id=lambda rows: 20 - rows.id.str[1:].astype(int))
    long["time"] = long.time.dt.tz_localize("America/New_York")
    means = long.groupby(["id", long.time.dt.normalize()])["level"].mean()
    for result in (
        obsval.inspect(long, target="mean", **DAYS),
        obsval.compare(long, target="mean", protocols="even:2", **DAYS),
        obsval.check(saved, long),
    ):
        np.testing.assert_allclose(result.per_unit().target.reindex(means.index), means)
    daily = obsval.inspect(SERIES, period="day", target="mean").per_unit().target
    np.testing.assert_allclose(daily - SERIES.resample("D").mean(), 0, atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_a_lazy_frame_with_categories():
    table = pl.LazyFrame({"id": ["a", "a", "b", "b"], "t": [0, 1, 0, 1], "x": [1, 2, 3, 4]})
    table = table.with_columns(pl.col("id").cast(pl.Categorical))
    ages = pl.LazyFrame({"id": ["a", "b"], "age": [30, 40]})
    pilot = obsval.read(table, unit="id", time="t", value="x", covariate="age", units_table=ages)
    assert pilot.readings().tolist() == [[1, 2], [3, 4]]
    assert pilot.cohort.covariates["age"].tolist() == [30, 40]
