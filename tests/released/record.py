"""How interface-N.json and samples/format-N were written, with the code of release N in RELEASE:

    PYTHONPATH=RELEASE/src:tests python -m released.record N

Release 1 is commit 703f214, and release 2 is commit aa16733. Release 3 is version 0.3.0, and has only samples here.

Never run it on later code to make a test pass: the records are the promise that such code has to keep.
"""

import contextlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from released import cases, second_cases, shapes, third_cases

import obsval

COMMANDS = "demo compare design predict pilot-size identify inspect reproduce fetch"


def write_format_1():
    for name, (target, protocol) in cases.SAVED.items():
        table, flags = cases.saved_source(name, units=120 if name == "covariates" else 40)
        table.to_csv("source.csv", index=False)
        source, flags = (None, cases.MODEL) if name == "model" else ("source.csv", flags)
        noise = {"model": 0.1, "windows": 20}.get(name)
        saved, readings = cases.SAMPLES / f"{name}.json", cases.SAMPLES / f"{name}-readings.csv"
        obsval.compare(source, target=target, protocols=[protocol], noise=noise, **flags).save(saved)
        new = cases.saved_source(name, units=4, seed=1, missed=True)[0]
        new.drop(columns="lab", errors="ignore").to_csv(readings, index=False)
        estimates = obsval.predict(saved, readings).to_frame()
        assert estimates["missed"].any()
        estimates.to_csv(cases.SAMPLES / f"{name}-estimates.csv", index=False)
    assert json.loads((cases.SAMPLES / "covariates.json").read_text())["predictor"]["specialists"]


def write_samples(release):
    release.SAMPLES.mkdir(exist_ok=True)
    for name, case in release.SAVED.items():
        saved, readings, estimates = (
            release.SAMPLES / f"{name}{end}" for end in (".json", "-readings.csv", "-estimates.csv")
        )
        protocols = [case.protocol] if case.protocol else []
        obsval.compare(case.pilot(), target=case.target, protocols=protocols, **case.flags).save(saved)
        case.readings().to_csv(readings, index=False)
        found = obsval.predict(saved, readings).to_frame()
        assert found["missed"].any(), name
        # The release let other rows decide whether an interval stops at 0. These files must not show that.
        for _, rows in pd.read_csv(readings).groupby("id"):
            alone = obsval.predict(saved, rows).to_frame()
            together = found[found["unit"].isin(alone["unit"])].reset_index(drop=True)
            pd.testing.assert_frame_equal(alone, together[alone.columns], obj=name)
        found.to_csv(estimates, index=False)


def help_flags(command):
    words = [sys.executable, "-m", "obsval", command, "--help"]
    wide = os.environ | {"COLUMNS": "300", "PYTHONPATH": str(Path(obsval.__file__).parent.parent)}
    text = subprocess.run(words, capture_output=True, text=True, check=True, env=wide).stdout
    # Only the first column of the help names the command's own flags.
    return sorted(shapes.flags(" ".join(line.strip("│* ").split("  ")[0] for line in text.splitlines())))


def unset_keywords(plain, flags):
    """The keywords for which None, and those for which False, is the same as leaving them out."""
    function = plain.function
    own = {
        flag[2:].replace("-", "_")
        for flag in flags["inspect" if function in ("read", "calibrate") else function]
    }
    own -= {"json", "report", "save", "csv", "scheduler", "details"}
    if function not in ("compare", "design", "pilot_size", "identify", "trial_size"):
        own -= {"seed", "jobs", "target"}
    if function == "pilot_size":
        own |= {name for space in cases.SPACES.values() for name in space} | {"budget", *cases.FIGURES}
    own |= {"times", *inspect.signature(getattr(obsval, function)).parameters}
    own -= {"source", "dense", "protocol", "options", "flags", "realized", *plain.keywords}
    own -= {"readings"} if function == "predict" else set()
    expected, found = shapes.content(plain.run()), {}
    for value in (None, False):
        found[str(value)] = []
        # A seed of False is merely the number 0.
        for name in sorted(own - ({"seed"} if value is False else set())):
            with contextlib.suppress(ValueError, TypeError, AttributeError):
                if shapes.content(plain.run(**{name: value})) == expected:
                    found[str(value)].append(name)
    return found


def shape(result):
    by_type, attributes = {}, []
    for path, values in shapes.fields(json.loads(result.to_json())).items():
        kinds = shapes.types(values)
        by_type.setdefault(" or ".join(sorted(kinds)), []).append(path)
        with contextlib.suppress(AttributeError, TypeError):
            if "*" not in path and not path.endswith("[]") and shapes.attribute(result, path) == values:
                attributes.append(path)
    return {"json": by_type, "attributes": attributes, "columns": list(result.to_frame().columns)}


def dumps(value, indent=""):
    """JSON with each list of names filled into lines."""
    inner = indent + "  "
    if isinstance(value, dict):
        items = [f"{inner}{json.dumps(key)}: {dumps(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if not isinstance(value, list) or len(json.dumps(value)) < 80:
        return json.dumps(value)
    lines = [inner]
    for word in map(json.dumps, value):
        if len(lines[-1] + word) > 108:
            lines.append(inner)
        lines[-1] += f"{word}, "
    return "[\n" + "\n".join(map(str.rstrip, lines)).rstrip(",") + f"\n{indent}]"


def interface(release, commands):
    flags = {command.replace("-", "_"): help_flags(command) for command in commands.split()}
    return {
        "names": obsval.__all__,
        "flags": flags,
        "unset": {function: unset_keywords(plain, flags) for function, plain in release.PLAIN.items()},
        "results": {name: shape(call.run()) for name, call in release.RESULTS.items()},
        "sources": {
            name: shapes.summary(obsval.read(file, **given), target)
            for name, (file, target, given) in release.SOURCES.items()
        },
    }


def first_release():
    write_format_1()
    return interface(cases, COMMANDS) | {
        "scores": {name: shapes.scores(call.run()) for name, call in cases.SCORES.items()},
        "searches": {name: call.run()["searched"].model_value for name, call in cases.SEARCHES.items()},
    }


def second_release():
    from obsval import sklearn

    second_cases.write_files(Path())
    write_samples(second_cases)
    functions = [name for name in obsval.__all__ if inspect.isfunction(getattr(obsval, name))]
    return interface(second_cases, f"{COMMANDS} check trial-size") | {
        "keywords": {name: list(inspect.signature(getattr(obsval, name)).parameters) for name in functions},
        "sklearn": sklearn.ProtocolRegressor().get_params(),
        "exact": {name: shapes.exact_figures(call.run()) for name, call in second_cases.EXACT.items()},
        "scores": {name: shapes.scores(call.run()) for name, call in second_cases.SCORES.items()},
        "checks": {
            name: shapes.checked(
                obsval.check(second_cases.SAMPLES / f"{name}.json", case.dense(), **case.check_options())
            )
            for name, case in second_cases.SAVED.items()
            if "noise" not in case.flags  # a check adds that at random
        },
    }


if __name__ == "__main__" and sys.argv[1] == "3":
    write_samples(third_cases)
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        cases.write_files(Path(folder))
        record = {"1": first_release, "2": second_release}[sys.argv[1]]()
        (cases.HERE / f"interface-{sys.argv[1]}.json").write_text(dumps(record) + "\n", encoding="utf-8")
