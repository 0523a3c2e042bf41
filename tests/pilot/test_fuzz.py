"""Any file with any flags gives a sound pilot or a clear error."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from obsval import InputError, inspect
from obsval._data.new_units import read_new
from obsval._options.reading import ReadOptions

ODD = st.sampled_from(
    ["", "NA", "HI", "x", '"', "1e99", "-1e99", "1e-300", "1,5", "25:61", "0001-01-01", "9999-12-31", "é"]
)
TIMES = [
    st.integers(-3, 12).map(str),
    st.floats(0, 5).map(str),
    st.builds("{}:{:02d}".format, st.integers(0, 24), st.sampled_from([0, 1, 30])),
    st.builds("2024-10-{} 0{}:00".format, st.integers(26, 28), st.integers(0, 4)),
    st.builds("2024-10-27T0{}:00+0{}".format, st.integers(0, 4), st.integers(1, 2)),
    st.builds("{}/{}/24".format, st.integers(11, 14), st.integers(1, 2)),
    st.builds("{}h".format, st.integers(0, 9)),
]
VALUES = [st.integers(0, 3).map(str), st.sampled_from(["N", "AF", ""])]
OPTIONS = {
    "period": ["day", "week", "2", "5h", "0", "1e-9", "1e99"],
    "period_start": ["04:00", "1", "x"],
    "relative": [True],
    "close_gaps": [True],
    "grid": [1, 3, 50],
    "reading": ["bin"],
    "min_coverage": [0],
    "timezone": ["Europe/Madrid", "../x"],
    "time_unit": ["h", "d", "0s"],
    "stamp": ["end"],
    "step": ["1", "1h", "1e-30"],
    "since": ["e"],
    "otherwise": ["N", "0"],
    "replicates": [True],
    "outcome": ["e", "id"],
    "covariate": ["duration", "e"],
    "subject": ["x"],
    "missing": ["0"],
    "replace": ["HI=4", "N=1", "1=AF", "="],
    "date_order": ["mdy"],
    "weights": [[1, 0, 2]],
}
LAYOUTS = [
    {"unit": "id", "time": "t", "value": "x"},
    {"time": "t", "value": "x"},
    {"unit": "id", "time": "t,e", "value": "x"},
    {"unit": "id", "start": "t", "end": "e", "value": "x"},
    {},
]


@st.composite
def cases(draw):
    times, values, layout = (draw(st.sampled_from(choices)) for choices in (TIMES, VALUES, LAYOUTS))
    row = (st.sampled_from("ab"), times, times, values) if layout else (st.sampled_from("abc"), *[values] * 3)
    header = ["id", "t", "e", "x"] if layout else ["id", *(draw(times) for _ in range(3))]
    rows = [
        header,
        *map(list, draw(st.lists(st.tuples(*row), min_size=1, max_size=draw(st.sampled_from([2, 12]))))),
    ]
    if draw(st.integers(0, 2)) == 0:
        draw(st.sampled_from(rows))[draw(st.integers(0, 3))] = draw(ODD | st.text(max_size=4))
    names = draw(st.lists(st.sampled_from(sorted(OPTIONS)), max_size=3))
    flags = layout | {name: draw(st.sampled_from(OPTIONS[name])) for name in names}
    return "\n".join(map(draw(st.sampled_from(",;\t")).join, rows)), flags


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "pilot.csv"


def check(path, flags):
    try:
        result = inspect(path, **flags)
    except InputError:
        return
    pilot, grid = result.pilot, result.pilot.timeline.grid
    assert str(result) and result.to_json()
    assert (np.diff(grid.times) > 0).all() and grid.length > 0
    assert grid.weights.sum() == pytest.approx(1)
    target = (
        "mean"
        if pilot.cohort.states is None
        else "state:" + ",".join(s for s in pilot.cohort.states if s.strip(","))
    )
    try:
        # A few samples at a unit's own times are no whole record, and so give no target.
        has_no_record = pilot.is_of_handfuls & pilot.handfuls
        assert (np.isfinite(pilot.targets(target)) | has_no_record).all()
        assert np.isfinite(pilot.readings(target)).any(axis=1).all()
        read_new(path, pilot.setup, ReadOptions())
    except InputError:
        return


@settings(max_examples=500)
@given(case=cases())
@example(case=("id,t,x\na,1,0\nb,0,0", {"unit": "id", "time": "t", "value": "x", "min_coverage": 0}))
def test_tables(path, case):
    path.write_text(case[0], encoding="utf-8", newline="")
    check(path, case[1])


@settings(max_examples=100)
@given(
    content=st.binary(max_size=60) | st.text('id,tx;"\n\r 019:.-', max_size=60).map(str.encode),
    flags=st.sampled_from(LAYOUTS),
)
def test_bytes(path, content, flags):
    path.write_bytes(content)
    check(path, flags)
