import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Running:
    process: subprocess.Popen
    address: str
    temporary: Path  # the folder of the process's temporary files


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Run the command as a user does: with launch("pilot.csv") as app."""

    @contextmanager
    def running(*arguments):
        temporary = tmp_path_factory.mktemp("t")
        command = [sys.executable, "-m", "obsval", "app", "--no-browser", *map(str, arguments)]
        environment = os.environ | {"TMPDIR": str(temporary)}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
            try:
                yield Running(process, process.stdout.readline().strip(), temporary)
            finally:
                process.send_signal(signal.SIGTERM)
                process.wait(60)

    return running


@pytest.fixture(scope="module")
def app(launch):
    with launch() as running:
        yield running
