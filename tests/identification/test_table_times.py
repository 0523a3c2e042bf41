"""A sparse table's readings are placed where they were really taken, or refused."""

import numpy as np
import pandas as pd
import pytest
from identification_cases import ou

import obsval
from obsval import InputError, Model

UNITS = 200
SIGNAL = Model.from_correlation(ou(48, 6), horizon=24, mean=120, sd=25).simulate(UNITS, seed=1)
LONG = {"unit": "id", "time": "time", "value": "value", "outcome": "outcome"}


def table(late=0, hours=(7, 9, 11), clock=False):
    """Readings planned for these hours, and stamped `late` minutes after them."""
    minutes = (60 * np.array(hours) + np.broadcast_to(late, (UNITS, len(hours)))).ravel()
    return pd.DataFrame(
        {
            "id": np.repeat(np.arange(UNITS), len(hours)),
            "time": [f"{time // 60:02d}:{time % 60:02d}" for time in minutes] if clock else minutes / 60,
            "value": SIGNAL[:, [int(2 * hour) for hour in hours]].ravel(),
            "outcome": np.repeat(SIGNAL.mean(axis=1), len(hours)),
        }
    )


def jitter(low, high, seed=0):
    return np.random.default_rng(seed).integers(low, high + 1, (UNITS, 3))


def identify(source, clock=False, **options):
    period = {"period": "day"} if clock else {"horizon": 24}
    return obsval.identify(source, **{"target": "mean", "alternative": "at:7,11"} | LONG | period | options)


def times(result):
    return [action.start for action in result.realised]


@pytest.mark.parametrize("clock", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_jittered_times_lie_where_they_were_read(clock, seed):
    result = identify(table(jitter(0, 59, seed), clock=clock), clock, grid=24, alternative="at:10")
    assert times(result) == [7.5, 9.5, 11.5]
    assert result.verdict == "not identified"
    assert "scatter around" in " ".join(result.warnings)


@pytest.mark.parametrize("seed", range(4))
def test_a_little_jitter_changes_nothing(seed):
    exact, result = identify(table()), identify(table(jitter(-10, 10, seed)))
    assert (times(result), result.interval, result.warnings) == (times(exact), exact.interval, ())


def test_close_times_stay_apart():
    result = identify(table(jitter(-2, 2) + np.array([5, -95, -195])), grid=72)
    assert times(result) == pytest.approx([7 + 1 / 6, 7.5, 7 + 5 / 6])


def test_a_stray_reading_is_missing_rather_than_misplaced():
    late = np.zeros((UNITS, 3), dtype=int)
    late[:5, 2] = 200
    result = identify(table(late))
    assert result.interval == identify(table().drop(index=range(2, 15, 3))).interval
    assert "5 of 600 readings" in result.warnings[0]


@pytest.mark.parametrize("late", [jitter(-55, 55), 50 * (np.arange(UNITS)[:, None] % 5 == 0)])
def test_times_that_units_do_not_share_are_taken_as_scattered(late):
    result = identify(table(late))
    assert result.verdict == "not identified" and result.interval[1] - result.interval[0] > 0.5
    assert any("taken as scattered, and the outcome is not used" in note for note in result.warnings)


def test_evenly_spread_readings_are_not_a_whole_record():
    spread = table(hours=(3, 9, 15, 21), clock=True)
    named, plain = identify(spread, True, realised="even:4"), identify(spread, True)
    assert (len(named.times), named.verdict, named.interval) == (48, "not identified", plain.interval)
    with pytest.raises(InputError, match="Pass `horizon=`"):
        identify(table(), horizon=None, realised="at:7,9")


def test_a_gridded_pilot_still_knows_when_its_readings_were_taken():
    rows = table(hours=(3, 9, 15, 21), clock=True)
    pilot = obsval.read(rows, period="day", grid=48, **LONG)
    asked = {"target": "mean", "alternative": "at:08:00,12:00"}
    assert (
        obsval.identify(pilot, **asked).to_dict()
        == obsval.identify(rows, period="day", **LONG, **asked).to_dict()
    )
    with pytest.raises(InputError, match="matches 0 of the table's times"):
        obsval.identify(pilot, realised="at:08:00,12:00", **asked)


def test_relative_time_needs_the_records():
    with pytest.raises(InputError, match="records="):
        identify(table(), horizon=None, relative=True, alternative="even:2")
    records = pd.DataFrame({"id": range(UNITS), "start": 0, "end": 24})
    result = identify(table(15), horizon=None, relative=True, records=records, alternative="even:2")
    assert times(result) == pytest.approx(np.array([7.25, 9.25, 11.25]) / 24)


def test_ordinary_mistakes_are_named():
    rows = table()
    assert "outcome averages" in identify(rows.assign(outcome=rows.outcome / 18)).warnings[0]
    with pytest.raises(InputError, match="is a share"):
        identify(rows, target="above:120")
    shuffled = table(clock=True).sample(frac=1, random_state=0)
    assert "sort each unit's rows" in " ".join(identify(shuffled, True).warnings)
    assert "pass --outcome" in identify(rows, outcome=None, horizon=None, realised="at:7,9,11").warnings[0]
