"""What a job reads, before anything is fitted."""

import inspect
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cfx.datasets.dataset import Dataset, fingerprint
from cfx.datasets.user_file import read_queries
from cfx.errors import CfxError, listing
from cfx.jobs.composing import build, constructor_of
from cfx.jobs.settings import Settings
from cfx.models import Saved
from cfx.tracking.models import load_mlflow_model


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    saved_model: Any
    listed_queries: pd.DataFrame | None
    hashes: dict[str, str]


def read_inputs(settings: Settings, tracking_uri: str) -> Inputs:
    model, hashes = None, {}
    if isinstance(settings.model, Saved) and settings.model.is_mlflow:
        model, hashes["model_hash"] = load_mlflow_model(settings.model.path, tracking_uri)
    elif isinstance(settings.model, Saved):
        model, hashes["model_hash"] = settings.model.load(), settings.model.fingerprint()
    accepted = inspect.signature(constructor_of("dataset", settings.dataset)).parameters
    dataset = build(
        "dataset", settings.dataset, **({"model": model} if "model" in accepted else {})
    )
    if dataset.y is None and model is None:
        raise CfxError(f"dataset.outcome must name the column to predict: {listing(dataset.X)}.")
    hashes["data_hash"] = fingerprint(dataset.X, dataset.y)
    listed = None
    if settings.queries.path:
        encoding = settings.dataset.get("encoding")
        listed, notes = read_queries(
            settings.queries.path,
            dataset,
            sheet=settings.queries.sheet,
            encoding=encoding,
            decimal=settings.queries.decimal,
        )
        dataset.notes.extend(notes)
        listed = listed.iloc[: settings.queries.n]
        hashes["query_file_hash"] = fingerprint(listed)
    return Inputs(dataset, model, listed, hashes)
