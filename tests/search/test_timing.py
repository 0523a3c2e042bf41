"""Early, late and missed readings, against sums over every outcome."""

import itertools
import json

import numpy as np
import pytest

import obsval
from obsval._validation.timing import timing
from obsval._views.timing import as_dict, text

MODEL = obsval.Model.from_kernel("ou:tau=6", horizon=40, grid=40)


def timing_of(protocol, target="above:0.5", **rates):
    timeline = MODEL.timeline
    parsed = timeline.parse_protocol(protocol, 0.2)[0]
    rates = {"jitter": None, "miss_rate": None, **rates}
    return timing(MODEL.objective(target), timeline, parsed, random=np.random.default_rng(0), **rates)


def value(times):
    return MODEL.value("above:0.5", list(times), noise=0.2)


def test_the_expected_value_is_the_average_over_every_outcome():
    # Uniform within ±2 steps, shared between the two nearest times.
    shifts = {-2: 1 / 8, -1: 1 / 4, 0: 1 / 4, 1: 1 / 4, 2: 1 / 8}
    outcomes = [(None, 0.2), *((shift, 0.8 * chance) for shift, chance in shifts.items())]
    expected = sum(
        np.prod([chance for _, chance in drawn])
        * value(
            time + shift
            for time, (shift, _) in zip((5.5, 9.5, 30.5), drawn, strict=True)
            if shift is not None
        )
        for drawn in itertools.product(outcomes, repeat=3)
    )
    found = timing_of("at:5.5,9.5,30.5", jitter=2, miss_rate=0.2)
    assert found.expected == pytest.approx(expected, abs=2 * found.standard_error)
    assert found.standard_error < 0.005 < found.planned - found.expected


def test_a_reading_can_move_as_far_as_stated_and_no_further():
    found = timing_of("at:12.5,27.5")
    first = found.readings[0]
    assert found.expected == pytest.approx(found.planned)
    assert first.value_if_missed == pytest.approx(value([27.5]))
    for sign, length in ((-1, first.earlier), (1, first.later)):
        assert value([12.5 + sign * length, 27.5]) >= found.planned - 0.01
        assert value([12.5 + sign * (length + 1), 27.5]) < found.planned - 0.01


def test_windows_stay_inside_the_period():
    found = timing_of("at:0..4,36..40", "mean", jitter=10)
    assert (found.readings[0].earlier, found.readings[1].later) == (0, 0)
    assert found.expected > found.planned  # they can only move inwards, which helps


def test_views():
    found = timing_of("even:2", jitter=3, miss_rate=0.1)
    assert "up to 3 early or late and 10% of readings are missed" in " ".join(text(found).split())
    assert json.loads(json.dumps(as_dict(found)))["readings"][1]["label"] == "30.5"


@pytest.mark.parametrize("rates", [{"miss_rate": 10}, {"miss_rate": float("nan")}, {"jitter": -1}])
def test_impossible_rates(rates):
    with pytest.raises(obsval.InputError):
        obsval.compare(MODEL, target="mean", protocols="even:2", **rates)
