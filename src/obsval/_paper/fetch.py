"""`fetch`: the annotation files of the paper's two data sets, from PhysioNet."""

import hashlib
import io
import logging
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pooch

import obsval
from obsval._files import PathLike, write_text
from obsval._paper.settings import cache_folder
from obsval._paper.sources import NOTICE, SUMS
from obsval._resampling.parallel import run_all

PHYSIONET = "https://physionet.org/files"
_TIMEOUT_SECONDS = 60
_LICENCE = "Open Data Commons Attribution License (ODC-By) 1.0"


@dataclass(frozen=True)
class _Dataset:
    path: str
    wanted: str  # a pattern strict enough that no name in the publisher's list can leave our folder
    citation: str


_DATASETS = {
    "sleep-edf": _Dataset(
        "sleep-edfx/1.0.0",
        r"sleep-(?:cassette|telemetry)/[A-Z0-9]+-Hypnogram\.edf|ST-subjects\.xls",
        "Kemp B, Zwinderman AH, Tuk B, Kamphuisen HAC, Oberye JJL. Analysis of a sleep-dependent neuronal feedback "
        "loop: the slow-wave microcontinuity of the EEG. IEEE Trans Biomed Eng 47(9):1185-1194, 2000.",
    ),
    "ltafdb": _Dataset(
        "ltafdb/1.0.0",
        r"[0-9]+\.(?:atr|hea)",
        "Petrutiu S, Sahakian AV, Swiryn S. Abrupt changes in fibrillatory wave characteristics at the termination "
        "of paroxysmal atrial fibrillation in humans. Europace 9(7):466-470, 2007.",
    ),
}


def fetch(dataset: str, *, data: PathLike | None = None, base_url: str = PHYSIONET) -> Path:
    """Download "sleep-edf" or "ltafdb" into a folder of that name under `data`, and return that folder.

    The default for `data` is the user's cache. Files that already match the publisher's checksums are kept,
    so an interrupted download goes on where it stopped. NOTICE.txt there has the licence and citations.
    """
    name = dataset.strip().lower()
    if name not in _DATASETS:
        raise obsval.InputError(f'"{dataset}" is not a data set. Use {" or ".join(_DATASETS)}.')
    source = _DATASETS[name]
    folder = (cache_folder() if data is None else Path(data)) / name
    url = f"{base_url.rstrip('/')}/{source.path}/"
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)  # it would announce every file
    try:
        if not _is_complete(folder, source):
            _download_all(url, folder, source)
    except (OSError, ValueError) as error:
        raise obsval.InputError(
            f"Could not fetch {name} from {url} into {folder}: {error}\n"
            "Check the connection and the address, and run the same command again. "
            "Files that have arrived are kept."
        ) from error
    finally:
        logger.setLevel(level)
    return folder


def notice(dataset: str) -> str:
    source = _DATASETS[dataset]
    return (
        f"Publisher: PhysioNet, https://physionet.org/content/{source.path}/\nLicence: {_LICENCE}\n"
        f"Cite: {source.citation}\nFor PhysioNet itself, cite what the data set's page above asks for.\n"
    )


def _checksums(listing: str, source: _Dataset) -> dict[str, str]:
    lines = re.findall(rf"^([0-9a-f]{{64}}) +\*?({source.wanted})\s*$", listing, flags=re.MULTILINE)
    return {path: checksum for checksum, path in lines}


def _is_complete(folder: Path, source: _Dataset) -> bool:
    try:
        checksums = _checksums((folder / SUMS).read_text(encoding="latin-1"), source)
        return bool(checksums) and all(
            hashlib.sha256((folder / Path(path).name).read_bytes()).hexdigest() == checksum
            for path, checksum in checksums.items()
        )
    except FileNotFoundError:
        return False


def _download_all(url: str, folder: Path, source: _Dataset) -> None:
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    received = io.BytesIO()
    downloader(url + SUMS, received, None)
    listing = received.getvalue().decode("latin-1")
    checksums = _checksums(listing, source)
    if not checksums:
        raise ValueError(f"its {SUMS} lists no annotation files. Check `base_url=`, or any proxy in between.")
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / NOTICE, notice(folder.name))
    run_all(partial(_download, url, folder, downloader), list(checksums.items()), label="Downloading")
    write_text(folder / SUMS, listing)


def _download(url: str, folder: Path, downloader: pooch.HTTPDownloader, entry: tuple[str, str]) -> None:
    """Pooch gives the file its name only once it is whole and matches."""
    path, checksum = entry
    try:
        pooch.retrieve(url + path, f"sha256:{checksum}", Path(path).name, folder, downloader=downloader)
    except ValueError as error:
        raise ValueError(f"{path} does not match the publisher's checksum, and was not kept.") from error
