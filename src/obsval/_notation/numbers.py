"""Numbers inside flags."""

import re

from obsval._errors import InputError

NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_LARGEST = 1e100


def parse_number(text: str, where: str) -> float:
    """A finite decimal number; `where` says what it is part of, for the error."""
    plain = text.strip().replace("−", "-")
    if not re.fullmatch(NUMBER, plain) or abs(float(plain)) > _LARGEST:
        raise InputError(f'"{text}" in {where} is not a number. Write it like 180 or -0.5.')
    return float(plain)


def parse_count(text: str, where: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or int(text) < 1:
        raise InputError(f'"{text}" in {where} is not a count. Give a whole number of at least 1.')
    return int(text)
