"""Signals, full disks and lost servers."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    QUICK,
    mlflow_server,
    runs_in,
    started,
    wait_for,
    waiting_process,
    write_gated_generator,
)

import cfx

pytestmark = pytest.mark.slow


def statuses():
    return sorted(run.info.status for run in runs_in())


def rescued():
    (folder,) = Path().glob("cfx-unlogged-*")
    return cfx.Result.load(folder / "result.cfx")


@pytest.mark.parametrize(
    ("stop", "left"),
    [(signal.SIGINT, "KILLED"), (signal.SIGTERM, "KILLED"), (signal.SIGKILL, "RUNNING")],
)
def test_a_stopped_sweep_keeps_what_finished_and_resumes(cli, stop, left):
    sweep = ("-m", *write_gated_generator(), "generator.l=1,2,3")
    with started("-m", "cfx", *sweep) as process:
        waiting_process()
        process.send_signal(stop)
        assert process.wait() != 0
    assert "Traceback" not in Path("process.log").read_text()
    assert statuses() == ["FINISHED", left]
    Path("open").touch()
    assert "1 skipped, 2 finished" in cli(*sweep, "resume=true")
    assert statuses() == ["FINISHED"] * 3 + ["KILLED"]


def test_a_run_finishes_when_its_reader_has_left(workdir):
    with subprocess.Popen([sys.executable, "-m", "cfx", *QUICK], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, statuses()) == (0, ["FINISHED"])


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_answers_survive_a_store_that_cannot_grow(cli):
    cli(*QUICK)

    with started("-m", "cfx", *write_gated_generator(), "generator.l=2") as process:
        waiting_process()
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        Path("open").touch()
        assert process.wait() == 1
    printed = Path("process.log").read_text()
    assert "The answers are kept in" in printed and "failed: OperationalError: d" in printed
    assert "Traceback" not in printed
    assert len(rescued().scores) == 10
    assert statuses().count("FINISHED") == 1
    cli(*QUICK)


@pytest.mark.slow
def test_answers_survive_a_server_that_stops(workdir):
    quickly = os.environ | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    with mlflow_server() as (server, serving):
        job = (
            *write_gated_generator(),
            "generator.l=2",
            f"tracking.uri={server.replace('//', '//a:hunter2@')}",
        )
        with started("-m", "cfx", *job, env=quickly) as process:
            waiting_process()
            os.killpg(serving.pid, signal.SIGKILL)
            serving.wait()
            Path("open").touch()
            assert process.wait() == 1
    printed = Path("process.log").read_text()
    assert "MLflow at http://***@127.0.0.1" in printed and "hunter2" not in printed
    assert len(rescued().scores) == 10
    assert statuses() == ["RUNNING"]


def test_a_folder_that_cannot_be_written_is_named(cli):
    Path("taken").write_text("a file")
    assert "Cannot use the store in" in cli(*QUICK, "tracking.folder=taken/mlruns", code=1)
    assert "Cannot write taken/a.csv" in cli(*QUICK, "out=taken/a.csv", code=1)
    assert len(rescued().scores) == 10


def test_a_model_that_fails_late_loses_few_answers(cli):
    Path("flaky.py").write_text(
        "calls = [0]\n"
        "def model(rows):\n"
        "    calls[0] += 1\n"
        "    if calls[0] in (32, 33):\n"
        "        raise TimeoutError('too slow')\n"
        "    return (rows['proline'] > 900) * 1\n"
    )
    Path("m.pkl").write_bytes(b"cflaky\nmodel\n.")
    own = ("model=saved", "model.path=m.pkl", "target=1", "queries.n=20", "queries.together=false")
    printed = cli(*QUICK, *own, code=1)
    assert "too slow" in printed and "finished queries, out of 20, are kept in" in printed
    assert (rescued().counterfactuals["proline"] > 900).all() and len(rescued().summary) > 3


@pytest.mark.parametrize("handling", ["raise ValueError from None", "pass"])
def test_a_signal_that_the_model_hides_still_kills_the_run(cli, handling):
    Path("deaf.py").write_text(
        "import signal\n"
        "def model(rows):\n"
        "    try:\n"
        "        if len(rows) == 2:\n"
        "            signal.raise_signal(signal.SIGTERM)\n"
        "    except KeyboardInterrupt:\n"
        f"        {handling}\n"
        "    return (rows['proline'] > 900) * 1\n"
    )
    Path("m.pkl").write_bytes(b"cdeaf\nmodel\n.")
    cli(*QUICK, "model=saved", "model.path=m.pkl", "target=1", code=130)
    assert statuses() == ["KILLED"]


def is_alive(process_id):
    status = Path(f"/proc/{process_id}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs Linux")
@pytest.mark.parametrize(
    "spread", ["n_jobs=2", "-m seed=0,1 hydra/launcher=joblib hydra.launcher.n_jobs=2"]
)
def test_workers_end_with_a_killed_job_and_leave_no_rows(workdir, spread):
    (temporary := workdir / "temporary").mkdir()
    job = (*write_gated_generator(), "generator.l=2", *spread.split())
    with started("-m", "cfx", *job, env=os.environ | {"TMPDIR": str(temporary)}) as process:
        worker = waiting_process()
        process.kill()
        wait_for(lambda: not is_alive(worker), 30)
        assert worker != process.pid and not list(temporary.glob("cfx*"))
