"""Runs a sweep over a grid, and reports how its jobs ended."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig, OmegaConf

from cfx.errors import CfxError, Unsupported, cause_of
from cfx.jobs.ending import Ending
from cfx.jobs.job import Job
from cfx.studies.checking import checked_jobs
from cfx.studies.launch import Launch
from cfx.terminal import complain, say


def run_sweep(
    launch: Launch, master: DictConfig, launcher: Launcher, batch_size: int | None
) -> list[JobReturn]:
    overrides, jobs = zip(*checked_jobs(launch, master), strict=True)
    from cfx.tracking.tracker import Tracker  # MLflow takes seconds to import

    first, size = jobs[0], batch_size or len(jobs)
    say(f"Running {len(jobs)} jobs in experiment {first.experiment!r}.")
    tracker = Tracker(Path(first.config["tracking"]["folder"]), first.server)
    experiment = tracker.experiment_id(first.experiment)
    _save_master(master, jobs)
    returns: list[JobReturn] = []
    try:
        for start in range(0, len(jobs), size):
            returns += launcher.launch(overrides[start : start + size], initial_job_idx=start)
    except TerminatedWorkerError as error:
        raise CfxError(
            "A worker was killed, perhaps for lack of memory. Add resume=true to run the rest."
        ) from error
    finally:
        with suppress(CfxError):
            tracker.close_abandoned(experiment, launch.membership.launch)
    _sum_up([_ending(job, its) for job, its in zip(jobs, returns, strict=True)], first.experiment)
    return returns


def _save_master(master: DictConfig, jobs: tuple[Job, ...]) -> None:
    """multirun.yaml, as Hydra's own sweeper writes it, less any secret."""
    text = OmegaConf.to_yaml(master)
    for job in jobs:
        text = job.safe(text) if job.has_secrets else text
    folder = Path(master.hydra.sweep.dir)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "multirun.yaml").write_text(text, encoding="utf-8")


def _ending(job: Job, returned: JobReturn) -> Ending:
    value = returned._return_value  # its public twin prints a failure's overrides, and raises
    if isinstance(value, Exception):
        status = "skipped" if isinstance(value, Unsupported) else "failed"
        return Ending(job.name, status, reason=job.safe(cause_of(value)))
    return Ending.of(value)


def _sum_up(endings: list[Ending], experiment: str) -> None:
    counts = Counter(ending.status for ending in endings)
    say(", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    say(f"For tables and plots: python -m cfx compare {experiment}")
    for ending in (ending for ending in endings if ending.reason):
        (complain if ending.status == "failed" else say)(
            f"{ending.name} {ending.status}: {ending.reason}"
        )
    if counts["failed"]:
        raise CfxError(
            f"{counts['failed']} of {len(endings)} jobs failed. Add resume=true to retry those."
        )
