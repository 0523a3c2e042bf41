"""What every result can do. The views load on first use."""

import json
from dataclasses import dataclass
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from obsval._errors import with_flags
from obsval._files import PathLike, write_text
from obsval._printable import printable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


Value = TypeVar("Value")


class Of(Generic[Value]):
    """An attribute that is the one of the same name in the owner's `part`."""

    def __init__(self, part: str) -> None:
        self._part = part

    def __set_name__(self, owner: type, name: str) -> None:
        self._read = attrgetter(f"{self._part}.{name}")

    def __get__(self, instance: object, owner: type) -> Value:
        return cast(Value, self if instance is None else self._read(instance))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """What every result has. Results cannot be changed. `print` gives the text, and a notebook shows the page.

    Attributes
    ----------
    format
        The version of the JSON, which is 1. It is not an attribute.
    notes, seed
        In Python only: the warnings with options spelt as keywords, and the seed.
    """

    # Names the modules _views/<name>.py (text, as_dict, frame) and _views/pages/<name>.py (figure, page).
    view: ClassVar[str]

    notes: tuple[str, ...] = ()  # the warnings, naming options as Python does
    seed: int = 0
    inputs: tuple[Path, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings, as in the JSON, which names options by their flags."""
        return tuple(map(with_flags, self.notes))

    @property
    def _text_view(self) -> Any:
        return import_module(f"obsval._views.{self.view}")

    def __str__(self) -> str:
        return self._with_warnings(self._text_view.text(self))

    def _with_warnings(self, text: str) -> str:
        return printable(text + "".join(f"\nWarning: {note}" for note in self.notes))

    __repr__ = __str__

    def to_dict(self) -> dict[str, Any]:
        """What the command prints as JSON."""
        fields = self._text_view.as_dict(self)
        return {"format": 1, **fields, "warnings": list(self.warnings)}

    def to_json(self) -> str:
        """The same as text."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_frame(self) -> "pd.DataFrame":
        """The main table."""
        return self._text_view.frame(self)

    def plot(self) -> "Figure":
        """The main figure."""
        return import_module(f"obsval._views.pages.{self.view}").figure(self)

    def report(self, path: PathLike, *, command: str | None = None) -> None:
        """Write a self-contained HTML page; `command` is quoted in its methods paragraph.

        The same result gives the same bytes, with the same versions of obsval and Matplotlib. A report draws the 16 best
        protocols, and lists the first 20 warnings, 30 units that were left out and 1,000 predictions.
        """
        write_text(path, import_module("obsval._views.report").document(self, command), self.inputs)

    def _repr_html_(self) -> str:
        return str(import_module("obsval._views.report").fragment(self))
