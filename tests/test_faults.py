"""Signals, full disks, moved stores and lost servers."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from support import (
    QUICK,
    ROOT,
    artifact,
    mlflow_server,
    runs_in,
    started,
    wait_for,
    waiting_process,
    write_gated_generator,
)

import cfx
from cfx.tracking.tracker import Tracker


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


def test_a_kill_while_the_store_is_created(cli):
    with started("-m", "cfx", *QUICK, "tracking.folder=new") as process:
        wait_for(lambda: list(Path("new").glob(".*.draft.db")))
        process.kill()
    assert not Path("new/mlflow.db").exists()
    cli(*QUICK, "tracking.folder=new")
    assert len(runs_in("new")) == 1
    assert not list(Path("new").glob(".*draft*"))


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


@pytest.mark.parametrize("place", ["moved", "odd %20?# name"])
def test_a_copied_store_keeps_to_itself(cli, place):
    cli(*QUICK)
    original = sorted(Path("mlruns").rglob("*"))
    shutil.copytree("mlruns", place)
    cli(*QUICK, f"tracking.folder='{place}'")
    assert sorted(Path("mlruns").rglob("*")) == original
    shutil.rmtree("mlruns")
    assert [artifact(run, "report.html").exists() for run in runs_in(place)] == [True, True]


def test_a_deleted_experiment_gets_a_successor(cli):
    cli(*QUICK)
    Tracker(Path("mlruns"), None).client.delete_experiment(runs_in()[0].info.experiment_id)
    cli(*QUICK)
    assert "cfx-2: 1 finished runs" in cli("compare", "cfx")


def test_the_database_is_backed_up_before_another_mlflow_opens_it(cli):
    record = Path("mlruns/store.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"mlflow": "3.1.0"}))
    cli(*QUICK)
    assert Path("mlruns/mlflow-3.1.0.backup.db").stat().st_size > 0


def test_a_store_of_format_1_opens_whole(cli):
    zipfile.ZipFile(ROOT / "tests/stored/store_v1.zip").extractall("old")
    cli("compare", "tracking.folder=old", "--out", "out")
    assert pd.read_csv("out/table.csv")["method"].tolist() == ["glt l=3", "glt l=5"]
    for run in runs_in("old"):
        saved = cfx.Result.load(artifact(run, "result.cfx"))
        assert saved.scores["F"].mean() == pytest.approx(run.data.metrics["F"])
        assert len(pd.read_csv(artifact(run, "counterfactuals.csv"))) == 10
    sweep = "sweep-generator.l-9e7529"
    cli(*QUICK, "seed=1", "generator.l=3", f"tracking.experiment={sweep}", "tracking.folder=old")
    assert "What varies: generator.l, seed." in cli("compare", sweep, "tracking.folder=old")


def test_a_result_of_format_1_opens_whole():
    result = cfx.Result.load(ROOT / "tests/stored/result_v1.cfx")
    assert result.summary["status"].tolist() == ["found", "already_met", "not_found"]
    assert result.queries["id"].tolist() == [2**53 + 1, 2, 3]
    assert result.counterfactuals["education"].dtype == "category"
    assert len(result.nearest_misses) == 1 and len(result.table()) == 3
    assert "Nearest miss" in repr(result) and "income" in result.to_html()
