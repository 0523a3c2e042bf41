"""The public data sets, against plain pandas and their published figures."""

import numpy as np
import pandas as pd
import pytest

from obsval import read


def test_af_burdens_from_episodes_and_annotations(data):
    burdens = pd.read_csv(data / "ltafdb-records.csv", dtype={"record": str}).set_index("record").af_burden
    columns = {"unit": "record", "start": "start_s", "end": "end_s", "value": "rhythm"}
    for name, flags in (("ltafdb-episodes.csv", columns), ("ltafdb", {})):
        pilot = read(data / name, relative=True, grid=96, reading="bin", **flags)
        assert len(pilot.units) == 84
        np.testing.assert_allclose(pilot.targets("state:AFIB"), burdens[list(pilot.units)], atol=1e-8)
        assert pilot.readings("state:AFIB").mean() == pytest.approx(0.531, abs=5e-4)


@pytest.mark.parametrize("flags", [{}, {"relative": True}, {"relative": True, "close_gaps": True}])
def test_all_hypnograms_load(data, flags):
    pilot = read(data / "sleep-edf", grid=128, stratify="study", **flags)
    assert (len(pilot.units), len(set(pilot.subjects)), (pilot.cohort.strata == "SC").sum()) == (
        181,
        100,
        153,
    )


def test_glucose_days(data):
    pilot = read(data / "glucose", time="hora", value="glucemia", period="day")
    assert (len(pilot.units), len(set(pilot.subjects)), len(pilot.times)) == (399, 208, 288)
    plain = pd.read_csv(data / "glucose" / "case  1.csv").glucemia.to_numpy()[:288]
    np.testing.assert_array_equal(pilot.readings()[0], plain)
    assert pilot.targets("mean")[0] == pytest.approx(np.nanmean(plain), rel=1e-4)


def test_air_days(data):
    path = data / "air" / "PRSA_Data_Dongsi_20130301-20170228.csv"
    plain = pd.read_csv(path).O3.to_numpy().reshape(-1, 24)
    plain = plain[np.isfinite(plain).mean(axis=1) >= 0.7]
    pilot = read(path, time="year,month,day,hour", value="O3", period="day")
    np.testing.assert_array_equal(pilot.readings(), plain)
    np.testing.assert_allclose(
        pilot.targets("above:100"), (plain > 100).sum(1) / np.isfinite(plain).sum(1), atol=1e-12
    )


def test_medfly(data):
    path = data / "medfly" / "medfly25.csv"
    pilot = read(path, unit="ID", time="Days", value="nEggs")
    np.testing.assert_array_equal(
        pilot.readings(), pd.read_csv(path).pivot(index="ID", columns="Days", values="nEggs")
    )


def test_mavoglurant_as_published(data):
    path = data / "pk" / "mavoglurant.csv"
    pilot = read(path, unit="ID,OCC", time="TIME", value="DV")
    assert (len(pilot.units), len(set(pilot.subjects))) == (188, 117)
    assert [reason for _, reason in pilot.left_out] == ["no value at the end, 24.2"] * 10
    assert pilot.times.tolist() == [0.2, 0.417, 0.583, 0.75, 1.25, 2.25, 3.25, 4.25, 6.25, 8.25, 12.25, 24.2]
    plain, records = (
        pd.read_csv(path).query("EVID == 0 and MDV == 0").groupby(["ID", "OCC", "TIME"]).DV.mean(),
        pilot.cohort.records,
    )
    assert (plain.reset_index().groupby(["ID", "OCC"]).TIME.max() < 24).sum() == 10
    for index, name in enumerate(pilot.units):
        own, profile = records.take(records.unit == index), plain[tuple(map(int, name.split()))]
        assert own.time.tolist() == profile.index.tolist()
        first_day = profile[profile.index < 30]
        assert own.length @ own.value == pytest.approx(np.trapezoid(first_day, first_day.index))


def test_station_years(data):
    path = data / "air-daily" / "beijing-daily.csv"
    flags = {"period": "year", "period_start": "03-01", "grid": 52, "reading": "bin"}
    pilot = read(path, unit="station", time="date", value="PM2.5", **flags)
    assert np.unique(pilot.cohort.dates, return_counts=True)[1].tolist() == [12] * 4
    years = pd.read_csv(path, parse_dates=["date"]).groupby(
        ["station", pd.Grouper(key="date", freq="YS-MAR")]
    )
    np.testing.assert_allclose(pilot.targets("mean"), years["PM2.5"].mean())
