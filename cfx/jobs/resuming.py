"""Whether a job has been done already."""

import hashlib
import os
from pathlib import Path

from cfx.files.digest import file_digest
from cfx.jobs.job import Job
from cfx.tracking.tracker import Run, Tracker


def output_digests(job: Job) -> dict[str, str]:
    """Tags that tell whether the files that the job writes are still its own."""
    config, digests = job.config, {}
    options = repr((config["reasons"]["n"], config["reasons"]["reference"])).encode()
    files = {
        "out": (config["out"], b""),
        "report": (config["report"], repr(config["keep_columns"] or "").encode() + options),
        "reasons": (config["reasons"]["out"], options),
    }
    for name, (given, salt) in files.items():
        if given:
            file = Path(given).expanduser()
            digests[f"cfx.{name}_hash"] = file_digest(file, salt) if file.is_file() else ""
    if config["letters"]:
        template = [Path(its).expanduser() for its in filter(None, [config["letter_template"]])]
        digest = hashlib.sha256(options)
        for file in [*sorted(Path(str(config["letters"])).expanduser().glob("*")), *template]:
            digest.update(
                file_digest(file, os.fsencode(file.name)).encode() if file.is_file() else b""
            )
        digests["cfx.letters_hash"] = digest.hexdigest()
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
