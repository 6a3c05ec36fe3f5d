"""Moved, upgraded and half-made stores."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import QUICK, artifact, free_port, runs_in, started, wait_for

from cfx.tracking.tracker import Tracker


@pytest.mark.slow
def test_a_kill_while_the_store_is_created(cli):
    with started("-m", "cfx", *QUICK, "tracking.folder=new") as process:
        wait_for(lambda: list(Path("new").glob(".*.draft.db")))
        process.kill()
    assert not Path("new/mlflow.db").exists()
    cli(*QUICK, "tracking.folder=new")
    assert len(runs_in("new")) == 1
    assert not list(Path("new").glob(".*draft*"))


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
    record.write_text(json.dumps(json.loads(record.read_text()) | {"mlflow": "3.0.0"}))
    cli(*QUICK)
    assert Path("mlruns/mlflow-3.0.0.backup.db").stat().st_size > 0


def test_every_experiment_is_found_however_many_there_are(workdir):
    tracker = Tracker(Path("mlruns"), None)
    tracker.experiment_id("ours")
    with closing(sqlite3.connect("mlruns/mlflow.db")) as db, db:
        db.executemany(
            "INSERT INTO experiments (name, lifecycle_stage, creation_time) VALUES (?, "
            "'active', 9e15)",
            [(f"other {i}",) for i in range(1100)],
        )
    assert [experiment.name for experiment in tracker.experiments()] == ["ours"]


def test_a_server_that_is_down_is_named_at_once(cli):
    assert "ConnectionError" in cli(*QUICK, f"tracking.uri=http://127.0.0.1:{free_port()}", code=1)
    assert "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in os.environ
