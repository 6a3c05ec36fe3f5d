"""The trees of XGBoost and LightGBM, each as an Ensemble."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters import LightGBM, XGBoost
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.adapters.xgboost import LABEL_OBJECTIVES, RAW_OBJECTIVE
from cfx.blackbox.forms.ensemble import (
    SINGLE_PRECISION,
    Ensemble,
    Tree,
    in_double_precision,
    one_output,
)
from cfx.blackbox.forms.link import Link
from cfx.blackbox.forms.origins import Origin, Shape
from cfx.blackbox.forms.trust import Unreadable

TREELITE_CATEGORY_TEST = 2
TREELITE_LINKS = {
    "identity": "identity",
    "identity_multiclass": "identity",
    "sigmoid": "logistic",
    "softmax": "softmax",
    "exponential": "exponential",
    "max_index": "softmax",
    "hinge": "identity",
    "multiclass_ova": "logistic",
    "signed_square": "signed square",
    "logarithm_one_plus_exp": "softplus",
}
BLANK_BITS, ZERO_IS_BLANK = 0b1100, 0b0100  # of the type of a LightGBM test


def xgboost(adapter: XGBoost, origins: list[Origin]) -> Ensemble:
    booster, model = adapter.booster, adapter.model
    if booster is not model and booster.attr("best_iteration"):
        booster = booster[: booster.best_iteration + 1]
    codings = adapter.codings(range(adapter.width or 0))
    missing = getattr(model, "missing", np.nan)

    def encode(rows: Any) -> np.ndarray:
        if hasattr(rows, "tocoo"):  # a cell that a sparse matrix leaves out is a blank to XGBoost
            cells, inputs = rows.tocoo(), np.full(rows.shape, np.nan)
            inputs[cells.row, cells.col] = cells.data
        else:
            inputs = _with_codes(rows, {j: coding.levels for j, coding in codings.items()})
        with np.errstate(over="ignore"):
            return np.where(inputs.astype(np.float32) == np.float32(missing), np.nan, inputs)

    blanks = [its for its in (missing, 0.0) if its == its]
    origins = [
        its.broken_at(blanks, Shape.MONOTONE) if its.may_be_sparse or len(blanks) > 1 else its
        for its in origins
    ]
    content = json.loads(booster.save_raw("json"))
    if content["learner"]["gradient_booster"]["name"] == "gblinear":
        raise Unreadable("cfx does not read XGBoost's linear booster")
    # Treelite refuses a booster that keeps its levels, which `encode` has dealt with.
    content["learner"]["gradient_booster"].get("model", {}).pop("cats", None)
    link, trees = _through_treelite("from_xgboost_json", json.dumps(content))
    if adapter.objective in LABEL_OBJECTIVES:
        link = replace(link, hides_scores=not adapter.probabilities)
    if adapter.objective == RAW_OBJECTIVE and booster is not model:
        link = replace(link, cutoff=(1, 0.5))  # `predict` takes the margin for a probability
    return Ensemble(
        encode, origins, link, trees, precision=SINGLE_PRECISION, takes_new_levels=not codings
    )


def lightgbm(adapter: LightGBM, origins: list[Origin]) -> Ensemble:
    def encode(rows: Any) -> np.ndarray:
        if isinstance(rows, np.ndarray) and rows.dtype.kind != "f":
            return as_numbers(rows.astype(np.float32))  # as LightGBM does
        coded = np.flatnonzero([dtype == "category" for dtype in getattr(rows, "dtypes", ())])
        return _with_codes(
            rows, dict(zip(coded, adapter.booster.pandas_categorical or (), strict=False))
        )

    if option := _unread_option(adapter):
        raise Unreadable(f"cfx does not read LightGBM's option {option}")
    link, trees = _through_treelite("from_lightgbm", adapter.booster)
    if link.name == "identity" and adapter.takes_roots:
        link = replace(link, name="signed square")
    return Ensemble(encode, origins, link, trees)


def _unread_option(adapter: LightGBM) -> str | None:
    """One that changes predictions, and that Treelite passes over in silence."""
    text = adapter.booster.model_to_string()
    types = {its for line in re.findall(r"^decision_type=(.*)", text, re.M) for its in line.split()}
    settings = adapter.model.get_params() if hasattr(adapter.model, "get_params") else {}
    in_use = {
        "zero_as_missing": any(int(its) & BLANK_BITS == ZERO_IS_BLANK for its in types),
        "linear_tree": "\nis_linear=1" in text,
        "pred_early_stop": settings.get("pred_early_stop"),
    }
    return next((option for option, used in in_use.items() if used), None)


def _with_codes(rows: Any, levels: dict[Any, Any]) -> np.ndarray:
    """Category columns as the codes that the booster gave their levels."""
    if not levels or not isinstance(rows, pd.DataFrame):
        return as_numbers(rows)
    columns = []
    for j, (_, column) in enumerate(rows.items()):
        if column.dtype == "category":
            known = levels.get(j, ())
            codes = (
                pd.Index(known).get_indexer(column) if len(known) else column.cat.codes.to_numpy()
            )
            columns.append(np.where(codes < 0, np.nan, codes))
        else:
            columns.append(as_numbers(column))
    return np.column_stack(columns)


def _through_treelite(loader: str, booster: Any) -> tuple[Link, list[Tree]]:
    import treelite  # it is slow to import

    try:
        model = getattr(treelite.frontend, loader)(booster)
    except treelite.TreeliteError as error:
        raise Unreadable("cfx does not read this kind of booster, or its objective") from error
    about = model.get_header_accessor().get_field
    if about("postprocessor") not in TREELITE_LINKS or about("leaf_vector_shape").max() > 1:
        raise Unreadable("cfx does not read its objective, or leaves with several outputs")
    outputs, factor = int(about("num_class").max()), float(about("sigmoid_alpha")[0])
    trees = [
        _treelite_tree(model.get_tree_accessor(number).get_field, output, outputs)
        for number, output in enumerate(about("class_id"))
    ]
    if loader == "from_xgboost_json":
        trees = [
            replace(its, threshold=in_double_precision(its.threshold, strict=True)) for its in trees
        ]
    rounds = len(trees) // outputs if about("average_tree_output")[0] else 1
    name = TREELITE_LINKS[about("postprocessor")]
    return Link(name, factor * about("base_scores"), factor / rounds), trees


def _treelite_tree(get: Any, output: int, outputs: int) -> Tree:
    left, right, blank_left = get("cleft").copy(), get("cright").copy(), get("default_left") > 0
    codes = {}
    for i in np.flatnonzero(get("node_type") == TREELITE_CATEGORY_TEST):
        listed = slice(get("category_list_begin")[i], get("category_list_end")[i])
        codes[int(i)] = np.sort(get("category_list")[listed])
        if get("category_list_right_child")[i]:
            left[i], right[i], blank_left[i] = right[i], left[i], not blank_left[i]
    columns, thresholds = get("split_index").copy(), get("threshold").astype(float)
    values = one_output(get("leaf_value").astype(float), output, outputs)
    return Tree(left, right, columns, thresholds, blank_left, values, codes)
