"""Time and memory of reading a long table, against pandas.read_csv with date parsing.

python benchmarks/reading.py [ROWS]

Each read has a process of its own. Times are CPU seconds without imports; memory is the peak resident size.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

SAMPLES = 4000  # two weeks of 5-minute readings
ISO, DAY_FIRST = "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S"


def write(path: Path, rows: int, spelling: str) -> None:
    """People who each start at another second of one year, so that most times are distinct."""
    random = np.random.default_rng(0)
    person = np.arange(rows) // SAMPLES
    start = random.integers(1_704_067_200, 1_735_689_600, person[-1] + 1)
    seconds = start[person] + 300 * (np.arange(rows) % SAMPLES)
    table = {
        "person": pc.binary_join_element_wise("P", pa.array(person).cast(pa.string()), ""),
        "time": pc.strftime(pa.array(seconds.astype("datetime64[s]")), spelling),
        "glucose": random.normal(120, 30, rows).round(1),
    }
    csv.write_csv(pa.table(table), path, csv.WriteOptions(quoting_style="none"))


def measure(reader: str, path: str, spelling: str) -> None:
    from obsval import read

    began = time.process_time()
    if reader == "pandas":
        pd.read_csv(path, parse_dates=["time"], date_format=spelling)
    else:
        pilot = read(path, unit="person", time="time", value="glucose", period="day", grid=96)
        pilot.targets("above:180"), pilot.readings()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(time.process_time() - began, peak / 1e9)


def run(*arguments: object) -> list[float]:
    command = [sys.executable, __file__, *map(str, arguments)]
    return [float(word) for word in subprocess.check_output(command, text=True).split()]


def main(most: int) -> None:
    print("| Rows | Dates | pandas.read_csv | obsval.read | Ratio | Peak memory |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.csv"
        for rows, spelling in ((most // 10, ISO), (most, ISO), (most, DAY_FIRST)):
            run("write", path, spelling, rows)
            (theirs, _), (ours, peak) = run("pandas", path, spelling), run("obsval", path, spelling)
            name = "ISO" if spelling == ISO else "day first"
            print(
                f"| {rows:,} | {name} | {theirs:.1f} s | {ours:.1f} s | {ours / theirs:.2f} | {peak:.2f} GB |"
            )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", path, spelling, rows]:
            write(Path(path), int(rows), spelling)
        case [reader, path, spelling]:
            measure(reader, path, spelling)
        case arguments:
            main(int(arguments[0]) if arguments else 10_000_000)
