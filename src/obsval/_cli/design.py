from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from obsval._cli.analysis import FigureFlags, FitFlags, TargetFlag, keywords
from obsval._cli.output import Output
from obsval._cli.source import SourceFlags
from obsval._cli.space import SpaceFlags


@Parameter(name="*", group="Search")
@dataclass(frozen=True, kw_only=True)
class SearchFlags:
    reach: float | None = None
    """In place of --readings or --budget: the fewest readings that reach this held-out R²."""
    search: str | None = None
    """forward, swap (default) or exact."""
    criterion: str | None = None
    """target (default), mutual-information, posterior-variance, linear or quadrature."""
    max_swaps: int | None = None
    """The paper's search: at most this many swaps, from the forward pick alone."""
    time_limit: float | None = None
    """Stop each search after this many seconds, with the best protocol so far."""


def design(
    source: Annotated[Path | None, Parameter(help="The pilot: a file or a folder.")] = None,
    /,
    *,
    target: TargetFlag,
    save: Annotated[Path | None, Parameter(help="Save the recommended protocol with its predictor.")] = None,
    space: SpaceFlags = SpaceFlags(),
    searching: SearchFlags = SearchFlags(),
    reading: SourceFlags = SourceFlags(),
    fit: FitFlags = FitFlags(),
    figures: FigureFlags = FigureFlags(),
    output: Output = Output(),
) -> None:
    """Find the best protocol for --readings N, a --budget, or an R² to --reach."""
    from obsval._studies.design import design

    output.check_beside(save)
    options = keywords(space, searching, reading, fit, figures)
    result = design(source, target=target, seed=output.seed, jobs=output.jobs, **options)
    output.show(result, None if save is None else (save, result.save))
