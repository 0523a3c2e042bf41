"""Write a protocol in the present format, and open one of any format."""

import json
from pathlib import Path

from pydantic import ValidationError

from obsval._errors import InputError
from obsval._files import PathLike
from obsval._protocol.fitted import FittedProtocol
from obsval._protocol.saved.format_3 import Format3

FORMAT = 3
_MAX_BYTES = 1 << 30


def dumps(fitted: FittedProtocol) -> str:
    return (
        json.dumps(
            {"format": FORMAT} | Format3.of(fitted).model_dump(mode="json"), indent=1, ensure_ascii=False
        )
        + "\n"
    )


def load(path: PathLike) -> FittedProtocol:
    path = Path(path)
    fix = "Give a file that `save()` of design or compare wrote."
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is far too large to be a saved protocol. {fix}")
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot open the saved protocol {path}: {error.strerror}. {fix}") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a saved protocol: it is not JSON. {fix}") from error
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, from a later release of obsval. Upgrade obsval to open it."
        )
    try:
        if version not in (1, 2):
            return Format3.model_validate(content).build()
        # Their schemas take time to load.
        from obsval._protocol.saved.format_1 import from_format_1
        from obsval._protocol.saved.format_2 import Format2

        return Format2.model_validate(from_format_1(content) if version == 1 else content).build()
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in [".".join(map(str, first["loc"]))] if part)
        cause = where + first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path} is not a saved protocol, or is damaged ({cause}). {fix}") from error
