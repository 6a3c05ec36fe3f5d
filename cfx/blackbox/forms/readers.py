"""Each library's trees or coefficients, as an Ensemble."""

import json
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, model_selection
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from cfx.blackbox.adapters import Adapter, CatBoost, LightGBM, PyFunc, XGBoost
from cfx.blackbox.adapters.sklearn import members_of, steps_of
from cfx.blackbox.forms.ensemble import (
    LEAF,
    Ensemble,
    Tree,
    Unreadable,
    as_matrix,
    in_double_precision,
    one_output,
)

SINGLE_PRECISION_NOISE = 1e-5
TREELITE_CATEGORY_TEST = 2
FORESTS = (
    ensemble.RandomForestClassifier, ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor,
)  # fmt: skip
THRESHOLDED = (model_selection.FixedThresholdClassifier, model_selection.TunedThresholdClassifierCV)


def read_ensemble(adapter: Adapter) -> Ensemble:
    model = adapter.model
    if isinstance(adapter, PyFunc) and adapter.native:
        return read_ensemble(adapter.native)
    if isinstance(adapter, XGBoost):
        return _xgboost(adapter)
    if isinstance(adapter, LightGBM):
        return _lightgbm(adapter)
    if isinstance(adapter, CatBoost):
        return _catboost(model)
    if isinstance(model, Pipeline):
        *steps, last = steps_of(model)
        inner = read_ensemble(adapter.adapt(last))
        return replace(inner, encode=partial(_through, steps, inner))
    if isinstance(model, THRESHOLDED):
        return replace(read_ensemble(adapter.adapt(members_of(model)[0])), cutoff=_cutoff(adapter))
    wraps = hasattr(model, "best_estimator_") or type(model).__name__ == "FrozenEstimator"
    if wraps or isinstance(model, TransformedTargetRegressor):
        return read_ensemble(adapter.adapt(members_of(model)[0]))
    return _scikit_learn(model)


def _through(steps: list[Any], inner: Ensemble, rows: Any) -> np.ndarray:
    for step in steps:
        rows = step.transform(rows)
    return inner.encode(rows)


def _cutoff(adapter: Adapter) -> tuple[int, float] | None:
    model, classes = adapter.model, adapter.classes or []
    threshold = getattr(model, "best_threshold_", None)
    threshold = model.threshold if threshold is None else threshold
    positive = getattr(model, "pos_label", None)
    return (
        None
        if threshold == "auto"
        else (1 if positive is None else classes.index(positive), threshold)
    )


def _scikit_learn(model: Any) -> Ensemble:
    if not type(model).__module__.startswith("sklearn"):  # a subclass may answer in its own way
        raise Unreadable(f"{type(model).__name__} is not a model of a library that cfx reads")
    if hasattr(model, "tree_") or isinstance(model, FORESTS):
        members = getattr(model, "estimators_", [model])
        shares = hasattr(model, "classes_")
        return Ensemble(
            as_matrix, [_tree(m.tree_, _votes(m.tree_, shares) / len(members)) for m in members]
        )
    if isinstance(model, ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor):
        return Ensemble(as_matrix, [
            _tree(member.tree_, one_output(model.learning_rate * member.tree_.value.ravel(), k,
                len(stage)))
            for stage in model.estimators_
            for k, member in enumerate(stage)
        ])  # fmt: skip
    if hasattr(model, "_predictors"):
        trees = [
            _binned_tree(its, k, len(stage))
            for stage in model._predictors
            for k, its in enumerate(stage)
        ]
        return Ensemble(
            partial(model._preprocess_X, reset=False),
            trees,
            offsets=model._baseline_prediction.ravel(),
        )
    if hasattr(model, "coef_") and hasattr(model, "intercept_"):
        coefficients = np.atleast_2d(as_matrix(model.coef_)).T
        return Ensemble(as_matrix, coefficients=coefficients, offsets=np.ravel(model.intercept_))
    raise Unreadable(f"{type(model).__name__} is neither a tree ensemble nor a linear model")


def _votes(tree: Any, shares: bool) -> np.ndarray:
    values = tree.value[:, 0]
    return values / values.sum(axis=1, keepdims=True) if shares else values


def _tree(tree: Any, values: np.ndarray) -> Tree:
    thresholds, blank_left = (
        in_double_precision(tree.threshold),
        tree.missing_go_to_left.astype(bool),
    )
    return Tree(
        tree.children_left, tree.children_right, tree.feature, thresholds, blank_left, values
    )


def _binned_tree(predictor: Any, output: int, outputs: int) -> Tree:
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    return Tree(
        np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(int)),
        nodes["right"].astype(int),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"].astype(bool),
        one_output(nodes["value"], output, outputs),
        {
            int(i): np.flatnonzero(
                np.unpackbits(bitsets[nodes["bitset_idx"][i]].view(np.uint8), bitorder="little")
            )
            for i in np.flatnonzero(nodes["is_categorical"])
        },
    )


def _xgboost(adapter: XGBoost) -> Ensemble:
    booster, model = adapter.booster, adapter.model
    if booster is not model and booster.attr("best_iteration"):
        booster = booster[: booster.best_iteration + 1]
    codings = adapter.codings(range(adapter.width or 0))
    missing = getattr(model, "missing", np.nan)

    def encode(rows: Any) -> np.ndarray:
        if hasattr(rows, "tocoo"):  # a cell that a sparse matrix leaves out is a blank to XGBoost
            cells, dense = rows.tocoo(), np.full(rows.shape, np.nan)
            dense[cells.row, cells.col] = cells.data
            return dense
        inputs = _with_codes(rows, {j: coding.levels for j, coding in codings.items()})
        return np.where(inputs == missing, np.nan, inputs)

    content = json.loads(booster.save_raw("json"))
    # Treelite refuses a booster that keeps its levels, which `encode` has dealt with.
    content["learner"]["gradient_booster"].get("model", {}).pop("cats", None)
    trees = _treelite_trees("from_xgboost_json", json.dumps(content))
    return Ensemble(encode, trees, noise=SINGLE_PRECISION_NOISE)


def _lightgbm(adapter: LightGBM) -> Ensemble:
    def encode(rows: Any) -> np.ndarray:
        coded = np.flatnonzero([dtype == "category" for dtype in getattr(rows, "dtypes", ())])
        return _with_codes(
            rows, dict(zip(coded, adapter.booster.pandas_categorical or (), strict=False))
        )

    return Ensemble(encode, _treelite_trees("from_lightgbm", adapter.booster))


def _with_codes(rows: Any, levels: dict[Any, Any]) -> np.ndarray:
    """Category columns as the codes that the booster gave their levels."""
    if not levels or not isinstance(rows, pd.DataFrame):
        return as_matrix(rows)
    columns = []
    for j, (_, column) in enumerate(rows.items()):
        if column.dtype == "category":
            known = levels.get(j, ())
            codes = (
                pd.Index(known).get_indexer(column) if len(known) else column.cat.codes.to_numpy()
            )
            columns.append(np.where(codes < 0, np.nan, codes))
        else:
            columns.append(as_matrix(column))
    return np.column_stack(columns)


def _treelite_trees(loader: str, booster: Any) -> list[Tree]:
    import treelite

    try:
        model = getattr(treelite.frontend, loader)(booster)
    except treelite.TreeliteError as error:
        raise Unreadable(
            f"Treelite does not read this kind of booster ({str(error)[-120:]})"
        ) from error
    header = model.get_header_accessor()
    outputs, trees = int(header.get_field("num_class").max()), []
    for number, output in enumerate(header.get_field("class_id")):
        get = model.get_tree_accessor(number).get_field
        left, right, blank_left = (
            get("cleft").copy(),
            get("cright").copy(),
            get("default_left").astype(bool),
        )
        thresholds, codes = get("threshold").astype(float), {}
        for i in np.flatnonzero(get("node_type") == TREELITE_CATEGORY_TEST):
            codes[int(i)] = np.sort(
                get("category_list")[get("category_list_begin")[i] : get("category_list_end")[i]]
            )
            if get("category_list_right_child")[i]:
                left[i], right[i], blank_left[i] = right[i], left[i], not blank_left[i]
        if loader == "from_xgboost_json":
            thresholds = in_double_precision(thresholds, strict=True)
        values = one_output(get("leaf_value").astype(float), output, outputs)
        trees.append(
            Tree(left, right, get("split_index").copy(), thresholds, blank_left, values, codes)
        )
    return trees


def _catboost(model: Any) -> Ensemble:
    if model.get_cat_feature_indices() or model.get_text_feature_indices():
        raise Unreadable("CatBoost splits on statistics of its categories, which may join columns")
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.json", format="json")
        content = json.loads(Path(folder, "model.json").read_bytes())
    if "oblivious_trees" not in content:
        raise Unreadable("of CatBoost's trees, cfx reads the symmetric ones, which are its default")
    blank_left = np.array(
        [
            its["nan_value_treatment"] != "AsTrue"
            for its in content["features_info"]["float_features"]
        ]
    )
    scale, offsets = content["scale_and_bias"]
    trees = [_symmetric_tree(tree, blank_left, scale) for tree in content["oblivious_trees"]]
    threshold = (
        model.get_probability_threshold() if hasattr(model, "get_probability_threshold") else 0.5
    )
    return Ensemble(
        as_matrix,
        trees,
        offsets=np.array(offsets),
        cutoff=None if threshold == 0.5 else (1, threshold),
    )


def _symmetric_tree(tree: dict[str, Any], blank_left: np.ndarray, scale: float) -> Tree:
    """Each level has one test, and the first test sets the lowest bit of the leaf's number."""
    splits = (tree["splits"] or [])[::-1]
    leaves = 2 ** len(splits)
    level = np.repeat(np.arange(len(splits) + 1), 2 ** np.arange(len(splits) + 1))
    column = np.array([*(split["float_feature_index"] for split in splits), 0])[level]
    borders = np.array([*(split["border"] for split in splits), 0], np.float32).astype(float)
    left = np.where(level < len(splits), 2 * np.arange(len(level)) + 1, LEAF)
    values = np.pad(
        scale * np.reshape(tree["leaf_values"], (leaves, -1)), ((leaves - 1, 0), (0, 0))
    )
    return Tree(
        left, left + 1, column, in_double_precision(borders)[level], blank_left[column], values
    )
