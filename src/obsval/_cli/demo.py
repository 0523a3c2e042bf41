import shlex
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from obsval._cli.analyses import analyses, parser_of
from obsval._cli.numbers import whole


def demo(
    *,
    folder: Annotated[Path, Parameter(help="Where to leave the files.")] = Path("obsval-demo"),
    seed: Annotated[int, Parameter(help="Another seed simulates another pilot.", converter=whole)] = 0,
) -> None:
    """Run the whole job on a simulated pilot, offline."""
    from obsval._cli.demo_data import write_new_days, write_pilot

    def run(*arguments: object) -> None:
        words = [str(argument) for argument in arguments]
        print(f"\n$ {shlex.join(['obsval', *words])}\n", flush=True)
        outer = sys.argv[1:]
        sys.argv[1:] = words  # the report quotes the command that made it
        try:
            parser_of(analyses())(words, print_error=False, exit_on_error=False)
        finally:
            sys.argv[1:] = outer

    folder = Path(folder)  # Python callers may pass text
    pilot = write_pilot(folder, seed)
    saved = folder / "protocol.json"
    print(f"SIMULATED data, not patients: {pilot} holds two days of glucose (mg/dL) for each of 60 people.")
    source = (pilot, "--unit", "person", "--time", "time", "--value", "glucose", "--period", "day")
    study = (*source, "--target", "above:140")
    run("compare", *study, "--protocol", "even:4", "--protocol", "at:07:00,12:00,18:00,22:00")
    report = folder / "report.html"
    run("design", *study, "--readings", 4, "--allow", "07:00..22:00", "--save", saved, "--report", report)
    run("predict", saved, write_new_days(folder, saved, seed))
    print(f"\nOpen {report} in a browser for the design's report.")
    print(
        "All of this was simulated. To use your own pilot, put its file and columns into the commands above."
    )
