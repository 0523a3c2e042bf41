"""CPU time of a validated design, as a ratio to another checkout: python benchmarks/speed.py CHECKOUT."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.signal import lfilter


def measure(case: str) -> dict[str, float]:
    """`case` is a number of times for 100 simulated units, or the path of one of the two glucose data sets."""
    import obsval

    design = obsval.design
    if case.isdigit():
        p, random = int(case), np.random.default_rng(0)
        keep = np.exp(-12 / p)
        slow = lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=(100, 2 * p)))[:, p:]
        values = slow + 0.5 * random.normal(size=(100, 1)) + 0.2 * random.normal(size=(100, p))
        pilot, target = obsval.read(values), "mean"
    elif Path(case).is_dir():
        pilot, target = obsval.read(case, time="hora", value="glucemia", period="day"), "above:140"
    else:
        pilot, target = obsval.read(case, unit="id", time="time", value="gl", period="day"), "above:140"
    start = time.process_time()
    result = design(pilot, target=target, readings=4, jobs=1)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {
        "seconds": round(seconds, 2),
        "peak MB": round(peak),
        "R²": round(result.recommendation.held_out.r2, 4),
    }


def python(checkout: Path, *arguments: str, cwd: str | None = None) -> bytes:
    # With compiled modules, as an installed package has them.
    settings = {
        "PYTHONPATH": str(checkout.resolve() / "src"),
        "OMP_NUM_THREADS": "1",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | settings, cwd=cwd, capture_output=True, check=True
    ).stdout


def run(checkout: Path, case: str) -> dict[str, float]:
    if case != "predict":
        return json.loads(python(checkout, str(Path(__file__).resolve()), "--cases", case))
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        python(checkout, "-m", "obsval", "demo", cwd=folder)
        for _ in range(15):
            start = time.perf_counter()
            python(
                checkout,
                "-m",
                "obsval",
                "predict",
                "protocol.json",
                "new-days.csv",
                cwd=f"{folder}/obsval-demo",
            )
            seconds.append(time.perf_counter() - start)
    return {"seconds": round(float(np.median(seconds)), 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, nargs="?", help="without it, time the first case as installed")
    parser.add_argument(
        "--cases", nargs="+", default=["288", "1440"], help="numbers of times, glucose data, or predict"
    )
    options = parser.parse_args()
    if options.checkout is None:
        print(json.dumps(measure(options.cases[0])))
        return
    for case in options.cases:
        now, then = run(Path(__file__).parents[1], case), run(options.checkout, case)
        print(f"{case}: {then['seconds'] / now['seconds']:.1f} times as fast; now {now}, then {then}")


if __name__ == "__main__":
    main()
