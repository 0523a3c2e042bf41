"""The two real-data experiments: on the public data where there are any, and on simulated nights."""

from dataclasses import replace

import edfio
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

import obsval
from obsval._paper import af, choosing, held_out, holter, learned, nights, ridge, sleep
from obsval._paper.settings import RunSettings


def by_figure(experiment):
    return {row.figure: row for row in experiment.rows}


def test_af_comes_near_the_paper(data):
    rows = by_figure(af.run(RunSettings(data, quick=True)))
    assert all(
        abs(row.ours - row.published) < row.tolerance + 2e-5 for row in rows.values() if row.basis != "seeds"
    )
    assert rows["all, N = 4: even"].defaults > rows["all, N = 4: even"].ours


def test_af_is_the_same_from_the_annotations_that_fetch_gives(data, tmp_path):
    (tmp_path / "ltafdb").symlink_to(data / "ltafdb")
    table, marks = holter.load(data / "ltafdb-episodes.csv"), holter.load(tmp_path / "ltafdb")
    assert list(table) == list(marks)
    assert np.concatenate(list(table.values())) == pytest.approx(np.concatenate(list(marks.values())))
    assert af._pilot(af._reader(tmp_path / "ltafdb"), np.array(["00", "100"])).units == ("00", "100")


def test_sleep_comes_near_the_paper_and_says_which_nights_it_used(data):
    experiment = sleep.run(RunSettings(data, quick=True))
    rows = by_figure(experiment)
    assert all(rows[name].agrees for name in ("nights", "subjects"))
    scores = [row for name, row in rows.items() if name.endswith((": block", ": even"))]
    assert len(scores) == 10
    assert all(abs(row.ours - row.published) < 0.02 for row in scores)
    assert experiment.notes[0].startswith("Nights used: 153 SC and ")


@pytest.fixture(scope="module")
def all_nights(tmp_path_factory):
    """197 simulated hypnograms and the subjects' workbook, named as the publisher names them."""
    data, source = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    folder = data / "sleep-edf"
    folder.mkdir()
    cassette = [f"SC4{subject:02}{night}" for subject in range(78) for night in (1, 2)][3:]
    cassette[1] = "SC4001"
    telemetry = [f"ST7{subject:02}{night}" for subject in range(1, 23) for night in (1, 2)]
    for name in cassette + telemetry:
        stages = source.choice(["W", "2", "3", "4", "R", "?"], 30, p=source.dirichlet([5, 5, 2, 2, 5, 1]))
        notes = [
            edfio.EdfAnnotation(900 * at, 900, f"Sleep stage {stage}") for at, stage in enumerate(stages)
        ]
        edfio.Edf([], annotations=notes).write(folder / f"{name}EC-Hypnogram.edf")
    header = [
        ["Subject - age - sex", "", "", "Placebo night", "", "Temazepam night", ""],
        ["Nr", "Age", "M1/F2", *["night nr", "lights off"] * 2],
    ]
    rows = [[subject, 50, 1, 1 + subject % 2, "23:00", 2 - subject % 2, "23:00"] for subject in range(1, 23)]
    pd.DataFrame(header + rows).to_excel(folder / "subjects.xlsx", header=False, index=False)
    (folder / "subjects.xlsx").rename(folder / "ST-subjects.xls")
    return data


@pytest.fixture(scope="module")
def pool(all_nights):
    return nights.load(all_nights)


def test_all_197_published_nights_are_taken_and_no_trimmed_copy_beside_them(all_nights, pool):
    assert len(pool.name) == 197
    assert pool.name[pool.treated][:3].tolist() == ["ST7011", "ST7022", "ST7031"]
    assert pool.hours.min() < pool.hours.max() == pytest.approx(7.5)
    (all_nights / "sleep-edf-derived").mkdir()
    runs = "ST7011,0,100,W\nST7301,0,60,W\nST7301,60,30,?\nST7301,90,30,R\nST7301,120,30,N3\n"
    (all_nights / "sleep-edf-derived" / "st-stages.csv").write_text(
        "record,start_epoch,n_epochs,stage\n" + runs
    )
    more = nights.load(all_nights)
    assert more.name[more.trimmed].tolist() == ["ST7301"]
    assert [*more.shares[-1], more.hours[-1]] == pytest.approx([0.25, 0.25, 0.5, 1.0])
    assert "expect some difference" not in sleep._nights_used(pool)
    assert "expect some difference" in sleep._nights_used(pool.take(np.arange(181)))


def test_an_unreadable_table_of_subjects_is_a_clear_error(tmp_path):
    (tmp_path / "sleep-edf").mkdir()
    for name, text in (("ST-subjects.xls", "not a workbook"), ("ST-subjects.csv", "a,b\n1,2\n")):
        (tmp_path / "sleep-edf" / name).write_text(text)
        with pytest.raises(obsval.InputError, match="obsval fetch sleep-edf"):
            nights.load(tmp_path)


def test_a_subsample_keeps_subjects_whole_and_both_studies(pool):
    some = pool.units().sample(0.5, np.random.default_rng(0))
    assert len(set(some.subjects[some.strata == "ST"])) == 11
    assert len(some.targets) == np.isin(pool.subject, some.subjects).sum() < 110


def test_the_ridge_is_that_of_scikit_learn(pool):
    units, bins = pool.units(), [3, 40, 90]
    plain = replace(units, design=units.design[:, :1])
    weights, readings = units.weights / units.weights.mean(), units.readings[:, bins]
    scaled = readings / np.sqrt(np.diag(np.cov(readings.T, aweights=weights, ddof=0)))
    expected = Ridge(30).fit(scaled, units.targets, weights).predict(scaled)
    assert ridge.paths(plain, plain, bins, np.array([30.0]))[0] == pytest.approx(expected)


def test_swaps_end_where_no_exchange_improves(pool):
    moments = choosing.TrainingMoments.of(pool.units())
    best = moments.best(16, swaps=1000)
    others = [[*(set(best) - {old}), new] for old in best for new in range(128) if new not in best]
    assert max(map(moments.value, others)) <= moments.value(best) + 1e-9
    assert moments.value(best) > moments.value(moments.best(16, swaps=0))


def test_resampled_r2_is_that_of_the_subjects_drawn(pool):
    records = pool.units()
    estimated, targets = held_out.template_estimates(records, [8], 0), records.targets
    subjects = np.unique(records.subjects)
    drawn = np.random.default_rng(0).integers(len(subjects), size=len(subjects))
    units = [np.flatnonzero(records.subjects == subjects[index]) for index in drawn]
    weights, order = (
        np.concatenate([np.full(len(some), 1 / len(some)) for some in units]),
        np.concatenate(units),
    )
    counts = np.bincount(drawn, minlength=len(subjects))[None]
    assert held_out.pooled_r2(records, estimated, counts)[0, 0] == pytest.approx(
        r2_score(targets[order], estimated[0, order], sample_weight=weights)
    )


def test_choosing_on_every_training_subject_is_the_main_analysis(pool):
    units = pool.units()
    target_aware, quadrature = learned.scores(units, learned.BUDGET, learned.FOLD_SEED)
    assert target_aware != quadrature
    assert learned._chosen_on_few(units, 0, (80, 0))[0] == pytest.approx(target_aware - quadrature)


def test_the_checks_of_a_full_run_give_every_published_figure(pool, monkeypatch):
    for name, small in {
        "BUDGET": 2,
        "SUBSAMPLES": (3, 3),
        "SWEEP_SUBSAMPLES": 4,
        "SWEEP_SIZES": [20],
    }.items():
        monkeypatch.setattr(learned, name, small)
    on_all = np.array([[0.5, 0.7, 0.6], [0.5, 0.9, 0.6]])
    rows = by_figure(learned.checks(pool.take(np.arange(120, 197)), RunSettings(None), [1, 2], on_all))
    assert len(rows) == 15
    assert np.isfinite([(row.ours, row.tolerance) for row in rows.values()]).all()
    assert rows["chosen on 80 subjects: target-aware − even"].ours == pytest.approx(0.2)
    assert learned.overlaps([[1, 2, 3], [1]], [[3, 4], [1]]).tolist() == [1 / 4, 1]
