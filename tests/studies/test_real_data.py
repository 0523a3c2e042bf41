import numpy as np
import pandas as pd
import pytest

import obsval


def test_af_burden_tells_a_block_from_even_spacing(cli, data):
    source = "--unit record --start start_s --end end_s --value rhythm --relative --grid 96 --reading bin"
    study = "--target state:AFIB --protocol block:4 --protocol even:4 --json"
    result = cli("compare", data / "ltafdb-episodes.csv", *source.split(), *study.split()).json
    assert (result["units"], result["target_mean"]) == (84, pytest.approx(0.531, abs=5e-4))
    block, even = (one["held_out"]["r2"] for one in result["protocols"])
    assert (block, even) == (pytest.approx(0.70, abs=0.04), pytest.approx(0.97, abs=0.015))
    assert result["differences"][0]["distinguishable"] and result["recommended"] == "even:4"


def test_a_glucose_protocol_predicts_other_people(data, tmp_path):
    layout = {"time": "hora", "value": "glucemia", "period": "day", "grid": 96}
    for number, file in enumerate(sorted((data / "glucose").glob("case*.csv"))):
        (folder := tmp_path / ("pilot" if number % 2 else "new")).mkdir(exist_ok=True)
        (folder / file.name).write_bytes(file.read_bytes())
    result = obsval.design(tmp_path / "pilot", **layout, target="above:140", readings=4, splits=1)
    result.save(tmp_path / "protocol.json")
    new = obsval.read(tmp_path / "new", **layout)
    estimates = obsval.predict(tmp_path / "protocol.json", tmp_path / "new").to_frame().set_index("unit")
    truth = pd.Series(new.targets("above:140"), new.units)
    estimates = estimates.loc[truth.index]
    assert 1 - np.mean((estimates["estimate"] - truth) ** 2) / truth.var() > 0.5
    assert truth.between(estimates["low"], estimates["high"]).mean() > 0.9


def test_ozone(cli, data):
    flags = (
        "--time year,month,day,hour --value O3 --period day --target above:100 --readings 3 --splits 1 --json"
    )
    result = cli("design", data / "air" / "PRSA_Data_Dongsi_20130301-20170228.csv", *flags.split()).json
    assert result["recommendation"]["held_out"]["r2"] > 0.91
    assert result["units"] + len(result["left_out"]) == 1461
