"""What a server needs from a job's config. Nothing is logged."""

from pathlib import Path
from typing import Any

from cfx.errors import CfxError
from cfx.explainer import Explainer, with_labels
from cfx.generators import Frontier
from cfx.jobs.code import texts_in
from cfx.jobs.inputs import read_inputs, read_models
from cfx.jobs.job import Job
from cfx.jobs.settings import Settings
from cfx.jobs.task import prepare
from cfx.service.targets import Default
from cfx.tracking.store import open_store


def store_for_model(job: Job, settings: Settings) -> str:
    """For a command that logs nothing, and so opens the store only to load a model from it."""
    in_store = any(its.startswith(("runs:", "models:")) for its in texts_in(settings.model))
    folder = Path(settings.tracking.folder).expanduser().resolve()
    return job.server or (open_store(folder) if in_store else "")


def to_serve(job: Job, saved: Path | None) -> dict[str, Any]:
    """The arguments of `create_app`."""
    settings = Settings.of(job.config | {"command": "serve"})
    folder, uri = Path(settings.tracking.folder).expanduser(), store_for_model(job, settings)
    options = settings.explain_options()
    if saved:
        model, *also = (its[1] for its in read_models(settings, uri))
        if any(its is None for its in (model, *also)):
            raise CfxError(
                "--explainer needs the model that it was made for: model=saved model.path=…"
            )
        chosen = None if settings.generator == Frontier() else settings.generator
        explainer = Explainer.load(saved, model, chosen, also=also, refit=settings.refit)
        if settings.labels:
            explainer = with_labels(explainer, settings.labels)
        return {"explainer": explainer, "target": settings.target, **options}
    task = prepare(settings, read_inputs(job, settings, uri), folder.resolve() / "cache")
    examples = task.queries if settings.queries.path else None
    is_default = settings.target is None and task.target is not None
    target = Default(task.target) if is_default else task.target
    return {"explainer": task.explainer, "target": target, "examples": examples, **options}
