"""The sentences and tables that the text and the report of a horizon share."""

from collections.abc import Iterator

import numpy as np

from obsval._model import Action
from obsval._notation.measures import Measure
from obsval._results.comparison import SEARCHED, Comparison, Design, PlainError, ProtocolScore, Reach
from obsval._results.horizon import Band, OnHorizon
from obsval._views import wording
from obsval._views.layout import listing, plural, r2, short_listing
from obsval._views.tables import Table

LAYOUTS = {"first": "A run at one end", "middle": "A run in the middle", "spread": "Spread evenly"}
_MOST_ADVISED = 60  # readings that the advice lists in full
_MOST_TABLED = 8
_COUNTS = (1, 2, 3, 4, 5, 7, 10, 14, 21, 28, 42, 56, 90)


class HorizonWords:
    def __init__(self, result: Comparison) -> None:
        assert isinstance(result.basis, OnHorizon)
        self.result = result
        self.basis = result.basis
        self.chosen = result[result.recommended]
        self.noun = "day" if self.basis.is_calendar_day else "time step"
        self.is_daily = result.timeline.grid.size == self.basis.days
        self.reach = result.reach if isinstance(result, Design) else None

    def days(self, count: int) -> str:
        return plural(count, self.noun)

    def size(self, value: float, scale: float | None = None) -> str:
        """An error or a difference, in the first target's units."""
        return self.result.first.measure.difference(value, scale)

    def answer(self) -> list[str]:
        first = " ".join(filter(None, [self._reached(), self._advice(), self._expectation()]))
        return [first, f"{self.assumption()} {self._longer_pilot()}".strip()]

    def _advice(self) -> str:
        chosen = self.chosen
        name = "the searched protocol" if chosen.name == SEARCHED else chosen.name
        when = "at any start" if chosen.starts > 1 else f"at {self.readings(chosen, _MOST_ADVISED)}"
        advice = f"Use {name}: take {plural(len(chosen.actions), 'reading')}, {when}."
        rivals = [
            one.b if one.a == chosen.name else one.a
            for one in self.result.differences
            if chosen.name in (one.a, one.b) and not one.distinguishable
        ]
        return f"{advice} This pilot cannot tell it from {listing(rivals)}." if rivals else advice

    def _expectation(self) -> str:
        error = self.chosen.plain_error
        if error is None:
            return f"Its R² is {wording.model_value(self.chosen)}."
        low, high = (
            self.result.first.measure.number(one, error.rmse).rstrip("%") for one in (error.low, error.high)
        )
        return (
            f"As an estimate of {self.result.first.words} over {self.days(self.basis.days)}, the plain average has an "
            f"error of about {self.size(error.rmse)}, and the pilot leaves a range from {low} to {high}. The "
            f"Spearman–Brown formula, which takes {self.noun}s as independent, gives {self.size(error.spearman_brown)}."
        )

    def _goal(self, reach: Reach) -> str:
        if reach.measure == "r2":
            return f"An R² (reliability) of {reach.goal:g}"
        goal = self.size(reach.goal) if reach.measure == "rmse" else f"{100 * reach.goal:.3g}% of the mean"
        return f"A typical error (RMSE) of {goal} or less"

    def _reached(self) -> str:
        reach = self.reach
        if reach is None:
            return ""
        noun = self.noun if self.is_daily else "reading"
        # People take a number of days for a run, and this is the number at the best times.
        said = (
            f"{self._goal(reach)} takes {plural(reach.readings, f'well-placed {noun}')} at the best estimate"
        )
        if reach.surely is None:
            return f"{said}. No number that was tried meets it over the whole range."
        said += f", and {reach.surely} surely {'does' if reach.surely == 1 else 'do'}."
        if reach.surely == reach.readings:
            return said
        return (
            f"{said} The best estimate falls short about half the time, so plan on {reach.surely} if you can."
        )

    def assumption(self) -> str:
        basis = self.basis
        return (
            f"No score is held out, since the pilot covers {self.days(basis.pilot_days)} of each unit and the horizon "
            f"is {basis.days:,}. The figures assume that the pilot's patterns carry on, with no trend or season that "
            f"it does not show, and that a unit's {self.noun}s drift apart no further than different units are."
        )

    def _longer_pilot(self) -> str:
        longer = self.basis.outlook.longer_pilot
        error = self.chosen.plain_error
        if error is None or not error.low > 0:
            return ""
        if longer is None:
            return "No pilot of a practical size would halve the range."
        factor = longer.subjects // self.basis.groups
        if factor == 1:
            return f"A pilot of {self.days(longer.days)}, with as many subjects, would about halve the range."
        return (
            f"A longer pilot alone would not halve the range: that takes about {self.days(longer.days)}, with "
            f"{'twice' if factor == 2 else f'{factor} times'} as many subjects."
        )

    def source(self) -> str:
        result = self.result
        subjects = "" if result.subjects == result.units else f" of {plural(result.subjects or 0, 'subject')}"
        left_out = (
            f"; {len(result.left_out):,} left out ({result.left_out[0].reason})" if result.left_out else ""
        )
        targets = "; ".join(
            f"{one.words}, on average {one.measure.amount(one.target_mean)}" for one in result.targets
        )
        clock = " Times count from the horizon's first day, which is 0d." if self._is_clock else ""
        return (
            f"Pilot: {plural(result.units or 0, 'unit')}{subjects}, over {self.days(self.basis.pilot_days)}{left_out}. "
            f"{'Target' if len(result.targets) == 1 else 'Targets'}: {targets}.{clock}"
        )

    @property
    def _is_clock(self) -> bool:
        return self.result.timeline.axis.kind == "clock" and self.basis.is_calendar_day

    def day_labels(self, protocol: ProtocolScore) -> list[str] | None:
        """Whole days by their numbers alone; None for other readings."""
        if not self.is_daily or any(one.is_window or one.repeats > 1 for one in protocol.actions):
            return None
        grid = self.result.timeline.grid
        days = [grid.nearest(one.start) for one in protocol.actions]
        axis = self.result.timeline.axis
        return [f"{day}d" if self._is_clock else axis.label(grid.times[day]) for day in days]

    def readings(self, protocol: ProtocolScore, most: int = _MOST_TABLED) -> str:
        """A run of whole days by its ends."""
        labels = self.day_labels(protocol)
        if labels is None:
            return short_listing(protocol.labels, most)
        days = [self.result.timeline.grid.nearest(one.start) for one in protocol.actions]
        is_run = len(days) > 2 and (np.diff(days) == 1).all()
        return f"{labels[0]} to {labels[-1]}" if is_run else short_listing(tuple(labels), most)

    def protocols(self) -> Table:
        is_several = len(self.result.targets) > 1
        rows = []
        for target in self.result.targets:
            for one in target.protocols:
                name = f"{one.name}, for {target.target}" if is_several else one.name
                cells = _error_cells(one.plain_error, target.measure)
                rows.append([name, *cells, wording.model_value(one), self.readings(one)])
        predictor = "the plain average" if self.result.options.predictor == "plain" else "a fitted estimate"
        note = (
            "The error is the RMSE of the plain average of the readings. The model value is the share of the target's "
            f"variation between units that {predictor} predicts, which is its reliability. Each range covers both the "
            "pilot's sampling error and the lags that it cannot see."
        )
        if any(one.starts > 1 for one in self.result.protocols):
            note += " A template is scored over all its starting positions, and the table lists one."
        header = ["Protocol", "Error (range)", "Spearman–Brown", "Model value (range)", "Readings"]
        return Table("Protocols", header, rows, note)

    def layouts(self) -> str:
        """A run of days against spread ones: the days that the goal takes, or else the errors of the advised number."""
        outlook = self.basis.outlook
        each = "" if self.is_daily else f"Each {self.noun} is read here at all the advised times of day. "
        if self.reach is None:
            count = min(
                len({self._day_of(one) for one in self.chosen.actions}), len(outlook.independent_rmse)
            )
            first, middle, spread = (self.size(one.rmse.best[count - 1]) for one in outlook.layouts)
            return (
                f"{each}With {self.days(count)}, the error is {first} for a run at the start or the end of the horizon, "
                f"{middle} for a run in its middle, and {spread} if they are spread evenly."
                if count > 1
                else ""
            )
        scale = self.result.target_mean if self.reach.measure == "relative_rmse" else 1.0
        is_error = self.reach.measure != "r2"
        first, middle, spread = (
            self._needed(*one.fewest(self.reach.goal * scale, is_error)) for one in outlook.layouts
        )
        independent = outlook.independent_fewest(self.reach.goal * scale, is_error)
        formula = "" if independent is None else f" Spearman–Brown gives {self.days(independent)}."
        return (
            f"{each}For the plain average to meet that goal, a run at the start or the end of the horizon takes {first}, "
            f"a run in its middle {middle}, and evenly spread ones {spread}.{formula}"
        )

    def _needed(self, best: int | None, surely: int | None) -> str:
        most = len(self.basis.outlook.independent_rmse)
        if best is None:
            return f"more than {self.days(most)}"
        return f"{self.days(best)} (surely {f'over {most}' if surely is None else surely})"

    def _day_of(self, action: Action) -> int:
        grid = self.result.timeline.grid
        return grid.nearest(grid.centre(action)) * self.basis.days // grid.size

    def weekend(self) -> str:
        found = self.basis.outlook.weekend
        if found is None:
            return ""
        verdict = {
            True: "A short run should include a weekend day",
            False: "A weekend day is not needed",
            None: "The pilot does not settle whether a weekend day is needed",
        }[found.is_needed]
        said = (
            f"{verdict}: {found.days} weekdays in a row have an error of {self.size(found.rmse_without)}, and with a "
            f"Saturday in place of one it is {self.size(found.rmse_with)}."
        )
        if abs(found.difference) < found.rmse_with / 20:
            return said
        direction = "higher" if found.difference > 0 else "lower"
        return f"{said} On average, a weekend day is {direction} by {self.size(abs(found.difference))}."

    def further_tables(self) -> Iterator[Table]:
        outlook = self.basis.outlook
        counts = [one for one in _COUNTS if one <= len(outlook.independent_rmse) and one < self.basis.days]
        header = [
            f"{self.noun.capitalize()}s",
            *(LAYOUTS[one.layout] for one in outlook.layouts),
            "Spearman–Brown",
        ]
        measure = self.result.first.measure

        def error(figures: Band, at: int) -> str:
            return "{} ({} to {})".format(*(measure.number(one[at], figures.best[at]) for one in figures))

        def reliability(figures: Band, at: int) -> str:
            return "{:.2f} ({:.2f} to {:.2f})".format(*(one[at] for one in figures))

        errors = [
            [
                str(count),
                *(error(one.rmse, count - 1) for one in outlook.layouts),
                measure.number(outlook.independent_rmse[count - 1]),
            ]
            for count in counts
        ]
        yield Table(
            measure.error_title(f"The plain average's error by the number of {self.noun}s"),
            header,
            errors,
            f"Spearman–Brown's figure allows for the {self.noun}s that are read being a part of the horizon.",
        )
        reliabilities = [
            [
                str(count),
                *(reliability(one.reliability, count - 1) for one in outlook.layouts),
                f"{outlook.independent_reliability[count - 1]:.2f}",
            ]
            for count in counts
        ]
        yield Table(
            "Its reliability",
            header,
            reliabilities,
            "This is its squared correlation with the figure of the horizon.",
        )
        if self.result.differences:
            rows = [
                [f"{one.a} − {one.b}", f"{r2(one.difference)} ({r2(one.low)} to {r2(one.high)})"]
                for one in self.result.differences
                if self.chosen.name in (one.a, one.b)
            ]
            note = "These hold only as far as the assumption does."
            yield Table("Differences", ["Pair", "Difference in model value (range)"], rows, note)


def _error_cells(error: PlainError | None, measure: Measure) -> list[str]:
    if error is None:
        return ["-", "-"]
    best, low, high, independent = (
        measure.number(one, error.rmse) for one in (error.rmse, error.low, error.high, error.spearman_brown)
    )
    return [f"{measure.after(best)} ({low} to {high})", measure.after(independent)]
