"""The examples of the manual, which the tests run and `answers.py` renews.

A `python` block is run, and so is each line of an `sh` block that starts with obsval. A comment gives a block a role:

    <!-- file: visits.csv -->       the block is written to that file
    <!-- answer: 1 | Protocol -->   the block shows these paragraphs of what the last command printed,
                                    each named by its number or by its first words
"""

import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r"(?:<!-- (file|answer): ([^\n]+) -->\s*)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    role: str
    argument: str
    language: str
    text: str
    span: tuple[int, int]  # where the text stands in the page

    @property
    def commands(self) -> list[list[str]]:
        lines = self.text.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("obsval ")]


def blocks(page: Path) -> list[Block]:
    matches = _BLOCK.finditer(page.read_text(encoding="utf-8"))
    found = [Block(match[1] or "", match[2] or "", match[3], match[4], match.span(4)) for match in matches]
    return [block for block in found if block.role or block.language == "python" or block.commands]


def run_examples(
    page: Path, run: Callable[[list[str]], str], data: Callable[[], Path]
) -> Iterator[tuple[Block, str]]:
    """Run a page in the current folder, and yield each answer's block with the text that it should hold.

    `run` takes a command's arguments and returns what it printed. `data` gives the folder of the public data sets.
    """
    namespace: dict[str, Any] = {}
    printed = ""
    for block in blocks(page):
        if re.search(r"(?<![\w/-])data/", block.text) and not Path("data").exists():
            Path("data").symlink_to(data())
        if block.role == "file":
            Path(block.argument).write_text(block.text, encoding="utf-8")
        elif block.role == "answer":
            yield block, excerpt(printed, block.argument)
        elif block.language == "python":
            exec(block.text, namespace)
        for arguments in block.commands:
            printed = run(arguments)


def excerpt(printed: str, names: str) -> str:
    paragraphs = re.split(r"\n{2,}", printed.strip("\n"))
    chosen = []
    for name in names.split(" | "):
        if name.isdigit():
            matching = paragraphs[int(name) - 1 :]
        else:
            matching = [paragraph for paragraph in paragraphs if paragraph.startswith(name)]
        if not matching:
            raise LookupError(f'The answer has no paragraph "{name}":\n{printed}')
        chosen.append(matching[0])
    return "\n\n".join(chosen) + "\n"
