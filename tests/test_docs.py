"""Run what the docs show: `sh` lines that start with obsval, and `python` blocks."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import obsval
from obsval._cli.main import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\s*)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in found if block[0] or block[1] == "python" or commands(*block[1:])]


def commands(language, text):
    lines = text.replace("\\\n", " ").splitlines() if language == "sh" else []
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("obsval ")]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run(["demo", "--folder", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_the_examples_run(page, cli, demo_folder, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for file, language, text in blocks(page):
        if re.search(r"(?<![\w/-])data/", text) and not Path("data").exists():
            Path("data").symlink_to(request.getfixturevalue("data"))
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, namespace)
        for arguments in commands(language, text):
            if arguments == ["demo"]:
                shutil.copytree(demo_folder, "obsval-demo")
            else:
                outcome = cli(*arguments)
                assert outcome.status == 0, f"obsval {shlex.join(arguments)}\n{outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_the_whole_api():
    reference = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in obsval.__all__ if f"`{name}" not in reference] == []
    assert all(getattr(obsval, name).__doc__ for name in obsval.__all__)
