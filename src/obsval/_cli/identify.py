"""`obsval identify`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from obsval._cli.analysis import keywords
from obsval._cli.output import Output
from obsval._cli.source import SourceFlags


def identify(
    source: Path | None = None,
    /,
    *,
    target: str,
    alternative: Annotated[list[str], Parameter(json_list=False)],
    realised: Annotated[str | None, Parameter(alias="--realized")] = None,
    assume: str = "nothing",
    noise: float | None = None,
    pilot_noise: float | None = None,
    ladder: bool = False,
    extra_reading: bool = False,
    flags: SourceFlags | None = None,
    output: Output | None = None,
) -> None:
    """Say whether the data at hand determine a protocol's value, and what range they leave.

    Parameters
    ----------
    source
        A sparse table (with --outcome, --horizon and --grid) or a dense pilot. Leave it out for a model.
    target
        What is to be estimated for each unit, such as mean or above:180.
    alternative
        A protocol that was never run, such as even:4. Repeatable.
    realised
        The protocol that gave the data. A sparse table's is its own times.
    assume
        nothing, equal-variance, stationary, decreasing or convex.
    noise
        A future reading's error variance, in squared data units (default: the pilot's).
    pilot_noise
        The known error variance of the readings at hand (default 0).
    ladder
        Also give the range under each assumption.
    extra_reading
        Also find the one extra reading that narrows the range most.
    """
    from obsval._studies.identify.study import identify as study

    output = output or Output()
    result = study(
        source,
        target=target,
        alternatives=alternative,
        realised=realised,
        assume=assume,
        noise=noise,
        pilot_noise=pilot_noise,
        ladder=ladder,
        extra_reading=extra_reading,
        seed=output.seed,
        jobs=output.jobs,
        **keywords(flags or SourceFlags()),
    )
    output.show(result)
