"""One job: read, explain with the same Explainer as users have, measure, and log."""

import contextlib
import hashlib
import os
import tempfile
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from cfx.errors import CfxError, cause_of
from cfx.jobs.artifacts import query_keys, report_title, round_metrics, write_artifacts
from cfx.jobs.cache import versions
from cfx.jobs.composing import flattened
from cfx.jobs.inputs import Inputs, read_inputs
from cfx.jobs.screen import headline, what_was_understood
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task, prepare
from cfx.metrics import measure
from cfx.result import Result
from cfx.studies.planning import INCIDENTAL, Job
from cfx.terminal import activity, say
from cfx.tracking.store import FORMAT_VERSION
from cfx.tracking.tracker import Tracker


@dataclass(frozen=True)
class Ending:
    name: str
    status: str  # finished, skipped or failed
    metrics: dict[str, float] = field(default_factory=dict)
    error: str = ""


def run_job(job: Job) -> Ending:
    """Safe to call twice for one job, as a cluster does when a worker dies."""
    try:
        return _run(job)
    except Exception as error:
        if os.environ.get("CFX_TRACEBACK"):
            say(job.safe(traceback.format_exc()))
        hint = "" if isinstance(error, CfxError) else " (CFX_TRACEBACK=1 shows where)"
        return Ending(job.name, "failed", error=job.safe(cause_of(error)) + hint)


def _run(job: Job) -> Ending:
    settings, shown = Settings.of(job.config), not job.in_sweep
    with activity("Opening the store", shown):
        tracker = Tracker(Path(settings.tracking.folder), job.server)
        experiment = tracker.experiment_id(job.experiment)
    tags = {"cfx.launch": job.launch, "cfx.format_version": str(FORMAT_VERSION)}
    try:
        with activity("Reading the data", shown):
            inputs = read_inputs(settings, tracker.uri)
    except CfxError:
        if not job.in_sweep:
            raise
        # The sweep's record shows the failure.
        with tracker.run(experiment, job.name, tags, job.safe):
            raise
    tags |= {f"cfx.{name}": digest for name, digest in inputs.hashes.items()}
    tags |= {"cfx.job": _identity(job, inputs)} | {f"version.{k}": v for k, v in versions().items()}
    if _done_already(tracker, experiment, tags["cfx.job"], job, settings.resume):
        return Ending(job.name, "skipped")
    params = flattened(job.public_config) | job.choices
    result = None
    try:
        with tracker.run(experiment, job.name, tags, job.safe) as run_id:
            tracker.log(run_id, params=params)
            with activity("Fitting the model", shown):
                task = prepare(settings, inputs, tracker.folder / "cache")
            if shown:
                say(what_was_understood(settings, inputs, task))
            result = _explain(settings, task, shown)
            _hand_over(result, settings, inputs, shown)
            metrics = _record(tracker, run_id, job, settings, inputs, task, result)
    except Exception as error:
        if result is None:
            raise
        raise CfxError(f"{cause_of(error)} {_rescue(result)}") from error
    if shown:
        say(headline(metrics))
        say(f"Logged as run {run_id} in {job.experiment!r}. To browse: python -m cfx ui")
    return Ending(job.name, "finished", metrics)


def _identity(job: Job, inputs: Inputs) -> str:
    """The same for two jobs that would compute the same thing."""
    config = {key: value for key, value in job.config.items() if key not in INCIDENTAL}
    return hashlib.sha256(repr((config, job.choices, inputs.hashes)).encode()).hexdigest()[:24]


def _output_digests(job: Job) -> dict[str, str]:
    """Tags that tell whether the files in `out` and `report` are still this job's."""
    files = {
        name: Path(job.config[name]).expanduser() for name in ("out", "report") if job.config[name]
    }
    return {
        f"cfx.{name}_hash": hashlib.sha256(file.read_bytes()).hexdigest()[:16]
        if file.is_file()
        else ""
        for name, file in files.items()
    }


def _done_already(tracker: Tracker, experiment: str, identity: str, job: Job, resume: bool) -> bool:
    """Also clears away what a killed attempt at this job left behind."""
    outputs = _output_digests(job) if resume else {}
    done = False
    for run in tracker.runs(experiment, f"tags.`cfx.job` = '{identity}'"):
        ours = run.data.tags.get("cfx.launch") == job.launch
        with tracker.errors():
            if run.info.status == "FINISHED":
                if not done and (ours or (resume and outputs.items() <= run.data.tags.items())):
                    tracker.client.set_tag(run.info.run_id, "cfx.launch", job.launch)
                    done = True
            elif ours:
                tracker.client.delete_run(run.info.run_id)
            elif resume and run.info.status == "RUNNING":
                tracker.client.set_terminated(run.info.run_id, "KILLED")
    return done


def _explain(settings: Settings, task: Task, shown: bool) -> Result:
    with activity("Explaining", shown) as progress:
        result = task.explainer.explain(
            task.queries,
            task.target,
            k=settings.k,
            constraints=settings.constraints,
            seed=settings.seed,
            budget=settings.budget,
            round_values=settings.round_values,
            together=settings.queries.together,
            progress=progress,
        )
    result.about["notes"] += task.notes
    return result


def _hand_over(result: Result, settings: Settings, inputs: Inputs, shown: bool) -> None:
    """The user gets the answers before anything that could still fail."""
    if shown:
        say(f"\n{result!r}\n")
    if settings.out:
        result.to_file(Path(settings.out).expanduser())
    if settings.report:
        result.to_html(Path(settings.report).expanduser(), title=report_title(inputs.dataset))
    for path in filter(None, (settings.out, settings.report)) if shown else ():
        say(f"Wrote {path}")


def _record(
    tracker: Tracker,
    run_id: str,
    job: Job,
    settings: Settings,
    inputs: Inputs,
    task: Task,
    result: Result,
) -> dict[str, float]:
    with activity("Measuring", not job.in_sweep):
        measured = measure(result, task.explainer, settings.metrics, cache=task.cache)
    notes = result.about["notes"] + measured.notes
    for note in notes if not job.in_sweep else ():
        say(f"Note: {note}")
    metrics = measured.overall | task.model_scores
    # Params sort as text, so numeric settings that vary are logged as metrics too.
    axes = {
        f"setting.{key}": value
        for key, value in flattened(job.public_config).items()
        if key in job.varying and isinstance(value, int | float)
    }
    digest = hashlib.sha256("".join(query_keys(result)).encode()).hexdigest()[:16]
    tracker.log(
        run_id,
        metrics=[(name, value, 0) for name, value in (metrics | axes).items()]
        + round_metrics(result),
        tags={"cfx.queries_hash": digest}
        | _output_digests(job)
        | ({"cfx.notes": " ".join(notes)} if notes else {}),
    )
    with tracker.errors(), tempfile.TemporaryDirectory() as folder:
        write_artifacts(Path(folder), result, measured, job.public_config, inputs.dataset)
        tracker.client.log_artifacts(run_id, folder)
    return metrics


def _rescue(result: Result) -> str:
    """Keep answers that could not be logged, wherever there is room."""
    for parent in (Path.cwd(), None):
        with contextlib.suppress(OSError, CfxError):
            folder = Path(tempfile.mkdtemp(prefix="cfx-unlogged-", dir=parent))
            try:
                result.save(folder / "result.cfx")
            except CfxError:
                folder.rmdir()
                raise
            with contextlib.suppress(CfxError):
                result.to_file(folder / "counterfactuals.csv")
            return f"The answers are kept in {folder}."
    return "The answers could not be saved anywhere."
