from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from obsval._cli.analysis import FitFlags, TargetFlag, keywords
from obsval._cli.output import Output
from obsval._cli.source import SourceFlags


def pilot_size(
    source: Annotated[Path | None, Parameter(help="The pilot so far: a file or a folder.")] = None,
    /,
    *,
    target: TargetFlag,
    readings: Annotated[int, Parameter(help="How many readings the protocols have.")],
    resolution: Annotated[float, Parameter(help="The gap in R² that the pilot should detect, such as 0.05.")],
    allow: Annotated[
        list[str] | None, Parameter(allow_leading_hyphen=True, help="When readings may be taken. Repeatable.")
    ] = None,
    reading: SourceFlags = SourceFlags(),
    fit: FitFlags = FitFlags(),
    output: Output = Output(),
) -> None:
    """Say how many subjects it takes to resolve a gap between protocols."""
    from obsval._studies.pilot_size import pilot_size

    options = {"allow": allow, "seed": output.seed, "jobs": output.jobs, **keywords(reading, fit)}
    output.show(pilot_size(source, target=target, readings=readings, resolution=resolution, **options))
