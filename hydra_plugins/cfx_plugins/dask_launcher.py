"""`hydra/launcher=dask`: the jobs of a sweep on a Dask cluster."""

from collections.abc import Sequence
from typing import Any

from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig


class DaskLauncher(Launcher):
    def __init__(self, address: str, worker_timeout: float | None) -> None:
        self.address, self.worker_timeout = address, worker_timeout

    def setup(self, *, hydra_context: Any, task_function: Any, config: DictConfig) -> None:
        self.context, self.task, self.config = hydra_context, task_function, config

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        from cfx.studies.cluster import run_on_cluster

        jobs = dict(enumerate(job_overrides, initial_job_idx))
        return run_on_cluster(
            self.address, self.worker_timeout, self.context, self.task, self.config, jobs
        )
