"""From a job's inputs to its black box, queries and targets."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score, r2_score
from sklearn.model_selection import train_test_split

from cfx.blackbox.adapters import adapter_for
from cfx.blackbox.box import BlackBox
from cfx.call import Progress
from cfx.datasets.dataset import Dataset
from cfx.datasets.user_file import guess_id
from cfx.engine.refits import Refitter
from cfx.engine.setup import Setup
from cfx.errors import CfxError
from cfx.explainer import Explainer, setup_of, with_labels
from cfx.jobs.cache import Cache
from cfx.jobs.inputs import Inputs
from cfx.jobs.queries import held_out_queries, thesis_rows, thesis_targets
from cfx.jobs.query_checks import check_queries
from cfx.jobs.settings import FEWEST_ROWS, Settings
from cfx.models import Recipe
from cfx.table.kinds import infer_kinds
from cfx.table.labels import find

TEST_ROWS = 20_000


@dataclass(frozen=True)
class Task:
    explainer: Explainer
    queries: pd.DataFrame  # of a file that is explained in chunks, only the first
    id_column: Hashable | None
    kept_columns: list[Hashable]  # for the report and the store, beside the model's own
    target: Any
    held_out: tuple[pd.DataFrame, pd.Series] | None
    cache: Cache
    model_scores: dict[str, float]
    notes: list[str]

    def labelled(self, queries: pd.DataFrame) -> pd.DataFrame:
        return _labelled(queries, self.id_column)


def _labelled(queries: pd.DataFrame, id_column: Hashable | None) -> pd.DataFrame:
    return (
        queries
        if id_column is None
        else queries.set_axis(pd.Index(queries[id_column]).rename(None))
    )


def prepare(
    settings: Settings, inputs: Inputs, cache_folder: Path, progress: Progress | None = None
) -> Task:
    """`progress` is that of any refits."""
    dataset, model, notes = inputs.dataset, inputs.saved_model, list[str]()
    train, test = _split(settings, inputs)
    kinds = infer_kinds(dataset.X, dataset.kinds)
    columns = _model_columns(inputs, kinds)
    X, y = dataset.X.iloc[train], None if dataset.y is None else dataset.y.iloc[train]
    of_data = (inputs.hashes["data_hash"], train, columns, kinds, dataset.task)
    of_model = (
        settings.model,
        settings.model_seed,
        *map(inputs.hashes.get, ("model_hash", "model_code")),
    )
    cache = Cache(
        cache_folder, (of_data, inputs.hashes.get("metrics_code")), of_model, settings.model_seed
    )

    def fitted(made: Any, key: str) -> Any:
        if not isinstance(made, Recipe):
            return made
        if y is None:
            raise CfxError("A challenger that cfx is to fit needs dataset.outcome.")
        task = dataset.task or adapter_for(model).task
        notes.extend(made.sampling_notes(X[columns]))
        fit = partial(made.fit, X[columns], y, kinds, task == "regression", settings.model_seed)
        return cache(key, fit, of_model=True)

    model = fitted(inputs.recipe or model, "model")
    others = {
        "also": [fitted(its, f"challenger {n}") for n, its in enumerate(inputs.also)],
        "refit": Refitter(settings.refit, cache, progress),
    }
    explainer = _explainer(settings, inputs, model, X, y, columns, others)
    setup, held_out = setup_of(explainer), dataset.X.iloc[test[:TEST_ROWS]]
    scores, known = {}, None
    if dataset.y is not None and setup.y is not None:
        # A saved model may have been trained on any row of the table.
        name = "model_test" if inputs.recipe else "model_table"
        known = held_out[list(setup.X)], dataset.y.iloc[test[:TEST_ROWS]]
        scores = _scores(setup.box, *known, name)
    if inputs.version_advice:
        notes.append(f"The model's answers may differ from those it gave. {inputs.version_advice}")
    offered = X if settings.queries.pick == "training" else held_out
    if settings.command == "audit" and settings.queries.pick == "held_out":
        offered = dataset.X.iloc[test] if inputs.recipe else dataset.X
    queries, target = _queries(settings, inputs, setup, offered)
    id_column = _id_column(settings, inputs, queries, columns)
    if file := inputs.query_file:
        trained_on = X if inputs.recipe else None
        schema = setup.for_columns(file.head).training().schema
        notes += check_queries(file, schema, id_column, trained_on)
    queries = _labelled(queries, id_column)
    keep = [
        queries.columns[find(n, list(queries), "column in keep_columns:")]
        for n in settings.kept_columns(queries)
    ]
    keep += [] if id_column is None else [id_column]
    return Task(explainer, queries, id_column, keep, target, known, cache, scores, notes)


def _id_column(
    settings: Settings, inputs: Inputs, queries: pd.DataFrame, features: list[Hashable]
) -> Hashable | None:
    dataset, file = inputs.dataset, inputs.query_file
    if settings.queries.id is not None:
        return queries.columns[find(settings.queries.id, list(queries), "column in queries.id:")]
    if dataset.id_column in queries or settings.dataset.get("id") is False:
        return dataset.id_column
    rows, unfit = (file.head, [*features, *file.with_blanks]) if file else (queries, features)
    return guess_id(rows.drop(columns=unfit))


def _model_columns(inputs: Inputs, kinds: dict[Hashable, str]) -> list[Hashable]:
    """A model that cfx fits never sees an ID, a date or free text."""
    features = [name for name in kinds if kinds[name] != "carried"]
    if inputs.recipe:
        return features
    adapter = adapter_for(inputs.saved_model)
    if named := adapter.columns_among(list(kinds), inputs.dataset.name):
        return named
    without_id = [name for name in kinds if name != inputs.dataset.id_column]
    fitting = (
        names for names in (features, without_id, list(kinds)) if len(names) == adapter.width
    )
    return next(fitting, without_id)


def _explainer(
    settings: Settings,
    inputs: Inputs,
    model: Any,
    X: pd.DataFrame,
    y: Any,
    columns: list[Hashable],
    others: dict[str, Any],
) -> Explainer:
    adapter, dataset = adapter_for(model), inputs.dataset
    try:
        explainer = Explainer(
            model,
            X if adapter.columns else X[columns],  # constraints may name columns that it leaves out
            y,
            settings.generator,
            kinds={name: kind for name, kind in dataset.kinds.items() if name in columns},
            task=dataset.task,
            labels=dataset.labels and {"features": _among(dataset.labels["features"], columns)},
            as_arrays=bool(adapter.width) and not adapter.columns,
            **others,
        )
    except CfxError as error:
        if inputs.version_advice and error.__cause__:
            raise CfxError(f"{error}. {inputs.version_advice}") from error
        raise
    return with_labels(explainer, settings.labels)


def _among(features: dict[Hashable, Any], columns: list[Hashable]) -> dict[Hashable, Any]:
    return {name: its for name, its in features.items() if name in columns}


def _queries(
    settings: Settings, inputs: Inputs, setup: Setup, held_out: pd.DataFrame
) -> tuple[pd.DataFrame, Any]:
    target = inputs.dataset.wanted if settings.target is None else settings.target
    if inputs.query_file is None:
        if settings.command != "explain":  # everyone, declined or not
            return held_out.iloc[: settings.queries.n], target
        if settings.queries.pick == "thesis":
            return thesis_targets(held_out, setup.box.regression, settings.target)
        return held_out_queries(settings, setup, held_out, target)
    if target is None and setup.box.regression and settings.command != "serve":
        raise CfxError("Give a target, such as 'target=[100,200]' or 'target={higher_by:10%}'.")
    return inputs.query_file.rows_in_hand, target


def _split(settings: Settings, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the training rows and of the held-out ones. No queries file has a say in it."""
    dataset = inputs.dataset
    rows = np.arange(len(dataset.X))
    if len(rows) < FEWEST_ROWS:
        raise CfxError(f"{dataset.name} has {len(rows)} rows; at least {FEWEST_ROWS} are needed.")
    if settings.queries.pick == "thesis" and inputs.query_file is None:
        test = thesis_rows(dataset, settings.queries.n, settings.model_seed)
        return np.setdiff1d(rows, test), test
    train, test = train_test_split(
        rows, test_size=settings.queries.test_share, random_state=settings.model_seed
    )
    # With a model that is already fitted, every row helps to tell ranges and levels.
    picks_queries = inputs.query_file is None and settings.command == "explain"
    needs_none_held_out = inputs.saved_model is not None and not picks_queries
    return _made_scarce(settings, dataset, rows if needs_none_held_out else train), test


def _made_scarce(settings: Settings, dataset: Dataset, train: np.ndarray) -> np.ndarray:
    count, share = settings.training.rows, settings.training.target_share
    if count is None or share is None:
        return train[:count]
    if dataset.y is None or dataset.task == "regression":
        raise CfxError("training.target_share needs an outcome with classes.")
    classes = dataset.y.unique().tolist()
    wanted = dataset.wanted if settings.target is None else settings.target
    members = (dataset.y.iloc[train] == classes[find(wanted, classes, "target")]).to_numpy()
    few = round(count * share)
    return np.sort(np.concatenate([train[members][:few], train[~members][: count - few]]))


def _scores(box: BlackBox, X: pd.DataFrame, truth: pd.Series, name: str) -> dict[str, float]:
    scored, outputs = box.ask_each(X)
    predictions, truth = box.labels(outputs.predictions), truth.iloc[scored]
    scores = {f"{name}_rows": float(len(truth))}
    if not box.regression:
        codes = pd.factorize(np.array([*truth, *predictions], object))[0].reshape(2, -1)
        scores[f"{name}_score"] = accuracy_score(*codes)
        scores[f"{name}_f1"] = f1_score(*codes, average="macro")
    elif len(truth) > 1:
        scores[f"{name}_score"] = r2_score(truth, predictions)
    return scores
