"""What every result can do. The views load on first use."""

import json
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from obsval._files import PathLike, write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    # Names the modules _views/<name>.py (text, as_dict, frame) and _views/pages/<name>.py (figure, page).
    _view: ClassVar[str]

    warnings: tuple[str, ...] = ()
    seed: int = 0
    _inputs: tuple[Path, ...] = field(default=())

    def __str__(self) -> str:
        return self._text() + "".join(f"\nWarning: {warning}" for warning in self.warnings)

    __repr__ = __str__

    def _text(self) -> str:
        return str(import_module(f"obsval._views.{self._view}").text(self))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = import_module(f"obsval._views.{self._view}").as_dict(self)
        return {"format": 1, **fields, "warnings": list(self.warnings)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_frame(self) -> "pd.DataFrame":
        """The main table."""
        return import_module(f"obsval._views.{self._view}").frame(self)

    def plot(self) -> "Figure":
        """The main figure."""
        return import_module(f"obsval._views.pages.{self._view}").figure(self)

    def report(self, path: PathLike, *, command: str | None = None) -> None:
        """Write a self-contained HTML page; `command` is quoted in its methods paragraph."""
        write_text(path, import_module("obsval._views.report").document(self, command), self._inputs)

    def _repr_html_(self) -> str:
        return str(import_module("obsval._views.report").fragment(self))
