import json

import pytest
from released import cases, second_cases


@pytest.fixture(scope="session")
def records():
    """What each release gave, by its number."""
    return {
        number: json.loads((cases.HERE / f"interface-{number}.json").read_text(encoding="utf-8"))
        for number in (1, 2)
    }


@pytest.fixture(params=[1, 2])
def released(records, request):
    return records[request.param]


@pytest.fixture(scope="session")
def released_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    cases.write_files(folder)
    second_cases.write_files(folder)
    return folder


@pytest.fixture(autouse=True)
def _among_the_files(released_files, monkeypatch):
    monkeypatch.chdir(released_files)
