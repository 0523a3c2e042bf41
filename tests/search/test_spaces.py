"""Options to spaces: the constraints as users mean them, checked without the search's own code."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from search_cases import every_protocol, is_feasible, random_space, space_from, timeline_of

import obsval
from obsval import Action
from obsval._model.grid import Grid
from obsval._notation.protocols import Timeline
from obsval._notation.times import TimeAxis
from obsval._search.completion import complete
from obsval._search.many import values
from obsval._search.run import search

HOURS = Timeline(replace(Grid.midpoints(24, 0, 24, cyclic=True), times=np.arange(24.0)), TimeAxis.clock())
QUARTERS = Timeline(Grid.midpoints(96, 0, 24, cyclic=True), TimeAxis.clock())
WEEK = Timeline(Grid.midpoints(168, 0, 168, cyclic=True), TimeAxis.clock())
DAILY = obsval.Model.from_kernel("ou:tau=5", horizon=24, grid=24, weights=np.arange(24) ** 2).objective(
    "mean"
)


def space_of(timeline=HOURS, **options):
    return space_from(timeline, noise=0.1, **options)[0]


def starts(space, chosen=None):
    return [space.actions[at].start for at in chosen or range(len(space.actions))]


@pytest.mark.parametrize("seed", range(100))
def test_a_protocol_is_found_just_when_one_exists(seed):
    random = np.random.default_rng(seed)
    count, gap, cyclic = int(random.integers(2, 6)), int(random.integers(0, 4)), seed % 2 == 1
    spans = [
        (*sorted(random.choice(13, 2, replace=False)), *sorted(random.integers(0, 4, 2))) for _ in range(2)
    ]
    needed = random.integers(12) + 0.5

    def obeys(times):
        gaps = np.diff([*times, times[0] + 12] if cyclic else times)
        held = [low <= sum(a <= time < b for time in times) <= high for a, b, low, high in spans]
        return needed in times and min(gaps) >= gap and all(held)

    expected = list(filter(obeys, itertools.combinations(np.arange(12) + 0.5, count)))
    options = {"readings": count, "min_gap": gap, "include": needed}
    options["count"] = ["{}..{}={}..{}".format(*span) for span in spans]
    if not expected:
        with pytest.raises(obsval.InputError, match="No protocol meets `readings="):
            space_of(timeline_of(12, cyclic), **options)
        return
    space = space_of(timeline_of(12, cyclic), **options)
    assert sorted(tuple(starts(space, one)) for one in space.sample(1000, random)) == expected
    assert all(obeys(starts(space, one)) for one in (*space.templates().values(), *space.scattered))


@pytest.mark.parametrize("seed", range(40))
def test_completion_templates_and_families_against_enumeration(seed):
    random = np.random.default_rng(seed)
    space = random_space(random, 10)
    protocols = every_protocol(space)
    for first in np.flatnonzero(space.rules.additions_to(())).tolist():
        assert (complete(space.rules, [first]) is not None) == any(first in one for one in protocols)
    assert next(iter(space.templates())).startswith("even:")
    nested = [set(space.templates().values())]
    nested += [set(family.sample(10_000, random)) for family in (*space.families().values(), space)]
    assert all(smaller <= larger for smaller, larger in itertools.pairwise(nested))
    assert nested[-1] == set(protocols)


@pytest.mark.parametrize("seed", range(30))
def test_counts_under_a_budget_with_unequal_costs(seed):
    random = np.random.default_rng(seed)
    costs, budget = random.uniform(0.5, 2, 10), random.uniform(2.5, 5)
    options = {"budget": budget, "min_gap": 2, "count": ["0..5=1..", "3..8=2", "7..10=1.."]}
    options["catalogue"] = [Action(time + 0.5, cost=cost) for time, cost in enumerate(costs)]
    expected = [
        one
        for size in range(2, 6)
        for one in itertools.combinations(range(10), size)
        if costs[list(one)].sum() <= budget and min(np.diff(one)) >= 2
        if one[0] < 5 and sum(3 <= at < 8 for at in one) == 2 and one[-1] >= 7
    ]
    if not expected:
        with pytest.raises(obsval.InputError, match="No protocol meets budget="):
            space_of(timeline_of(10), **options)
        return
    space = space_of(timeline_of(10), **options)
    assert set(space.sample(1000, random)) == set(expected) >= set(space.scattered)


def test_a_tight_gap_is_no_dead_end():
    space = space_of(readings=4, allow="07:00..22:00", min_gap="5h")
    for method in ("forward", "swap", "exact"):
        assert starts(space, search(DAILY, space, method=method).chosen) == [7, 12, 17, 22]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"allow": "22:00..02:00"}, [0, 1, 2, 22, 23]),
        ({"allow": ["07:00..08:00", "8pm..9pm"]}, [7, 8, 20, 21]),
        ({"allow": "12:00"}, [12]),
        ({"forbid": "03:00..22:00"}, [0, 1, 2, 23]),
        ({"allow": "22:00..03:00", "forbid": ["23:30..01:00"]}, [2, 3, 22, 23]),
        ({"allow": ["06:00..08:00", "08:00..10:00"], "width": "3h"}, [6, 7]),
        ({"allow": "22:00..02:00", "width": "3h"}, [22, 23]),
    ],
)
def test_allowed_and_forbidden_times(options, expected):
    assert sorted(starts(space_of(readings=1, **options))) == expected


def test_times_of_day_hold_on_every_day_of_a_week():
    space = space_of(WEEK, readings=7, allow="22:00..01:00", count="00:00..24:00=1")
    assert {time % 24 for time in starts(space)} == {22.5, 23.5, 0.5}
    assert [time // 24 for time in starts(space, space.scattered[0])] == list(range(7))
    assert starts(space_of(WEEK, readings=1, allow="1d+08:00..1d+10:00")) == [32.5, 33.5]


def test_a_required_time_at_the_edge_stays_allowed():
    space = space_of(QUARTERS, readings=1, allow="08:00..20:00", include="20:00")
    assert starts(space, space.templates()["even:1 (adapted)"]) == [19.875]


def test_a_required_time_joins_the_candidates_or_takes_any_variant():
    space = space_of(readings=1, candidates="even:4", include="08:00")
    assert [starts(space, one) for one in every_protocol(space)] == [[8]]
    assert len(every_protocol(space_of(readings=1, repeats=[1, 3], include="08:00"))) == 2


def test_overlap_and_variants():
    catalogue = [Action(2, 5), Action(4, 6), Action(5), Action(5, repeats=2), Action(23, 3)]
    pairs = {}
    for rule in ("no_overlap", "one_per_time"):
        space = space_of(readings=2, catalogue=catalogue, **{rule: True})
        indices = [catalogue.index(replace(action, noise=None)) for action in space.actions]
        pairs[rule] = {tuple(sorted(indices[at] for at in one)) for one in every_protocol(space)}
    assert pairs["no_overlap"] == {(0, 2), (0, 3), (1, 4), (2, 4), (3, 4)}
    assert set(itertools.combinations(range(5), 2)) - pairs["one_per_time"] == {(1, 2), (1, 3), (2, 3)}


def test_a_budget_of_decimal_costs_is_spent_in_full():
    space = space_of(budget=0.3, variant="cost=0.1")
    assert len(search(DAILY, space).chosen) == 3
    assert space.with_readings(5).templates().keys() == {"even:5", "block:5"}


def test_one_dear_reading_can_beat_the_best_gain_per_cost():
    cheap = [Action(time, cost=0.1, noise=3) for time in range(10, 20)]
    space = space_of(budget=1, catalogue=[*cheap, Action(8, 24, noise=0)])
    assert len(search(DAILY, space, method="forward").chosen) == 10
    assert search(DAILY, space).value == pytest.approx(values(DAILY, space, every_protocol(space)).max())


@pytest.mark.parametrize(
    "content",
    [
        "time,width,noise,repeats,cost\n08:00,,0.5,2,1.5\n12:00,2h,,,\n",
        "My devices\n\nTime;Width;Noise;Repeats;Cost\n8am;0;0,5;2;1,5\n\n12:00:00;120min;;1;1\n",
        "cost\ttime\trepeats\tnoise\n1.5\t08:00\t2\t0.5\n\t11:00..13:00\t\t\n",
        pd.DataFrame(
            {"time": [8, 12], "width": [0, 2], "noise": [0.5, None], "repeats": [2, None], "cost": [1.5, 1]}
        ),
    ],
)
def test_catalogues_as_people_write_them(content, tmp_path):
    if isinstance(content, str):
        (tmp_path / "c.csv").write_text(content)
        content = tmp_path / "c.csv"
    assert space_of(readings=1, catalogue=content).actions == (
        Action(8, None, 2, 0.5, 1.5),
        Action(11, 13, 1, 0.1),
    )


def test_a_catalogue_names_its_faults(tmp_path):
    path = tmp_path / "c.csv"
    path.write_text("time,cost\n08:00,1\n09:00,-2\n")
    with pytest.raises(obsval.InputError, match=r"c\.csv, row 3: .*cost"):
        space_of(readings=1, catalogue=path)
    path.write_text("time,price\n08:00,1\n")
    assert '"price" is not used' in space_from(HOURS, noise=0, readings=1, catalogue=path)[1][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"readings": 25}, "more than the 24 candidates"),
        ({"budget": 0.5}, "cheapest costs 1"),
        (
            {"readings": 5, "min_gap": "5h", "count": "00:00..12:00=1.."},
            r"meets `readings=5` and `min_gap='5h'` \(",
        ),
        (
            {"readings": 3, "min_gap": "2h", "include": ["08:00", "09:00", "15:00"]},
            "08:00'` and `include='09:00'` and `min",
        ),
        ({"budget": 2, "count": "00:00..12:00=3"}, "`budget=2` and `count"),
        ({"readings": 2, "allow": "07:00..22:00", "include": "03:00"}, "03:00'` is ruled out by `allow"),
        ({"readings": 2, "allow": "07:10..07:20"}, "No candidate is left"),
        ({"readings": 2, "count": "07:00..12:00"}, "not a span with a count"),
        ({"readings": 2, "variant": "price=2"}, "not understood"),
        ({"readings": 2, "width": "30h"}, "longer than the period"),
        ({"readings": 2, "slide": "block:3"}, "has 3 readings"),
        ({"slide": "block:3", "min_gap": "2h"}, "No position"),
    ],
)
def test_impossible_options_are_named(options, message):
    with pytest.raises(obsval.InputError, match=message):
        space_of(**options)


def test_templates_are_named_for_what_they_are():
    space = space_of(readings=4)
    assert {name: starts(space, one) for name, one in space.templates().items()} == {
        "even:4": [3, 9, 15, 21],
        "block:4": [10, 11, 12, 13],
    }
    night = space_of(readings=3, allow="22:00..06:00", min_gap="2h")
    assert {name: starts(night, one) for name, one in night.templates().items()} == {
        "even:3 (adapted)": [2, 5, 23]
    }


@pytest.mark.parametrize(
    ("timeline", "protocol", "expected"),
    [
        (HOURS, "block:3h", "at:10:00,11:00,12:00"),
        (HOURS, "every:8h", "at:00:00,08:00,16:00"),
        (HOURS, "windows:2x2h", "at:05:00..07:00,17:00..19:00"),
        (QUARTERS, "windows:2x30min", "at:05:45..06:15,17:45..18:15"),
        (QUARTERS, "windows:1x15min", "at:11:45..12:00"),
        (WEEK, "every:3d:1d", "at:00:00..1d+00:00,3d+00:00..4d+00:00,6d+00:00..7d+00:00"),
    ],
)
def test_templates_that_people_use(timeline, protocol, expected):
    assert timeline.spell(timeline.parse_protocol(protocol, 0)[0].actions) == expected


@pytest.mark.parametrize(
    "protocol", ["windows:4", "windows:9x3h", "every:1s", "every:2h:3h", "block:2d", "block:0"]
)
def test_impossible_templates(protocol):
    with pytest.raises(obsval.InputError):
        HOURS.parse_protocol(protocol, 0)


def test_a_block_at_its_best_position():
    model = obsval.Model.from_kernel("ou:tau=5", horizon=24, grid=24, weights=np.arange(24) ** 2)
    for pattern, shape in (("block:3", "at:{0}.5,{1}.5,{2}.5"), ("at:2..5", "at:{0}..{3}")):
        best = max(model.value("mean", shape.format(*range(at, at + 4)), noise=0.1) for at in range(22))
        space = space_of(model.timeline, slide=pattern)
        found = search(DAILY, space)
        assert len(space.listed) == 22 and list(space.templates()) == [pattern]
        assert found.proven_optimal and found.value == pytest.approx(best)


def test_a_sample_of_a_large_space():
    space = space_of(QUARTERS, readings=6, min_gap="3h")
    drawn = space.sample(50, np.random.default_rng(0))
    assert len(set(drawn)) == 50 and all(is_feasible(space, one) for one in drawn)
    assert len({one[0] for one in drawn}) > 5
