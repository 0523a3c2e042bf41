import io
import subprocess
import sys

import numpy as np
import pytest
from identification_cases import ou

import obsval

QUESTION = ["--target", "mean", "--realised", "at:0", "--alternative", "at:1,2"]


@pytest.fixture
def source(tmp_path):
    np.savetxt(tmp_path / "k.csv", ou(4, 1), delimiter=",")
    return ["identify", "--covariance", tmp_path / "k.csv"]


def test_json(cli, source):
    answer = cli(*source, *QUESTION, "--alternative", "at:3", "--assume", "stationary", "--json").json
    assert (answer["format"], answer["verdict"], answer["invisible_dimension"]) == (1, "not identified", 1)
    assert [answer[name] for name in ("low_bound", "low", "high", "high_bound")] == pytest.approx(
        [0.6804, 0.6804, 1, 1], abs=1e-4
    )
    assert [np.shape(witness["covariance"]) for witness in answer["witnesses"]] == [(4, 4)] * 2
    assert answer["augmentation"]["times"] == [1]
    first, second = answer["alternatives"]
    assert first == {name: answer[name] for name in first}
    assert second["verdict"] == "identified"
    assert second["low"] == second["high"] == second["low_bound"] == second["high_bound"]
    assert answer["choice"]["dominance"] == [{"better": "at:1,2", "worse": "at:3", "proven": True}]


def test_text(cli, source):
    out = " ".join(cli(*source, *QUESTION, "--ladder", "--extra-reading").out.split())
    assert "at:1,2 not identified 0.4299 to 1.0000" in out
    # The bound is 0.761108, and must not be rounded down.
    assert "convex not identified 0.7322 to 0.7611 0.7322 to 0.7612" in out
    assert "Also reading 1, 2 would identify it" in out
    assert "The one extra reading that narrows it most" in out


def test_jobs_do_not_change_the_answer(cli, source):
    flags = [*source, *QUESTION, "--alternative", "at:0,2", "--assume", "convex", "--json"]
    assert cli(*flags, "--jobs", 2).json == cli(*flags).json


def test_a_sparse_file(cli, tmp_path):
    signal = obsval.Model.from_correlation(ou(24, 6), mean=110, sd=20).simulate(80)
    lines = [
        f"p{i},{hour:02d}:30,{day[hour]:.0f},{day.mean():.1f}"
        for i, day in enumerate(signal)
        for hour in (7, 9)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["person,time,glucose,daily", *lines]))
    flags = "--unit person --time time --value glucose --outcome daily --period day --grid 24 --target mean"
    answer = cli(
        "identify", tmp_path / "t.csv", *flags.split(), "--alternative", "at:07:30,20:30", "--json"
    ).json
    assert (answer["realised"], answer["units"], answer["augmentation"]["times"]) == (
        "at:07:30,09:30",
        80,
        [20.5],
    )
    assert 0 < answer["interval"][0] < answer["low"] < answer["interval"][1] == 1


def test_a_model_needs_the_realised_protocol(cli, source):
    outcome = cli(*source, "--target", "mean", "--alternative", "at:1")
    assert (outcome.status, outcome.out) == (2, "")
    assert "--realised" in outcome.err


def test_a_model_run_loads_no_table_or_plot_library():
    flags = ["identify", "--model", "ou:tau=1", "--horizon", "4", "--grid", "4", *QUESTION[:-1], "at:0"]
    code = (
        f"import sys; from obsval._cli.main import run; assert run({flags}) == 0;"
        "assert not {'pandas', 'pydantic', 'matplotlib', 'cvxpy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize(("sign", "images"), [(1, 2), (-1, 0)])
def test_figure_and_frame(sign, images):
    model = obsval.Model.from_correlation(ou(6, 1) * np.outer(*2 * [sign ** np.arange(6)]))
    result = obsval.identify(
        model, target="mean", realised="at:0,1", alternative="at:3", assume="convex", ladder=True
    )
    figure = result.plot()
    figure.savefig(io.BytesIO(), format="svg")
    drawn = [image.get_array() for axes in figure.axes for image in axes.images]
    assert len(drawn) == images
    for image, witness in zip(drawn, result.witnesses, strict=True):
        assert np.allclose(image, witness.covariance)
    assert result.to_frame().verdict.tolist() == [rung.verdict for rung in result.ladder]
    assert result.to_dict()["ladder"][-1]["low"] == result.low
