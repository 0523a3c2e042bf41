"""Long work says so early, and a time limit is for all searches together. A false clock keeps these quick."""

import time
from itertools import count

import pytest
from pilots import model

import obsval
from obsval._resampling.pace import Pace
from obsval._resampling.parallel import run_all
from obsval._search.exact import _share_up_to
from obsval._validation import candidates


@pytest.fixture
def clock(monkeypatch):
    """Sets the seconds that pass between two looks at the clock."""
    monkeypatch.setattr(Pace, "quiet_until", 0.0)
    return lambda step: monkeypatch.setattr(time, "monotonic", count(1.0, step).__next__)


@pytest.mark.parametrize(
    ("items", "said"), [(10, []), (100, ["Adding may take 5 minutes at this pace. Add less."])]
)
def test_long_work_is_announced_once_and_early(items, said, clock, caplog):
    clock(3)
    heard = run_all(lambda _: len(caplog.messages), range(items), label="Adding", way_out="Add less.")
    assert [message.partition(" `jobs=`")[0] for message in caplog.messages] == said
    assert heard[1] == len(said)


def test_the_share_of_an_exact_search_against_counting():
    sets = [[a, b, c] for a in range(7) for b in range(a + 1, 7) for c in range(b + 1, 7)]
    assert [_share_up_to(one, 7) for one in sets] == pytest.approx([(at + 1) / 35 for at in range(35)])


@pytest.mark.parametrize(
    ("function", "options", "way_out"),
    [
        (obsval.design, {"readings": 4, "search": "exact", "grid": 48}, "`time_limit=60`"),
        (
            obsval.design,
            {"readings": 3, "search": "exact", "grid": 32, "target": ["mean", "mean@0..3"]},
            "swap",
        ),
        (obsval.design, {"reach": 0.97, "grid": 48}, "`readings=`"),
        (
            obsval.identify,
            {"realised": "at:1", "alternative": "even:3", "extra_reading": True},
            "`extra_reading=`",
        ),
    ],
)
def test_each_slow_analysis_names_its_way_out(function, options, way_out, clock, caplog):
    clock(25)
    function(**{"model": "ou:tau=1", "horizon": 10, "grid": 8, "target": "mean"} | options)
    assert way_out in caplog.messages[0]


@pytest.mark.parametrize(
    "options",
    [
        {"readings": 2},
        {"readings": 2, "target": ["mean", "above:0"]},
        {"readings": 2, "criterion": "linear"},
        {"readings": 2, "resamples": 20},
        {"reach": 0.9},
    ],
)
def test_the_time_limit_is_shared_by_all_searches(options, monkeypatch):
    limits, search = [], candidates.search

    def timed(*arguments, time_limit, **others):
        limits.append(time_limit)
        return search(*arguments, **others)

    monkeypatch.setattr(candidates, "search", timed)
    obsval.design(model(grid=8).simulate(30), **{"target": "mean", "splits": 1, "time_limit": 10} | options)
    assert len(limits) >= 6 and 1 < sum(limits) <= 10 + 1e-9


@pytest.mark.parametrize("target", ["above:0", "max", ["mean", "above:0"]])
@pytest.mark.parametrize("limit", [1e-9, 600])
def test_a_search_that_the_limit_stops_says_so(target, limit):
    result = obsval.design(model(grid=40), target=target, readings=4, time_limit=limit)
    assert any("stopped the search" in note for note in result.notes) == (limit < 1)
