"""The command on other machines: their encodings, file systems and permissions."""

import json
import os
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from pilots import DAY_FLAGS, hourly_days

import obsval
from obsval._files import write_text

SAMPLES = Path(__file__).parent.parent / "samples" / "format-1"
MODEL = shlex.split("design --model ou:tau=1 --horizon 10 --grid 12 --target above:0 --readings 2")
PILOT = ["pilot.csv", *DAY_FLAGS, "--target", "mean", "--splits", "1"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(obsval.__file__).parent.parent))
    monkeypatch.chdir(tmp_path)
    hourly_days(15).to_csv("pilot.csv", index=False)


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(obsval, "design", lambda *_, **__: pytest.fail("the work began"))


def process(*arguments, **settings):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([sys.executable, "-m", "obsval", *arguments], **(streams | settings))


def small_disk():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def test_redirected_output_is_utf8_whatever_the_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = process(*MODEL, "--details")
    assert done.returncode == 0 and "searched − even:2" in done.stdout.decode("utf-8")


def test_control_characters_in_names_do_not_reach_the_terminal(cli):
    table = hourly_days(15)
    table["id"] = "\x1b[2J\x07\x9b" + table["id"].astype(str)
    table.rename(columns={"level": "\x1b[31mlevel"}).to_csv("odd-column.csv", index=False)
    table.to_csv("pilot.csv", index=False)
    assert cli("design", *PILOT, "--readings", 2, "--save", "p.json").status == 0
    outcomes = cli("predict", "p.json", "pilot.csv"), cli("inspect", "odd-column.csv", *DAY_FLAGS)
    for text in (outcomes[0].out, outcomes[1].err, str(obsval.predict("p.json", "pilot.csv"))):
        assert r"\x1b[" in text and not set("\x1b\x07\x9b") & set(text)


@posix
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_writing_keeps_a_link_and_the_mode(link):
    real = Path("real.txt")
    real.write_text("old")
    real.chmod(0o640)
    link(Path("link.txt"), real)
    write_text("link.txt", "new")
    assert real.samefile("link.txt") and real.read_text() == "new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@posix
def test_writing_keeps_what_is_no_ordinary_file():
    """A pipe stands in for /dev/null, which a failure of this test would destroy."""
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_text("pipe", "through")
        assert Path("pipe").is_fifo() and reader.read() == b"through"


@pytest.mark.parametrize("flag", ["--save", "--report"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("kept.txt", "read-only"),
        ("x" * 300, "Cannot write"),
        ("pilot.csv", "an input"),
        ("no/p", "not exist"),
    ],
    ids=["read-only", "long", "input", "folder"],
)
def test_an_output_is_refused_before_the_work(cli, no_work, flag, name, cause):
    Path("kept.txt").write_text("old")
    Path("kept.txt").chmod(0o444)
    outcome = cli("design", *PILOT, "--readings", 2, flag, name)
    assert outcome.status == 2 and cause in outcome.err


@posix
@pytest.mark.parametrize("mode", [0o000, 0o555])
def test_a_folder_without_access_is_refused_before_the_work(cli, no_work, mode):
    Path("closed").mkdir(mode)
    cli("design", "--help")  # loads the command while its files can be read
    user = os.geteuid()
    os.seteuid(user or 65534)  # root has access to every folder
    try:
        outcome = cli(*MODEL, "--save", "closed/p.json")
    finally:
        os.seteuid(user)
    assert outcome.status == 2 and "Cannot write closed/p.json: Permission denied" in outcome.err


@posix
def test_a_full_disk_gets_a_message_and_keeps_the_old_file(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("p.json").write_text("old")
    done = process(*MODEL, "--save", "p.json", preexec_fn=small_disk)
    assert done.returncode == 2 and b"obsval: Cannot write p.json" in done.stderr
    assert Path("p.json").read_text() == "old" and not list(Path().glob(".*.tmp"))
    with Path("out.txt").open("w") as out:
        done = process(*MODEL, stdout=out, preexec_fn=small_disk)
    assert done.returncode == 2 and done.stderr.startswith(b"obsval: ") and done.stderr.count(b"\n") == 1


@pytest.mark.parametrize(
    ("command", "flags", "is_idle"),
    [
        (["compare", *PILOT, "--protocol", "even:2"], "--floor 2", True),
        (["design", *PILOT, "--readings", 2], "--floor 2", True),
        (["pilot-size", *PILOT, "--readings", 2, "--resolution", 0.1], "--floor 2", True),
        (["design", *PILOT, "--readings", 2], "--floor 2 --estimator plug-in", False),
        (MODEL, "--max-swaps 1 --search exact", True),
        (MODEL, "--max-swaps 0 --search forward", True),
        (MODEL, "--max-swaps 1", False),
        (MODEL, "--predictor ridge", True),
        (["design", *PILOT, "--readings", 2], "--predictor ridge", False),
    ],
)
def test_a_flag_without_effect_gets_a_warning(cli, command, flags, is_idle):
    warnings = cli(*command, *flags.split(), "--json").json["warnings"]
    assert [one.split()[0] for one in warnings if "no effect" in one] == flags.split()[:1] * is_idle


@pytest.mark.parametrize(
    "command", [MODEL[:-1], [*MODEL, "--seed"], ["demo", "--seed"], ["reproduce", "--jobs"]], ids=" ".join
)
def test_a_fraction_is_not_rounded(cli, command):
    outcome = cli(*command, "2.5")
    assert outcome.status == 2 and f"{command[-1]}: it must be a whole number" in outcome.err


def edited(path, edit):
    content = json.loads(Path(path).read_text(encoding="utf-8"))
    edit(content)
    Path("edited.json").write_text(json.dumps(content))
    return "edited.json"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda file: file["targets"][0].update(target="above:125"), "another target"),
        (lambda file: file["targets"][0].update(target="mean"), "another target"),
        (lambda file: file["actions"][0].update(start=99), "outside its period"),
        (lambda file: file["actions"][0].update(start=file["actions"][1]["start"]), "other times"),
        (lambda file: file["targets"][0]["predictor"]["shares"].__setitem__(0, 7.0), "was edited"),
        (lambda file: file["targets"][0]["intervals"]["widths"].__setitem__(0, -1.0), "widths"),
    ],
)
def test_an_edited_file_is_refused(cli, edit, cause):
    cli("design", *PILOT[:-3], "above:120", "--splits", 1, "--readings", 2, "--save", "p.json")
    assert cli("predict", edited("p.json", dict), "pilot.csv").status == 0
    outcome = cli("predict", edited("p.json", edit), "pilot.csv")
    assert outcome.status == 2 and cause in outcome.err


@pytest.mark.parametrize(
    ("name", "target"),
    [("threshold", "mean"), ("windows", "above:120"), ("windows", "max"), ("function", "mean")],
)
def test_a_format_1_file_with_another_kind_of_target_is_refused(cli, name, target):
    saved = edited(SAMPLES / f"{name}.json", lambda file: file.update(target=target))
    outcome = cli("predict", saved, SAMPLES / f"{name}-readings.csv")
    assert outcome.status == 2 and "is damaged" in outcome.err
