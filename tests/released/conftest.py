import json

import pytest
from released.cases import HERE, write_files


@pytest.fixture(scope="session")
def released():
    return json.loads((HERE / "interface.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def released_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    write_files(folder)
    return folder


@pytest.fixture(autouse=True)
def _among_the_files(released_files, monkeypatch):
    monkeypatch.chdir(released_files)
