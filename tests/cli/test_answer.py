"""What a reader sees first: the answer, and the help."""

import shlex

import pytest
from pilots import DAY_FLAGS, hourly_days

import obsval
from obsval._cli.examples import _EXAMPLES
from obsval._cli.main import build_app


@pytest.fixture
def design(cli, tmp_path):
    hourly_days(15).to_csv(tmp_path / "pilot.csv", index=False)
    command = ("design", tmp_path / "pilot.csv", *DAY_FLAGS, "--readings", 2, "--splits", 1)
    return lambda flags: cli(*command, *flags.split())


def test_the_answer_comes_first_and_fits_a_screen(design):
    short, long = design("--target above:120").out, design("--target above:120 --details").out
    assert short.startswith("Use ") and long.startswith(short.split("\n\n")[0])
    assert len(short.splitlines()) <= 24 and "--details" in short and "(slope " in short
    for title in ("Differences", "Limits of agreement", "The plain estimate:", "How often the search"):
        assert title in long and title not in short
    for one in design("--target above:120 --json").json["protocols"]:
        (row,) = (line for line in short.splitlines() if line.startswith(one["name"] + "  "))
        assert f"{one['held_out']['r2']:.3f} (" in row and f" {one['plain']['r2']:.3f} " in row


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        ("--target any:above:125", "Detection of"),
        ("--target mean --target above:120", "Each target"),
        ("--target mean --tolerance 5", "Within ±5"),
        ("--target mean --cutoff 110", "Sensitivity above 110"),
        ("--target auc", "estimate = "),
    ],
)
def test_what_was_asked_for_needs_no_details(design, flags, part):
    assert part in design(flags).out


def test_python_has_the_details_too():
    model = obsval.Model.from_kernel("ou:tau=1", horizon=10, grid=12)
    result = obsval.design(model, target="mean", readings=2, predictor="ridge")
    assert "Differences" in result.details() and "Differences" not in str(result)
    assert "`details()`" in str(result) and "\nWarning: " in result.details()


def test_help_shows_the_common_flags_first(cli):
    first = cli("design", "--help").out.partition("Common options")[2].partition("Reading ")[0]
    assert all(
        f"{flag} " in first for flag in ("--target", "--unit", "--allow", "--save", "--details", "--json")
    )
    assert "--sheet" not in first


@pytest.mark.parametrize("name", [name.replace("_", "-") for name in _EXAMPLES])
def test_the_example_in_the_help_can_be_pasted(cli, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = cli(name, "--help").out.partition("Example")[2].split("\n\n")[1]
    words = shlex.split(shown.replace("\\\n", ""))
    assert words[:2] == ["obsval", name]
    build_app().parse_args(words[1:], exit_on_error=False)
