"""Writing files without ever losing one."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path

from obsval._errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a destination that cannot be written, or that is one of the inputs."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this analysis and is not overwritten. Choose another name.")
    return path


def write_text(path: PathLike, text: str, inputs: Iterable[PathLike] = ()) -> None:
    """Write the whole file or leave the old one as it was."""
    path = check_output(path, inputs)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", newline="")
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        draft.unlink(missing_ok=True)
