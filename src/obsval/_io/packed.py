"""Compressed text."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from obsval._errors import InputError
from obsval._io.cells import listing

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PACKED = (*_CODECS, ".xz", ".zip")


def table_name(path: Path) -> str:
    """The name without its suffixes: day1 of day1.csv.gz."""
    return Path(path.stem).stem if path.suffix.lower() in PACKED else path.stem


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    suffix = path.suffix.lower()
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive, archive.open(_only_member(archive, path)) as stream:
                yield stream
        else:
            with lzma.open(path) if suffix == ".xz" else pa.input_stream(path, _CODECS[suffix]) as stream:
                yield stream
    except (zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"Cannot unpack {path.name} ({error}). Unpack it yourself, or fetch it again."
        ) from error


def _only_member(archive: zipfile.ZipFile, path: Path) -> str:
    # macOS adds a hidden twin of each file.
    names = [
        name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")
    ]
    if len(names) != 1:
        raise InputError(
            f"{path.name} holds {len(names)} files ({listing(names, 4)}), not one table. Unpack it, and name "
            "the file or the folder."
        )
    return names[0]
