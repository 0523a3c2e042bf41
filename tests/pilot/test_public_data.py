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
