"""Targets, times, kernels and protocols as users write them. Any text gives a result or a clear error."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from obsval import InputError, Model
from obsval._model.grid import Grid
from obsval._notation.kernels import parse_kernel
from obsval._notation.protocols import Timeline
from obsval._notation.targets import parse_average
from obsval._notation.times import TimeAxis

DAY = Timeline(Grid(np.arange(24.0), np.full(24, 1 / 24), 0, 24, cyclic=True), TimeAxis.clock())
TIMELINES = [
    DAY,
    Timeline(Grid.midpoints(96, 0, 24, cyclic=True), TimeAxis.clock(4)),
    Timeline(Grid.midpoints(400, 0, 1), TimeAxis("relative")),
    Timeline(Grid.midpoints(128, -5, 5), TimeAxis()),
    Timeline(Grid.midpoints(64, 2024, 2024.1), TimeAxis()),
]
NUMBERS = st.sampled_from(["0", "1", "-1", "2.5", "1e99", "1e-320", "1e999", "nan", "−3", "٣", "", "9" * 30])


def texts(*words):
    pieces = st.sampled_from([*words, ":", ",", " ", "+"]) | NUMBERS | st.text(max_size=2)
    return st.lists(pieces, max_size=7).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("above:2", [0, 0, 0, 1]),
        (" Below : -1 ", [1, 0, 0, 0]),
        ("between:-1:2", [0, 1, 1, 0]),
        ("outside:−1:2", [1, 0, 0, 1]),
        ("MEAN", [-2, -1, 2, 3]),
        ("logistic:2:-1", 1 / (1 + np.exp([2, 0, -6, -8]))),
    ],
)
def test_targets(text, expected):
    np.testing.assert_allclose(parse_average(text)(np.array([-2.0, -1, 2, 3])), expected)


@pytest.mark.parametrize(
    "text", ["", "above", "above:x", "above:1,5", "between:3:1", "mean:1", "state:", "above:inf"]
)
def test_bad_targets(text):
    with pytest.raises(InputError):
        parse_average(text)


@pytest.mark.parametrize(
    ("origin", "text", "hours"),
    [
        (0, "08:30", 8.5),
        (0, "12am", 0),
        (0, "12:15 PM", 12.25),
        (0, "24:00", 24),
        (0, "1d+08:00", 32),
        (0, "90min", 1.5),
        (4, "02:00", 22),
        (4, "04:00", 0),
    ],
)
def test_clock_times(origin, text, hours):
    assert TimeAxis.clock(origin).parse_time(text) == hours


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("even:4", [[3], [9], [15], [21]]),
        ("block:2", [[11], [12]]),
        ("at:08:30,8pm", [[9], [20]]),
        ("at:08:00..10:00,1", [[8, 9], [1]]),
        ("at:23:00..01:00", [[0, 23]]),
    ],
)
def test_protocols(text, read):
    actions = DAY.parse_protocol(text, 0.0)[0].actions
    assert [DAY.grid.support(action).tolist() for action in actions] == read


def test_kernels():
    lag = np.array([0.0, 2.0])
    assert parse_kernel("ou:tau=2,trait=0.25").matrix(lag)[0, 1] == pytest.approx(0.25 + 0.75 / np.e)
    mixture = parse_kernel("0.5*OU:tau=1e+0 + 0.5*matern:tau=4").matrix(lag)[0, 1]
    assert mixture == pytest.approx(0.5 * np.exp(-2) + np.exp(-1))


@pytest.mark.parametrize("timeline", TIMELINES)
def test_every_label_reads_back_as_its_own_time(timeline):
    grid, axis = timeline.grid, timeline.axis
    assert [grid.nearest(axis.parse_time(axis.label(time))) for time in grid.times] == list(range(grid.size))


@settings(max_examples=300)
@given(texts("above:", "between:", "logistic:", "state:", "mean"))
def test_any_target(text):
    with suppress(InputError):
        target = parse_average(text)
        assert parse_average(target.name) == target
        assert np.isfinite(target(np.array([-1.0, 0, 1]))).all()


@settings(max_examples=300)
@given(st.sampled_from(TIMELINES), texts("08:00", "24:00", "1d", "pm", "min", "h"))
def test_any_time(timeline, text):
    axis = timeline.axis
    with suppress(InputError):
        assert axis.label(axis.parse_time(text))
    with suppress(InputError):
        assert axis.duration_label(axis.parse_duration(text))


@settings(max_examples=400)
@given(
    st.sampled_from(TIMELINES),
    st.sampled_from(["at:", "at:1..", "even:", "block:", ""]),
    texts("08:00", "..", "x", "h"),
)
def test_any_protocol(timeline, kind, text):
    with suppress(InputError):
        protocol = timeline.parse_protocol(kind + text, 0.0)[0]
        np.testing.assert_allclose(timeline.grid.rows(protocol.actions).sum(axis=1), 1)


@settings(max_examples=400)
@given(
    texts("ou:tau=", "trait", "*", "period=")
    | st.builds(
        str.format,
        st.sampled_from(
            ["ou:tau={}", "{}*matern:tau={}", "periodic:tau={},period={}", "varying:tau={},slope={}"]
        ),
        NUMBERS,
        NUMBERS,
    )
)
def test_any_kernel(text):
    with suppress(InputError):
        correlation = Model.from_kernel(text, horizon=10, grid=6).correlation
        np.testing.assert_allclose(np.diag(correlation), 1)
        assert np.linalg.eigvalsh(correlation).min() > -1e-6
