"""Lengths of time as they are said on a ward."""

_PARTS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_ROUNDING = 2  # seconds: a time written to a thousandth of an hour, as 0.583 is, misses its minute by less


def spoken(seconds: float, is_rounded: bool = False) -> str:
    """Such as "2 h 15 min". If it `is_rounded`, a time very near a whole minute is that minute."""
    minute = 60 * round(seconds / 60)
    seconds = minute if is_rounded and abs(seconds - minute) <= _ROUNDING else seconds
    if abs(seconds - round(seconds)) > 1e-3 and abs(seconds) < 60:
        return f"{seconds:.4g} s"
    left = abs(round(seconds))
    is_days = (left % 86400 == 0 and left > 86400) or left > 3 * 86400  # people say 24 h and 36 h
    parts = []
    for name, size in _PARTS if is_days else _PARTS[1:]:
        count, left = divmod(left, size)
        parts += [f"{count} {name}"] if count > 0 else []
    return ("−" if seconds < 0 else "") + " ".join(parts) if parts else "0 min"
