"""The sampling sheet: one page for whoever takes the readings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from obsval._model import Action, State
from obsval._notation.protocols import rounded
from obsval._notation.times import duration_seconds
from obsval._protocol.as_taken import why_not
from obsval._protocol.fitted import FittedProtocol
from obsval._results.comparison import Comparison, TargetScores
from obsval._results.fieldwork import LOST_PRECISION, Allowance
from obsval._results.pacing import Pacing
from obsval._views import equation, wording
from obsval._views.drawing import shorten
from obsval._views.elapsed import spoken
from obsval._views.layout import listing, plural
from obsval._views.pacing import instruction
from obsval._views.page import Sheet

# What fits on a page of Letter, which is shorter than A4.
_ROWS = 24
_MOST_BOXES = 6  # for values, across the page
_MOST_BLOCKS = 3  # of rows, side by side
_MOST_TERMS = 14
_MOST_EQUATIONS = 3
_MOST_COVARIATES = 3
_DAY = 86400


def sheet(result: Comparison, labels: Sequence[str] | None = None, over: str = "") -> Sheet:
    """`labels` replace the usual words for the readings' times, and `over` follows those for the targets."""
    pace = result[result.recommended].pace
    words = _SheetWords(result) if pace is None else _PacedSheetWords(result, pace)
    return words.sheet(labels, over)


class _SheetWords:
    def __init__(self, result: Comparison) -> None:
        self.result = result
        self.chosen = result[result.recommended]
        self.is_movable = self.chosen.starts > 1
        self.fitted = result.basis.fitted if self.is_movable else result.fitted
        self.actions = self.chosen.actions if self.is_movable else self.fitted.protocol.actions
        self.timeline = result.timeline
        self.grid = result.timeline.grid
        self.layout = self.fitted.setup.layout
        self.known = self.fitted.setup.known_units
        self.is_timed = self.grid.size > 1
        self.has_stretches = any(one.is_window or self.grid.binned for one in self.actions)
        # Plain numbers in a known unit count from some event, and are spelled out where that unit is short.
        axis = self.timeline.axis
        self.unit_seconds = axis.unit_seconds or duration_seconds(self.known.time) or 0.0
        self.is_elapsed = axis.kind == "number" and self.is_timed and self.unit_seconds > 0
        self.step_seconds = self.unit_seconds * np.diff(self.grid.times).min(initial=self.grid.length)
        self.is_daily = self.step_seconds >= _DAY - 1 and (axis.kind == "clock" or self.unit_seconds >= _DAY)
        self.is_spoken = self.is_elapsed and not self.is_daily and self.step_seconds >= 1

    def sheet(self, labels: Sequence[str] | None, over: str) -> Sheet:
        boxes = self._boxes()
        blocks = min(math.ceil(len(self.actions) / _ROWS), _MOST_BLOCKS, max(_MOST_BOXES // len(boxes), 1))
        columns = self._columns(labels, is_narrow=blocks > 1)
        rows = [list(row) for row in zip(*columns.values(), strict=True)][: blocks * _ROWS]
        height = math.ceil(len(rows) / blocks)
        each = [] if self.is_movable else equation.by_target(self.fitted)
        terms = [equation.terms(one, self._label) for one in each]
        shown = _fitting(terms)
        return Sheet(
            aim=f"{self._what()}, to estimate {shorten(wording.targets_words(self.result), 160)}{over}.",
            fields=["Subject or site", "Date", "Taken by", *self._time_zero(), *self._covariates()],
            instructions=" ".join(self._instructions(len(rows), is_narrow=blocks > 1)),
            header=list(columns),
            boxes=boxes,
            blocks=[rows[first : first + height] for first in range(0, len(rows), height)],
            equations=[(terms[at], self._answer(self.result.targets[at])) for at in shown],
            notes=" ".join(filter(None, [*self._about_equations(each, terms, shown), *self._about_errors()])),
        )

    def _label(self, action: Action) -> str:
        if not self.is_spoken:
            return self.timeline.label(action)
        ends = [action.start] if action.end is None else [action.start, action.end]
        when = " to ".join(spoken(end * self.unit_seconds, self.step_seconds >= 30) for end in ends)
        return f"{action.place}@{when}" if action.place else when

    def _time_zero(self) -> list[str]:
        if self.layout.since:
            return [f"Time 0 ({shorten(self.layout.since, 24)})"]
        return ["Time 0 (such as the dose)"] if self.is_elapsed and not self.is_movable else []

    @property
    def _signal(self) -> str:
        """The name of a lone signal or of the places' one, if it has any."""
        pilot = self.result.basis.overview
        name = self.layout.value or (pilot.cohort.signal if pilot else "")
        return "" if name == "value" or self.grid.channels.signals[1:] else shorten(name, 28)

    def _what(self) -> str:
        return (
            f"Readings of {self._signal}" if self._signal and not self.grid.channels.signals else "Readings"
        )

    def _covariates(self) -> list[str]:
        names = [shorten(one.name, 24) for one in self.fitted.covariates]
        return names if len(names) <= _MOST_COVARIATES else [shorten(", ".join(names), 60)]

    def _columns(self, labels: Sequence[str] | None, is_narrow: bool) -> dict[str, Sequence[str]]:
        """What is printed for each reading, by its title."""
        columns: dict[str, Sequence[str]] = {"No.": [str(at + 1) for at in range(len(self.actions))]}
        if self.grid.channels.places:
            columns["Place"] = [shorten(one.place or "", 14 if is_narrow else 28) for one in self.actions]
        if self.is_timed:
            unit = self.known.time if self.timeline.axis.kind == "number" and not self.is_spoken else ""
            unit = "month-day" if self.timeline.axis.calendar == "year" else unit
            columns[f"When ({unit})" if unit else "When"] = labels or [
                self._label(replace(one, place=None, repeats=1)) for one in self.actions
            ]
        if any(one.repeats > 1 for one in self.actions):
            columns["Repeats"] = [str(one.repeats) for one in self.actions]
        if (allowance := self.result.allowance) is not None and not is_narrow:
            columns["Allowed"] = list(map(self._allowed, self.actions, allowance.earlier, allowance.later))
        return columns

    def _allowed(self, action: Action, earlier: float, later: float) -> str:
        axis = self.timeline.axis
        if not earlier and not later:
            is_fine = self.step_seconds < 60
            return "on the day" if self.is_daily else "on time" if is_fine else "to the minute"
        if axis.kind == "clock" and not self.has_stretches and (axis.calendar or self.grid.length <= 24):
            return f"{axis.label(action.start - earlier)} to {axis.label(action.start + later)}"
        return self._early_or_late(earlier, later)

    def _early_or_late(self, earlier: float, later: float) -> str:
        sides = [(earlier, "early"), (later, "late")]
        return "up to " + " or ".join(f"{self._duration(by)} {side}" for by, side in sides if by)

    def _duration(self, length: float) -> str:
        axis = self.timeline.axis
        return spoken(length * self.unit_seconds) if self.unit_seconds else axis.duration_label(length)

    def _boxes(self) -> list[str]:
        """The titles of the columns to fill in."""
        times = ["Actual date" if self.is_daily else "Actual time"] if self.is_timed else []
        if self.layout.reading == "record":
            return ["Actual start", "Actual end"]
        if self.has_stretches and self.is_timed:
            times = ["Actual start", "Actual end"]
        signals: list[str | None] = [*self.grid.channels.signals] or [None]
        if len(signals) > _MOST_BOXES:
            return [*times, f"The {len(signals)} values"]
        return times + list(map(self._value_title, signals))

    def _value_title(self, channel: str | None) -> str:
        name = shorten(channel or self._signal or "Value", 28)
        unit = self.known.signals.get(channel, "")
        return f"{name} ({unit})" if unit and unit not in name else name

    def _instructions(self, listed: int, is_narrow: bool) -> Iterator[str]:
        if wording.is_unreliable(self.result):
            yield "Do not rely on these readings yet: the pilot does not show that they predict the target."
        yield from self._what_to_take(listed)
        if self.is_movable:
            yield "They may start at any time, if their spacing stays as it is here."
        if self.layout.reading == "record":
            yield "Keep all that the device records in each stretch."
        elif self.has_stretches and self.is_timed:
            yield "For a stretch of time, write down the average over it."
        if any(one.repeats > 1 for one in self.actions):
            yield "Where a reading is repeated, write down the average of the repeats."
        if self.timeline.axis.kind == "relative":
            yield "A time is a share of the record's length, from 0 at its start to 1 at its end."
        elif self.layout.since:
            yield f"Times count from {shorten(self.layout.since)}."
        elif self._time_zero():
            yield "Times count from time 0."
        if alongside := self.grid.channels.alongside:
            yield f"Record {shorten(listing(alongside), 60)} throughout as well."
        if (allowance := self.result.allowance) is not None:
            yield from self._punctuality(allowance, is_narrow)

    def _what_to_take(self, listed: int) -> Iterator[str]:
        count = len(self.actions)
        yield f"Take {plural(count, 'reading')}" + (
            ", and write down when each was really taken." if self.is_timed else "."
        )
        if listed < count:
            yield f"This page has room for the first {listed}, and `to_dict()` lists all."

    def _punctuality(self, allowance: Allowance, is_narrow: bool) -> Iterator[str]:
        lost = f"{LOST_PRECISION:.0%} of the precision"
        if not any(allowance.earlier + allowance.later):
            when = "days" if self.is_daily else "times"
            yield f"Keep to the {when}, since no range around them was found that loses less than {lost}."
            if not self.has_stretches and not any(why_not(one.estimate) for one in self.fitted.targets):
                yield "If you miss one, take it as soon as you can, and run predict with `as_taken=True`."
            return
        if is_narrow:
            # Readings that have less room lie beside another, or at an end of the period.
            most = self._early_or_late(max(allowance.earlier), max(allowance.later))
            yield (
                f"A reading may be {most}, if it stays inside the period, within any limits on the times, and less "
                "than halfway to the next."
            )
        growth = (1 - LOST_PRECISION) ** -0.5 - 1
        proviso = (
            ""
            if allowance.is_replayed
            else " That is under the model, if the estimate uses the actual times."
        )
        yield (
            f"Readings that fall anywhere in their ranges lose about {lost} at most, which makes the error "
            f"{growth:.0%} larger.{proviso}"
        )

    def _answer(self, target: TargetScores) -> str:
        """The label of the box for an equation's result."""
        name = f"Estimate of {shorten(target.target, 28)}" if self.result.targets[1:] else "Estimate"
        return f"{name}, as a share from 0 to 1" if target.is_share else target.measure.title(name)

    def _about_equations(
        self, each: Sequence[FittedProtocol], terms: Sequence[Sequence[str]], shown: Sequence[int]
    ) -> Iterator[str]:
        """Every target has its equation on the page, or a word on how else to get its estimate."""
        for at in shown:
            if isinstance(state := each[at].first.target.g, State):
                which = f"For {self._named([at])}" if each[1:] else "In the equation"
                yield f"{which}, a reading is 1 in {shorten(' or '.join(state.states))} and 0 otherwise."
            yield equation.limit(each[at])
        if shown:
            if any(one.levels for one in self.fitted.covariates):
                yield "A term in square brackets is 1 where it is true and 0 otherwise."
            yield f"If a reading is missed, use obsval predict in place of the equation{'s' if len(shown) > 1 else ''}."
        if long := [at for at, own in enumerate(terms) if own and at not in shown]:
            yield f"The equation for {self._named(long)} does not fit this page, and stands earlier in the report."
        if none := [at for at, own in enumerate(terms) if not own]:
            which = (
                f" for {self._named(none)}" if any(terms) else (" for any of the targets" if each[1:] else "")
            )
            yield f"There is no short equation{which}. For the estimate, give these readings to obsval predict."
        if self.is_spoken and each:
            yield f"In a file for obsval predict, write the times as numbers in {self.known.time}."

    def _named(self, numbers: Sequence[int]) -> str:
        return shorten(listing([shorten(self.result.targets[at].target, 40) for at in numbers]), 120)

    def _about_errors(self) -> Iterator[str]:
        if self.result.saved_equation is not None:
            return  # the figures below are of the recommended protocol, which may be another
        targets = self.result.targets
        yield wording.plain_bias(targets[0], self._named([0]) if targets[1:] else "")
        sizes = [
            wording.error_size(one.expected, one) + (f" for {self._named([at])}" if targets[1:] else "")
            for at, one in enumerate(targets[:_MOST_EQUATIONS])
            if one.expected is not None and one.expected.decision is None
        ]
        if sizes:
            yield f"Expect the estimate to have an error (RMSE) of about {listing(sizes)}."


def _fitting(equations: Sequence[Sequence[str]]) -> list[int]:
    """Those of the equations, by their terms, for which the page has room."""
    shown: list[int] = []
    for at in (at for at, own in enumerate(equations) if own):
        terms = [term for one in (*shown, at) for term in equations[one]]
        if len(terms) <= _MOST_TERMS and sum(map(len, terms)) <= 40 * _MOST_TERMS:
            shown.append(at)
    return shown[:_MOST_EQUATIONS]


class _PacedSheetWords(_SheetWords):
    """A row for each reading of the pilot's busiest unit, with the sum at which it falls due."""

    def __init__(self, result: Comparison, pace: Pacing) -> None:
        super().__init__(result)
        self.pace = pace
        self.actions = self.actions * max(pace.most, 1)

    def _columns(self, labels: Sequence[str] | None, is_narrow: bool) -> dict[str, Sequence[str]]:
        numbers = range(1, len(self.actions) + 1)
        sums = [rounded((number - 0.5) * self.pace.every) for number in numbers]
        name = shorten(self.pace.signal, 14)
        unit = self.known.signals.get(self.pace.signal, "")
        title = f"Sum of {name}" if unit in name else f"Sum of {name} ({unit})"
        return {"No.": list(map(str, numbers)), title: sums}

    def _what_to_take(self, listed: int) -> Iterator[str]:
        yield instruction(self.pace, self.timeline, self.known)
        yield "Write down when each was taken, and go on in the same way if the rows run out."
