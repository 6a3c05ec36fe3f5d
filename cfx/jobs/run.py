"""One job: read, explain with the same Explainer as users have, measure, and log."""

import hashlib
import json
import os
import re
import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cfx import compiling
from cfx.auditing import Audit
from cfx.errors import CfxError, Unsupported, cause_of, without_quote
from cfx.files.writing import write_table
from cfx.interrupts import raise_if_interrupted
from cfx.jobs import screen
from cfx.jobs.artifacts import query_keys, report_title, round_metrics, write_artifacts
from cfx.jobs.auditing import audit_metrics, page_options, run_audit, write_audit
from cfx.jobs.cache import versions
from cfx.jobs.code import forget_edited, targets_in
from cfx.jobs.config import flattened
from cfx.jobs.ending import Ending
from cfx.jobs.explaining import batch_metrics, run_batch
from cfx.jobs.inputs import Inputs, read_inputs
from cfx.jobs.job import Job
from cfx.jobs.outputs import claimed
from cfx.jobs.reasons import add_reasons, check_wishes, reasons_table
from cfx.jobs.rechecking import recheck_metrics, run_recheck, write_recheck
from cfx.jobs.rescue import rescue
from cfx.jobs.resuming import finished_before, output_digests
from cfx.jobs.settings import Settings
from cfx.jobs.sources import write_sources
from cfx.jobs.task import Task, prepare
from cfx.jobs.terms import UNCOMPILED, is_small, terms_of
from cfx.metrics import measure
from cfx.rechecking import Recheck
from cfx.result import Result
from cfx.result.letters import personal_notes
from cfx.seeding import GlobalSeeds
from cfx.terminal import activity, complain, say
from cfx.tracking.store import FORMAT_VERSION
from cfx.tracking.tracker import Tracker, logged_name


def run_job(job: Job) -> Any:
    """What the job returns to Hydra. Safe to call twice, as a cluster does when a worker dies."""
    try:
        raise_if_interrupted()
        _scrub_hydras_copies(job)
        ending = _run(job)
        returned = ending.returned(job.config["objective"])
    except (Exception, SystemExit) as error:
        raise_if_interrupted(error)
        if os.environ.get("CFX_TRACEBACK"):
            say(job.safe(traceback.format_exc()))
        hint = "" if isinstance(error, CfxError) else " (CFX_TRACEBACK=1 shows where)"
        reason, unfit = job.safe(cause_of(error)) + hint, isinstance(error, Unsupported)
        if job.in_sweep:
            say(
                screen.sweep_line(
                    job, Ending(job.name, "skipped" if unfit else "failed", reason=reason)
                )
            )
        # A new error, since the old one's causes may hold secrets, or fail to pickle.
        raise (Unsupported if unfit else CfxError)(reason) from None
    if job.in_sweep:
        say(screen.sweep_line(job, ending))
    elif ending.status == "skipped":
        say("This job has already finished, so resume=true skips it.")
    return returned


def _scrub_hydras_copies(job: Job) -> None:
    for file in job.hydra_folder.glob("*.yaml") if job.hydra_folder and job.has_secrets else ():
        file.write_text(job.safe(file.read_text(encoding="utf-8")), encoding="utf-8")


def _loggable(job: Job, text: str) -> str:
    """A message may quote a cell, which a run that stores no rows must not keep."""
    text = job.safe(text)
    if job.config["tracking"]["rows"]:
        return text
    text = re.sub(r"In query .*?: ", "In one query: ", without_quote(text))
    return re.sub(r"'[^']*'|\"[^\"]*\"", "'…'", text)


def _run(job: Job) -> Ending:
    forget_edited(targets_in(job.config))
    settings = Settings.of(job.config)
    with claimed(settings.out), claimed(settings.report), claimed(settings.reasons.out):
        return _run_and_log(job, settings)


def _run_and_log(job: Job, settings: Settings) -> Ending:
    shown = not job.in_sweep
    with activity("Opening the store", shown):
        tracker = Tracker(Path(settings.tracking.folder), job.server)
        experiment = tracker.experiment_id(job.experiment)
        if job.in_sweep:
            tracker.mark_launch(experiment, job.membership.launch)
    tags = {"cfx.launch": job.membership.launch, "cfx.format_version": str(FORMAT_VERSION)}
    tags |= {"cfx.number": str(job.number)} if job.in_sweep else {}
    start_run = partial(tracker.run, experiment, job.name, safe=partial(_loggable, job))
    try:
        with activity("Reading the data", shown):
            inputs = read_inputs(job, settings, tracker.uri)
    except Exception:
        if not job.in_sweep:
            raise
        with start_run(tags):  # so that the sweep's record shows the failure
            raise
    tags |= {f"cfx.{name}": digest for name, digest in inputs.hashes.items()}
    tags |= {f"version.{name}": number for name, number in versions().items()}
    tags["cfx.terms"] = json.dumps(terms_of(settings))
    tags["cfx.job"] = job.identity(inputs.hashes)
    if earlier := finished_before(tracker, experiment, tags["cfx.job"], job):
        return Ending(job.name, "skipped", earlier.data.metrics)
    is_spared = not job.in_sweep and is_small(settings, inputs.dataset.X.shape[1])
    result = None
    try:
        with (
            start_run(tags) as run_id,
            GlobalSeeds(settings.seed).applied(),
            compiling.spared(is_spared),
        ):
            tracker.log(run_id, params=job.params())
            tracker.log_dataset(
                run_id, inputs.dataset.name, inputs.hashes["data_hash"], inputs.dataset.X.shape
            )
            with activity("Fitting the model", shown) as progress:
                task = prepare(settings, inputs, tracker.folder / "cache", progress)
            if shown:
                say(screen.what_was_understood(settings, inputs, task))
            done = _work(job, settings, inputs, task, tags["cfx.job"])
            result = None if done.written else done.result
            _hand_over(done, settings, inputs, task, shown)
            metrics = _record(tracker, run_id, job, settings, inputs, task, done)
    except (Exception, KeyboardInterrupt) as error:
        kept = getattr(error, "result", None) if result is None else result
        if kept is None or (result is None and kept.scores.empty):
            raise
        where = rescue(kept, None if result else len(task.queries))
        if isinstance(error, KeyboardInterrupt):
            complain(where)
            raise
        raise CfxError(f"{cause_of(error).rstrip('.')}. {where}") from error
    if shown:
        say(
            screen.closing_words(
                metrics, settings, job.experiment, run_id, tracker.artifact_place(run_id)
            )
        )
    return Ending(job.name, "finished", metrics)


@dataclass(frozen=True)
class _Done:
    result: Result
    metrics: dict[str, float] = field(default_factory=dict)  # beyond those of the result
    written: bool = False  # whether `out` is
    audit: Audit | None = None
    counts: Counter[str] = field(default_factory=Counter)  # over the whole batch
    recheck: Recheck | None = None


def _work(job: Job, settings: Settings, inputs: Inputs, task: Task, identity: str) -> _Done:
    if settings.command == "audit":
        found = run_audit(settings, task, page_options(settings, inputs, task), not job.in_sweep)
        done = _Done(found.even_result, audit_metrics(found), True, found)
    elif settings.command == "recheck":
        check = run_recheck(settings, task, not job.in_sweep)
        done = _Done(check.new_advice, recheck_metrics(check), True, recheck=check)
    else:
        file = inputs.query_file
        if settings.letters:
            check_wishes(task)
        result, tally = run_batch(settings, file, task, identity, not job.in_sweep)
        metrics = batch_metrics(tally, result) if file else {}
        done = _Done(result, metrics, bool(file and file.is_chunked), counts=tally.counts)
    about = done.result.about
    about["notes"] += task.notes + [UNCOMPILED] * compiling.is_spared()
    about.update(reading=inputs.dataset.notes, generator=job.safe(about["generator"]))
    return done


def _hand_over(done: _Done, settings: Settings, inputs: Inputs, task: Task, shown: bool) -> None:
    """The user gets the answers before anything that could still fail."""
    if found := done.audit or done.recheck:
        if shown:
            screen.show_assumptions(done.result.about)
            screen.show_findings(found.findings)
        return
    result = done.result
    if shown:
        screen.show_first_answers(result, done.counts)
    if settings.out and not done.written:
        result.to_file(Path(settings.out).expanduser())
    with activity("Finding reasons", shown):
        add_reasons(result, settings, is_stored=settings.tracking.rows and shown)
    if settings.reasons.out and not done.written:
        write_table(reasons_table(result), Path(settings.reasons.out).expanduser())
    if settings.letters and not done.written:
        settings.letter_writer().write(result)
    if settings.letters:
        result.about["notes"] += personal_notes(result)
    if settings.report:
        title = report_title(inputs.dataset)
        result.to_html(Path(settings.report).expanduser(), title=title, keep=task.kept_columns)


def _record(
    tracker: Tracker,
    run_id: str,
    job: Job,
    settings: Settings,
    inputs: Inputs,
    task: Task,
    done: _Done,
) -> dict[str, float]:
    result = done.result
    with activity("Measuring", not job.in_sweep):
        measured = measure(
            result, task.explainer, settings.metrics, cache=task.cache, held_out=task.held_out
        )
    notes = result.about["notes"] + measured.notes
    for note in notes if not job.in_sweep else ():
        say(f"Note: {note}")
    metrics = measured.overall | task.model_scores | done.metrics
    # Params sort as text, so numeric settings that vary are logged as metrics too.
    axes = {
        f"setting.{key}": value
        for key, value in flattened(job.public_config).items()
        if key in (name.lstrip("+") for name in job.membership.varying)
        and isinstance(value, int | float)
    }
    texts = {"cfx.notes": notes, "cfx.reading": result.about["reading"]}
    digest = hashlib.sha256("".join(query_keys(result)).encode()).hexdigest()[:16]
    tracker.log(
        run_id,
        metrics=[(name, value, 0) for name, value in (metrics | axes).items()]
        + round_metrics(result),
        tags={"cfx.queries_hash": digest}
        | {
            f"cfx.better.{logged_name(name)}": way or "unknown"
            for name, way in measured.own.items()
        }
        | output_digests(job)
        | {
            tag: " ".join(_loggable(job, line) for line in lines)
            for tag, lines in texts.items()
            if lines
        },
    )
    with tracker.errors(), tempfile.TemporaryDirectory() as folder:
        stored = result.without_other_columns(task.kept_columns)
        write_artifacts(Path(folder), job, stored, measured, inputs.dataset)
        write_sources(Path(folder), job, inputs.code)
        if done.audit:
            write_audit(
                Path(folder),
                done.audit,
                page_options(settings, inputs, task),
                settings.tracking.rows,
            )
        if done.recheck:
            write_recheck(Path(folder), done.recheck, settings.tracking.rows)
        tracker.log_artifacts(run_id, folder)
    return metrics
