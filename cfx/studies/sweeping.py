"""Runs a plan's jobs and reports how they ended."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from cfx.errors import CfxError
from cfx.jobs.composing import build
from cfx.jobs.run import run_job
from cfx.jobs.screen import headline
from cfx.studies.planning import Job, Plan
from cfx.terminal import complain, say
from cfx.tracking.tracker import Tracker

SHOWN = ("coverage", "F", "features_changed", "data_fidelity", "time_total")


def execute(plan: Plan) -> None:
    first = plan.jobs[0]
    if not first.in_sweep:
        ending = run_job(first)
        if ending.status == "failed":
            raise CfxError(ending.error)
        if ending.status == "skipped":
            say("This job has already finished, so resume=true skips it.")
        return
    launcher = build("hydra.launcher", plan.launcher)
    say(f"Running {len(plan.jobs)} jobs in experiment {first.experiment!r}.")
    tracker = Tracker(Path(first.config["tracking"]["folder"]), first.server)
    experiment = tracker.experiment_id(first.experiment)
    tracker.mark_launch(experiment, first.launch)
    endings = []
    try:
        for ending in launcher(plan.jobs):
            endings.append(ending)
            detail = ending.error or headline(ending.metrics, SHOWN) or "finished earlier"
            say(f"[{len(endings)}/{len(plan.jobs)}] {ending.name}: {ending.status}; {detail}")
    finally:
        _close_abandoned(tracker, experiment, first)
    counts = Counter(ending.status for ending in endings)
    say(", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    say(f"For tables and plots: python -m cfx compare {first.experiment}")
    for ending in endings:
        if ending.status == "failed":
            complain(f"{ending.name}: {ending.error}")
    if counts["failed"]:
        raise CfxError(
            f"{counts['failed']} of {len(endings)} jobs failed. Add resume=true to retry those."
        )


def _close_abandoned(tracker: Tracker, experiment: str, job: Job) -> None:
    """A worker that was stopped could not mark its own run."""
    with suppress(CfxError), tracker.errors():
        for run in tracker.runs(
            experiment, f"tags.`cfx.launch` = '{job.launch}' and status = 'RUNNING'"
        ):
            tracker.client.set_terminated(run.info.run_id, "KILLED")
