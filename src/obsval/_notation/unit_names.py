"""The signals' units of measure, as users state them and as headers give them. They are labels, and convert nothing."""

import re
import unicodedata

from attrs import evolve

from obsval._errors import InputError
from obsval._model import Channels
from obsval._model.dimensions import KnownUnits
from obsval._model.names import find_name
from obsval._notation.protocols import Timeline
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout

_BRACKETS = re.compile(r"\S\s*(?:\(([^()]+)\)|\[([^\[\]]+)\])\s*$")
# Brackets also hold remarks, as in "Glucose (fasting)" and "CO(GT)". Only these symbols make their text a unit.
_SYMBOL = re.compile(
    r"[pnuµμmcdhkMG]?(?:g|m|l|L|mol|Pa|W|Wh|J|Hz|Eq|IU|bar|VA|var)|[nuµμmk][sVAUS]|[uµμ]E|U"
    r"|%|‰|°[CF]?|deg[CF]|K|V|mmHg|cmH2O|bpm|rpm|pp[mbt]v?|dB[AC]?|lu?x|k?cal|NTU|FNU|PSU|psi|cfs|mph|kph|kt|knots"
    r"|ft|lbs?|mi|h|hours|minutes|seconds|days|steps|counts|beats|breaths|vehicles"
)
_TIME_UNITS = {0.001: "ms", 1.0: "s", 60.0: "min", 3600.0: "h", 86400.0: "d", 604800.0: "weeks"}
_TIME_NAMES = re.compile(
    r"ms|s|sec|seconds|min|minutes|h|hrs?|hours|d|days?|weeks?|months?|years?", re.IGNORECASE
)
_LONGEST = 40  # characters


def in_header(header: str | None) -> str:
    """The unit in the brackets at a header's end, or an empty text."""
    inside = _bracketed(header)
    parts = re.split(r"\s*/\s*|\s+per\s+", inside)
    # Before a slash may stand anything that is counted, and after the symbol a power or what is measured: mg N/L.
    symbols = [re.sub(r"(?:[ ·*].*|\^?[-⁻]?[123¹²³])$", "", part) for part in parts]
    is_rate = len(parts) > 1 and symbols[-1] in ("s", "min", "d", "day", "hr", "hour")
    return inside if len(inside) <= _LONGEST and (is_rate or any(map(_SYMBOL.fullmatch, symbols))) else ""


def _bracketed(header: str | None) -> str:
    found = _BRACKETS.search(header or "")
    return (found[1] or found[2]).strip() if found else ""


def signal_units(layout: Layout, channels: Channels, signal: str | None = None) -> dict[str | None, str]:
    """Each channel's unit. None is the key of a lone signal, whose header is `signal`, and of the mean over places."""
    units = _from_headers(signal or layout.value, channels)
    names = (*channels.signals, *channels.alongside)
    shared = [*channels.places, None] if len(channels.signals) < 2 else []
    for name, _, unit in sorted(entry.rpartition("=") for entry in layout.measured_in):
        if (found := find_name(name, names)) is not None:
            named: list[str | None] = [found, *(shared if found in channels.signals else ())]
        elif not name.strip() or any(find_name(name, [own]) for own in (signal, layout.value) if own):
            named = [*channels.signals, *shared]
        else:
            continue  # new units may name their column otherwise
        units |= dict.fromkeys(named, unit.strip())
    return units


def target_unit(layout: Layout, channels: Channels) -> str:
    """What `measured_in='target=t'` states, unless a signal has that name."""
    if find_name("target", [layout.value or "", *channels.names]):
        return ""
    entries = (entry.rpartition("=") for entry in layout.measured_in)
    return next((unit.strip() for name, _, unit in entries if find_name(name, ["target"])), "")


def _from_headers(header: str | None, channels: Channels) -> dict[str | None, str]:
    units: dict[str | None, str] = {name: in_header(name) for name in channels.names}
    if len(channels.signals) > 1:
        return units
    shared = {units[name] for name in channels.readable}
    unit = in_header(header) or (shared.pop() if len(shared) == 1 else "")
    return units | dict.fromkeys((*channels.readable, None), unit)


def check_stated(layout: Layout, channels: Channels, signal: str) -> None:
    known = [*(channels.signals or [layout.value or signal]), *channels.alongside]
    for name, _, unit in (entry.rpartition("=") for entry in layout.measured_in):
        if name and find_name(name, [*known, "target"]) is None:
            raise InputError(
                f'`measured_in=` names "{name}", which is no signal. Choose among {", ".join(known)} and target.'
            )
        if len(unit) > _LONGEST:
            raise InputError(f"`measured_in=` takes a unit of at most {_LONGEST} characters, such as mg/dL.")
    if sum("=" not in entry for entry in layout.measured_in) > 1 or any(
        one.count("=") > 1 for one in layout.measured_in
    ):
        raise InputError(f"Pass `measured_in=` once for each signal, with its name, as in {known[0]}=mg/dL.")


def with_header_unit(layout: Layout, channels: Channels, signal: str, notes: list[str]) -> Layout:
    """With the unit of a lone signal stated, since a saved protocol may not keep the header that gave it."""
    header = layout.value if channels else signal
    labelled = signal_units(layout, channels, header)
    for ours, theirs in _conflicts(labelled, _from_headers(header, channels)):
        notes.append(
            f"A header says that its readings are in {theirs}, but they are taken to be in {ours}. Nothing is "
            "converted, so check that these are the same unit."
        )
    if not labelled.get(None) or any("=" not in entry for entry in layout.measured_in):
        return layout
    return evolve(layout, measured_in=(*layout.measured_in, labelled[None]))


def check_same_units(saved: Layout, typed: Layout, channels: Channels) -> None:
    """Refuse new units that are said to be in another unit of measure than the pilot."""
    new = evolve(saved, measured_in=typed.measured_in or saved.measured_in)
    for ours, theirs in _conflicts(signal_units(saved, channels), signal_units(new, channels)):
        raise InputError(
            f"The protocol is for readings in {ours}, not in {theirs}. Nothing is converted, so give the readings in "
            f"{ours}, and leave out `measured_in=`."
        )


def _conflicts(ours: dict[str | None, str], theirs: dict[str | None, str]) -> list[tuple[str, str]]:
    """The pairs that differ by more than their spelling, in which ug/m3 and µg/m³ do."""

    def plain(unit: str) -> str:
        return re.sub(r"[\s^]", "", unicodedata.normalize("NFKC", unit).replace("μ", "u").replace("l", "L"))

    pairs = dict.fromkeys((ours[name], theirs.get(name, "")) for name in ours)
    return [(first, second) for first, second in pairs if first and second and plain(first) != plain(second)]


def time_unit(axis: TimeAxis) -> str:
    """What one on the axis lasts; empty where that is not known."""
    if axis.kind == "relative" or axis.unit_seconds is None:
        return ""
    return _TIME_UNITS.get(axis.unit_seconds) or axis.duration_label(1)


def known_units(layout: Layout, timeline: Timeline) -> KnownUnits:
    time = time_unit(timeline.axis)
    if not time and timeline.axis.kind == "number" and _TIME_NAMES.fullmatch(_bracketed(layout.time)):
        time = _bracketed(layout.time)
    return KnownUnits(
        signal_units(layout, timeline.grid.channels), time, target_unit(layout, timeline.grid.channels)
    )
