"""Each figure has the unit of measure that follows from its signals', or none."""

import numpy as np
import pandas as pd
import pytest

import obsval
from obsval._notation.measures import Measure
from obsval._notation.unit_names import in_header


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=12 * 24, freq="h")
    columns = {name: 100 + random.normal(size=len(times)) for name in ("SBP", "DBP", "flow (m³/s)", "T")}
    return pd.DataFrame({"time": times, **columns})


@pytest.fixture(scope="module")
def pilot(frame):
    units = {"SBP": "mmHg", "DBP": "mmHg", "T": "K"}
    return obsval.read(
        frame, time="time", value="SBP,DBP,T", alongside="flow (m³/s)", period="day", measured_in=units
    )


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("Glucose (mg/dL)", "mg/dL"),
        ("PM2.5 [µg/m³]", "µg/m³"),
        ("NO3(mg N/L)", "mg N/L"),
        ("SpO2 (%)", "%"),
        ("Cadence (strides/min)", "strides/min"),
        ("Area (m2)", "m2"),
        ("Glucose (fasting)", ""),
        ("CO(GT)", ""),
        ("Temperature (min)", ""),
        ("Smoker (yes/no)", ""),
        ("Value(s)", ""),
        ("glucose", ""),
    ],
)
def test_a_header_gives_a_unit_only_if_its_brackets_hold_one(header, unit):
    assert in_header(header) == unit


@pytest.mark.parametrize(
    ("formula", "unit"),
    [
        ("mean(SBP)", "mmHg"),
        ("max(moving(SBP, 8h))", "mmHg"),
        ("sd(T)", "K"),
        ("SBP@08:00", "mmHg"),
        ("mean(SBP - DBP)", "mmHg"),
        ("mean((SBP + 2 * DBP) / 3)", "mmHg"),
        ("auc(SBP)", "mmHg × h"),
        ("auc((SBP - 100) * (SBP > 100))", "mmHg × h"),
        ("auc(SBP > 100)", "h"),
        ("auc(SBP * [flow (m³/s)])", "mmHg × m³/s × h"),
        ("mean(SBP * [flow (m³/s)]) / mean([flow (m³/s)])", "mmHg"),
        ("slope(SBP)", "mmHg per h"),
        ("tmax(SBP)", "h"),
        ("sqrt(mean(SBP ^ 2))", "mmHg"),
        ("mean(SBP > 100)", ""),
        ("sum(SBP > 100)", ""),
        ("cv(SBP)", ""),
        ("any(SBP > 102)", ""),
        ("mean(SBP) > 100", ""),
        ("1 - mean(SBP) / mean(DBP)", ""),
        ("mean(SBP) / 7.5", ""),
        ("mean(T - 273.15)", ""),
        ("mean(SBP + T)", ""),
        ("mean(log(SBP))", ""),
    ],
)
def test_a_formula_has_the_unit_of_its_parts_or_none(pilot, formula, unit):
    target = pilot.parse(formula)
    assert pilot.setup.measure(target, target.is_share).unit == unit


def test_an_area_has_no_unit_until_that_of_time_is_known():
    values = np.random.default_rng(0).normal(size=(12, 5))
    for options, unit in (({}, ""), ({"time_unit": "min"}, "mg/L × min")):
        pilot = obsval.read(values, measured_in="mg/L", **options)
        assert pilot.setup.measure(pilot.parse("auc"), False).unit == unit


def test_a_name_that_is_no_signal_is_refused(frame):
    with pytest.raises(obsval.InputError, match="which is no signal"):
        obsval.read(frame, time="time", value="SBP,DBP", period="day", measured_in="HR=bpm")


def test_a_header_that_says_otherwise_is_pointed_out(frame):
    def warnings(unit):
        read = obsval.inspect(frame, time="time", value="flow (m³/s)", period="day", measured_in=unit)
        return " ".join(read.warnings)

    assert "in m³/s, but they are taken to be in L/s" in warnings("L/s")
    assert "converted" not in warnings("m3/s")


def test_a_difference_of_percentages_is_in_points():
    assert Measure("%").amount(97.24) == "97.2%"
    assert Measure("%").difference(1.234) == "1.23 percentage points"
    assert Measure(is_share=True).error(0.063, None) == "6.3 percentage points"
    assert Measure("mg/L", is_relative=True).error(1.63, 0.078) == "7.8%"
