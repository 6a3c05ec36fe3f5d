"""What a job reads, before anything is fitted."""

import inspect
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from cfx.datasets.dataset import Dataset, fingerprint
from cfx.datasets.own import as_dataset
from cfx.errors import CfxError, listing
from cfx.jobs.code import libraries_behind, modules_behind, own_digest, targets_in
from cfx.jobs.config import GROUPS, build
from cfx.jobs.job import Job
from cfx.jobs.query_file import QueryFile
from cfx.jobs.reads import files_read_by, noting_reads
from cfx.jobs.settings import Settings, model_nodes, own_options
from cfx.models import Recipe, Saved
from cfx.models.recipes import OwnEstimator
from cfx.seeding import GlobalSeeds

SAVED_MODEL = "the saved model"  # in place of a `_target_`, for the files that it opens as it loads


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    recipe: Recipe | None  # either this or a fitted model
    saved_model: Any
    version_advice: str  # what to do if the saved model fails
    query_file: QueryFile | None
    hashes: dict[str, str]
    code: list[str]  # names in the modules behind the generator, the model and the metrics
    also: list[Any]  # challengers: recipes or fitted models


def read_inputs(job: Job, settings: Settings, tracking_uri: str) -> Inputs:
    if "torch" in libraries_behind([*targets_in(job.config), job.config["refit"] or ""]):
        import_module("torch")  # or it could not be seeded before a function imports it
    with noting_reads(SAVED_MODEL, building=True), GlobalSeeds(settings.model_seed).applied():
        (recipe, model, advice, model_hash), *others = read_models(settings, tracking_uri)
    also = [its_recipe or its_model for its_recipe, its_model, _, _ in others]
    refit = {"_target_": job.config["refit"]} if settings.refit else None
    with GlobalSeeds(settings.model_seed).applied():
        dataset = _dataset(settings.dataset, job.choices["dataset"], model)
    if isinstance(recipe, OwnEstimator) and not settings.dataset.get("task"):
        own = recipe.unfitted
        task = (
            "regression" if is_regressor(own) else "classification" if is_classifier(own) else None
        )
        dataset = replace(dataset, task=task or dataset.task)
    if dataset.y is None and model is None:
        raise CfxError(f"dataset.outcome must name the column to predict: {listing(dataset.X)}.")
    file = QueryFile(settings, dataset) if settings.queries.path else None
    behind_model = {
        name for its in (model, *also) if its is not None for name in modules_behind(its)
    }
    on_loading = files_read_by(SAVED_MODEL) if _is_one_file(settings.model) else set()
    hashes = {
        "model_hash": "".join([model_hash, *(its[-1] for its in others)]),
        "data_hash": fingerprint(dataset.X, dataset.y),
        "query_file_hash": file.digest if file else "",
        "labels_hash": own_digest(settings.labels),
        "sent_hash": own_digest(settings.recheck.sent),
        "model_code": own_digest(
            [settings.model, refit] if refit else settings.model, behind_model, on_loading
        ),
        "generator_code": own_digest(job.config["generator"]),
        "metrics_code": own_digest([job.config["metrics"], job.config["constraints"]]),
    }
    code = [
        *targets_in([job.config[group] for group in GROUPS if group != "dataset"]),
        *targets_in(refit),
        *behind_model,
    ]
    return Inputs(
        dataset, recipe, model, advice, file, {k: v for k, v in hashes.items() if v}, code, also
    )


def read_models(settings: Settings, tracking_uri: str) -> list[tuple[Recipe | None, Any, str, str]]:
    """The model, and then its challengers."""
    return [_read_model(node, tracking_uri) for node in model_nodes(settings.model)]


def _read_model(node: dict[str, Any], tracking_uri: str) -> tuple[Recipe | None, Any, str, str]:
    """A recipe, or a fitted model with advice on its versions and its hash."""
    made = build("model", node)
    if isinstance(made, Recipe):
        return made, None, "", ""
    if isinstance(made, Saved) and made.is_mlflow:
        from cfx.tracking.models import load_mlflow_model

        model, identifier = load_mlflow_model(made.path, tracking_uri)
        return None, model, "", identifier
    if isinstance(made, Saved):
        return None, *made.load(), made.fingerprint()
    if hasattr(made, "fit") and hasattr(made, "get_params") and not _is_fitted(made):
        return OwnEstimator(unfitted=made), None, "", ""
    try:
        return None, made, "", joblib.hash(made)[:16]
    except Exception:  # such as a lambda, which its code stands for
        return None, made, "", ""


def _is_one_file(node: dict[str, Any]) -> bool:
    """Loading from MLflow reads its store, which changes with every run."""
    return Path(str(node.get("path"))).expanduser().is_file()


def _is_fitted(estimator: Any) -> bool:
    if hasattr(estimator, "is_fitted"):  # CatBoost
        return estimator.is_fitted()
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _dataset(node: dict[str, Any], name: str, model: Any) -> Dataset:
    options, constructor = own_options(node)
    wants_model = "model" in inspect.signature(constructor).parameters and "model" not in node
    made = build("dataset", options, **({"model": model} if wants_model else {}))
    return as_dataset(made, name, node.get("outcome"), node.get("task"), guess_task=model is None)
