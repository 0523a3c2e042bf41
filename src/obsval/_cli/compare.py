from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from obsval._cli.analysis import FigureFlags, FitFlags, TargetFlag, keywords
from obsval._cli.output import Output
from obsval._cli.source import SourceFlags


def compare(
    source: Annotated[Path | None, Parameter(help="The pilot: a file or a folder.")] = None,
    /,
    *,
    target: TargetFlag,
    protocol: Annotated[
        list[str],
        Parameter(
            json_list=False, help="even:4, block:4, at:08:00,12:00..13:00 or a saved file. Repeatable."
        ),
    ],
    save: Annotated[Path | None, Parameter(help="Save the recommended protocol with its predictor.")] = None,
    reading: SourceFlags = SourceFlags(),
    fit: FitFlags = FitFlags(),
    figures: FigureFlags = FigureFlags(),
    output: Output = Output(),
) -> None:
    """Say what each protocol is worth, and which differences are real."""
    from obsval._studies.compare import compare

    output.check_beside(save)
    options = keywords(reading, fit, figures)
    result = compare(source, target=target, protocols=protocol, seed=output.seed, jobs=output.jobs, **options)
    output.show(result, None if save is None else (save, result.save))
