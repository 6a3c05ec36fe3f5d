"""Whether a job has been done already."""

from pathlib import Path

from cfx.files.digest import file_digest
from cfx.jobs.job import Job
from cfx.tracking.tracker import Run, Tracker


def output_digests(job: Job) -> dict[str, str]:
    """Tags that tell whether the files in `out` and `report` are still this job's."""
    digests = {}
    for name in (name for name in ("out", "report") if job.config[name]):
        file = Path(job.config[name]).expanduser()
        kept = repr(job.config["keep_columns"] or "").encode() if name == "report" else b""
        digests[f"cfx.{name}_hash"] = file_digest(file, kept) if file.is_file() else ""
    return digests


def finished_before(tracker: Tracker, experiment: str, identity: str, job: Job) -> Run | None:
    """The run that stands for this job. Also clears away what a killed attempt left behind."""
    resume, launch = job.config["resume"], job.membership.launch
    outputs, done = output_digests(job) if resume else {}, None
    for run in tracker.runs(experiment, f"tags.`cfx.job` = '{identity}'"):
        tags = run.data.tags
        # A cluster runs a job again under its number. A tuner may draw its settings twice at once.
        same_attempt = tags.get("cfx.launch") == launch and tags.get("cfx.number") == str(
            job.number
        )
        with tracker.errors():
            if run.info.status == "FINISHED":
                wanted = tags.get("cfx.launch") == launch or (
                    resume and outputs.items() <= tags.items()
                )
                if wanted and not done:
                    tracker.client.set_tag(run.info.run_id, "cfx.launch", launch)
                    done = run
            elif same_attempt:
                tracker.client.delete_run(run.info.run_id)
            elif resume and run.info.status == "RUNNING" and tags.get("cfx.launch") != launch:
                tracker.client.set_terminated(run.info.run_id, "KILLED")
    return done
