"""The three rules for time: trapezoids for a plan, steps for a device, and one bin for a scattered sample."""

import numpy as np
import pandas as pd
import pytest

from obsval import InputError, read
from obsval._data.new_units import read_new
from obsval._options.reading import ReadOptions

FLAGS = {"unit": "id", "time": "t", "value": "x"}
DAYS = {"time": "t", "value": "x", "period": "day"}
PLAN = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 24])
MIDNIGHT = pd.Timestamp("2024-03-13")


def long(times, values):
    times = np.broadcast_to(times, values.shape)
    return pd.DataFrame(
        {"id": np.repeat(np.arange(len(values)), values.shape[1]), "t": times.ravel(), "x": values.ravel()}
    )


def stream(minutes, values):
    return pd.DataFrame({"t": MIDNIGHT + pd.to_timedelta(np.round(np.array(minutes) * 60), "s"), "x": values})


def areas(pilot):
    records = pilot.cohort.records
    return np.bincount(records.unit, records.length * records.value)


def random_plan(random):
    """Runs of equal intervals that mostly grow, as protocols have them; or any times at all."""
    if random.random() < 0.3:
        return np.sort(random.choice(np.arange(-2, 200) / 4, random.integers(4, 25), replace=False))
    steps = np.sort(
        random.choice([1 / 12, 0.25, 0.5, 1, 2, 4, 6, 12, 24], random.integers(2, 6), replace=False)
    )
    return np.cumsum([random.choice([0, -0.5]), *np.repeat(steps, random.integers(1, 8, len(steps)))])


@pytest.mark.parametrize("seed", range(8))
def test_random_uneven_plans_equal_numpy_trapezoid(seed):
    random = np.random.default_rng(seed)
    for _ in range(12):
        plan, count = random_plan(random), random.choice([1, 2, 3, 12])
        values = random.lognormal(size=(count, len(plan)))
        for pilot in (read(values, times=plan), read(long(plan, values), **FLAGS)):
            assert pilot.timeline.grid.rule.lines is not None, plan
            np.testing.assert_allclose(pilot.times, plan)
            np.testing.assert_allclose(pilot.targets("mean"), np.trapezoid(values, plan) / np.ptp(plan))
            np.testing.assert_allclose(values @ pilot.timeline.grid.weights, pilot.targets("mean"))


@pytest.mark.parametrize("seed", range(8))
def test_actual_times_and_missed_samples_equal_numpy_trapezoid(seed):
    random = np.random.default_rng(seed)
    for _ in range(12):
        plan, count = random_plan(random), random.choice([4, 12, 40])
        room = np.minimum(np.diff(plan, prepend=-np.inf), np.diff(plan, append=np.inf))
        times = (plan + room * random.uniform(-0.08, 0.08, (count, len(plan)))).round(3)
        table = long(times, random.lognormal(size=times.shape))
        table = table.drop(random.integers(1, len(plan) - 1, 2) + len(plan) * np.arange(2))
        pilot = read(table, min_coverage=0.5, **FLAGS)
        assert len(pilot.times) == len(plan), plan
        np.testing.assert_allclose(
            areas(pilot), [np.trapezoid(one.x, one.t) for _, one in table.groupby("id")]
        )
        assert any(one.startswith("In 2 of the") and "missing (2 in all)" in one for one in pilot.warnings)


@pytest.mark.parametrize("absent", [False, True])
def test_a_unit_without_an_end_of_the_span_is_left_out_even_with_no_least_coverage(absent):
    values = np.random.default_rng(0).lognormal(size=(8, 12))
    values[:5, -1] = values[5, 0] = np.nan
    table = long(PLAN, values)
    pilot = read(table.dropna() if absent else table, min_coverage=0, **FLAGS)
    np.testing.assert_allclose(areas(pilot), np.trapezoid(values[6:], PLAN))
    assert {reason for _, reason in pilot.left_out} == {"no value at the end, 24", "no value at the start, 0"}


def test_samples_beyond_the_plan_are_kept_and_bridge_its_end():
    values = np.random.default_rng(0).lognormal(size=(10, 12))
    times = np.tile(PLAN, (10, 1))
    times[0, -1] = 36
    pilot = read(long(times, values), **FLAGS)
    cut = np.append(values[0, :-1], np.interp(24, times[0], values[0]))
    assert areas(pilot)[0] == pytest.approx(np.trapezoid(cut, PLAN))
    assert pilot.cohort.records.time.max() == 36
    assert np.isnan(pilot.readings()[0, -1])


@pytest.mark.parametrize(("at", "low", "high"), [(0, -1, -0.05), (-1, 23, 25), (9, 7.7, 8.3)])
def test_one_planned_time_that_each_unit_keeps_only_roughly(at, low, high):
    random = np.random.default_rng(0)
    times, values = np.tile(PLAN, (20, 1)), random.lognormal(size=(20, 12))
    times[:, at] = random.uniform(low, high, 20).round(2)
    pilot = read(long(times, values), **FLAGS)
    np.testing.assert_allclose(areas(pilot), np.trapezoid(values, times))
    np.testing.assert_array_equal(pilot.times, PLAN)
    np.testing.assert_array_equal(pilot.readings(), values)


@pytest.mark.parametrize("step", [2, 3, 4, 6])
@pytest.mark.parametrize("change", [-1, 1])
def test_a_slow_logger_keeps_its_grid_when_the_clocks_change(step, change):
    hours = np.arange(0, 120, step)
    pilot = read(stream(60 * (hours + change * (hours >= 48)), 1.0), **DAYS)
    assert (len(pilot.units), len(pilot.times), pilot.timeline.grid.rule.lines is not None) == (
        5,
        24 / step,
        False,
    )


def test_dated_plans_and_time_since_a_dose():
    values = np.random.default_rng(0).lognormal(size=(4, 12))
    table = long(PLAN, values).assign(dose=lambda rows: MIDNIGHT + pd.to_timedelta(8 + 48 * rows.id, "h"))
    table["t"] = table.dose + pd.to_timedelta(table.t, "h")
    for flags in ({}, {"since": "dose"}):
        np.testing.assert_allclose(areas(read(table, **FLAGS, **flags)), np.trapezoid(values, PLAN))


def test_the_rule_can_be_chosen_and_new_units_keep_the_pilots():
    values = np.random.default_rng(0).lognormal(size=(4, 12))
    np.testing.assert_allclose(read(values).targets("mean"), values.mean(axis=1))
    np.testing.assert_allclose(areas(read(values, rule="trapezoid")), np.trapezoid(values))
    held = read(values, times=PLAN, rule="step")
    np.testing.assert_allclose(areas(held), values @ np.append(np.diff(PLAN), 12))
    assert held.timeline.grid.rule.lines is None
    pilot, dense = read(long(PLAN, values), **FLAGS), np.random.default_rng(1).normal(size=(3, 145))
    table = long(np.arange(145) / 4, dense)
    for source in (table, read(table, **FLAGS)):
        new = read_new(source, pilot.setup, ReadOptions(), dense=True)
        np.testing.assert_allclose(areas(new), np.trapezoid(dense[:, :97], dx=0.25))
    with pytest.raises(InputError, match="`rule=` cannot change"):
        read_new(table, pilot.setup, ReadOptions(rule="step"))


def test_the_trapezoid_rule_on_each_units_own_times():
    random = np.random.default_rng(0)
    times = np.sort(np.column_stack([np.zeros(9), random.uniform(0, 10, (9, 30)), np.full(9, 10)]))
    values = random.normal(size=times.shape)
    pilot = read(long(times, values), rule="trapezoid", **FLAGS)
    np.testing.assert_allclose(areas(pilot), np.trapezoid(values, times))


@pytest.mark.parametrize("step", [5, 15, 60])
@pytest.mark.parametrize("fault", ["late", "jitter", "twice", "thrice", "workout", "clock", "scans"])
def test_a_devices_faults_change_nothing(step, fault):
    random = np.random.default_rng(step)
    minutes = np.arange(1, 4 * 1440, step, dtype=float)
    clean = read(stream(minutes, np.cos(minutes * np.pi / 720)), **DAYS)
    true = minutes.copy()
    if fault == "late":
        minutes[random.choice(len(minutes), 6, replace=False)] += 0.3 * step
    elif fault == "jitter":
        minutes += random.uniform(-0.3, 0.3, len(minutes))
    elif fault == "clock":
        minutes[len(minutes) // 2 :] += 0.45 * step
    else:
        extra = {
            "twice": minutes[random.random(len(minutes)) < 0.7] + 0.05,
            "thrice": np.append(minutes + 0.05, minutes + 0.2),
            "workout": np.append(np.arange(1081.1, 1141, 1 / 12), np.arange(2000.1, 2050, 1 / 12)),
            "scans": random.uniform(1, 5700, 20).round() + 0.5,
        }[fault]
        minutes = true = np.append(minutes, extra)
    pilot = read(stream(minutes, np.cos(true * np.pi / 720)), **DAYS)
    assert (len(pilot.times), pilot.timeline.grid.rule.lines is not None) == (len(clean.times), False)
    assert pilot.cohort.step == pytest.approx(60 * step, rel=0.01)
    np.testing.assert_allclose(pilot.cohort.coverage, 1, atol=0.03)
    np.testing.assert_allclose(pilot.targets("mean"), clean.targets("mean"), atol=0.02)
    if fault != "clock":
        np.testing.assert_allclose(pilot.times, clean.times)


def test_a_burst_of_losses_is_no_slower_rate():
    hours = np.cumsum([0, *[1] * 3000, 2, 2, 2, 2, 4, 9, 30, 2, 5, 4, 6, 10, 5, 3, 7, *[1] * 3000])
    pilot = read(stream(60 * hours, 1.0), min_coverage=0, **DAYS)
    np.testing.assert_allclose(pilot.cohort.records.length, 1)


def ambulatory(random, day, night, lost):
    """24 hours from any time of the morning, slower from 22:00 to 06:00, where the value is 1."""
    rows = []
    for unit in range(20):
        time = start = int(random.integers(480, 720))
        while time < start + 1440:
            is_night = not 360 <= time % 1440 < 1320
            late = 3 * (random.random() < 0.1)
            rows.append((unit, time + late, np.nan if random.random() < lost else float(is_night)))
            time += night if is_night else day
    unit, minutes, values = zip(*rows, strict=True)
    return stream(minutes, values).assign(id=unit)


@pytest.mark.parametrize(("day", "night"), [(20, 60), (15, 30), (30, 60), (20, 30)])
@pytest.mark.parametrize("lost", [0, 0.12])
def test_day_and_night_rates_folded_onto_the_clock(day, night, lost):
    table = ambulatory(np.random.default_rng(day), day, night, lost)
    pilot, absent = (read(rows, wrap="day", min_coverage=0, **FLAGS) for rows in (table, table.dropna()))
    np.testing.assert_array_equal(pilot.cohort.coverage, absent.cohort.coverage)
    assert len(pilot.times) == 1440 / day
    assert pilot.cohort.coverage.mean() == pytest.approx(1 - lost, abs=0.03)
    assert pilot.targets("mean").mean() == pytest.approx(1 / 3, abs=0.03)


def test_a_wrapped_recording_ends_after_24_hours_and_new_readings_find_their_hour():
    table = stream(np.arange(9, 36) * 60, np.arange(9, 36)).assign(id="a")
    pilot = read(table, wrap="day", **FLAGS)
    assert pilot.readings().tolist() == [[*range(24, 33), *range(9, 24)]]
    assert "after them (3)" in pilot.warnings[0]
    new = read_new(table.iloc[[11, 18]], pilot.setup, ReadOptions())
    assert np.flatnonzero(~np.isnan(new.readings()[0])).tolist() == [3, 20]


@pytest.mark.parametrize(("lattice", "size"), [(60, 24), (5, 48), (1 / 60, 48)])
@pytest.mark.parametrize("most", [3, 10])
@pytest.mark.parametrize("hours", [(0, 24), (7, 20)])
def test_scattered_readings_are_no_whole_records(lattice, size, most, hours):
    random = np.random.default_rng(most)
    choices = np.arange(60 * hours[0], 60 * hours[1], lattice)
    times = [np.sort(random.choice(choices, random.integers(2, most + 1), replace=False)) for _ in range(80)]
    minutes = np.concatenate(times)
    table = stream(minutes, random.normal(size=len(minutes))).assign(
        id=np.repeat(range(80), list(map(len, times)))
    )
    with pytest.raises(InputError, match="`min_coverage=0` admits"):
        read(table, unit="id", **DAYS)
    pilot = read(table, unit="id", min_coverage=0, **DAYS)
    grid = pilot.timeline.grid
    assert (len(pilot.units), grid.size, grid.start, grid.end) == (80, size, 0, 24)
    assert pilot.cohort.coverage.max() < 0.5
    np.testing.assert_allclose(grid.weights, 1 / size)
    np.testing.assert_allclose(pilot.cohort.records.time * 60, minutes)
    cells = [len({grid.nearest(time / 60) for time in own}) for own in times]
    assert np.isfinite(pilot.readings()).sum(axis=1).tolist() == cells


def test_scattered_readings_on_plain_numbers():
    random = np.random.default_rng(0)
    times = np.sort(random.uniform(0, 100, (60, 4)))
    pilot = read(long(times, times), min_coverage=0, **FLAGS)
    assert (len(pilot.times), pilot.timeline.grid.end) == (48, times.max())
    assert pilot.cohort.coverage.max() < 0.2
