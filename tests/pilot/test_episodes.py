"""Episodes, as tables and as annotation files."""

import datetime
import itertools

import numpy as np
import pandas as pd
import pytest
from edfio import Edf, EdfAnnotation, Recording

from obsval import InputError, read
from obsval._io.rhythms import read_header, read_rhythms

FLAGS = {"unit": "id", "start": "start", "end": "end", "value": "rhythm"}


def episodes(*rows):
    return pd.DataFrame(rows, columns=["id", "start", "end", "rhythm"])


def test_readings_and_targets_agree_with_counting_seconds():
    random = np.random.default_rng(0)
    rows, seconds = [], []
    for unit in range(5):
        cuts = np.union1d([0, 960], random.integers(0, 960, 30))
        states = random.choice(["AFIB", "N", "AFL"], len(cuts) - 1)
        rows += zip([unit] * len(states), cuts[:-1] * (unit + 1), cuts[1:] * (unit + 1), states, strict=True)
        seconds.append(np.repeat(states != "N", np.diff(cuts)))
    seconds, target = np.array(seconds), "state:afib,AFL"
    table = episodes(*rows).sample(frac=1, random_state=0)
    point, binned = (read(table, relative=True, grid=12, reading=way, **FLAGS) for way in ("point", "bin"))
    np.testing.assert_array_equal(point.readings(target), seconds[:, 40::80])
    np.testing.assert_allclose(binned.readings(target), seconds.reshape(5, 12, 80).mean(axis=2), atol=1e-12)
    np.testing.assert_allclose(point.targets(target), seconds.mean(axis=1))
    weights = pd.DataFrame({"time": [0, 0.3], "weight": [3, 1]})
    weighted = read(table, relative=True, grid=12, weights=weights, **FLAGS)
    per_second = np.where(np.arange(960) < 288, 3, 1)
    np.testing.assert_allclose(weighted.targets(target), seconds @ per_second / per_second.sum())
    np.testing.assert_allclose(weighted.timeline.grid.weights, per_second.reshape(12, 80).sum(1) / 1536)


@pytest.mark.parametrize(
    "spell",
    [
        float,
        lambda hour: f"{(hour + 20) % 24}:00",
        lambda hour: pd.Timestamp("2024-01-01") + pd.Timedelta(hours=hour),
    ],
)
def test_a_holter_export_that_lists_only_af(spell):
    listed = episodes(
        *((unit, spell(a), spell(b), "AFIB") for unit, a, b in [("a", 2, 5), ("a", 10, 12), ("c", 15, 20)])
    )
    records = pd.DataFrame({"Patient": list("abc"), "Start": spell(0), "End": spell(20), "age": [50, 60, 70]})
    pilot = read(
        listed, records=records, otherwise="N", relative=True, grid=4, reading="bin", covariate="age", **FLAGS
    )
    assert pilot.targets("state:AFIB").tolist() == pytest.approx([0.25, 0, 0.25])
    np.testing.assert_allclose(
        pilot.readings("state:AFIB"), [[0.6, 0, 0.4, 0], [0] * 4, [0, 0, 0, 1]], atol=1e-12
    )
    assert pilot.cohort.covariates["age"].tolist() == [50, 60, 70]
    with pytest.raises(InputError, match="otherwise="):
        read(listed, records=records, relative=True, **FLAGS)
    with pytest.raises(InputError, match='no row for "c"'):
        read(listed, records=records[:2], otherwise="N", relative=True, **FLAGS)
    assert "overstates" in read(listed, otherwise="N", relative=True, **FLAGS).warnings[0]


def test_overlaps_count_once_or_are_refused():
    rows = [("a", 0, 6, "N"), ("a", 0, 6, "N"), ("a", 2, 4, "N"), ("a", 5, 8, "N"), ("a", 8, 10, "AFIB")]
    assert read(episodes(*rows), **FLAGS).targets("state:AFIB") == pytest.approx([0.2])
    with pytest.raises(InputError, match=r"row 6 overlaps .*row 4"):
        read(episodes(*rows, ("a", 7, 9, "AFIB")), **FLAGS)
    with pytest.raises(InputError, match="row 6 ends before it starts"):
        read(episodes(*rows, ("a", 12, 11, "N")), **FLAGS)


@pytest.mark.parametrize("seed", range(5))
def test_an_episode_inside_a_longer_one_interrupts_it(seed):
    rng = np.random.default_rng(seed)
    rows, painted = [], np.empty((3, 64), dtype=object)
    for unit, size in itertools.product(range(3), (32, 8, 2, 1)):
        for start in range(0, 64, size):
            if size == 32 or (unit and rng.random() < 0.3):
                rows.append((f"u{unit}", start, start + size, rng.choice(["W", "N2", "REM"])))
                painted[unit, start : start + size] = rows[-1][3]
    pilot = read(episodes(*(rows[at] for at in rng.permutation(len(rows)))), grid=64, **FLAGS)
    np.testing.assert_array_equal(pilot.readings("state:W"), painted == "W")
    assert "interrupt" in pilot.warnings[0]
    with pytest.raises(InputError, match="overlaps"):
        read(episodes(("a", 0, 5, "W"), ("a", 0, 5, "REM")), **FLAGS)


def test_ends_that_count_from_1970_are_no_lengths():
    table = episodes(("a", 1710288000, 1710309600, "W"), ("a", 1710309600, 1710374400, "REM"))
    assert read(table, time_unit="s", timezone="UTC", period="day", **FLAGS).targets("state:W") == [0.25]


def test_gaps_stay_unless_they_are_closed():
    table = episodes(("a", 0, 2, "W"), ("a", 4, 10, "REM"))
    kept = read(table, relative=True, grid=5, **FLAGS)
    np.testing.assert_array_equal(kept.readings("state:REM"), [[0, np.nan, 1, 1, 1]])
    closed = read(table, relative=True, close_gaps=True, grid=4, covariate="duration", **FLAGS)
    assert closed.readings("state:REM").tolist() == [[0, 1, 1, 1]]
    assert closed.cohort.covariates["duration"] == pytest.approx([8])


def test_an_episode_is_cut_at_local_midnight_on_a_day_of_25_hours():
    table = episodes(
        ("a", "2024-10-26", "2024-10-27 12:00", "AFIB"), ("a", "2024-10-27 12:00", "2024-10-29", "N")
    )
    pilot = read(table, period="day", timezone="Europe/Madrid", grid=2, min_coverage=1, **FLAGS)
    assert pilot.targets("state:AFIB").tolist() == pytest.approx([1, 13 / 25, 0])
    assert pilot.readings("state:AFIB").tolist() == [[1, 1], [1, 0], [0, 0]]


def test_an_endless_episode_is_refused_before_it_is_cut():
    with pytest.raises(InputError, match="Too many periods"):
        read(episodes(("a", "2024-01-01", "9024-01-01", "N")), period="day", **FLAGS)


def test_hypnograms(tmp_path):
    stages = [
        "Sleep stage W",
        "Sleep stage 3",
        "Movement time",
        "Sleep stage 4",
        "Sleep stage R",
        "Sleep stage ?",
    ]
    notes = [EdfAnnotation(60 * index, 60, text) for index, text in enumerate(stages)]
    for name in ("SC4011EH-Hypnogram", "SC4012EC-Hypnogram", "ST7011JP-Hypnogram"):
        recording = Recording(startdate=datetime.date(2020, 1, 1))
        Edf([], annotations=[*notes, EdfAnnotation(5, None, "Lights off")], recording=recording).write(
            tmp_path / f"{name}.edf"
        )
    pilot = read(tmp_path, relative=True, grid=5, stratify="study")
    assert (pilot.units, pilot.subjects) == (("SC4011", "SC4012", "ST7011"), ("SC01", "SC01", "ST01"))
    assert pilot.cohort.strata.tolist() == ["SC", "SC", "ST"]
    np.testing.assert_array_equal(pilot.readings("state:N3")[0], [0, 1, np.nan, 1, 0])
    assert pilot.targets("state:rem").tolist() == pytest.approx([0.25] * 3)
    whole = (tmp_path / "ST7011JP-Hypnogram.edf").read_bytes()
    for broken in (b"not EDF", whole[:-40]):
        (tmp_path / "x.edf").write_bytes(broken)
        with pytest.raises(InputError, match=r"x\.edf is not a readable EDF"):
            read(tmp_path, relative=True)


def test_rhythm_annotations_agree_with_the_wfdb_package(tmp_path):
    wfdb = pytest.importorskip("wfdb")
    random = np.random.default_rng(0)
    ticks = np.cumsum(random.choice([0, 90, 1023, 1024, 65536, 0xFC00, 300_000], 400)) + 1
    symbols = random.choice(["N", "V", "+", '"'], 400).tolist()
    texts = [str(random.choice(["(N", "(AFIB", "(AFL"])) if symbol in '+"' else "" for symbol in symbols]
    fields = {name: random.integers(0, 3, 400) for name in ("subtype", "chan", "num")}
    wfdb.wrann("r", "atr", ticks, symbols, aux_note=texts, fs=360, write_dir=str(tmp_path), **fields)
    theirs = wfdb.rdann(str(tmp_path / "r"), "atr")
    rows = zip(theirs.sample, theirs.symbol, theirs.aux_note, strict=True)
    expected = [(tick, text[1:]) for tick, symbol, text in rows if symbol == "+"]
    assert read_rhythms(tmp_path / "r.atr") == (expected, ticks[-1], 360)
    with pytest.raises(InputError, match=r"\.hea"):
        read(tmp_path)
    (tmp_path / "r.atr").write_bytes((tmp_path / "r.atr").read_bytes()[:301])
    with pytest.raises(InputError, match="cut short"):
        read_rhythms(tmp_path / "r.atr")


def test_a_header_without_a_length_needs_records_which_extend_the_last_rhythm(tmp_path):
    wfdb = pytest.importorskip("wfdb")
    ticks, rhythms = np.array([0, 2500, 5000]), ["(N", "(AFIB", "(N"]
    wfdb.wrann("r", "atr", ticks, ["+"] * 3, aux_note=rhythms, write_dir=str(tmp_path))
    (tmp_path / "r.hea").write_text("r 0 250 0\n")
    with pytest.raises(InputError, match="records="):
        read(tmp_path, relative=True)
    pilot = read(
        tmp_path, relative=True, grid=4, records=pd.DataFrame({"unit": ["r"], "start": 0, "end": 1000})
    )
    assert (pilot.targets("state:AFIB").tolist(), pilot.warnings) == (pytest.approx([0.01]), ())


@pytest.mark.parametrize(
    ("line", "clock"),
    [
        ("r 2 3.6e2 100 31:25.894 25/4/1989", (0, 31, 25, 894000)),
        ("r/3 2 360/720(5) 100 13:5:0 25/04/1989", (13, 5)),
        ("r 2 360. 100 7 25/4/1989", (0, 0, 7)),
    ],
)
def test_the_record_line_of_a_header(tmp_path, line, clock):
    (tmp_path / "r.hea").write_text(f"# a comment\n{line}\n")
    assert read_header(tmp_path / "r.hea") == (360, 100, datetime.datetime(1989, 4, 25, *clock))


def test_every_stage_is_counted_or_named_and_lasts_until_the_next(tmp_path):
    labels = {
        0: "Sleep stage W",
        60: "Sleep stage N",
        70: "Arousal",
        180: "Sleep stage X",
        240: "Sleep stage R",
    }
    notes = [EdfAnnotation(onset, None, label) for onset, label in labels.items()]
    Edf([], annotations=[*notes, EdfAnnotation(270, 30, "Sleep stage R")]).write(tmp_path / "a.edf")
    pilot = read(tmp_path, relative=True, grid=10)
    assert [pilot.targets(f"state:{state}")[0] for state in ("REM", "N")] == pytest.approx([0.25, 0.5])
    assert '"Sleep stage X"' in pilot.warnings[0]
    mapped = read(tmp_path, relative=True, grid=10, replace=["Sleep stage X=N2", "N=N2"])
    assert (mapped.targets("state:N2").tolist(), mapped.warnings) == (pytest.approx([0.6]), ())
