from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def fetch(
    dataset: Annotated[str, Parameter(help="sleep-edf or ltafdb.")],
    /,
    *,
    data: Annotated[
        Path | None, Parameter(help="The folder to keep it in. Default: the user's cache.")
    ] = None,
    base_url: Annotated[str | None, Parameter(help="A mirror of PhysioNet's /files.")] = None,
) -> None:
    """Download the annotations of one of the paper's data sets."""
    from obsval._paper.fetch import PHYSIONET, fetch, notice

    folder = fetch(dataset, data=data, base_url=PHYSIONET if base_url is None else base_url)
    print(f"{folder} holds the annotations, and each file matches the publisher's checksum.\n")
    print(notice(folder.name), end="")
