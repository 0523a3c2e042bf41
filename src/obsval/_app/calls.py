"""From what the page holds to a call of a public function, and to the command and the Python that make the same call."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any, Literal

import attrs
from pydantic import BaseModel, ConfigDict

from obsval import InputError
from obsval._app.controls import CONTROLS, FILES, REQUESTS, Control
from obsval._app.uploads import Upload, Uploads

Typed = str | bool | list[str]

# Where the library takes a protocol, it would also take a saved file's path.
_PROTOCOLS = ("protocols", "alternatives", "realised", "slide", "candidates")
_NOTATION = re.compile(r"[a-z]{2,}:(?!.*\.\.[/\\]).*(?<!\.json)", re.IGNORECASE)
_WIDTH = 84


class Asked(BaseModel):
    """A request of the page. `files` holds the keys of uploads, by the argument that each is for."""

    model_config = ConfigDict(extra="forbid")

    task: str
    lane: Literal["read", "live", "score", "long"] = "read"
    files: dict[str, str] = {}
    options: dict[str, Typed] = {}
    details: dict[str, Typed] = {}  # what the task needs besides the library's options


@dataclass(frozen=True)
class Question:
    task: str
    lane: str
    files: dict[str, Upload]
    options: dict[str, Any]
    details: dict[str, Any]

    @classmethod
    def of(cls, asked: Asked, uploads: Uploads) -> "Question":
        files = {name: uploads[key] for name, key in asked.files.items()}
        options = {name: _value(name, typed) for name, typed in sorted(asked.options.items())}
        options = {name: value for name, value in options.items() if value is not None}
        return cls(asked.task, asked.lane, files, options, asked.details)

    @property
    def subject(self) -> str:
        """The same for all questions of one prepared study."""
        return repr(self.call("prepare"))

    def call(self, function: str) -> "Call":
        """With the files and options that this function takes."""
        fields = attrs.fields_dict(REQUESTS[function])
        files = {name: self.files[name] for name in fields if name in self.files and name in FILES[function]}
        options = {name: self.options[name] for name in CONTROLS if name in self.options and name in fields}
        return Call(
            function,
            tuple(files.pop(name) for name in FILES[function] if name in files and not fields[name].kw_only),
            files | {name: value for name, value in options.items() if name not in FILES[function]},
        )

    def without_paths(self, text: str) -> str:
        """With each file under the name that the user knows."""
        for upload in self.files.values():
            text = text.replace(upload.prefix, "")
        return text


def _value(name: str, typed: Typed) -> Any:
    """As the function takes it, or None where nothing was typed."""
    control = CONTROLS.get(name)
    if control is None or control.kind == "file":
        raise InputError(f"The page cannot set {name}.")
    if control.kind == "switch":
        return typed is True or None
    lines = typed if isinstance(typed, list) else str(typed).splitlines()
    lines = [line.strip() for line in lines if line.strip()]
    if name in _PROTOCOLS:
        for line in lines:
            check_notation(line, name)
    if not lines:
        return None
    if control.is_list:
        return lines
    return _number(control, lines[0]) if control.kind in ("whole", "number") else " ".join(lines)


def check_notation(protocol: str, option: str = "protocols") -> None:
    if not _NOTATION.fullmatch(protocol):
        raise InputError(f'"{protocol}" is not a protocol. Write `{option}=` like even:4 or at:08:00,13:00.')


def _number(control: Control, text: str) -> float:
    try:
        return int(text) if control.kind == "whole" else float(text)
    except ValueError:
        wanted = "a whole number" if control.kind == "whole" else "a number, such as 2.5"
        raise InputError(f'`{control.name}=` must be {wanted}, not "{text}".') from None


@dataclass(frozen=True)
class Call:
    """The page's numbers, its command and its Python all come from this one record, so they cannot differ."""

    function: str
    positional: tuple[Upload, ...]
    keywords: dict[str, Any] = field(hash=False)

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def paths(self) -> list[Any]:
        return [upload.path for upload in self.positional]

    @property
    def arguments(self) -> dict[str, Any]:
        return {name: one.path if isinstance(one, Upload) else one for name, one in self.keywords.items()}

    def command(self, **outputs: str) -> str:
        """For a POSIX shell, with each flag on the line of its value."""
        names = [f"./{one.name}" if one.name.startswith("-") else one.name for one in self.positional]
        parts = [shlex.join(["obsval", self.function.replace("_", "-"), *names])]
        for name, value in self._shown().items():
            parts += [
                _flag(CONTROLS[name].flag, one) for one in (value if isinstance(value, list) else [value])
            ]
        parts += [_flag(f"--{name}", path) for name, path in outputs.items()]
        lines = [parts[0]]
        for part in parts[1:]:
            if len(lines[-1]) + len(part) < _WIDTH:
                lines[-1] += f" {part}"
            else:
                lines.append(f"  {part}")
        return " \\\n".join(lines)

    def python(self, *statements: str) -> str:
        arguments = [repr(one.name) for one in self.positional]
        arguments += [f"{name}={value!r}" for name, value in self._shown().items()]
        call = "".join(f"    {argument},\n" for argument in arguments)
        return "\n".join(
            ["import obsval", "", f"result = obsval.{self.function}(\n{call})", "print(result)", *statements]
        )

    def _shown(self) -> dict[str, Any]:
        return {name: one.name if isinstance(one, Upload) else one for name, one in self.keywords.items()}


def _flag(flag: str, value: Any) -> str:
    if value is True:
        return flag
    return f"{flag}{'=' if str(value).startswith('-') else ' '}{shlex.quote(str(value))}"
