"""The one error that bad input raises, and how messages name options.

A message names an option as Python does, in backticks: `min_gap=`, `period='day'` or `relative=True`.
The command line turns those into its flags with `with_flags`.
"""

import ast
import re
import shlex
from contextlib import suppress

_OPTION = re.compile(r"`([a-z_]+)(?:=([^`]*)|\(\))`")
_FLAGS = {"protocols": "protocol", "to_dict": "json", "to_csv": "csv"}


class InputError(ValueError):
    """Input that obsval cannot use. The message names the cause and the fix."""


def with_flags(message: str) -> str:
    """The message with `min_gap='2h'` as --min-gap 2h."""

    def as_flag(match: re.Match[str]) -> str:
        flag = "--" + _FLAGS.get(match[1], match[1]).replace("_", "-")
        value = match[2]
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(value) if value and value[0] in "'\"" else value
        return flag if not match[2] or value == "True" else f"{flag} {shlex.quote(str(value))}"

    return _OPTION.sub(as_flag, message)
