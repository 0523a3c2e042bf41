"""Rhythm changes from WFDB files.

The wfdb package builds an object for every beat, which takes most of a minute for a Holter database. Only the
few words that are not plain beats need a loop, so they are read here; the tests compare with wfdb.

An annotation is a little-endian 16-bit word: a type in the top 6 bits, and in the low 10 the samples since
the one before. Type 59 is followed by a 32-bit jump (high half first), and type 63 by that many bytes of text
for the annotation before it. Types 60 to 62 set fields and take no time. A word of 0 ends the file.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from obsval._errors import InputError

_RHYTHM = 28
_SKIP = 59
_TEXT = 63
_FLOAT = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
# name[/segments] signals [frequency[/counter[(base)]] [samples [[[HH:]MM:]SS[.sss] [DD/MM/YYYY]]]]
_RECORD_LINE = re.compile(
    rf"\S+\s+\d+(?:\s+({_FLOAT})(?:/\S*)?(?:\s+(\d+)(?:\s+(\S+)(?:\s+(\S+).*)?)?)?)?(?:\s+#.*)?", re.ASCII
)
_BASE_TIME = re.compile(r"(?:(?:(\d\d?):)?(\d\d?):)?(\d\d?(?:\.\d*)?)", re.ASCII)
_RESOLUTION = re.compile(rf"## time resolution: ({_FLOAT})", re.ASCII)
_DEFAULT_FREQUENCY = 250.0


def _load(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}. Each WFDB record needs its .atr and its .hea file."
        ) from error


def read_header(file: Path) -> tuple[float, int, datetime | None]:
    """Samples per second, the number of samples (0 if not given), and when the record began."""
    lines = [line.strip() for line in _load(file).decode("latin-1").splitlines()]
    match = _RECORD_LINE.fullmatch(next((line for line in lines if line and not line.startswith("#")), ""))
    if match is None:
        raise InputError(f"{file.name} is not a WFDB header. Fetch it again.")
    began = None
    if clock := _BASE_TIME.fullmatch(match[3] or ""):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        with suppress(ValueError):
            day = datetime.strptime(match[4] or "", "%d/%m/%Y")
            began = day + timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return float(match[1] or 0) or _DEFAULT_FREQUENCY, int(match[2] or 0), began


def read_rhythms(file: Path) -> tuple[list[tuple[int, str]], int, float | None]:
    """Each change's tick and rhythm, the last annotation's tick, and ticks per second if the file says."""
    data = _load(file)
    words = np.frombuffer(data, dtype="<u2", count=len(data) // 2)
    kinds = words >> 10
    ticks = (words & 1023).astype(np.int64)
    ticks[kinds >= _SKIP] = 0
    notes: list[tuple[int, str]] = []
    resolution = None
    resume = 0
    owner = 0
    for at in np.flatnonzero((kinds >= _SKIP) | (words == 0)).tolist():
        if at < resume:
            continue
        owner = at - 1 if at > resume else owner
        kind, size = divmod(int(words[at]), 1024)
        if kind == 0:
            times = np.cumsum(ticks[: at + 1])
            return [(int(times[place]), name) for place, name in notes], int(times[-1]), resolution
        resume = at + 1 + (2 if kind == _SKIP else (size + 1) // 2 if kind == _TEXT else 0)
        payload = data[2 * at + 2 : 2 * resume]
        ticks[at:resume] = 0
        if kind == _SKIP:
            ticks[at] = int.from_bytes(payload[2:] + payload[:2], "little", signed=True)
        elif kind == _TEXT:
            text = payload[:size].decode("latin-1").partition("\0")[0].strip()
            if kinds[owner] == _RHYTHM and text.startswith("("):
                notes.append((owner, text[1:]))
            elif match := _RESOLUTION.match(text):
                resolution = float(match[1])
    raise InputError(f"{file.name} is cut short, or is not a WFDB annotation file. Fetch it again.")
