"""Compressed text, and the files of statistical packages."""

import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from obsval._errors import InputError
from obsval._reading.cells import listing

PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
STATISTICAL = (".dta", ".sas7bdat", ".xpt", ".sav", ".zsav")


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
            with lzma.open(path) if suffix == ".xz" else pa.input_stream(path) as stream:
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


def read_statistical(path: Path) -> pd.DataFrame:
    """A file of Stata, SAS or SPSS. Labelled codes are read as their labels."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".dta":
            return pd.read_stata(path)
        if suffix == ".sas7bdat":
            return pd.read_sas(path, format="sas7bdat", encoding="infer")
        if suffix == ".xpt":
            # pandas reads the format's zero as its smallest number, 16^-65.
            return pd.read_sas(path, format="xport", encoding="latin-1").replace(16.0**-65, 0.0)
        return _read_spss(path)
    except (ValueError, KeyError, IndexError, TypeError, struct.error) as error:
        raise InputError(f"Cannot read {path.name} ({error}). Save it again, or export it as CSV.") from error


def _read_spss(path: Path) -> pd.DataFrame:
    try:
        import pyreadstat
    except ImportError as error:
        raise ValueError('SPSS files need a further package: pip install "obsval[spss]"') from error
    try:
        return pd.read_spss(path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from error
