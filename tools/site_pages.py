"""MkDocs hooks for two pages that have no file: the README as the front page, and the API reference.

The reference comes from the imported package, because each function's keywords are documented at import time.
"""

import inspect
import re
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import obsval

_ROOT = Path(__file__).parent.parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = (_ROOT / "README.md").read_text(encoding="utf-8")
    pages = {
        "index.md": re.sub(r'(\]\(|src=")docs/', r"\1", readme).replace("](LICENSE)", "](LICENSE.txt)"),
        "LICENSE.txt": (_ROOT / "LICENSE").read_text(encoding="utf-8"),
        "api.md": _reference(),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace("../README.md", "index.md")


def _reference() -> str:
    parts = ["# API reference"]
    for name in sorted(obsval.__all__, key=lambda name: (name[0].isupper(), name)):
        item = getattr(obsval, name)
        parts += [f"## `{name}`", *_entry(name, item)]
        for member, value in inspect.getmembers(item) if inspect.isclass(item) else ():
            code = (
                value.fget
                if isinstance(value, property)
                else value.func
                if isinstance(value, cached_property)
                else value
            )
            if (
                not member.startswith("_")
                and inspect.isroutine(code)
                and str(getattr(code, "__module__", "")).startswith("obsval")
            ):
                parts += [f"### `{name}.{member}`", *_entry(member, value)]
    return "\n\n".join(parts)


def _entry(name: str, item: Any) -> list[str]:
    """The call, then the docstring, with its groups of keywords as definition lists."""
    text = re.sub(r"^(.+)\n-+$", r"**\1**\n", inspect.getdoc(item) or "", flags=re.MULTILINE)
    text = re.sub(r"^(\w+)\n    ", r"\n`\1`\n:   ", text, flags=re.MULTILINE)
    if inspect.isclass(item) or not callable(item):
        return [text]
    bare = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(item).parameters.values()
        if one.name != "self"
    ]
    return [f"<p><code>{escape(name + str(inspect.Signature(bare)))}</code></p>", text]
