"""What all experiments of one run share."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunSettings:
    data: Path
    quick: bool = False
    seed: int = 0
    jobs: int = 1


def cache_folder() -> Path:
    """Where downloads and unfinished runs are kept."""
    from pooch import os_cache

    return Path(os_cache("obsval"))
