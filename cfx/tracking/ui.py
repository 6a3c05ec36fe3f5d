"""The MLflow UI on cfx's store."""

import os
import socket
import sys
from pathlib import Path

from cfx.errors import CfxError
from cfx.terminal import say
from cfx.tracking.tracker import Tracker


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
    say("Starting the MLflow UI; Ctrl-C stops it.")
    for experiment in tracker.experiments()[:10]:
        page = f"#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
        print(f"  {experiment.name}: http://127.0.0.1:{port}/{page}", flush=True)
    say(f"  All experiments: http://127.0.0.1:{port}")
    command = [
        sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracker.uri,
        "--host", "127.0.0.1", "--port", str(port), "--workers", "1",
        "--artifacts-destination", str(tracker.folder / "artifacts"),
    ]  # fmt: skip
    os.execve(sys.executable, command, server_environment())


def server_environment() -> dict[str, str]:
    """With `docker` on PATH the server would call the Docker socket as it starts."""
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return lean | dict(os.environ) | {"PATH": str(Path(sys.executable).parent)}
