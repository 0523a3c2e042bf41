"""Rerun the manual's examples, and renew the answers that it shows: python tools/answers.py [PAGE ...]

OBSVAL_DATA names the folder of the public data sets. Read the changes afterwards, since the sentences around an answer
quote its figures.
"""

import io
import os
import shlex
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from examples import PAGES, blocks, run_examples

from obsval._cli.main import run

DATA = Path(os.environ.get("OBSVAL_DATA", "data")).resolve()


def printed_by(arguments: list[str]) -> str:
    with redirect_stdout(io.StringIO()) as printed:
        status = run(arguments)
    if status:
        sys.exit(f"This example failed: obsval {shlex.join(arguments)}")
    return printed.getvalue()


def renew(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        answers = list(run_examples(page, printed_by, lambda: DATA))
    for block, answer in reversed(answers):
        start, end = block.span
        text = text[:start] + answer + text[end:]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        if any(block.role == "answer" for block in blocks(page)):
            print(page.name, flush=True)
            renew(page)
