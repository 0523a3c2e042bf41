"""What `compare` adds for a published equation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EquationScore:
    """Its other scores are those of the protocol of this `name`, and `refit` names the fitted one at the same times."""

    name: str
    refit: str
    bias_interval: tuple[float, float]
    relative_bias_interval: tuple[float, float] | None  # where the target is always above 0
    refit_gain_interval: (
        tuple[float, float] | None
    )  # of Scorer.relative_difference, where errors are relative
