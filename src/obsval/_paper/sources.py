"""Where a data folder keeps each data set."""

from pathlib import Path

# The data set that an experiment needs.
DATASETS = {"af": "ltafdb", "sleep": "sleep-edf"}
EPISODES = "ltafdb-episodes.csv"
TRIMMED_NIGHTS = "sleep-edf-derived/st-stages.csv"
# `fetch` writes the first before any data, and the second after all of them.
NOTICE = "NOTICE.txt"
SUMS = "SHA256SUMS.txt"


def is_half_fetched(folder: Path) -> bool:
    return (folder / NOTICE).is_file() and not (folder / SUMS).is_file()


def find(data: Path, dataset: str) -> tuple[Path, ...]:
    """The files that the experiment reads; none if the data set is absent, or its download is unfinished."""
    if dataset == "ltafdb":
        if (data / EPISODES).is_file():
            return (data / EPISODES,)
        records = sorted(data.glob("ltafdb/*.atr"))
        others = ["ltafdb/*.hea"]
    else:
        records = sorted(data.glob("sleep-edf/**/*-Hypnogram.edf"))
        others = ["sleep-edf/ST-subjects.*", TRIMMED_NIGHTS]
    if not records or is_half_fetched(data / dataset):
        return ()
    return (*records, *sorted(file for pattern in others for file in data.glob(pattern)))
