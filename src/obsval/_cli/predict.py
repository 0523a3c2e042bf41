from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from obsval._cli.analysis import keywords
from obsval._cli.output import Output
from obsval._cli.source import SourceFlags


def predict(
    file: Annotated[Path, Parameter(help="A protocol that design --save wrote.")],
    readings: Annotated[
        Path, Parameter(help="The new units, laid out like the pilot unless flags say otherwise.")
    ],
    /,
    *,
    csv: Annotated[Path | None, Parameter(help="Also write the estimates to this CSV file.")] = None,
    within: Annotated[
        str | None,
        Parameter(help="Let the nearest reading this close, such as 30min, stand in for a missed one."),
    ] = None,
    reading: SourceFlags = SourceFlags(),
    output: Output = Output(),
) -> None:
    """Apply a saved protocol to new units."""
    from obsval._studies.predict import predict

    output.check_beside(csv)
    result = predict(file, readings, within=within, **keywords(reading))
    output.show(result, None if csv is None else (csv, result.to_csv))
