"""Folders of EDF+ hypnograms and of WFDB rhythm annotations."""

import re
import warnings
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from obsval._errors import InputError
from obsval._model import Records
from obsval._options.reading import Layout
from obsval._reading.episodes import without_overlaps
from obsval._reading.rhythms import read_header, read_rhythms
from obsval._reading.series import files_in
from obsval._reading.source import Source

SUFFIXES = (".edf", ".atr")

_STAGES = {
    **dict.fromkeys(("w", "wake", "0"), "W"),
    **dict.fromkeys(("1", "n1"), "N1"),
    **dict.fromkeys(("2", "n2"), "N2"),
    **dict.fromkeys(("3", "4", "n3", "n4"), "N3"),
    **dict.fromkeys(("r", "rem"), "REM"),
}
_SLEEP_EDF = re.compile(r"(SC4|ST7)([0-9]{2})[0-9]", re.IGNORECASE)


@dataclass(frozen=True)
class _Record:
    name: str
    subject: str
    study: str
    episodes: list[tuple[float, float, str]]  # start and length in seconds, and state
    began: datetime | None
    files: tuple[Path, ...]


def read_annotations(path: Path, layout: Layout) -> Source:
    layout.refuse(["unit", "value", "sheet", "decimal", "date_order", "timezone", "time_unit"], "annotations")
    files = files_in(path, SUFFIXES) if path.is_dir() else [path]
    if not files:
        # As PhysioNet lays out Sleep-EDF: a folder for each study.
        files = [file for folder in sorted(path.glob("[!.]*/")) for file in files_in(folder, SUFFIXES)]
    kinds = {file.suffix.lower() for file in files}
    if len(kinds) != 1:
        raise InputError(
            f"{path} must hold either .edf hypnograms or .atr annotations. "
            "For a folder of tables, pass `time=` and `value=`."
        )
    sleep = kinds == {".edf"}
    if sleep:
        # Sleep-EDF keeps each night's signals in a second file, which holds no stages.
        files = [file for file in files if not file.stem.upper().endswith("-PSG")] or files
    found = [_hypnogram(file) if sleep else _rhythm_record(file) for file in files]
    names = [record.name for record in found]
    if len(set(names)) < len(names):
        names = [file.stem for file in files]
    changes = {old.lower(): new for old, _, new in (item.partition("=") for item in layout.replace)}
    changes |= dict.fromkeys((mark.lower() for mark in layout.missing), "")
    rows = [
        (index, start, length, changes.get(state.lower(), state))
        for index, record in enumerate(found)
        for start, length, state in record.episodes
        if length > 0
    ]
    if not rows:
        raise InputError(f"{path} holds no {'sleep stages' if sleep else 'rhythm labels'}. Check the files.")
    units, starts, lengths, labels = zip(*rows, strict=True)
    states = tuple(sorted(set(labels) - {""}))
    codes = {state: float(index) for index, state in enumerate(states)}
    unit, time = np.array(units, dtype=np.int32), np.array(starts, dtype=float)
    if layout.period is not None:
        if undated := [record.name for record in found if record.began is None]:
            raise InputError(
                f'`period=` needs start dates, and "{undated[0]}" has none. Use `relative=True`.'
            )
        time += np.array([record.began for record in found], dtype="datetime64[s]").astype(float)[unit]
    values = np.array([codes.get(label, np.nan) for label in labels])
    records = Records(unit, time, np.array(lengths, dtype=float), values, np.arange(len(unit)))
    return Source(
        layout="EDF+ hypnograms" if sleep else "WFDB rhythm annotations",
        names=tuple(names),
        records=without_overlaps(
            records.in_order(), lambda row: f"{files[unit[row]].name} at {starts[row]:g} s"
        ),
        episodes=True,
        kind="number" if layout.period is None else "dated",
        unit_seconds=1.0,
        signal="stage" if sleep else "rhythm",
        states=states,
        facts={name: [getattr(record, name) for record in found] for name in ("subject", "study")},
        annotated=True,
        inputs=tuple(file for record in found for file in record.files),
    )


def _hypnogram(file: Path) -> _Record:
    """Stages 3 and 4 are N3; movement, unscored epochs and other events are left as gaps."""
    from edfio import read_edf

    try:
        with warnings.catch_warnings():
            # Some published files give two start dates that differ.
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", message=".*(truncated|data record).*")
            edf = read_edf(file, header_encoding="latin-1")
            annotations = edf.annotations
            try:
                began = datetime.combine(edf.startdate, edf.starttime)
            except ValueError:
                began = None
    except Exception as error:  # edfio has no error type of its own.
        raise InputError(f"{file.name} is not a readable EDF+ file ({error}). Fetch it again.") from error
    stages = [
        (note, re.sub(r"^(sleep[ _]*)?stage[ _]*", "", note.text.strip().lower())) for note in annotations
    ]
    episodes = [
        (note.onset, note.duration or 30.0, _STAGES[stage]) for note, stage in stages if stage in _STAGES
    ]
    if match := _SLEEP_EDF.match(file.name):
        study = match[1][:2].upper()
        return _Record(match[0].upper(), study + match[2], study, episodes, began, (file,))
    return _Record(file.stem, file.stem, file.resolve().parent.name, episodes, began, (file,))


def _rhythm_record(file: Path) -> _Record:
    """Each rhythm lasts until the next, and the last until the end that the header gives."""
    header = file.with_suffix(".hea")
    frequency, samples, began = read_header(header)
    changes, last, resolution = read_rhythms(file)
    rate = resolution or frequency
    starts = [tick / rate for tick, _ in changes]
    ends = [*starts[1:], samples / frequency if samples else last / rate]
    episodes = [
        (start, end - start, name) for start, end, (_, name) in zip(starts, ends, changes, strict=False)
    ]
    return _Record(file.stem, file.stem, file.resolve().parent.name, episodes, began, (file, header))
