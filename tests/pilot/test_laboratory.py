"""NONMEM's layout, and values below a laboratory's limit."""

import numpy as np
import pandas as pd
import pytest

from obsval import InputError, read
from obsval._data.new_units import read_new
from obsval._options.reading import ReadOptions

FLAGS = {"unit": "id", "time": "time", "value": "dv"}


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "a.csv").write_text(text)
        return tmp_path / "a.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "C,ID,TIME,DV\n.,1,0,1\nC,1,0.5,99\n.,1,1,2\n",
        "comment;id;time;dv;mdv\n;1;0;1;0\nClotted;1;0,5;99;0\n;1;1;2;0\n",
        "ID,TIME,DV\n1,0,1\n#1,0.5,99\n# 1,0.7,99\nC1,0.8,99\n1,1,2\n",
        "ID,TIME,DV,C\n1,0,1,ok\n1,0.5,99,C\n1,1,2,\n",
        "#ID TIME DV\n1 0 1\nC lost\n1 1 2\n",
        "ROW\tID\tTIME\tDV\n1\t1\t0\t1\nC2\t1\t0.5\t99\n3\t1\t1\t2\n",
    ],
)
def test_comments(save, text):
    for source in (save(text), save(text).parent):
        pilot = read(source, **FLAGS)
        assert pilot.readings().tolist() == [[1, 2]]
        assert "comments" in pilot.warnings[0]


def test_comments_above_a_total(save):
    path = save("ROW,ID,TIME,DV\n1,1,0,1\nC,1,0.5,99\n3,1,1,2\nTotal,,,102\n")
    assert read(path, **FLAGS).readings().tolist() == [[1, 2]]


def test_comments_in_a_frame():
    frame = pd.DataFrame({"C": [None, "C", None], "id": 1, "time": [0, 0.5, 1], "dv": [1, 99, 2]})
    assert read(frame, **FLAGS).readings().tolist() == [[1, 2]]


@pytest.mark.parametrize("names", [("C01", "P01"), ("C01", "C02")])
def test_names_that_start_with_c_are_no_comments(save, names):
    rows = "".join(f"{name},{time},1\n" for name in names for time in (0, 1))
    assert read(save("id,time,dv\n" + rows), **FLAGS).units == names


def test_an_amount_marks_a_dose_unless_other_columns_do_or_every_row_has_one(save):
    doses = save("id;time;amt;dv\na;0;2,5;0\na;1;.;4\na;1,5;2,5;0\na;2;;6\n")
    assert read(doses, **FLAGS).readings().tolist() == [[4, 6]]
    for text in ("id,time,amt,dv\na,1,50,4\na,2,50,6\n", "id,time,amt,dv,evid\na,1,50,4,0\na,2,0,6,0\n"):
        assert read(save(text), **FLAGS).readings().tolist() == [[4, 6]]


@pytest.mark.parametrize(
    "reset", ["a,0,.,4,1", "a,168,.,4,1", "a,100,.,3,1\na,168,.,1,1", "a,0,.,3,1\na,0,.,4,1", "a,0,.,3,1"]
)
@pytest.mark.parametrize("where", [None, "cmt=2"])
def test_a_reset_starts_a_unit_that_counts_from_its_dose(save, reset, where):
    start = 168 if "168" in reset else 0
    path = save(
        "id,time,dv,evid,cmt\na,0,.,4,1\na,0.1,1,0,2\na,2,2,0,2\n"
        f"{reset}\na,{start + 0.1},3,0,2\na,{start + 2},4,0,2\nb,0,.,1,1\nb,0.1,5,0,2\nb,2,6,0,2\n"
    )
    weights = pd.DataFrame({"id": ["a", "b"], "kg": [60, 80]})
    pilot = read(path, where=where, covariate="kg", units_table=weights, **FLAGS)
    assert (pilot.units, pilot.subjects) == (("a 1", "a 2", "b 1"), ("a", "a", "b"))
    assert (pilot.times.tolist(), pilot.readings().tolist()) == ([0.1, 2], [[1, 2], [3, 4], [5, 6]])
    assert pilot.cohort.covariates["kg"].tolist() == [60, 60, 80]


def test_a_reset_that_the_units_columns_show_splits_nothing_more(save):
    path = save("id,occ,time,dv,evid\na,1,0,.,4\na,1,1,1,0\na,1,2,2,0\na,2,0,.,4\na,2,1,3,0\na,2,2,4,0\n")
    assert read(path, **FLAGS | {"unit": "id,occ"}).units == ("a 1", "a 2")


def test_a_reset_after_the_last_reading_starts_nothing(save):
    assert read(save("id,time,dv,evid\na,1,1,0\na,2,2,0\na,9,.,3\n"), **FLAGS).units == ("a",)


BELOW = {
    "signs": "id,time,dv\na,0,<0.2\na,1,3\na,2,< .4\na,3,5\n",
    "commas": "id;time;dv\na;0;<0,2\na;1;3\na;2;≤0,4\na;3;5\n",
    "CENS": "id,time,dv,CENS\na,0,0.2,1\na,1,3,0\na,2,0.4,1\na,3,5,0\n",
    "both": "id,time,dv,blq\na,0,<0.2,Y\na,1,3,N\na,2,0.4,yes\na,3,5,\n",
    "remarks": "id,time,remark_cd,dv\na,0,<,0.2\na,1,E,3\na,2,<,0.4\na,3,1,5\n",
    "limits": "id,time,dv,BLQ,LLOQ,MDV\na,0,.,1,0.2,1\na,1,3,0,0.2,0\na,2,0,1,0.4,0\na,3,5,0,0.4,0\n",
    "words": "id,time,dv,LLOQ\na,0,BLQ,0.2\na,1,3,0.2\na,2,<LLOQ,0.4\na,3,5,0.4\n",
}


@pytest.mark.parametrize("text", BELOW.values(), ids=BELOW)
def test_each_value_has_its_own_limit(save, text):
    for rule, mean in (("half", 8.3 / 4), ("zero", 2), ("omit", 4)):
        for source in (save(text), save(text).parent):
            pilot = read(source, below_limit=rule, min_coverage=0, **FLAGS)
            assert np.nanmean(pilot.readings()) == pytest.approx(mean)
    try:
        said = " ".join(read(save(text), min_coverage=0, **FLAGS).warnings)
    except InputError as error:
        said = str(error)
    assert "below_limit" in said.replace("-", "_")


def test_limits_in_wide_tables_covariates_and_new_units(save):
    pilot = read(save("id,crp,0,1\na,<5,<2,3\nb,7,4,<1\n"), below_limit="half", covariate="crp", missing=0.5)
    assert pilot.readings().tolist() == [[1, 3], [4, 0.5]]
    assert read_new(save("id,crp,0,1\nc,7,<8,3\n"), pilot.setup, ReadOptions()).readings().tolist() == [
        [4, 3]
    ]
    assert read(save("id,0,1\na,<2,<4\n"), below_limit="half", replace="<4=3").readings().tolist() == [[1, 3]]


@pytest.mark.parametrize("text", ["id,time,dv\na,0,BLQ\na,1,3\n", "id,time,dv,blq\na,0,0,1\na,1,3,0\n"])
def test_half_needs_a_limit(save, text):
    with pytest.raises(InputError, match=r"row 2.*no limit to halve"):
        read(save(text), below_limit="half", **FLAGS)
    assert read(save(text), below_limit="zero", **FLAGS).readings().tolist() == [[0, 3]]


def test_a_value_above_the_limit_is_named_and_kept(save):
    pilot = read(save("id,time,dv,cens\na,0,90,-1\na,1,3,0\n"), below_limit="half", **FLAGS)
    assert pilot.readings().tolist() == [[90, 3]]
    assert "above the limit" in pilot.warnings[0]
