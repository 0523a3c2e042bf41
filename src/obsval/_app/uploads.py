"""The files that the page may use. It knows each by a random key, and never by a path."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterable
from dataclasses import dataclass
from pathlib import Path

from obsval import InputError
from obsval._app import internals

# Control codes and the signs that part a path; on Windows also what it allows in no name, and its devices.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f/\\]"
    + (r'|[:*?"<>|]|^(con|prn|aux|nul|com\d|lpt\d) *(?=\.|$)' if os.name == "nt" else ""),
    re.IGNORECASE,
)
_LONGEST_NAME = 200  # bytes
_FOLDER_NAME = "pilot"


@dataclass(frozen=True)
class Upload:
    """A file or a folder. `name` is what stands for it in messages and commands."""

    path: Path
    name: str
    prefix: str = ""  # the start of the path that is the app's own, and means nothing to the user


class Uploads:
    """Each upload is a folder of its own, within one that only this user can read."""

    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="obsval-app-"))
        self._folders: dict[str, Path] = {}
        self._given: dict[str, Upload] = {}

    def close(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)

    def admit(self, path: str) -> str:
        """The key of a file or folder that the command named. It is read where it is, and never changed."""
        if not Path(path).exists():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        key = secrets.token_hex(8)
        self._given[key] = Upload(Path(path), path)
        return key

    def begin(self) -> str:
        """The key of a new, empty upload."""
        key = secrets.token_hex(8)
        self._folders[key] = self.root / key / _FOLDER_NAME
        self._folders[key].mkdir(parents=True)
        return key

    def new_file(self, key: str, name: str) -> Path:
        """Where a file of this name goes."""
        name = _UNSAFE.sub("_", name).rstrip(". ")
        if not name or len(name.encode()) > _LONGEST_NAME:
            raise InputError("This file's name cannot be used. Rename the file.")
        path = self._folder(key) / name
        if path.exists():
            raise InputError(f"Two files are named {name}. Rename one of them.")
        return path

    async def receive(self, key: str, name: str, size: int, chunks: AsyncIterable[bytes]) -> None:
        """Add a file of `size` bytes. The server reads no more than a request's stated length."""
        path = self.new_file(key, name)
        internals.check_size(size, path.name)
        try:
            with path.open("xb") as file:
                async for chunk in chunks:
                    file.write(chunk)
        except BaseException:
            path.unlink(missing_ok=True)
            raise

    def __getitem__(self, key: str) -> Upload:
        """One file stands for itself, and several for their folder."""
        if key in self._given:
            return self._given[key]
        folder = self._folder(key)
        files = list(folder.iterdir())
        path = files[0] if len(files) == 1 else folder
        return Upload(path, path.name, f"{path.parent}{os.sep}")

    def _folder(self, key: str) -> Path:
        if key not in self._folders:
            raise InputError("The app no longer has this file. Choose it again.")
        return self._folders[key]
