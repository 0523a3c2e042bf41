"""The names, keywords and flags of both releases still work. There may be more."""

import hashlib
import inspect
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from released import second_cases, shapes
from released.cases import (
    ANALYSES,
    MODEL,
    MODELS,
    PLAIN,
    QUICK,
    SAMPLES,
    SOURCES,
    SPACES,
    call,
    excess,
    signal,
)

import obsval
from obsval._cli.main import build_app
from obsval.sklearn import ProtocolRegressor


def quickly(function):
    return QUICK if function in ("compare", "design", "pilot_size") else {}


def without(flags, *names):
    return {name: value for name, value in flags.items() if name not in names}


def test_every_name_is_still_public(released):
    assert set(released["names"]) <= set(obsval.__all__)
    assert [name for name in released["names"] if not callable(getattr(obsval, name))] == []
    assert issubclass(obsval.InputError, ValueError)


def test_every_command_still_has_its_flags(released, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    for command, flags in released["flags"].items():
        name = command.replace("_", "-")
        # The release listed a model's flags for these two commands, but refused every one of them.
        refused = {"--model", "--horizon", "--covariance"} if command in ("predict", "inspect") else set()
        listed = shapes.flags(cli(name, "--help").out)
        accepted = {flag for one in build_app()[name].assemble_argument_collection() for flag in one.names}
        assert set(flags) - refused - listed - accepted == set(), command
    assert obsval.__version__ in cli("--version").out


def test_every_function_still_has_its_keywords(records):
    for function, keywords in records[2]["keywords"].items():
        assert set(keywords) - set(inspect.signature(getattr(obsval, function)).parameters) == set(), function


@pytest.mark.parametrize("name", SOURCES | second_cases.SOURCES)
def test_a_source_is_read_as_before(name, records, cli):
    file, target, flags = (SOURCES | second_cases.SOURCES)[name]
    expected = (records[1]["sources"] | records[2]["sources"])[name]
    assert shapes.summary(obsval.read(source=file, **flags), target) == pytest.approx(expected)
    assert cli(*call("inspect", file, **flags).words(), "--json").json["units"] == expected["units"]


@pytest.mark.parametrize("name", SOURCES)
def test_calibrate_takes_the_flags_for_reading(name):
    source, _, flags = SOURCES[name]
    if name == "episodes":  # a model needs numbers
        source, flags = pd.read_csv(source).assign(rhythm=1), flags | {"otherwise": "0"}
    calibrate = partial(obsval.calibrate, estimator="plug-in", pilot_noise=0)
    expected = shapes.content(calibrate(obsval.read(source, **flags)))
    assert shapes.content(calibrate(source=source, **flags)) == expected


@pytest.mark.parametrize("function", ANALYSES)
@pytest.mark.parametrize("name", SOURCES)
def test_an_analysis_takes_the_flags_for_reading(name, function, cli):
    file, target, flags = SOURCES[name]
    flags = without(flags, "covariate", "stratify", "outcome") if function == "identify" else flags
    options = {"target": target} | ANALYSES[function] | quickly(function)
    printed = cli(*call(function, file, **options, **flags).words(), "--json").json
    assert shapes.content(call(function, source=file, **options, **flags).run()) == printed
    if function != "pilot_size":  # the slowest
        assert shapes.content(call(function, obsval.read(file, **flags), **options).run()) == printed


@pytest.mark.parametrize("name", SOURCES)
def test_predict_takes_the_flags_for_reading(name, cli, tmp_path):
    file, target, flags = SOURCES[name]
    result = obsval.compare(file, target=target, protocols="even:2", **flags, **QUICK)
    result.save(tmp_path / "saved.json")
    flags = without(flags, "weights", "min_coverage")
    printed = cli(*call("predict", tmp_path / "saved.json", file, **flags).words(), "--json").json
    found = obsval.predict(protocol=result, readings=file, **flags).predictions
    assert [one.estimate for one in found] == pytest.approx(
        [one["estimate"] for one in printed["predictions"]]
    )


def test_the_flags_of_predict_override_the_saved_ones():
    table = pd.read_csv(SAMPLES / "threshold-readings.csv").set_axis(["who", "when", "what"], axis=1)
    found = obsval.predict(SAMPLES / "threshold.json", table, unit="who", time="when", value="what")
    expected = pd.read_csv(SAMPLES / "threshold-estimates.csv")["estimate"].tolist()
    assert [one.estimate for one in found.predictions] == pytest.approx(expected)


@pytest.mark.parametrize("function", ["compare", "design", "pilot_size", "identify"])
@pytest.mark.parametrize("name", MODELS)
def test_an_analysis_takes_an_assumed_model(name, function, cli):
    options = ANALYSES[function] | (QUICK if function == "pilot_size" else {})
    assumed = call(function, target="mean", **options, **MODELS[name])
    assert shapes.content(assumed.run()) == cli(*assumed.words(), "--json").json


@pytest.mark.parametrize("function", PLAIN)
def test_an_array_takes_its_times(function):
    plain = PLAIN[function]
    source = plain.arguments[-1]
    values = pd.read_csv(source, index_col="id").to_numpy()
    found = call(function, *plain.arguments[:-1], values, **plain.keywords, **quickly(function))
    times = np.arange(8.0)
    assert shapes.content(found.run(times=times)) == shapes.content(found.run())
    with pytest.raises(obsval.InputError):
        found.run(times=times[:5])


@pytest.mark.parametrize("function", second_cases.PLAIN)
def test_none_or_false_leaves_an_option_out(function, records):
    plain = second_cases.PLAIN[function]
    recorded = [record["unset"][function] for record in records.values() if function in record["unset"]]
    expected = shapes.content(plain.run())
    for value in (None, False):
        unset = {name: value for one in recorded for name in one[str(value)]}
        assert shapes.content(plain.run(**unset)) == expected, value


def test_pilot_size_takes_the_constraints_of_design():
    size = partial(PLAIN["pilot_size"].run, **QUICK)
    free = size().resolution_now
    for name, constraints in SPACES.items():
        assert size(**constraints).resolution_now != free, name


def test_the_ways_to_give_protocols():
    compare = partial(obsval.compare, target="mean", **MODEL)
    expected = compare(protocols=["at:1.5,5.5"]).protocols[0].model_value
    for keyword in ("protocol", "protocols"):
        for given in ("at:1.5,5.5", ["at:1.5,5.5"], [1.5, 5.5], [[1.5, obsval.Action(5.5)]]):
            assert [one.model_value for one in compare(**{keyword: given}).protocols] == pytest.approx(
                [expected]
            )
    identify = partial(obsval.identify, target="mean", realised=[0.5], **MODEL)
    for given in ({"alternative": [1.5, 5.5]}, {"alternatives": "at:1.5,5.5"}):
        assert identify(**given).model_value == pytest.approx(expected)


def test_realized_is_realised(cli):
    words = call("identify", target="mean", alternative="even:2", **MODEL).words()
    assert (
        cli(*words, "--realized", "at:0.5", "--json").json
        == cli(*words, "--realised", "at:0.5", "--json").json
    )


def test_times_with_a_leading_hyphen_are_values(cli, tmp_path):
    pd.read_csv("pilot.csv").set_axis(["id", *range(-4, 4)], axis=1).to_csv(
        tmp_path / "early.csv", index=False
    )
    common = {"target": "mean", "readings": 2, "allow": "-4..1", **QUICK}
    design = call("design", tmp_path / "early.csv", **common, forbid="-3..-2", include="-4", count="-1..0=1")
    printed = {one["name"]: one for one in cli(*design.words(), "--json").json["protocols"]}
    assert printed["searched"]["times"] == [-4, -1]
    size = call("pilot_size", tmp_path / "early.csv", **common, resolution=0.1)
    assert cli(*size.words(), "--json").json == shapes.content(size.run())


@pytest.mark.parametrize("function", ["compare", "design"])
def test_save_writes_a_file_for_predict(function, cli, tmp_path):
    words = call(function, "pilot.csv", target="mean", **ANALYSES[function], **QUICK).words()
    assert cli(*words, "--save", tmp_path / "saved.json").status == 0
    assert len(obsval.predict(tmp_path / "saved.json", "pilot.csv").predictions) == 30


@pytest.mark.parametrize("function", ["inspect", "predict"])
def test_commands_that_draw_nothing_at_random_take_the_common_flags(function, cli, tmp_path):
    assert (
        cli(*PLAIN[function].words(), "--seed", 1, "--jobs", -1, "--report", tmp_path / "r.html").status == 0
    )
    assert "</html>" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_bad_input_exits_with_2(cli):
    assert cli("inspect", "absent.csv").status == cli("inspect", "pilot.csv", "--no-such-flag").status == 2


def test_the_members_of_a_pilot():
    values, number = signal(12), np.arange(12)
    values[0, :5] = np.nan
    facts = {"subject": number // 2, "stratify": number // 6, "covariate": {"age": number + 30.0}}
    pilot = obsval.read(values, times=np.arange(8) * 2, weights=np.ones(8), **facts)
    assert (len(pilot.units), len(pilot.subjects), len(set(pilot.subjects))) == (11, 11, 6)
    assert pilot.times.tolist() == list(range(0, 16, 2))
    ((unit, reason),) = pilot.left_out
    assert (pilot.left_out[0].unit, pilot.left_out[0].reason) == (unit, reason)
    assert all(isinstance(warning, str) for warning in pilot.warnings)
    for readings in (pilot.readings(), pilot.readings("mean"), pilot.readings(target="mean")):
        assert readings == pytest.approx(values[1:])
    assert pilot.targets(target=excess) == pytest.approx(excess(values[1:]).mean(axis=1))
    assert obsval.read(signal(12), outcome=number).targets("mean") == pytest.approx(number)


def test_the_members_of_a_model():
    shared = {"horizon": 4, "weights": [1, 1, 2, 2], "mean": 100, "sd": [10, 10, 20, 20]}
    model = obsval.Model.from_kernel(kernel="ou:tau=2", grid=4, **shared)
    assert model.times.tolist() == [0.5, 1.5, 2.5, 3.5]
    assert model.correlation[0] == pytest.approx(np.exp(-np.arange(4) / 2))
    protocol = [0.5, obsval.Action(2, 4, noise=5)]
    for same in (
        model,
        obsval.Model.from_kernel(lambda times: np.full_like(times, 2), grid=4, **shared),
        obsval.Model.from_correlation(correlation=model.correlation, **shared),
    ):
        for linear, expected in ((False, 0.8118858), (True, 0.6667620)):
            given = {"target": "above:110", "noise": 20, "linear": linear}
            assert same.value(protocol=protocol, **given) == pytest.approx(expected, abs=1e-6)
            assert same.values(protocols=[protocol], **given) == pytest.approx([expected], abs=1e-6)
    assert model.values("mean", ["even:2"]) == pytest.approx([model.value("mean", "even:2")])
    assert obsval.Model.from_correlation(model.correlation).times.tolist() == [0, 1, 2, 3]
    assert model.simulate(units=2, noise=4, seed=1)[1] == pytest.approx(
        [108.0607364, 105.6685493, 98.0560988, 111.4590316], abs=1e-6
    )
    assert model.simulate(3) == pytest.approx(model.simulate(3, seed=np.random.default_rng(0)))


def test_the_members_of_an_action():
    given = {"start": 1, "end": 2, "repeats": 3, "noise": 4, "cost": 5}
    action = obsval.Action(*given.values())
    assert {name: getattr(action, name) for name in given} == given
    assert action == obsval.Action(**given)
    assert obsval.Action(1) == obsval.Action(1, None, 1, None, 1)


def test_an_action_takes_a_place():
    assert obsval.Action(1, None, 1, None, 1, "A") == obsval.Action(1, place="A")
    assert obsval.Action(1).place is None


def test_the_members_of_the_regressor(records):
    assert records[2]["sklearn"].items() <= ProtocolRegressor().get_params().items()
    values = signal(30)
    fitted = ProtocolRegressor("mean", 2, times=np.arange(8) * 2, include=4, allow="4..6").fit(X=values)
    assert (fitted.times_.tolist(), list(fitted.labels_)) == ([4, 6], ["4", "6"])
    assert fitted.get_support(indices=True).tolist() == [2, 3]
    assert fitted.transform(values) == pytest.approx(values[:, 2:4])
    assert fitted.predict(X=values).shape == (30,)
    assert fitted.score(values) == pytest.approx(fitted.score(X=values, y=values.mean(axis=1)))
    assert 0 < fitted.model_value_ < 1


def test_reproduce_takes_its_experiments_by_keyword(tmp_path):
    with pytest.raises(obsval.InputError):  # the folder holds no data
        obsval.reproduce(experiments=["af", "sleep"], data=tmp_path, quick=True)


def test_cluster_takes_an_address():
    with pytest.raises(obsval.InputError), obsval.cluster(address=""):
        pass


def test_demo_takes_a_folder_and_a_seed(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(obsval.InputError):  # a whole demo takes seconds, so this one cannot start
        obsval.demo(folder=tmp_path / "file", seed=1)


def test_fetch_from_a_mirror(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = tmp_path / "mirror" / "ltafdb" / "1.0.0"
    files.mkdir(parents=True)
    (files / "00.hea").write_bytes(b"header")
    (files / "SHA256SUMS.txt").write_text(f"{hashlib.sha256(b'header').hexdigest()} 00.hea\n")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            folder = obsval.fetch(dataset="ltafdb", data=tmp_path / "a", base_url=url)
            assert cli("fetch", "ltafdb", "--data", tmp_path / "b", "--base-url", url).status == 0
        finally:
            server.shutdown()
    assert folder == tmp_path / "a" / "ltafdb"
    assert (
        (folder / "00.hea").read_bytes() == (tmp_path / "b" / "ltafdb" / "00.hea").read_bytes() == b"header"
    )
