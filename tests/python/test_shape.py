"""The shape of the source."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import obsval

ROOT = Path(obsval.__file__).parent


def module_of(path):
    return ".".join(("obsval", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__")


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions and those for type checkers count too."""
    paths = {module_of(path): path for path in ROOT.rglob("*.py")}
    imports = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module in paths:
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                imports[module] |= {name if name in paths else node.module for name in named}
    assert len(list(TopologicalSorter(imports).static_order())) == len(paths)
