"""How good obsval's advice is, with default settings: python -m benchmarks.advice [PART ...]"""

import argparse
import os
from pathlib import Path

from benchmarks.advice import (
    ablation,
    as_taken,
    channels,
    coverage,
    decisions,
    figures,
    formulas,
    horizon,
    limited_sampling,
    regret,
    river,
    scattered,
    signals,
    size,
    sleep,
    small,
    verdict,
    years,
)

PARTS = {
    "regret": regret.run,
    "signals": signals.run,
    "sleep": sleep.run,
    "coverage": coverage.run,
    "small": small.run,
    "years": years.run,
    "horizon": horizon.run,
    "scattered": scattered.run,
    "figures": figures.run,
    "formulas": formulas.run,
    "decisions": decisions.run,
    "limited-sampling": limited_sampling.run,
    "channels": channels.run,
    "river": river.run,
    "as-taken": as_taken.run,
    "size": size.run,
    "verdict": verdict.run,
    "ablation": ablation.run,
}
SIMULATED = ("regret", "coverage", "size", "verdict")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default all")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("OBSVAL_DATA"), help="the public data sets"
    )
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts or PARTS:
        if name not in SIMULATED and options.data is None:
            print(f"Skipped {name}: pass --data or set OBSVAL_DATA.\n")
        else:
            PARTS[name](options)


main()
