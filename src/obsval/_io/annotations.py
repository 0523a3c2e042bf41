"""Folders of EDF+ hypnograms and of WFDB rhythm annotations."""

import re
import warnings
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from obsval._errors import InputError
from obsval._io.cells import listing, replacements
from obsval._io.overlaps import without_overlaps
from obsval._io.rhythms import read_header, read_rhythms
from obsval._io.series import files_in
from obsval._io.source import Source
from obsval._model import Records
from obsval._options.reading import Layout

SUFFIXES = (".edf", ".atr")

_STAGES = {
    **dict.fromkeys(("w", "wake", "0"), "W"),
    **dict.fromkeys(("1", "n1"), "N1"),
    **dict.fromkeys(("2", "n2"), "N2"),
    **dict.fromkeys(("3", "4", "n3", "n4"), "N3"),
    **dict.fromkeys(("r", "rem"), "REM"),
    "n": "N",  # NREM of no stated depth
}
_STAGE_WORDS = re.compile(r"^(sleep[ _-]*)?stage[ _:-]*")
_LIKE_A_STAGE = re.compile(
    r"movement( time)?|mt|unscored|\?|(s|n|nrem ?)?[0-9]|nrem|sws|awake|(light|deep|rem)( sleep)?"
)
_EPOCH = 30.0
_SLEEP_EDF = re.compile(r"(SC4|ST7)([0-9]{2})[0-9]", re.IGNORECASE)


@dataclass(frozen=True)
class _Record:
    name: str
    subject: str
    study: str
    episodes: list[tuple[float, float, str]]  # start and length in seconds, and state
    began: datetime | None
    files: tuple[Path, ...]
    unknown: tuple[str, ...] = ()  # labels that look like a stage, but are none that is known
    has_end: bool = True


def read_annotations(path: Path, layout: Layout, has_records: bool, notes: list[str]) -> Source:
    of_tables = ["unit", "value", "sheet", "decimal", "date_order", "where", "skip", "no_header"]
    layout.refuse([*of_tables, "timezone", "time_unit"], "annotations")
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
    changes = replacements(layout) | dict.fromkeys((mark.lower() for mark in layout.missing), "")
    found = [_hypnogram(file, changes) if sleep else _rhythm_record(file, has_records) for file in files]
    if unknown := sorted({label for record in found for label in record.unknown}):
        notes.append(
            f"Time labelled {listing(unknown)} counts as unobserved. To count a label as a stage, pass "
            f"`replace={unknown[-1] + '=STAGE'!r}`."
        )
    if endless := [record.name for record in found if not record.has_end]:
        notes.append(
            f"The header of {listing(endless, 4)} gives no length, so the record ends at its last annotation. "
            "`records=` gives the true ends."
        )
    names = [record.name for record in found]
    if len(set(names)) < len(names):
        names = [file.stem for file in files]
    rows = [
        (index, start, length, state if sleep else changes.get(state.lower(), state))
        for index, record in enumerate(found)
        for start, length, state in record.episodes
        if length > 0
    ]
    if not rows:
        raise InputError(
            f"{path} holds no {'sleep stages' if sleep else 'rhythm labels'}. {' '.join(notes) or 'Check the files.'}"
        )
    units, starts, lengths, labels = zip(*rows, strict=True)
    states = tuple(sorted(set(labels) - {""}))
    codes = {state: float(index) for index, state in enumerate(states)}
    unit = np.array(units, dtype=np.int32)
    time = np.array(starts, dtype=float)
    is_dated = layout.period is not None or layout.wrap is not None
    if is_dated:
        if undated := [record.name for record in found if record.began is None]:
            raise InputError(
                f'`period=` needs start dates, and "{undated[0]}" has none. Use `relative=True`.'
            )
        time += (
            np.array([record.began for record in found], dtype="datetime64[ms]").astype(float)[unit] / 1000
        )
    values = np.array([codes.get(label, np.nan) for label in labels])
    records = Records(unit, time, np.array(lengths, dtype=float), values, np.arange(len(unit)))
    return Source(
        layout="EDF+ hypnograms" if sleep else "WFDB rhythm annotations",
        names=tuple(names),
        records=without_overlaps(
            records.in_order(), lambda row: f"{files[unit[row]].name} at {starts[row]:g} s", notes
        ),
        episodes=True,
        kind="dated" if is_dated else "number",
        unit_seconds=1.0,
        signal="stage" if sleep else "rhythm",
        states=states,
        facts={name: [getattr(record, name) for record in found] for name in ("subject", "study")},
        annotated=True,
        inputs=tuple(file for record in found for file in record.files),
    )


def _hypnogram(file: Path, changes: dict[str, str]) -> _Record:
    """Stages 3 and 4 are N3; movement, unscored epochs and other events are left as gaps."""
    from edfio import read_edf

    try:
        with warnings.catch_warnings():
            # Some published files give two start dates that differ.
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", message=".*(truncated|data record).*")
            edf = read_edf(file, header_encoding="latin-1")
            annotations = edf.annotations
            duration = edf.duration
            try:
                began = datetime.combine(edf.startdate, edf.starttime)
            except ValueError:
                began = None
    except Exception as error:  # edfio has no error type of its own.
        raise InputError(f"{file.name} is not a readable EDF+ file ({error}). Fetch it again.") from error
    stages = [(note, stage) for note in annotations if (stage := _stage(note.text, changes)) is not None]
    onsets = np.array([note.onset for note, _ in stages])
    # Without a duration, the last stage lasts to the end of the signals, or one epoch if each has its own label.
    is_by_epoch = len(onsets) > 1 and np.allclose(np.diff(onsets), _EPOCH)
    last = max(onsets.max(initial=0) + _EPOCH, 0 if is_by_epoch else duration)
    ends = np.append(onsets, last)[np.searchsorted(onsets, onsets, side="right")]
    episodes = [
        (note.onset, note.duration or end - note.onset, stage)
        for (note, stage), end in zip(stages, ends.tolist(), strict=True)
        if stage not in ("", "?")
    ]
    unknown = tuple({note.text.strip() for note, stage in stages if stage == "?"})
    if match := _SLEEP_EDF.match(file.name):
        study = match[1][:2].upper()
        return _Record(match[0].upper(), study + match[2], study, episodes, began, (file,), unknown)
    return _Record(file.stem, file.stem, file.resolve().parent.name, episodes, began, (file,), unknown)


def _stage(label: str, changes: dict[str, str]) -> str | None:
    """The state; "" if the user calls it missing, "?" if it only looks like a stage, and None for an event."""
    whole = label.strip().lower()
    short = _STAGE_WORDS.sub("", whole)
    for name in (whole, short, _STAGES.get(short, "").lower()):
        if name and name in changes:
            return changes[name]
    return _STAGES.get(short, "?" if short != whole or _LIKE_A_STAGE.fullmatch(short) else None)


def _rhythm_record(file: Path, has_records: bool) -> _Record:
    """Each rhythm lasts until the next, and the last until the end that the header or `records=` gives."""
    header = file.with_suffix(".hea")
    frequency, samples, began = read_header(header)
    changes, last, resolution = read_rhythms(file)
    rate = resolution or frequency
    starts = [tick / rate for tick, _ in changes]
    end = samples / frequency if samples else np.inf if has_records else last / rate
    if not samples and starts and end <= starts[-1]:
        raise InputError(
            f"{header.name} gives no length, so the end of its last rhythm is unknown. Pass `records=` with "
            "each record's start and end in seconds."
        )
    episodes = [
        (start, stop - start, name)
        for start, stop, (_, name) in zip(starts, [*starts[1:], end], changes, strict=False)
    ]
    study = file.resolve().parent.name
    has_end = bool(samples) or has_records
    return _Record(file.stem, file.stem, study, episodes, began, (file, header), has_end=has_end)
