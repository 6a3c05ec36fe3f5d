"""The same sweep under each launcher."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from support import (
    QUICK,
    free_port,
    listening,
    mlflow_server,
    runs_in,
    started,
    wait_for,
    waiting_process,
    write_gated_generator,
)

pytestmark = pytest.mark.slow


def scores(runs):
    return sorted(
        (run.info.run_name, run.data.metrics["F"], run.data.metrics["model_rows"]) for run in runs
    )


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_workers_on_an_empty_store_equal_the_serial_sweep(cli, launcher):
    sweep = ("-m", *QUICK, "generator.l=range(1,3)")
    parallel = (f"hydra/launcher={launcher}", "tracking.folder=new")
    with started("-m", "cfx", *sweep, *parallel) as process:
        assert process.wait() == 0, Path("process.log").read_text()
    cli(*sweep, "hydra/launcher=serial")
    assert scores(runs_in("new")) == scores(runs_in())


def test_dask_with_a_server_and_a_worker_killed_midway(cli):
    shutil.copytree("mlruns", "served")
    sweep = ("-m", *write_gated_generator(), "generator.l=1,2,3,4")
    port, loopback = (
        free_port(),
        ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"),
    )
    address = f"tcp://127.0.0.1:{port}"
    worker = (
        "-m",
        "distributed.cli.dask_worker",
        address,
        *loopback,
        "--nthreads",
        1,
        "--no-nanny",
    )
    with (
        started("-m", "distributed.cli.dask_scheduler", "--port", port, *loopback, log="dask.log"),
        started(*worker, log="dask.log") as first,
        started(*worker, log="dask.log") as second,
        mlflow_server("served") as (server, _),
    ):
        wait_for(lambda: listening(port))
        with_password = server.replace("//", "//ann:hunter2@")
        remote = (
            "hydra/launcher=dask",
            f"hydra.launcher.address={address}",
            f"tracking.uri={with_password}",
        )
        with started("-m", "cfx", *sweep, *remote, "out=l${generator.l}.csv") as process:
            victim = waiting_process()
            assert victim in (first.pid, second.pid)
            os.kill(victim, signal.SIGKILL)
            Path("open").touch()
            assert process.wait() == 0, Path("process.log").read_text()
        on_cluster = runs_in(server=server)
        assert "4 finished runs" in cli("compare", f"tracking.uri={with_password}")
    assert len(list(Path().glob("l?.csv"))) == 4
    assert "4 finished runs" in cli("compare", "tracking.folder=served")
    assert "4 skipped" in cli(*sweep, "tracking.folder=served", "resume=true")
    cli(*sweep)
    assert scores(on_cluster) == scores(runs_in())
    written = [Path("process.log"), Path("dask.log"), *Path("served").rglob("*.*")]
    assert not [file for file in written if file.is_file() and b"hunter2" in file.read_bytes()]


def test_a_cluster_without_workers_is_named(cli):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        remote = (
            f"hydra.launcher.address={cluster.scheduler_address}",
            "hydra.launcher.worker_timeout=0.2",
        )
        assert "had no workers" in cli("-m", *QUICK, "hydra/launcher=dask", *remote, code=1)
