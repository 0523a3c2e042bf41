"""Formulas against NumPy on the records, and random text against the parser."""

import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pilots import DAYS, hourly_days, model

import obsval
from obsval import InputError

TIMES = np.arange(12.0)
RANDOM = np.random.default_rng(0)
A, B, FLOW = (np.exp(0.5 * model(grid=12).simulate(14, seed=seed)).round(2) for seed in range(3))


def long_table(times=TIMES, **columns):
    count = len(next(iter(columns.values())))
    flat = {name: values.ravel() for name, values in columns.items()}
    return pd.DataFrame({"id": np.repeat(np.arange(count), len(times)), "t": np.tile(times, count), **flat})


def read(table, **options):
    return obsval.read(table, unit="id", time="t", **options)


LONE = read(long_table(a=A), value="a")
SEVERAL = read(long_table(a=A, b=B, flow=FLOW), value="a,b", alongside="flow")


def incremental_area(values, times):
    fine = np.linspace(times[0], times[-1], 600 * (len(times) - 1) + 1)
    return [np.trapezoid(np.interp(fine, times, row - row[0]).clip(0), fine) for row in values]


FIGURES = {
    "mean": lambda v, t: v.mean(axis=1),
    "sum": lambda v, t: v.sum(axis=1),
    "auc": lambda v, t: np.trapezoid(v, t),
    "iauc": incremental_area,
    "max": lambda v, t: v.max(axis=1),
    "min": lambda v, t: v.min(axis=1),
    "sd": lambda v, t: v.std(axis=1),
    "first": lambda v, t: v[:, 0],
    "last": lambda v, t: v[:, -1],
    "tmax": lambda v, t: t[v.argmax(axis=1)],
    "slope": lambda v, t: np.polyfit(t, v.T, 1)[0],
    "quantile": lambda v, t: np.quantile(v, 0.7, axis=1, method="inverted_cdf"),
}
BINARY = {"+": np.add, "-": np.subtract, "*": np.multiply}
UNARY = {
    "abs({})": np.abs,
    "(-{})": np.negative,
    "({}^2)": np.square,
    "sqrt(abs({}))": lambda v: np.sqrt(np.abs(v)),
    "log(1 + abs({}))": lambda v: np.log(1 + np.abs(v)),
    "(3 / (1 + {}^2))": lambda v: 3 / (1 + v**2),
    "({} * 2 - 1.5)": lambda v: v * 2 - 1.5,
    "({} > 1.0123)": lambda v: 1.0 * (v > 1.0123),
    "(not 0.7123 <= {} < 1.3123)": lambda v: 1.0 - ((v >= 0.7123) & (v < 1.3123)),
}


def pick(random, options):
    return list(options)[random.integers(len(options))]


def random_series(random, signals, depth):
    """Its text, and its values (m, p)."""
    choice = random.integers(4) if depth else 0
    if choice == 0:
        name = pick(random, signals)
        return name, signals[name]
    text, values = random_series(random, signals, depth - 1)
    if choice == 1:
        form = pick(random, UNARY)
        return form.format(text), UNARY[form](values)
    sign = pick(random, BINARY)
    if choice == 2:
        other_text, other = random_series(random, signals, depth - 1)
    else:
        other_text, other = random_figure(random, signals, depth - 1, ["mean", "max", "sd", "first"])
        other = other[:, None]
    return f"({text} {sign} {other_text})", BINARY[sign](values, other)


def random_figure(random, signals, depth, kinds=tuple(FIGURES)):
    kind = pick(random, kinds)
    # Rounding would decide between equal peaks of a computed series.
    text, values = random_series(random, signals, 0 if kind == "tmax" else depth)
    first, last = np.sort(random.choice(12, 2, replace=False))
    share = ", 0.7" if kind == "quantile" else ""
    inside = slice(first, last + 1)
    return f"{kind}({text} @ {first}..{last}{share})", np.array(
        FIGURES[kind](values[:, inside], TIMES[inside])
    )


def random_formula(random, signals):
    text, values = random_figure(random, signals, 3)
    for _ in range(random.integers(3)):
        name = pick(random, signals)
        at = random.integers(12)
        options = [random_figure(random, signals, 1), (f"{name}@{at}", signals[name][:, at])]
        other_text, other = options[random.integers(2)]
        sign = pick(random, BINARY)
        text = f"({text}) {sign} {other_text}"
        values = BINARY[sign](values, other)
    return text, values


@pytest.mark.parametrize(
    ("pilot", "signals"), [(LONE, {"x": A, "a": A}), (SEVERAL, {"a": A, "b": B, "flow": FLOW})]
)
def test_random_formulas_equal_numpy_on_records_curves_and_forms_and_keep_their_limits(pilot, signals):
    random = np.random.default_rng(1)
    forms = 0
    for _ in range(120):
        text, expected = random_formula(random, signals)
        text = f"{text} + 0.5 * a@3" if "flow" in text else text
        expected = expected + 0.5 * A[:, 3] if "flow" in text else expected
        target = pilot.parse(text)
        paths = pilot.values(target)
        close = pytest.approx(
            expected, rel=1e-3 if "iauc" in text else 1e-7, abs=1e-3 if "iauc" in text else 1e-7
        )
        assert pilot.targets(text) == close, text
        assert target.of_paths(paths) == close, text
        if target.form is not None:
            forms += 1
            assert target.form.g(paths) @ target.form.weights + target.offset == close, text
        low, high = target.bounds(0.0, np.inf)
        assert low - 1e-9 <= expected.min() and expected.max() <= high + 1e-9, text
    assert forms > 5


PIECES = [
    *FIGURES,
    "any",
    "moving",
    "log",
    "x",
    "a",
    "flow",
    "[a]",
    "and",
    "or",
    "not",
    "in",
    "8h",
    "08:00",
    "Mon",
]
PIECES += ["0", "2", "0.5", "1e99", "(", "(", ")", ")", ",", "@", "..", "@2", "@1..5", "mean(", "(x)", " "]
PIECES += list("+-*/^<>=[]:%")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_random_text_gives_a_formula_or_a_clear_error(text):
    for pilot in (LONE, SEVERAL):
        with suppress(InputError):
            assert pilot.targets(text).shape == (14,)


def test_damaged_formulas_give_a_formula_or_a_clear_error():
    random = np.random.default_rng(2)
    parsed = 0
    for _ in range(400):
        text = random_formula(random, {"a": A, "flow": FLOW})[0]
        at = random.integers(len(text))
        text = text[:at] + pick(random, PIECES) + text[at + random.integers(3) :]
        with suppress(InputError):
            target = SEVERAL.parse(text)
            assert not np.isinf(SEVERAL.targets(target)).any() and target.words
            assert target.of_paths(SEVERAL.values(target)).shape == (14,)
            parsed += 1
    assert parsed > 10


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2 * mean(x)", -4 * A.mean(axis=1)),
        ("2^3^2 * 2^-1 + x@0", 256 + A[:, 0]),
        ("x@11-3", A[:, 11] - 3),
        ("12 / x@1 / 2 - 1 - 1", 6 / A[:, 1] - 2),
        ("x@2.25", 0.75 * A[:, 2] + 0.25 * A[:, 3]),
        ("MEAN(X ≥ 1 AND x < 2 or not x > 0.5)", (((A >= 1) & (A < 2)) | (A <= 0.5)).mean(axis=1)),
        ("mean(max(x - 1, 0))", (A - 1).clip(0).mean(axis=1)),
        ("sd(x - mean(x) @ 2..5) + mean(x - mean(x) @ 2..5)", A[:, 2:6].std(axis=1)),
        ("mean(moving(x, 3))", pd.DataFrame(A.T).rolling(3).mean().mean()),
        ("sum(moving(x, 3) > 1.001 @ 2..9)", (pd.DataFrame(A.T[2:10]).rolling(3).mean() > 1.001).sum()),
        ("max(abs(x - moving(x, 4)))", (pd.DataFrame(A.T) - pd.DataFrame(A.T).rolling(4).mean()).abs().max()),
        ("any(moving(x, 2) > 1.501)", pd.DataFrame(A.T).rolling(2).mean().max() > 1.501),
        ("any(x > 2) + any(x < 0.5)", 1.0 * (A > 2).any(axis=1) + (A < 0.5).any(axis=1)),
        (f"x@0 >= {A[0, 0]} and x@1 > {A[1, 1]}", (A[:, 0] >= A[0, 0]) & (A[:, 1] > A[1, 1])),
        (f"not (x@0 > {A[0, 0]} or x@1 <= {A[1, 1]})", (A[:, 0] <= A[0, 0]) & (A[:, 1] > A[1, 1])),
        ("not mean(x > 1) < 0.5", (A > 1).sum(axis=1) >= 6),
        ("x@0 > x@5", A[:, 0] > A[:, 5]),
    ],
)
def test_the_notation(text, expected):
    target = LONE.parse(text)
    assert LONE.targets(text) == pytest.approx(np.asarray(expected, dtype=float))
    assert target.of_paths(A) == pytest.approx(np.asarray(expected, dtype=float))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mean(x > > 3)", r"character 10.*\n  mean\(x > > 3\)\n {11}\^$"),
        ("mean(x", "bracket is not closed"),
        ("mean(glucose)", 'character 6. There is no signal "glucose". A formula can use a, x'),
        ("median(x)", 'no function "median"'),
        ("mean(x)@1..2", "A span ends the argument"),
        ("mean(x == 1)", "Compare with"),
        ("mean(x @ 08:00..09:00)", "character 8.*clock time"),
        ("x + 1", "a value at each time"),
        ("1 + 2", "names no signal"),
        ("mean(x and x)", "true or false"),
        ("mean(x) / (1 / 0)", "no finite number"),
        ("x@40", "outside the data"),
        ("x@03-15", "a day of a year"),
        ("quantile(x)", "takes a series and a share"),
        ("slope(x @ 2..2) + x@1", "two times or more"),
        ("__import__('os')", "cannot stand there"),
        ("mean(x)" + " + 1" * 250, "at most 1,000 characters"),
        ("(" * 31 + "x@1" + ")" * 31, "at most 30 levels"),
        ("-" * 900 + "x@1", "at most 30 levels"),
        ("mean(" + "0<(" * 13 + "x" + ")<1" * 13 + ")", "at most 30 levels"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InputError, match=message):
        LONE.parse(text)


def test_a_long_sum_is_one_level():
    assert LONE.targets("x@1" + "+x@2-x@2" * 120) == pytest.approx(A[:, 1])
    assert LONE.targets("mean(" + "abs(" * 29 + "x" + ")" * 30) == pytest.approx(A.mean(axis=1))


def test_names_of_signals():
    pilot = read(long_table(**{"PM2.5": A, "NO2 (ug/m3)": B}), value="PM2.5,NO2 (ug/m3)")
    assert pilot.targets("mean([PM2.5] / no2)") == pytest.approx((A / B).mean(axis=1))
    assert pilot.targets("PM2.5=mean(x >= 1)") == pytest.approx((A >= 1).mean(axis=1))
    assert pilot.targets("mean([NO2 (ug/m3)] >= 1)") == pytest.approx((B >= 1).mean(axis=1))
    with pytest.raises(InputError, match=r"needs square brackets: \[PM2.5\]"):
        pilot.parse("mean(PM2.5)")
    with pytest.raises(InputError, match=r'no signal "x". A formula can use \[NO2 \(ug/m3\)\], \[PM2.5\]\.'):
        pilot.parse("mean(x)")
    with pytest.raises(InputError, match="needs no readings"):
        SEVERAL.parse("mean(flow) > 1")


@pytest.mark.parametrize(
    ("period", "text", "days"),
    [
        ("week", "mean(x @ Mon..Fri) - x@Sun", lambda v: v[:5].mean() - v[6]),
        ("month", "x@15th - mean(x @ 1st..3rd)", lambda v: v[14] - v[:3].mean()),
        ("year", "x@03-15 - sum(x @ 01-01..01-31) + x@2d", lambda v: v[73] - v[:31].sum() + v[2]),
    ],
)
def test_days_by_name(period, text, days):
    dates = pd.date_range("2001-01-01", "2003-12-31")
    values = RANDOM.normal(size=len(dates))
    pilot = obsval.read(pd.DataFrame({"day": dates, "v": values}), time="day", value="v", period=period)
    assert pilot.targets(text)[0] == pytest.approx(days(values))


def test_a_sum_counts_each_months_own_days_and_a_gap_at_the_mean():
    series = pd.Series(RANDOM.normal(size=365), pd.date_range("2001-01-01", periods=365))
    series.iloc[40] = np.nan
    table = series.rename("v").rename_axis("day").reset_index()
    pilot = obsval.read(table, time="day", value="v", period="month")
    months = series.groupby(series.index.month)
    assert "too high for the short ones" in pilot.notes_for("sum(x > 0)")[-1]
    assert pilot.targets("sum(x)") == pytest.approx(months.mean() * months.size())
    assert pilot.targets("sum(x > 0)") == pytest.approx(
        months.agg(lambda v: (v.dropna() > 0).mean() * len(v))
    )


@pytest.mark.parametrize("grid", [None, 6])
def test_clock_times_on_the_record_whatever_the_grid(grid):
    table = hourly_days(6)
    days = table.level.to_numpy().reshape(-1, 24)
    pilot = obsval.read(table, **DAYS, grid=grid)
    night = np.r_[0:6, 22:24]
    assert pilot.targets("x@8am - x@ 20:00 + x@90min") == pytest.approx(
        days[:, [8, 20, 1, 2]] @ [1, -1, 0.5, 0.5]
    )
    assert pilot.targets("sum(log(x) @ 10pm..06:00)") == pytest.approx(np.log(days[:, night]).sum(axis=1))
    assert pilot.targets("sum(x > 110)") == pytest.approx((days > 110).sum(axis=1))
    assert pilot.targets("mean(moving(x, 8h))") == pytest.approx(
        pd.DataFrame(days.T).rolling(8).mean().mean()
    )
    with pytest.raises(InputError, match="period_start='22:00'"):
        pilot.parse("slope(x @ 22:00..06:00)")


def test_signals_with_different_gaps_count_where_both_are_known():
    a = A.copy()
    b = B.copy()
    a[:, 3] = np.where(np.arange(14) < 5, np.nan, a[:, 3])
    b[2:7, 7] = np.nan
    a[13, 1:4] = b[13, 5:8] = np.nan
    truths = read(long_table(a=a, b=b), value="a,b").targets("mean(a * b)")
    assert truths[:13] == pytest.approx(np.nanmean(a * b, axis=1)[:13])
    assert np.isnan(truths[13])  # each covers 75%, and both together 50%


def test_a_slower_signal_holds_for_its_step():
    slow = np.where(TIMES % 2, np.nan, FLOW)
    pilot = read(long_table(a=A, flow=slow), value="a", alongside="flow")
    assert pilot.targets("mean(a * flow)") == pytest.approx((A * FLOW[:, ::2].repeat(2, axis=1)).mean(axis=1))
    pilot = read(long_table(a=A, flow=slow), value="flow", alongside="a")
    assert pilot.targets("mean(a * flow)") == pytest.approx((A * FLOW[:, ::2].repeat(2, axis=1)).mean(axis=1))


def test_an_uneven_plan():
    times = np.array([0, 0.5, 1, 2, 4, 8, 12, 24])
    a = A[:, :8].copy()
    a[:, 0] = 0
    b = B[:, :8].copy()
    b[0, 3] = np.nan
    pilot = read(long_table(times, a=a, b=b), value="a,b")
    assert pilot.targets("slope(log(a) @ 4..24)") == pytest.approx(
        np.polyfit(times[4:], np.log(a[:, 4:]).T, 1)[0]
    )
    assert pilot.targets("auc(log(a) @ 1..8)") == pytest.approx(np.trapezoid(np.log(a[:, 2:6]), times[2:6]))
    assert pilot.targets("sum(a)") == pytest.approx(a.sum(axis=1))
    assert np.isnan(pilot.targets("mean(log(a))")).all()
    assert np.isnan(pilot.targets("b@2")).tolist() == [True] + [False] * 13
    b[0, 3] = b[0, 2] + (b[0, 4] - b[0, 2]) / 3
    assert pilot.targets("auc(a * b)") == pytest.approx(np.trapezoid(a * b, times))


def test_places():
    pilot = read(long_table(north=A, south=B), place_columns="north,south")
    assert pilot.targets("max(abs(north - south))") == pytest.approx(np.abs(A - B).max(axis=1))
    assert pilot.targets("mean(north / x)") == pytest.approx((2 * A / (A + B)).mean(axis=1))
    assert pilot.targets("slope(x) + x@1") == pytest.approx(
        np.polyfit(TIMES, (A + B).T / 2, 1)[0] + (A + B)[:, 1] / 2
    )


def test_episodes_of_states():
    rows = [
        (unit, start, end, state)
        for unit in range(4)
        for start, end, state in [(0, 2, "N"), (2, 3 + unit, "AFIB"), (3 + unit, 9, "N"), (9, 10, "AFL")]
    ]
    table = pd.DataFrame(rows, columns=["id", "from", "to", "state"])
    pilot = obsval.read(table, unit="id", start="from", end="to", value="state", grid=10)
    spell = np.arange(1.0, 5)
    assert pilot.targets("auc(x in (AFIB, AFL))") == pytest.approx(spell + 1)
    assert pilot.targets("mean(x in (AFIB)) / mean(x in (AFIB) or x in (AFL))") == pytest.approx(
        spell / (spell + 1)
    )
    assert pilot.targets("mean(not x in (N) @ 0..5)") == pytest.approx(spell.clip(max=3) / 5)
    assert pilot.targets("max(moving(x in (AFIB), 4))") == pytest.approx(spell / 4)
    assert pilot.targets("tmax(x in (AFIB))") == pytest.approx(2 + 0 * spell)
    with pytest.raises(InputError, match="not as both"):
        pilot.parse("mean(x * (x in (N)))")


@pytest.mark.parametrize(
    ("text", "limits", "kind"),
    [
        ("mean(a >= 1 or b >= 1)", (0, 1), "simulated"),
        ("slope(a) - 2 * mean(b) + 3", (-np.inf, np.inf), "linear"),
        ("auc(a - b / 2 @ 1..4) + b@3", (-np.inf, np.inf), "linear"),
        ("1 - mean(a @ 0..3) / mean(a @ 4..9)", (-np.inf, 1), "simulated"),
        ("100 * mean(a > 1)", (0, 100), "average"),
        ("sum(a > 1)", (0, 12), "average"),
        ("mean(log(a)^2)", (0, np.inf), "average"),
        ("auc(a * flow)", (0, np.inf), "simulated"),
    ],
)
def test_limits_and_exact_forms_follow_from_the_formula(text, limits, kind):
    target = SEVERAL.parse(text)
    assert target.limits(np.array([np.nan]), np.array([True])) == limits
    assert kind == ("linear" if target.is_linear else "simulated" if target.form is None else "average")


def test_the_words_show_a_slip():
    assert SEVERAL.parse("mean(a) - mean(b) / 2").words == "the mean of a minus (the mean of b divided by 2)"
    assert SEVERAL.parse("mean(a > 1 or b > 1 and a < 2 @ 2..5)").words == (
        "the share of time when a is above 1 or (b is above 1 and a is below 2), from 2 to 5 (both included)"
    )
    assert SEVERAL.parse("mean(a * b) * 0.5").words == "0.5 times the mean of a times b"
    assert SEVERAL.parse("mean(a - b) + 1").words == "(the mean of a minus b) plus 1"
    assert SEVERAL.parse("max(a * b + 1)").words == "the highest value of ((a times b) plus 1)"
    assert LONE.parse("mean(x >= 140)").words == "the share of time at or above 140"


def test_a_short_form_builds_no_grammar():
    code = (
        "import sys, obsval; obsval.Model.from_kernel('ou:tau=1', horizon=5, grid=8).value('between:0:1', [1]);"
        "assert 'lark' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
