"""The finished experiments of a run that has not ended."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import obsval
from obsval._files import write_text
from obsval._paper.settings import RunSettings, cache_folder
from obsval._results.reproduction import Experiment, Panel, Row


class Unfinished:
    """One experiment's place. Its name changes with the code, the data and whatever else sets the result."""

    def __init__(self, name: str, settings: RunSettings, data: Sequence[Path]) -> None:
        digest = hashlib.sha256(f"{settings.quick} {settings.seed}".encode())
        for file in (*sorted(Path(obsval.__file__).parent.rglob("*.py")), *data):
            digest.update(file.name.encode(errors="replace") + file.read_bytes())
        self._path = cache_folder() / "unfinished" / f"{name}-{digest.hexdigest()[:16]}.json"

    def load(self) -> Experiment | None:
        try:
            kept = json.loads(self._path.read_text(encoding="utf-8"))
            rows = [Row(**row) for row in kept["rows"]]
            panels = [Panel(**panel) for panel in kept["panels"]]
            return Experiment(kept["name"], rows, panels, kept["notes"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, experiment: Experiment) -> list[str]:
        """A warning if it cannot be kept, which is no reason to end the run."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_text(self._path, json.dumps(asdict(experiment)))
        except (OSError, obsval.InputError):
            return [
                f"{experiment.name} could not be kept against an interruption: {self._path} is not writable."
            ]
        return []

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()
