"""Time `obsval reproduce` with two jobs and with one, and print its figures as Markdown.

python benchmarks/reproduce.py [EXPERIMENT ...] [--data FOLDER] [--quick] [--jobs 2 1]
"""

import argparse
import time
from collections.abc import Sequence

import obsval
from obsval._views.reproduction import row_cells, verdict


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("experiments", nargs="*")
    parser.add_argument("--data")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--jobs", type=int, nargs="+", default=[2, 1])
    options = vars(parser.parse_args())
    results, seconds = [], {}
    for jobs in options.pop("jobs"):
        began = time.perf_counter()
        results.append(obsval.reproduce(**options, jobs=jobs))
        seconds[jobs] = time.perf_counter() - began
    for experiment in results[0].experiments:
        print(f"## {experiment.name}\n\n{markdown(*row_cells(experiment))}\n")
    print(*verdict(results[0]), *results[0].warnings, "", sep="\n")
    slowest = max(seconds.values())
    rows = [
        [str(jobs), f"{spent:.0f}", f"{slowest / spent:.2f}", str(result.to_json() == results[0].to_json())]
        for (jobs, spent), result in zip(seconds.items(), results, strict=True)
    ]
    print(markdown(["Jobs", "Seconds", "Speed-up", "Same result"], rows))


if __name__ == "__main__":
    main()
