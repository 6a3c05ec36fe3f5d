"""Runs in MLflow. FINISHED is set last, so only a whole run has it."""

import itertools
import logging
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag

from cfx.errors import CfxError, cause_of
from cfx.secrets import scrub
from cfx.tracking.store import FORMAT_VERSION, artifact_root, open_store

MAX_PARAM_LENGTH = 6_000

# MLflow logs a database error's whole traceback before raising it.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


class Tracker:
    """A local store in `folder`, or the server that is named."""

    def __init__(self, folder: Path, server: str | None) -> None:
        self.folder, self.server = folder.expanduser().resolve(), server
        self.uri = server or open_store(self.folder)
        with self.errors(), self._lock():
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

    def runs(self, experiment_id: str, where: str) -> list[Run]:
        """Newest first."""
        found, token = list[Run](), None
        with self.errors():
            while True:
                page = self.client.search_runs([experiment_id], where, page_token=token)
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
        with self.errors():
            run_id = self.client.create_run(
                experiment_id, tags=dict(tags), run_name=name
            ).info.run_id
        try:
            yield run_id
            with self.errors():
                self.client.set_terminated(run_id, "FINISHED")
        except BaseException as error:
            with suppress(Exception):  # the store may be the very thing that failed
                failed = isinstance(error, Exception)
                self.client.set_terminated(run_id, "FAILED" if failed else "KILLED")
                if failed:
                    self.client.set_tag(run_id, "cfx.error", safe(cause_of(error))[:4000])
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
                    Metric(_key(key), float(value), now, int(step))
                    for key, value, step in metrics or ()
                ],
                [
                    Param(_key(key), str(value)[:MAX_PARAM_LENGTH])
                    for key, value in (params or {}).items()
                ],
                [RunTag(key, value[:4000]) for key, value in (tags or {}).items()],
            )


def _key(name: str) -> str:
    return re.sub(r"[^\w/.\- :]", "_", name)[:250]
