"""The work of `cfx draft`. Nothing is logged."""

from pathlib import Path
from typing import Any

from cfx.drafting.files import constraints_text, labels_text
from cfx.drafting.guesses import guess
from cfx.errors import CfxError
from cfx.explainer import labels_of, setup_of
from cfx.files.whole import write_whole
from cfx.jobs.inputs import read_inputs
from cfx.jobs.job import Job
from cfx.jobs.serving import store_for_model
from cfx.jobs.settings import Settings
from cfx.jobs.task import prepare
from cfx.table.distance import differs
from cfx.terminal import activity

QUERIES, ANSWERS = 100, 3


def write_draft(job: Job, constraints_file: Path, labels_file: Path) -> None:
    for path in filter(Path.exists, (constraints_file, labels_file)):
        raise CfxError(f"{path} exists, and may hold your edits. Remove it, or choose a --name.")
    queries = job.config["queries"] | {"n": job.config["queries"]["n"] or QUERIES}
    settings = Settings.of(job.config | {"queries": queries})
    if settings.constraints.describe():
        raise CfxError("A draft starts from no constraints. Add yours to the file that it writes.")
    with activity("Fitting the model"):
        inputs = read_inputs(job, settings, store_for_model(job, settings))
        task = prepare(
            settings, inputs, Path(settings.tracking.folder).expanduser().resolve() / "cache"
        )
    with activity("Trying default advice") as progress:
        options: dict[str, Any] = settings.explain_options() | {"k": ANSWERS, "ranges": False}
        result = task.explainer.explain(task.queries, task.target, progress=progress, **options)
    setup = setup_of(task.explainer).for_columns(task.queries)
    training, goals = setup.training(), setup.pose(task.queries, task.target).goals.values()
    schema, headings = training.schema, {goal.heading for goal in goals if goal.heading[1]}
    starts = schema.encode(result.queries)[result.owners]
    moved = differs(schema.encode(result.counterfactuals), starts)
    guesses = guess(
        training, headings.pop() if len(headings) == 1 and task.target is not None else None
    )
    shares = moved.sum(axis=0) / max(len(moved), 1)
    write_whole(
        constraints_file, constraints_text(inputs.dataset.name, schema, guesses, shares, len(moved))
    )
    write_whole(labels_file, labels_text(schema, setup.box.classes, labels_of(task.explainer)))
