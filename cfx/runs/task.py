"""A job's data, black box, queries and targets."""

import inspect
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score, r2_score
from sklearn.model_selection import train_test_split

from cfx.datasets.dataset import Dataset, fingerprint
from cfx.datasets.user_file import guess_id, read_queries
from cfx.errors import CfxError, listing
from cfx.explainer import Explainer
from cfx.models import Saved
from cfx.problem.encoders import fitted_columns
from cfx.problem.frames import conform
from cfx.problem.schema import infer_kinds
from cfx.problem.target import Target
from cfx.runs.cache import Cache
from cfx.runs.composing import build, constructor_of
from cfx.runs.mlflow_models import load_mlflow_model
from cfx.runs.picking import held_out_queries, thesis_rows, thesis_targets
from cfx.runs.settings import Settings

FEWEST_ROWS = 10
TEST_ROWS = 20_000


@dataclass(frozen=True)
class Inputs:
    """What a job reads, before anything is fitted."""

    dataset: Dataset
    saved_model: Any
    listed_queries: pd.DataFrame | None
    hashes: dict[str, str]


@dataclass(frozen=True)
class Task:
    explainer: Explainer
    queries: pd.DataFrame
    target: Any
    cache: Cache
    model_scores: dict[str, float]
    notes: list[str] = field(default_factory=list)


def read_inputs(settings: Settings, tracking_uri: str) -> Inputs:
    model, hashes = None, {}
    if isinstance(settings.model, Saved) and settings.model.is_mlflow:
        model, hashes["model_hash"] = load_mlflow_model(settings.model.path, tracking_uri)
    elif isinstance(settings.model, Saved):
        model, hashes["model_hash"] = settings.model.load(), settings.model.fingerprint()
    takes_model = (
        "model" in inspect.signature(constructor_of("dataset", settings.dataset)).parameters
    )
    dataset = build("dataset", settings.dataset, **({"model": model} if takes_model else {}))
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


def prepare(settings: Settings, inputs: Inputs, cache_folder: Path) -> Task:
    dataset, notes = inputs.dataset, list[str]()
    train, test = _split(settings, inputs, notes)
    kinds = infer_kinds(dataset.X, dataset.kinds)
    # A model that cfx fits never sees an ID, a date or free text.
    unused = [name for name in kinds if kinds[name] == "carried"]
    if inputs.saved_model is not None and getattr(inputs.saved_model, "n_features_in_", 0) != len(
        kinds
    ) - len(unused):
        unused = [dataset.id_column]
    columns = fitted_columns(inputs.saved_model) or [n for n in kinds if n not in unused]
    X, y = dataset.X[columns].iloc[train], None if dataset.y is None else dataset.y.iloc[train]
    cache = Cache(
        cache_folder, inputs.hashes["data_hash"] + fingerprint(pd.Series(train)) + repr(columns)
    )
    model, recipe, seed = inputs.saved_model, settings.model, settings.model_seed
    if not isinstance(recipe, Saved):
        regression = dataset.task == "regression"
        key = (repr(recipe), _source_of(recipe), kinds, regression, seed)
        model = cache(key, lambda: recipe.fit(X, y, kinds, regression, seed))
        if recipe.rows_used(X) < len(X):
            notes.append(
                f"The model learnt from a sample of {recipe.rows_used(X):,} of {len(X):,} rows."
            )
        if getattr(recipe, "tuning_rows", len(X)) < len(X):
            notes.append(f"The model was tuned on a sample of {recipe.tuning_rows:,} rows.")  # type: ignore[attr-defined]
    stated = {name: kind for name, kind in dataset.kinds.items() if name in columns}
    unnamed = hasattr(model, "n_features_in_") and fitted_columns(model) is None
    # A model that names its columns picks them itself, and constraints may name the others.
    table = dataset.X.iloc[train] if fitted_columns(model) else X
    explainer = Explainer(
        model, table, y, settings.generator, kinds=stated, task=dataset.task, as_arrays=unnamed
    )
    test = test[:TEST_ROWS]
    held_out = dataset.X.iloc[test]
    predictions = explainer.box.labels(explainer.box.predict(held_out[columns]))
    target = dataset.wanted if settings.target is None else settings.target
    if inputs.listed_queries is not None:
        queries = inputs.listed_queries
        conform(queries, explainer.training().schema, settings.queries.path or "")
        if target is None and explainer.box.regression:
            raise CfxError("Give a target, such as 'target=[100,200]' or 'target={higher_by:10%}'.")
    elif settings.queries.pick == "thesis":
        queries, target = thesis_targets(held_out, explainer.box.regression, settings.target)
    else:
        queries, target = held_out_queries(settings, explainer, held_out, target)
    id_column = dataset.id_column
    if id_column not in queries and settings.dataset.get("id") is not False:
        id_column = guess_id(queries.drop(columns=columns))
    if id_column is not None and id_column in queries:
        queries = queries.set_axis(pd.Index(queries[id_column]).rename(None))
    scores = {} if dataset.y is None else _test_scores(dataset.y.iloc[test], predictions, explainer)
    if scores and inputs.saved_model is not None:
        notes.append("The saved model's test score may rest on rows that it was trained on.")
    return Task(explainer, queries, _as_target(target), cache, scores, notes)


def _source_of(recipe: Any) -> str:
    """A user's own recipe may be edited between runs."""
    return inspect.getsource(inspect.getmodule(type(recipe)) or type(recipe))


def _as_target(target: Any) -> Any:
    pair = (
        isinstance(target, list) and len(target) == 2 and not isinstance(target[0], Target | tuple)
    )
    return tuple(target) if pair else target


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
    return (
        rows if inputs.saved_model is not None and inputs.listed_queries is not None else train,
        test,
    )


def _among(dataset: Dataset, queries: pd.DataFrame) -> np.ndarray:
    """Which of the table's rows equal a query in every column they share, the ID included."""
    shared = [name for name in dataset.X if name in queries]
    if not shared:
        return np.zeros(len(dataset.X), bool)
    both = pd.concat([dataset.X[shared], queries[shared]], ignore_index=True)
    keys = pd.util.hash_pandas_object(both, index=False).to_numpy()
    return np.isin(keys[: len(dataset.X)], keys[len(dataset.X) :])


def _test_scores(truth: pd.Series, predictions: Any, explainer: Explainer) -> dict[str, float]:
    if explainer.box.regression:
        score = r2_score(truth, predictions) if len(truth) > 1 else np.nan
        scores = {"model_test_score": score}
    else:
        codes = pd.factorize(np.array([*truth, *predictions], object))[0].reshape(2, -1)
        scores = {
            "model_test_score": accuracy_score(*codes),
            "model_test_f1": f1_score(*codes, average="macro"),
        }
    return {name: float(v) for name, v in scores.items() if np.isfinite(v)} | {
        "model_test_rows": len(truth)
    }
