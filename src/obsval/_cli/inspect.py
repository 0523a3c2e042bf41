"""`obsval inspect`."""

from pathlib import Path

from obsval._cli.analysis import keywords
from obsval._cli.output import Output
from obsval._cli.source import SourceFlags


def inspect(
    source: Path,
    /,
    *,
    target: str | None = None,
    flags: SourceFlags | None = None,
    output: Output | None = None,
) -> None:
    """Show how a file or folder is read: layout, units, span, step, coverage, and what is left out.

    Parameters
    ----------
    source
        A table, or a folder of tables or annotations.
    target
        Also compute this target for each unit, such as above:180.
    """
    from obsval._studies.inspect import inspect as study

    (output or Output()).show(study(source, target=target, **keywords(flags or SourceFlags())))
