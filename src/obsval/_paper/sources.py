"""Where a data folder keeps each data set."""

from pathlib import Path

# The data set that an experiment needs.
DATASETS = {"af": "ltafdb", "sleep": "sleep-edf"}
EPISODES = "ltafdb-episodes.csv"
TRIMMED_NIGHTS = "sleep-edf-derived/st-stages.csv"


def find(data: Path, dataset: str) -> tuple[Path, ...]:
    """The files that the experiment reads; none if the data set is absent."""
    if dataset == "ltafdb":
        if (data / EPISODES).is_file():
            return (data / EPISODES,)
        records, others = sorted(data.glob("ltafdb/*.atr")), ["ltafdb/*.hea"]
    else:
        records = sorted(data.glob("sleep-edf/**/*-Hypnogram.edf"))
        others = ["sleep-edf/ST-subjects.*", TRIMMED_NIGHTS]
    return (*records, *sorted(file for pattern in others for file in data.glob(pattern))) if records else ()
