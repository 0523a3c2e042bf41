"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
import shlex
import shutil

import pytest
import reference
from examples import PAGES, ROOT, blocks, excerpt, run_examples
from pilots import model

import obsval
from obsval._cli.main import run


def name(page):
    return str(page.relative_to(ROOT))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run(["demo", "--folder", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_the_examples_run(page, cli, demo_folder, tmp_path, monkeypatch, request):
    def printed_by(arguments):
        if arguments == ["demo"]:
            shutil.copytree(demo_folder, "obsval-demo")
            return ""
        outcome = cli(*arguments)
        assert outcome.status == 0, f"obsval {shlex.join(arguments)}\n{outcome.err}"
        return outcome.out

    monkeypatch.chdir(tmp_path)
    # Digits depend on the processor, so an answer need only still have the paragraphs that the page shows.
    for block, _ in run_examples(page, printed_by, lambda: request.getfixturevalue("data")):
        assert block.text, "An answer is empty. Run make answers."


def test_an_answer_names_paragraphs_by_number_or_first_words():
    printed = "Use this.\nIt is best.\n\nPilot: 9 units.\n\nProtocols\neven:4\n"
    assert excerpt(printed, "1 | Protocols") == "Use this.\nIt is best.\n\nProtocols\neven:4\n"
    with pytest.raises(LookupError, match="Agreement"):
        excerpt(printed, "Agreement")


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    def is_broken(path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if is_broken(*link)] == []


def test_the_reference_explains_each_field_of_a_design():
    found = obsval.design(
        model("ou:tau=4", grid=6).simulate(20), target="mean", readings=2, splits=1
    ).to_dict()
    text = reference.pages()[reference.FOLDER / "results.md"]
    fields = [*found, *found["protocols"][0], *found["protocols"][0]["held_out"]]
    assert [field for field in fields if f"`{field}`" not in text] == []


def test_the_reference_names_the_whole_api():
    text = "".join(reference.pages().values())
    assert [name for name in obsval.__all__ if f"## {name}\n" not in text] == []
    assert all(getattr(obsval, name).__doc__ for name in obsval.__all__)
