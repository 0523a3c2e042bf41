"""Names come from the user's files, and a terminal obeys the control characters in them."""

import re

# All but the line feed; and the marks that reverse the direction of text.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""The text with each control character spelled out, as in \x1b."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
