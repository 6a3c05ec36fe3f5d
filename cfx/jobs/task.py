"""From a job's inputs to its black box, queries and targets."""

import inspect
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score, r2_score
from sklearn.model_selection import train_test_split

from cfx.blackbox.encoders import fitted_columns
from cfx.datasets.dataset import Dataset
from cfx.datasets.user_file import guess_id
from cfx.errors import CfxError
from cfx.explainer import Explainer
from cfx.jobs.cache import Cache
from cfx.jobs.inputs import Inputs
from cfx.jobs.queries import held_out_queries, thesis_rows, thesis_targets
from cfx.jobs.settings import Settings
from cfx.models import Recipe
from cfx.table.frames import conform
from cfx.table.labels import find
from cfx.table.schema import infer_kinds

FEWEST_ROWS = 10
TEST_ROWS = 20_000


@dataclass(frozen=True)
class Task:
    explainer: Explainer
    queries: pd.DataFrame
    id_column: Hashable | None
    target: Any
    cache: Cache
    model_scores: dict[str, float]
    notes: list[str]


def prepare(settings: Settings, inputs: Inputs, cache_folder: Path) -> Task:
    dataset, model, notes = inputs.dataset, inputs.saved_model, list[str]()
    train, test = _split(settings, inputs, notes)
    kinds = infer_kinds(dataset.X, dataset.kinds)
    columns = _model_columns(inputs, kinds)
    X, y = dataset.X.iloc[train], None if dataset.y is None else dataset.y.iloc[train]
    cache = Cache(cache_folder, (inputs.hashes["data_hash"], train, columns))
    if isinstance(recipe := settings.model, Recipe):
        # With its source in the key, a user's own recipe may be edited between runs.
        source = inspect.getsource(inspect.getmodule(recipe) or type(recipe))
        options = (kinds, dataset.task == "regression", settings.model_seed)
        model = cache((repr(recipe), source, options), lambda: recipe.fit(X[columns], y, *options))
        notes += recipe.sampling_notes(X[columns])
    elif y is not None:
        notes.append("The saved model's test score may rest on rows that it was trained on.")
    named = fitted_columns(model) is not None
    explainer = Explainer(
        model,
        X if named else X[columns],  # constraints may name columns that the model does not use
        y,
        settings.generator,
        kinds={name: kind for name, kind in dataset.kinds.items() if name in columns},
        task=dataset.task,
        as_arrays=hasattr(model, "n_features_in_") and not named,
    )
    held_out = dataset.X.iloc[test[:TEST_ROWS]]
    scores = {}
    if dataset.y is not None and explainer.y is not None:
        scores = _test_scores(explainer, held_out[columns], dataset.y.iloc[test[:TEST_ROWS]])
    queries, target = _queries(settings, inputs, explainer, held_out)
    id_column = _id_column(settings, dataset, queries, columns)
    if id_column is not None:
        queries = queries.set_axis(pd.Index(queries[id_column]).rename(None))
    return Task(explainer, queries, id_column, target, cache, scores, notes)


def _id_column(
    settings: Settings, dataset: Dataset, queries: pd.DataFrame, features: list[Hashable]
) -> Hashable | None:
    if settings.queries.id is not None:
        return queries.columns[find(settings.queries.id, list(queries), "column in queries.id:")]
    if dataset.id_column in queries or settings.dataset.get("id") is False:
        return dataset.id_column
    return guess_id(queries.drop(columns=features))


def _model_columns(inputs: Inputs, kinds: dict[Hashable, str]) -> list[Hashable]:
    """A model that cfx fits never sees an ID, a date or free text."""
    model = inputs.saved_model
    features = [name for name in kinds if kinds[name] != "carried"]
    if model is None or getattr(model, "n_features_in_", None) == len(features):
        return fitted_columns(model) or features
    return fitted_columns(model) or [name for name in kinds if name != inputs.dataset.id_column]


def _queries(
    settings: Settings, inputs: Inputs, explainer: Explainer, held_out: pd.DataFrame
) -> tuple[pd.DataFrame, Any]:
    target = inputs.dataset.wanted if settings.target is None else settings.target
    if inputs.listed_queries is None:
        if settings.queries.pick == "thesis":
            return thesis_targets(held_out, explainer.box.regression, settings.target)
        return held_out_queries(settings, explainer, held_out, target)
    conform(inputs.listed_queries, explainer.training().schema, str(settings.queries.path))
    if target is None and explainer.box.regression:
        raise CfxError("Give a target, such as 'target=[100,200]' or 'target={higher_by:10%}'.")
    return inputs.listed_queries, target


def _split(settings: Settings, inputs: Inputs, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the training rows and of the held-out ones."""
    dataset = inputs.dataset
    rows = np.arange(len(dataset.X))
    if inputs.listed_queries is not None and inputs.saved_model is None:
        repeated = _among(dataset, inputs.listed_queries)
        rows = rows[~repeated]
        if repeated.any():
            notes.append(
                f"Kept {repeated.sum():,} rows out of training, because they are also queries."
            )
    if len(rows) < FEWEST_ROWS:
        raise CfxError(
            f"{dataset.name} has {len(rows)} rows that are not queries; at least {FEWEST_ROWS} are "
            "needed, since cfx never trains on the rows it explains."
        )
    if settings.queries.pick == "thesis" and inputs.listed_queries is None:
        test = thesis_rows(dataset, settings.queries.n, settings.model_seed)
        return np.setdiff1d(rows, test), test
    train, test = train_test_split(
        rows, test_size=settings.queries.test_share, random_state=settings.model_seed
    )
    # With a model that is already fitted, every row helps to tell ranges and levels.
    needs_none_held_out = inputs.saved_model is not None and inputs.listed_queries is not None
    return rows if needs_none_held_out else train, test


def _among(dataset: Dataset, queries: pd.DataFrame) -> np.ndarray:
    """Which of the table's rows equal a query in every column they share, the ID included."""
    shared = [name for name in dataset.X if name in queries]
    if not shared:
        return np.zeros(len(dataset.X), bool)
    both = pd.concat([dataset.X[shared], queries[shared]], ignore_index=True)
    keys = pd.util.hash_pandas_object(both, index=False).to_numpy()
    return np.isin(keys[: len(dataset.X)], keys[len(dataset.X) :])


def _test_scores(explainer: Explainer, X: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    predictions = explainer.box.labels(explainer.box.predict(X))
    scores = {"model_test_rows": float(len(truth))}
    if not explainer.box.regression:
        codes = pd.factorize(np.array([*truth, *predictions], object))[0].reshape(2, -1)
        scores["model_test_score"] = accuracy_score(*codes)
        scores["model_test_f1"] = f1_score(*codes, average="macro")
    elif len(truth) > 1:
        scores["model_test_score"] = r2_score(truth, predictions)
    return scores
