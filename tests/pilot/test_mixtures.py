"""Columns that split a unit into series, and codes among the values, are named. Honest files get no such warning."""

import numpy as np
import pandas as pd
import pytest

from obsval import InputError, read

TIMES = pd.date_range("2024-01-08", periods=4 * 96, freq="15min")
HOURS = (TIMES.hour + TIMES.minute / 60).to_numpy()
IS_DAY = (HOURS >= 7) & (HOURS < 23)


def said(table, word, **flags):
    flags = flags or {"period": "day"}
    pilot = read(table, time="t", value="x", min_coverage=0, **flags)
    return " ".join(text for text in pilot.warnings if word in text)


def glucose(rng):
    return (120 + 25 * np.sin(HOURS / 2) + rng.normal(0, 6, len(TIMES))).round()


@pytest.mark.parametrize(("lag", "bias"), [("2min", 0), ("5s", 15), ("450s", 45), ("11min", -20)])
@pytest.mark.parametrize("labels", [("left", "right"), (80412, 80977)])
def test_two_devices(tmp_path, lag, bias, labels):
    rng = np.random.default_rng(0)
    one = pd.DataFrame({"t": TIMES, "x": glucose(rng), "Arm": labels[0]})
    other = pd.DataFrame({"t": TIMES + pd.Timedelta(lag), "x": glucose(rng) + bias, "Arm": labels[1]})
    both = pd.concat([one, other if bias == 45 else other[100:200]])
    both.to_csv(tmp_path / "b.csv", sep=";", index=False)
    one.to_csv(tmp_path / "a.csv", sep=";", index=False)
    for source in (both, tmp_path / "b.csv", tmp_path):
        assert f"--where Arm={labels[0]}" in said(source, "splits")
    assert not said(both, "splits", period="day", where=f"Arm={labels[0]}")


def test_two_sources_at_irregular_times():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"t": TIMES, "x": glucose(rng), "sourceName": rng.choice(["phone", "watch"], len(TIMES))}
    )
    assert "sourceName" in said(table[rng.random(len(table)) < 0.6], "splits")


@pytest.mark.parametrize(("column", "level"), [("fluid", 40), ("LBSPEC", 1), ("Analyte", 1)])
def test_two_specimens(column, level):
    rng = np.random.default_rng(0)
    plan = {"blood": [0, 0.5, 1, 2, 4, 6, 8, 12, 24], "urine": [3, 9, 18]}
    rows = [
        (unit, kind, time, np.exp(-time / 9 + rng.normal(0, 0.1)) * (level if kind == "urine" else 1))
        for unit in range(5)
        for kind, times in plan.items()
        for time in times
    ]
    table = pd.DataFrame(rows, columns=["id", column, "t", "x"])
    assert column in said(table, "splits", unit="id")
    assert not said(table, "splits", unit=f"id,{column}")


@pytest.mark.parametrize("kept", [1, 0.7])
def test_labels_on_one_series_split_nothing(kept):
    rng = np.random.default_rng(0)
    values = glucose(rng)
    table = pd.DataFrame({"t": TIMES, "x": values, "sensor": np.repeat(["A", "B"], len(TIMES) // 2)})
    table["awake"] = IS_DAY
    table["quarter"] = TIMES.minute
    table["trend"] = np.sign(np.gradient(values))
    table["range"] = np.where(values > 140, "high", "normal")
    table["weather"] = rng.choice(["sun", "rain", "fog"], len(TIMES))
    assert not said(table[rng.random(len(table)) < kept], "splits")


def test_morning_and_evening_are_one_series():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": TIMES, "x": rng.normal(130, 8, len(TIMES)) - HOURS, "session": HOURS < 12})
    assert not said(table[np.isin(HOURS, (7, 21))], "splits")


@pytest.mark.parametrize("column", ["what", "YTYPE"])
def test_a_true_repeat_does_not_hide_the_column_that_tells_endpoints_apart(column):
    rows = [
        ("a", time, time + more, kind) for time in range(4) for more, kind in ((0, "drug"), (70, "effect"))
    ]
    table = pd.DataFrame([*rows, ("a", 5, 1, "drug"), ("a", 5, 2, "drug")], columns=["id", "t", "x", column])
    with pytest.raises(InputError, match=f"where='{column}=drug'"):
        read(table, unit="id", time="t", value="x")


def signals(rng):
    count = len(TIMES)
    return {
        "pulse": rng.gamma(4, 7, count).round() + 48,
        "glucose": glucose(rng),
        "oxygen": np.minimum(rng.normal(95, 2.5, count).round(), 100),
        "stress": rng.integers(0, 100, count),
        "skin": rng.normal(33, 1, count).round(2),
        "rain": np.where(rng.random(count) < 0.85, 0, rng.exponential(2, count).round(1)),
        "steps": np.where(IS_DAY & (rng.random(count) < 0.7), rng.exponential(300, count).round(), 0),
        "busy steps": np.where(IS_DAY, rng.normal(500, 120, count).round(), 0),
        "solar": np.maximum(np.sin((HOURS - 6) * np.pi / 12), 0).round(3) * rng.uniform(600, 800, count),
        "frost": rng.normal(4, 2.3, count).round().clip(-3),
        "counts": rng.poisson(4, count),
        "score": rng.choice([0, 5, 6, 7], count),
        "pressure": rng.normal(1005, 6, count).round(),
        "ceiling": np.minimum(rng.lognormal(5.3, 0.5, count).round(), 400),
    }


@pytest.mark.parametrize("seed", range(3))
def test_honest_signals_hold_no_codes(seed):
    for name, values in signals(np.random.default_rng(seed)).items():
        assert not said(pd.DataFrame({"t": TIMES, "x": values}), "apart from"), name


@pytest.mark.parametrize(
    ("signal", "codes"),
    [
        ("pulse", [0]),
        ("pulse", [-999, 0, 255]),
        ("glucose", [0]),
        ("glucose", [-1]),
        ("oxygen", [0, 127]),
        ("stress", [-2, -1]),
        ("skin", [0]),
        ("skin", [-127, 85]),
        ("rain", [-1]),
        ("steps", [-1]),
        ("steps", [65535]),
        ("solar", [-9]),
    ],
)
def test_codes_are_named(signal, codes):
    rng = np.random.default_rng(0)
    values = signals(rng)[signal].astype(float)
    values[rng.choice(len(values), 30, replace=False)] = np.resize(codes, 30)
    table = pd.DataFrame({"t": TIMES, "x": values})
    assert " and ".join(f"--missing {code}" for code in codes) + "." in said(table, "apart from")
    assert not said(table, "apart from", period="day", missing=codes)


def test_a_watch_that_is_off_every_night_is_named():
    pulse = np.random.default_rng(0).normal(72, 8, len(TIMES)).round()
    assert "--missing 0" in said(pd.DataFrame({"t": TIMES, "x": pulse * IS_DAY}), "apart from")


@pytest.mark.parametrize(
    ("name", "flags", "columns"),
    [
        (
            "air/PRSA_Data_Dongsi_20130301-20170228.csv",
            {"time": "year,month,day,hour", "period": "day"},
            ["PM2.5", "TEMP", "PRES", "RAIN", "WSPM"],
        ),
        ("wearables/lifesnaps-daily.csv", {"unit": "id", "time": "date", "period": "week"}, ["steps"]),
        ("medfly/medfly25.csv", {"unit": "ID", "time": "Days"}, ["nEggs"]),
        ("pk/mavoglurant.csv", {"unit": "ID,OCC", "time": "TIME"}, ["DV"]),
        (
            "traffic/Metro_Interstate_Traffic_Volume.csv",
            {"time": "date_time", "period": "day"},
            ["traffic_volume"],
        ),
    ],
)
def test_public_data_raise_no_alarm(data, name, flags, columns):
    for column in columns:
        warnings = " ".join(read(data / name, value=column, **flags).warnings)
        assert "apart from" not in warnings
        assert "splits" not in warnings
