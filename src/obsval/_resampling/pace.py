"""Say early that work will be long, and how to avoid it."""

import logging
import time
from dataclasses import dataclass, field
from typing import ClassVar

LONG = 60.0  # seconds
_WATCHED = 2.0  # seconds of work that show its pace


@dataclass
class Pace:
    """Forecasts some work from the share of it that is done. The whole analysis is `repeats` such works."""

    work: str
    way_out: str
    repeats: float = 1.0
    _first: tuple[float, float] | None = field(default=None, init=False)
    _is_said: bool = field(default=False, init=False)
    # Work within work that was announced is not announced again.
    quiet_until: ClassVar[float] = 0.0

    def at(self, share: float) -> None:
        now = time.monotonic()
        self._first = since, before = self._first or (now, share)
        if now - since >= _WATCHED and share > before:
            self.foresee((now - since) / (share - before) * (self.repeats - share))

    def foresee(self, seconds: float) -> None:
        if seconds > LONG and not self._is_said and time.monotonic() >= Pace.quiet_until:
            self._is_said = True
            Pace.quiet_until = time.monotonic() + seconds
            logging.getLogger("obsval").warning(
                "%s may take %s at this pace. %s", self.work, _duration(seconds), self.way_out
            )


def _duration(seconds: float) -> str:
    if seconds > 2 * 86400:
        return "days"
    return f"{seconds / 3600:.0f} hours" if seconds > 7200 else f"{-(-seconds // 60):.0f} minutes"
