"""The MLflow UI on cfx's store."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from mlflow.entities import Experiment

from cfx.errors import CfxError
from cfx.secrets import printable
from cfx.terminal import say
from cfx.tracking import announcing
from cfx.tracking.tracker import BEST_TAG, Tracker

EXPERIMENTS_LINKED, RUNS_LOOKED_AT = 10, 200
VIEW = "cfx"
MAIN_METRICS = (
    "declined_share", "recourse_share", "clear_gaps", "valid_share", "lost_share",
    "coverage", "F", "features_changed", "data_fidelity", "retrain_validity", "time_total",
)  # fmt: skip


def serve(folder: Path, server: str | None, port: int) -> None:
    if server:
        say(f"Runs go to the MLflow server at {server}, which has its own UI.")
        return
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise CfxError(
            f"Cannot listen on port {port} ({error}). Choose another with --port."
        ) from error
    tracker = Tracker(folder, None)
    address, links = f"http://127.0.0.1:{port}", []
    for experiment in tracker.experiments()[:EXPERIMENTS_LINKED]:
        _save_view(tracker, experiment)
        page = f"#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
        links.append(f"  {experiment.name}: {address}/{page}&viewStateShareKey={VIEW}")
    say("Starting the MLflow UI, which takes some seconds. Ctrl-C stops it.")
    ready = [
        "Ready. Each experiment's runs, with their main metrics:",
        *links,
        f"  All else: {address}",
    ]
    # The server replaces this process, so another one waits for it to answer.
    subprocess.Popen([sys.executable, "-I", announcing.__file__, str(port), *map(printable, ready)])
    command = [
        sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracker.uri,
        "--host", "127.0.0.1", "--port", str(port), "--workers", "1",
        "--artifacts-destination", str(tracker.folder / "artifacts"),
    ]  # fmt: skip
    os.execve(sys.executable, command, server_environment())


def _save_view(tracker: Tracker, experiment: Experiment) -> None:
    """MLflow's table of runs shows no metric, unless its link names a view that does."""
    with tracker.errors():
        runs = tracker.client.search_runs([experiment.experiment_id], max_results=RUNS_LOOKED_AT)
        logged = {name for run in runs for name in run.data.metrics}
        tuned = (name for run in runs for name in run.data.tags.get(BEST_TAG, "").split(","))
        columns = [
            f"metrics.`{its}`" for its in dict.fromkeys([*tuned, *MAIN_METRICS]) if its in logged
        ]
        key, view = f"mlflow.sharedViewState.{VIEW}", json.dumps({"selectedColumns": columns})
        if experiment.tags.get(key) != view:
            tracker.client.set_experiment_tag(experiment.experiment_id, key, view)


def server_environment() -> dict[str, str]:
    """With `docker` on PATH the server would call the Docker socket as it starts."""
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "UVICORN_LOG_LEVEL": "warning"}
    return lean | dict(os.environ) | {"PATH": str(Path(sys.executable).parent)}
