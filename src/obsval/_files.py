"""Writing files without ever losing one."""

import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from obsval._errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a destination that cannot be written, or that is one of the inputs."""
    path = Path(path)
    with _explained(path):
        status = _status(path)
        if status is None:
            folder = Path(os.path.realpath(path)).parent
            if not folder.is_dir():
                raise InputError(f"Cannot write {path}: the folder {folder} does not exist. Create it first.")
            tempfile.TemporaryFile(dir=folder).close()
        elif stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        elif any(os.access(source, os.F_OK) and path.samefile(source) for source in inputs):
            raise InputError(
                f"{path} is an input of this analysis and is not overwritten. Choose another name."
            )
        # An administrator has access to every file, so the mode is asked too.
        elif not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
            raise InputError(f"{path} is read-only and is not overwritten. Choose another name.")
    return path


def write_text(path: PathLike, text: str, inputs: Iterable[PathLike] = ()) -> None:
    """Write the whole file or leave the old one as it was, wherever a new file can take its place."""
    path = check_output(path, inputs)
    content = text.encode("utf-8", "backslashreplace")
    with _explained(path):
        real = Path(os.path.realpath(path))
        status = _status(path)
        if status is not None and not _is_replaceable(real, status):
            path.write_bytes(content)
            return
        draft = real.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("xb") as file:
                if status is not None:
                    shutil.copymode(real, draft)  # before the content, which may be private
                file.write(content)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _is_replaceable(real: Path, status: os.stat_result) -> bool:
    """A device, a pipe, a file with a second name and another owner's file would not be the same afterwards."""
    is_own = os.name != "posix" or (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
    return (
        stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and is_own and os.access(real.parent, os.W_OK)
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name or place.") from error
