"""Runs in MLflow. FINISHED is set last, so only a whole run has it."""

import itertools
import json
import logging
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Experiment, InputTag, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.mlflow_artifacts_repo import MlflowArtifactsRepository
from mlflow.utils.file_utils import local_file_uri_to_path

from cfx.errors import CfxError, Unsupported, cause_of
from cfx.interrupts import interruptible, raise_if_interrupted, signals_held
from cfx.secrets import scrub
from cfx.tracking.store import FORMAT_VERSION, artifact_root, open_store

MAX_PARAM_LENGTH = 6_000
MAX_TAG_LENGTH = 4_000
CONNECT_SECONDS = 10
BEST_TAG = "cfx.best"  # of a tuned sweep's best run: the metrics that were tuned

# MLflow logs a database error's whole traceback before raising it.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
# Older MLflow resets this logger's level, and prints each step of making a store.
logging.getLogger("alembic.runtime.migration").addFilter(lambda line: line.levelno > logging.INFO)


class Tracker:
    """A local store in `folder`, or the server that is named."""

    def __init__(self, folder: Path, server: str | None) -> None:
        self.folder, self.server = folder.expanduser().resolve(), server
        self.uri = server or open_store(self.folder)
        with self.errors(), self._lock():
            if server and server.startswith("http"):
                # MLflow would retry a server that is down for minutes, as it does a busy one.
                _knock(server)
            self.client = MlflowClient(self.uri)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except CfxError:
            raise
        except Exception as error:
            place = self.server or self.folder
            # The database's own error, which SQLAlchemy's wording can bury.
            cause = cause_of(getattr(error.__cause__, "orig", None) or error)
            raise CfxError(scrub(f"MLflow at {place} failed: {cause[:400]}")) from error

    def _lock(self) -> Any:
        return nullcontext() if self.server else FileLock(self.folder / "store.lock")

    def find_experiment(self, name: str) -> tuple[str, Experiment | None]:
        """A deleted experiment keeps its name and refuses runs, so its successor gets a number."""
        for number in itertools.count(1):
            candidate = name if number == 1 else f"{name}-{number}"
            experiment = self.client.get_experiment_by_name(candidate)
            if experiment is None or experiment.lifecycle_stage == "active":
                break
        return candidate, experiment

    def experiment_id(self, name: str) -> str:
        with self.errors(), self._lock():
            name, experiment = self.find_experiment(name)
            if experiment:
                return experiment.experiment_id
            location = (
                None if self.server else f"{artifact_root(self.folder)}/{uuid.uuid4().hex[:12]}"
            )
            tags = {
                "cfx.format_version": str(FORMAT_VERSION),
                "mlflow.experimentKind": "custom_model_development",  # runs, not GenAI traces
            }
            try:
                return self.client.create_experiment(name, location, tags)
            except Exception:  # on a server, another worker may have got there first
                if experiment := self.client.get_experiment_by_name(name):
                    return experiment.experiment_id
                raise

    def mark_launch(self, experiment_id: str, launch: str) -> None:
        """Lets `compare` find the latest sweep, even one whose jobs were all resumed."""
        with self.errors():
            self.client.set_experiment_tag(
                experiment_id, "cfx.latest_launch", f"{time.time():.3f} {launch}"
            )

    def close_abandoned(self, experiment_id: str, launch: str) -> None:
        """A worker that was stopped could not mark its own run."""
        for run in self.runs(
            experiment_id, f"tags.`cfx.launch` = '{launch}' and status = 'RUNNING'"
        ):
            with self.errors():
                self.client.set_terminated(run.info.run_id, "KILLED")

    def experiments(self) -> list[Experiment]:
        """Those that cfx made, newest first."""
        every = self._all_pages(
            partial(self.client.search_experiments, order_by=["creation_time DESC"])
        )
        return [experiment for experiment in every if "cfx.format_version" in experiment.tags]

    def runs(self, experiment_id: str, where: str) -> list[Run]:
        """Newest first."""
        return self._all_pages(partial(self.client.search_runs, [experiment_id], where))

    def _all_pages(self, search: Callable[..., Any]) -> list[Any]:
        found, token = list[Any](), None
        with self.errors():
            while True:
                page = search(page_token=token)
                found += page
                if not (token := page.token):
                    return found

    @contextmanager
    def run(
        self,
        experiment_id: str,
        name: str,
        tags: Mapping[str, str],
        safe: Callable[[str], str] = scrub,
    ) -> Iterator[str]:
        run_id = None
        try:
            with interruptible():
                with self.errors(), signals_held():
                    run = self.client.create_run(experiment_id, tags=dict(tags), run_name=name)
                    run_id = run.info.run_id
                raise_if_interrupted()
                yield run_id
                raise_if_interrupted()
                with self.errors(), signals_held():
                    self.client.set_terminated(run_id, "FINISHED")
        except BaseException as error:
            if run_id is None:
                raise
            with suppress(Exception), signals_held():  # the store may be the very thing that failed
                unfit = isinstance(error, Unsupported)
                failed = not unfit and not isinstance(error, KeyboardInterrupt)
                self.client.set_terminated(run_id, "FAILED" if failed else "KILLED")
                if failed or unfit:
                    self.client.set_tag(
                        run_id,
                        "cfx.skipped" if unfit else "cfx.error",
                        safe(cause_of(error))[:MAX_TAG_LENGTH],
                    )
            raise

    def log(
        self,
        run_id: str,
        *,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, str] | None = None,
        metrics: list[tuple[str, float, int]] | None = None,
    ) -> None:
        now = int(time.time() * 1000)
        with self.errors():
            self.client.log_batch(
                run_id,
                [
                    Metric(logged_name(key), float(value), now, int(step))
                    for key, value, step in metrics or ()
                ],
                [
                    Param(logged_name(key), str(value)[:MAX_PARAM_LENGTH])
                    for key, value in (params or {}).items()
                ],
                [RunTag(key, value[:MAX_TAG_LENGTH]) for key, value in (tags or {}).items()],
            )

    def log_dataset(self, run_id: str, name: str, digest: str, shape: tuple[int, int]) -> None:
        """Fills the UI's Dataset column. No row goes with it."""
        profile = json.dumps({"num_rows": shape[0], "num_elements": shape[0] * shape[1]})
        dataset = Dataset(name[:250], digest, "code", json.dumps({"tags": {}}), profile=profile)
        inputs = [DatasetInput(dataset, [InputTag("mlflow.data.context", "train")])]
        with self.errors():
            try:
                self.client.log_inputs(run_id, inputs)
            except MlflowException:  # of two jobs that enter a new dataset at once, one is refused
                self.client.log_inputs(run_id, inputs)

    def log_artifacts(self, run_id: str, folder: str) -> None:
        uri = self._reachable(self.client.get_run(run_id).info.artifact_uri)
        self._repository(uri).log_artifacts(folder)

    def artifact_place(self, run_id: str) -> str:
        with self.errors():
            uri = self._reachable(self.client.get_run(run_id).info.artifact_uri)
        if not uri.startswith("file:"):
            return f"the run's artifacts at {self.uri}"
        folder = Path(local_file_uri_to_path(uri))
        return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)

    def fetch(self, artifact_uri: str, file: str, folder: str) -> Path:
        """An artifact where it lies, or downloaded into `folder`."""
        uri = self._reachable(artifact_uri)
        if uri.startswith("file:"):
            return Path(local_file_uri_to_path(uri)) / file
        return Path(self._repository(uri).download_artifacts(file, folder))

    def _repository(self, uri: str) -> Any:
        """Left to itself, MLflow would look for served artifacts at its global tracking URI."""
        served = uri.startswith("mlflow-artifacts:")
        return get_artifact_repository(
            MlflowArtifactsRepository.resolve_uri(uri, self.uri) if served else uri
        )

    def _reachable(self, uri: str) -> str:
        """A store's own paths mean nothing on another machine, but `cfx ui` serves that folder."""
        inside = re.fullmatch(r"(file:.*)/artifacts/(\w+/\w+/artifacts)", uri)
        if self.server and self.server.startswith("http") and inside:
            here = (Path(local_file_uri_to_path(inside[1])) / "store.json").exists()
            return uri if here else f"mlflow-artifacts:/{inside[2]}"
        return uri


def _knock(server: str) -> None:
    """Any answer will do, and so will a certificate that only MLflow's own settings trust."""
    with suppress(requests.exceptions.SSLError, requests.exceptions.ReadTimeout):
        requests.head(server, timeout=CONNECT_SECONDS)


def logged_name(name: str) -> str:
    return re.sub(r"[^\w/.\- :]", "_", name)[:250]
