"""Where the jobs of a sweep run. Each launcher yields their endings as they come."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from cfx.errors import CfxError, cause_of, check_number
from cfx.jobs.run import Ending, run_job
from cfx.studies.planning import Job


def serial(jobs: list[Job]) -> Iterator[Ending]:
    return map(run_job, jobs)


def on_processes(jobs: list[Job], n_jobs: int) -> Iterator[Ending]:
    if n_jobs != -1:
        check_number("hydra.launcher.n_jobs", n_jobs, 1, whole=True)
    threads = max(1, cpu_count() // effective_n_jobs(n_jobs))
    with parallel_config(
        "loky", inner_max_num_threads=threads, initializer=_follow_parent, initargs=(os.getpid(),)
    ):
        workers = Parallel(n_jobs, batch_size=1, return_as="generator_unordered")
        try:
            yield from workers(delayed(_run_in)(job, Path.cwd()) for job in jobs)
        except TerminatedWorkerError as error:
            raise CfxError(
                "A worker was killed, perhaps for lack of memory. Add resume=true to run the rest."
            ) from error


def _follow_parent(parent: int) -> None:
    """A worker leaves Ctrl-C to the sweep, and does not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_in(job: Job, folder: Path) -> Ending:
    os.chdir(folder)  # joblib reuses workers, which keep the folder they started in
    return run_job(job)


def on_dask(jobs: list[Job], address: str) -> Iterator[Ending]:
    if not find_spec("distributed"):
        raise CfxError("Dask is not installed. In cfx's folder, run: pip install '.[dask]'")
    from distributed import Client, as_completed

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CfxError(
            f"Cannot reach the Dask scheduler at {address}: {cause_of(error)}"
        ) from error
    with client:
        futures = {client.submit(_run_on_worker, _anchored(job), pure=False): job for job in jobs}
        for future in as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except Exception as error:  # such as a job that killed every worker it was given to
                yield Ending(futures[future].name, "failed", error=cause_of(error))


def _anchored(job: Job) -> Job:
    """Workers start elsewhere, so the store's folder is spelled out."""
    tracking = job.config["tracking"]
    folder = str(Path(tracking["folder"]).expanduser().resolve())
    return replace(job, config=job.config | {"tracking": tracking | {"folder": folder}})


_ONE_AT_A_TIME = threading.Lock()


def _run_on_worker(job: Job) -> Ending:
    """Threads of one worker take turns: jobs are timed, and DiCE's random state is global."""
    with _ONE_AT_A_TIME, threadpool_limits(1):
        return run_job(job)
