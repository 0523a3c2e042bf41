import os
import socket
import sys
import time
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import obsval
from obsval._resampling import dask_cluster
from obsval._resampling.parallel import generator, run_all


@pytest.fixture(scope="module")
def draw():
    # Defined here so that it travels by value: workers cannot import a test module.
    def draw(index):
        matrix = generator(7, index).standard_normal((150, 150))
        return np.linalg.eigvalsh(matrix @ matrix.T).tobytes()

    return draw


@pytest.fixture(scope="module")
def local_cluster():
    distributed = pytest.importorskip("distributed")
    # A worker would otherwise start with one BLAS thread, and hide a failure to limit them.
    threads = {"OPENBLAS_NUM_THREADS": "2"}
    with (
        pytest.importorskip("dask").config.set({"distributed.nanny.pre-spawn-environ": threads}),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("OPENBLAS_NUM_THREADS", "2")
        with distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster:
            yield cluster


def test_streams_depend_on_seed_and_purpose_alone():
    draws = [generator(*key).random() for key in [(0, 1), (0, 1), (0, 2), (1, 1), (0, 1, 0)]]
    assert draws[0] == draws[1]
    assert len(set(draws)) == 4


@pytest.mark.parametrize("jobs", [0, -2])
def test_a_bad_number_of_jobs_is_refused(jobs):
    with pytest.raises(obsval.InputError, match="jobs="):
        run_all(abs, [1], jobs=jobs, label="")


def test_one_job_many_jobs_and_a_cluster_give_the_same_bytes(draw, local_cluster):
    alone = run_all(draw, range(12), label="")
    assert len(set(alone)) == 12
    assert run_all(draw, range(12), jobs=2, label="") == alone
    with obsval.cluster(local_cluster.scheduler_address):
        assert run_all(draw, range(12), label="") == alone
        assert run_all(draw, [], label="") == []


def test_tasks_run_in_workers_on_one_blas_thread(local_cluster):
    def where(index):
        time.sleep(0.05 * (index % 3))  # so that tasks end while others in the same worker go on
        return os.getpid(), {pool["num_threads"] for pool in threadpool_info()}

    with obsval.cluster(local_cluster.scheduler_address):
        places = run_all(where, range(8), label="")
    places += run_all(where, range(4), jobs=2, label="") if os.cpu_count() > 1 else []
    assert all(process != os.getpid() and threads == {1} for process, threads in places)
    assert run_all(where, [0], label="")[0][0] == os.getpid()


def test_items_that_look_like_dask_tasks_arrive_as_they_are(local_cluster):
    items = [(abs, -1), [(len, "ab")], {"a": (abs, -2)}]
    with obsval.cluster(local_cluster.scheduler_address):
        assert run_all(lambda item: item, items, label="") == items


def test_an_input_error_comes_back_from_a_worker(local_cluster):
    with obsval.cluster(local_cluster.scheduler_address), pytest.raises(obsval.InputError, match="seed="):
        run_all(generator, [1, -1, 2], label="")


def test_the_command_gives_the_same_json_on_a_cluster(cli, local_cluster, tmp_path):
    values = obsval.Model.from_kernel("ou:tau=2", horizon=12, grid=12).simulate(30)
    path = tmp_path / "pilot.csv"
    header = ",".join(["unit", *map(str, range(12))])
    np.savetxt(path, np.column_stack([np.arange(30), values]), "%g", ",", header=header, comments="")
    command = ("design", path, "--target", "mean", "--readings", 3, "--json")
    before = local_cluster.scheduler.n_tasks
    remote = cli(*command, "--scheduler", local_cluster.scheduler_address).json
    assert local_cluster.scheduler.n_tasks >= before + 15
    assert remote == cli(*command).json == cli(*command, "--jobs", 2).json


def test_a_worker_that_dies_mid_run_loses_nothing(draw, local_cluster, tmp_path):
    def die_once(marker, index):
        if index == 9 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        return draw(index), os.getpid()

    marker = tmp_path / "died"
    with obsval.cluster(local_cluster.scheduler_address):
        outcomes = run_all(partial(die_once, marker), range(20), label="")
    assert [value for value, _ in outcomes] == run_all(draw, range(20), label="")
    assert outcomes[9][1] != int(marker.read_text())


def test_a_scheduler_that_does_not_answer_is_a_clear_error(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(dask_cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))  # ours, and not listening
        outcome = cli("reproduce", "design", "--scheduler", f"tcp://127.0.0.1:{own.getsockname()[1]}")
    assert outcome.status == 2
    assert "No Dask scheduler answers" in outcome.err
    assert "needs the address" in cli("reproduce", "design", "--scheduler", " ").err


def test_without_dask_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(obsval.InputError, match=r"pip install distributed"), obsval.cluster(""):
        pass
