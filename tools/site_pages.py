"""MkDocs hooks for the two pages that have no file in docs/: the README as the front page, and the licence."""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_ROOT = Path(__file__).parent.parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = (_ROOT / "README.md").read_text(encoding="utf-8")
    pages = {
        "index.md": re.sub(r'(\]\(|src=")docs/', r"\1", readme).replace("](LICENSE)", "](LICENSE.txt)"),
        "LICENSE.txt": (_ROOT / "LICENSE").read_text(encoding="utf-8"),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace("../README.md", "index.md")
