from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from obsval._cli.numbers import whole
from obsval._cli.output import Output


def reproduce(
    *experiments: Annotated[
        str, Parameter(help="identification, calibration, design, af or sleep. Default: all.")
    ],
    data: Annotated[
        Path | None, Parameter(help="The folder of the data sets. Default: where obsval fetch keeps them.")
    ] = None,
    quick: Annotated[bool, Parameter(help="Use far fewer replications.")] = False,
    seed: Annotated[int, Parameter(help="Another seed draws other replications.", converter=whole)] = 0,
    jobs: Annotated[int, Parameter(help="How many cores to use; -1 for all.", converter=whole)] = 1,
    output: Output = Output(),
) -> None:
    """Rerun the paper's experiments, and set each figure beside the published one."""
    from obsval._paper.run import reproduce

    output.check()
    output.show(reproduce(experiments, data=data, quick=quick, seed=seed, jobs=jobs))
