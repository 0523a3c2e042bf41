"""A saved protocol is small, however large its process."""

import numpy as np
import pandas as pd
import pytest
from pilots import model

import obsval
from obsval._protocol.saved.packing import PackedCovariance, pack


@pytest.mark.parametrize("kernel", ["ou:tau=1,trait=0.3", "matern:tau=2", "periodic:tau=5,period=2"])
def test_a_packed_covariance_is_exact_at_the_readings_and_close_elsewhere(kernel):
    covariance = np.kron([[4, 0.01], [0.01, 1e-4]], model(kernel, grid=200).correlation)
    read = np.array([20, 90, 170])
    packed = pack(covariance, 200, read, most_bytes=4 * 400 * 60)
    assert isinstance(packed, PackedCovariance)
    scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    errors = np.abs(packed.build(200) - covariance) / scale
    assert errors[read].max() < 1e-5 and errors.max() < 0.01
    assert np.linalg.eigvalsh(packed.build(200) / scale)[0] > -1e-9


def test_a_quantile_of_a_year_with_a_signal_alongside(tmp_path):
    flow, own = (model("ou:tau=0.3,trait=0.2", grid=365).simulate(24, seed=seed) for seed in (0, 1))
    index = {"year": np.repeat(np.arange(24), 365), "day": np.tile(np.arange(365), 24)}
    table = pd.DataFrame(index | {"flow": np.exp(flow).ravel(), "x": np.exp((flow + own) / 2).ravel()})
    flags = {"unit": "year", "time": "day", "value": "x", "alongside": "flow"}
    result = obsval.compare(table, **flags, target="quantile:0.9", protocols="even:12", splits=1)
    result.save(tmp_path / "year.json")
    assert (tmp_path / "year.json").stat().st_size < 2_000_000
    own, saved = (obsval.predict(one, table).to_frame() for one in (result, tmp_path / "year.json"))
    pd.testing.assert_frame_equal(own, saved)
    assert obsval.check(tmp_path / "year.json", table).held_out.rmse < 1.1 * result["even:12"].held_out.rmse
