"""Hydra's jobs on Dask workers. A worker's death makes Dask run its job again."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack, chdir
from pathlib import Path
from typing import Any

import cloudpickle
from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, run_job, setup_globals
from omegaconf import DictConfig, open_dict
from threadpoolctl import threadpool_limits

from cfx.dask import connect
from cfx.errors import CfxError, cause_of
from cfx.jobs.config import outputs_of
from cfx.terminal import activity, say

# Threads of one worker take turns: jobs are timed, and Hydra's state is global.
_ONE_AT_A_TIME = threading.Lock()


def run_on_cluster(
    address: str,
    worker_timeout: float | None,
    context: Any,
    task: Any,
    config: DictConfig,
    jobs: dict[int, Sequence[str]],
) -> list[JobReturn]:
    with connect(address, worker_timeout, say) as client, activity("Jobs ended") as progress:
        from distributed import as_completed

        folder = Path(config.hydra.sweep.dir).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        shared = cloudpickle.dumps((Singleton.get_state(), context, task, config))
        futures = [
            client.submit(
                _run_on_worker, shared, Path.cwd(), folder, number, list(overrides), pure=False
            )
            for number, overrides in jobs.items()
        ]
        for done, _ in enumerate(as_completed(futures, loop=client.loop), 1):
            progress(done, len(futures))
        return [_returned(future) for future in futures]


def _returned(future: Any) -> JobReturn:
    try:
        return future.result()
    except Exception as error:  # such as a job that killed every worker it was given to
        return JobReturn(status=JobStatus.FAILED, _return_value=CfxError(cause_of(error)))


def _run_on_worker(
    shared: bytes, home: Path, folder: Path, number: int, overrides: list[str]
) -> JobReturn:
    with _ONE_AT_A_TIME, threadpool_limits(1), ExitStack() as stack:
        state, context, task, master = cloudpickle.loads(shared)
        setup_globals()
        Singleton.set_state(state)
        sees_our_files = folder.is_dir()
        if sees_our_files:
            stack.enter_context(chdir(home))
        config = context.config_loader.load_sweep_config(master, overrides)
        with open_dict(config):
            config.hydra.job.id, config.hydra.job.num = f"{config.hydra.job.name}_{number}", number
        if not sees_our_files:
            if outputs_of(config):
                raise CfxError(
                    f"This worker cannot see {home}, so the job's files would land on its own "
                    "disk. "
                    "Share the folder, or take the files from the run's artifacts."
                )
            config.hydra.sweep.dir = stack.enter_context(tempfile.TemporaryDirectory())
        HydraConfig.instance().set_config(config)
        return run_job(task, config, "hydra.sweep.dir", "hydra.sweep.subdir", context)
