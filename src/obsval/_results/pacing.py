"""What a result says of a paced protocol."""

from dataclasses import dataclass, field

from obsval._model import Floats, Indices


@dataclass(frozen=True, eq=False)
class Pacing:
    """A reading is due each time the sum of the `signal`'s samples has grown by `every`, and first at half of that.

    Pilot units have from `fewest` to `most` readings. One waits until `gap` after the last, and past `barred` times.
    """

    signal: str
    every: float
    fewest: int
    most: int
    average: float
    gap: float
    if_whole: tuple[
        int, int, float
    ]  # `fewest`, `most` and `average` with a line across each gap in the signal
    barred: tuple[int, ...] = field(repr=False)  # times of the grid, by their indices
    example: str = field(repr=False)  # a unit of the pilot
    example_values: Floats = field(repr=False)  # (p,), of the signal in that unit
    example_readings: Indices = field(repr=False)
