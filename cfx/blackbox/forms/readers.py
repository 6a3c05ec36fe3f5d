"""Reads a model through its wrappers and pipelines, down to its trees or coefficients."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import calibration, compose, model_selection, pipeline, preprocessing
from sklearn.ensemble import VotingClassifier, VotingRegressor

from cfx.blackbox.adapters import (
    Adapter,
    CatBoost,
    Explainable,
    Keras,
    LightGBM,
    Onnx,
    PyFunc,
    Statsmodels,
    Torch,
    XGBoost,
)
from cfx.blackbox.adapters.sklearn import members_of, steps_of
from cfx.blackbox.forms import (
    boosters,
    catboost_trees,
    ebm,
    estimators,
    glm,
    keras_graph,
    mixing,
    onnx_graph,
    torch_graph,
)
from cfx.blackbox.forms.ensemble import Ensemble
from cfx.blackbox.forms.link import Link
from cfx.blackbox.forms.origins import Origin, line_of, origins_after, spread
from cfx.blackbox.forms.trust import Unreadable, library_class

LIBRARIES = (
    "sklearn",
    "imblearn",
    "xgboost",
    "lightgbm",
    "catboost",
    "mlflow",
    "optbinning",
    "interpret",
)
READERS: dict[type, Any] = {
    XGBoost: boosters.xgboost,
    LightGBM: boosters.lightgbm,
    CatBoost: catboost_trees.read,
    Explainable: ebm.read,
}
# These decide for themselves which classes to trust.
OWN_READERS: dict[type, Any] = {
    Torch: torch_graph.read,
    Keras: keras_graph.read,
    Onnx: onnx_graph.read,
    Statsmodels: glm.read,
}
BAGGING = ("BaggingClassifier", "BaggingRegressor", "BalancedBaggingClassifier")
THRESHOLDED = (model_selection.FixedThresholdClassifier, model_selection.TunedThresholdClassifierCV)
HANDING_ON = (
    "GridSearchCV",
    "RandomizedSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "FrozenEstimator",
)
INVERSES = {np.exp: "exponential", np.expm1: "exponential less one"}


def read_ensemble(adapter: Adapter, origins: list[Origin], names: list[Any]) -> Ensemble:
    """`origins` are those of its inputs, and `names` the features'. May raise Unreadable."""
    model = adapter.model
    if type(adapter) in OWN_READERS:
        return OWN_READERS[type(adapter)](adapter, origins)
    if type(model).__module__ == "cfx.models.torch_mlp":
        return read_ensemble(
            adapter.adapt(model.network_), spread(origins, model.n_features_in_), names
        )
    if (kind := library_class(model, *LIBRARIES)) is None:
        raise Unreadable(
            f"{type(model).__name__} is not a model of a library that cfx reads, or replaces "
            "its methods"
        )

    def inner(member: Any, its_origins: list[Origin] = origins) -> Ensemble:
        return read_ensemble(adapter.adapt(member), its_origins, names)

    if isinstance(adapter, PyFunc) and adapter.native:
        return inner(adapter.native.model)
    if issubclass(kind, pipeline.Pipeline):
        *steps, last = steps_of(model)
        for step in steps:
            origins = origins_after(step, origins, names)
        ensemble = inner(last, origins)
        return (
            replace(ensemble, encode=partial(_through, steps, ensemble.encode))
            if steps
            else ensemble
        )
    if kind.__name__ == "Scorecard":
        scoring = inner(model.estimator_, origins_after(model.binning_process_, origins, names))
        return replace(scoring, encode=partial(_binned, model, scoring))
    if kind is calibration.CalibratedClassifierCV:
        folds = [_calibrated(inner(its.estimator), its) for its in model.calibrated_classifiers_]
        return mixing.averaged(folds, None, True)
    if kind in (VotingClassifier, VotingRegressor) or kind.__name__ in BAGGING:
        return _averaged(model, inner, spread(origins, adapter.width or len(origins)))
    if kind.__name__ in HANDING_ON:
        return inner(members_of(model)[0])
    if kind in THRESHOLDED or kind is compose.TransformedTargetRegressor:
        ensemble = inner(members_of(model)[0])
        link = (
            _cut_off(adapter, ensemble.link)
            if kind in THRESHOLDED
            else _undone(model, ensemble.link)
        )
        return replace(ensemble, link=link)
    reader = READERS.get(type(adapter), estimators.read)
    return reader(adapter, spread(origins, adapter.width or len(origins)))


def _through(steps: list[Any], encode: Callable[[Any], np.ndarray], rows: Any) -> np.ndarray:
    for step in steps:
        rows = step.transform(rows)
    return encode(rows)


def _binned(scorecard: Any, inner: Ensemble, rows: Any) -> np.ndarray:
    special, missing = scorecard._metric_special, scorecard._metric_missing
    return inner.encode(scorecard.binning_process_.transform(rows, None, special, missing))


def _calibrated(member: Ensemble, fold: Any) -> Ensemble:
    on_probability = not hasattr(fold.estimator, "decision_function")
    if on_probability and fold.method == "temperature":
        raise Unreadable("cfx reads a temperature only on decision values")
    return mixing.calibrated(
        mixing.second_class(member, probability=on_probability), fold.calibrators[0]
    )


def _averaged(model: Any, read: Callable[..., Ensemble], origins: list[Origin]) -> Ensemble:
    classifies = hasattr(model, "classes_")
    for member in model.estimators_ if classifies else ():
        if getattr(model, "voting", "soft") != "soft" or not hasattr(member, "predict_proba"):
            raise Unreadable("it counts its members' decisions, where cfx reads averages")
        if len(member.classes_) != len(model.classes_):
            raise Unreadable("one of its members has not seen every class")
    if not hasattr(model, "estimators_features_"):
        return mixing.averaged(
            list(map(read, model.estimators_)), model._weights_not_none, classifies
        )
    members = [
        mixing.on_columns(read(member, [origins[i] for i in columns]), columns, origins)
        for member, columns in zip(model.estimators_, model.estimators_features_, strict=True)
    ]
    return mixing.averaged(members, None, classifies)


def _cut_off(adapter: Adapter, link: Link) -> Link:
    model, classes = adapter.model, adapter.classes or []
    if model.response_method == "decision_function" and adapter.probabilities:
        raise Unreadable("its cut-off is on decision values, while it also gives probabilities")
    threshold = model.best_threshold_ if hasattr(model, "best_threshold_") else model.threshold
    if threshold == "auto":
        threshold = 0.5 if adapter.probabilities else 0.0
    positive = getattr(model, "pos_label", None)
    return replace(link, cutoff=(1 if positive is None else classes.index(positive), threshold))


def _undone(model: Any, link: Link) -> Link:
    """The link of a regressor that was fitted on a transformed outcome."""
    transformer = model.transformer_
    if link.name == "identity" and (line := line_of(transformer)) is not None:
        factor, shift = (float(np.ravel(its)[0]) for its in line)
        return replace(link, scale=link.scale / factor, offsets=(link.offsets - shift) / factor)
    is_function = library_class(transformer, "sklearn") is preprocessing.FunctionTransformer
    if link.name == "identity" and is_function and transformer.inverse_func in INVERSES:
        return replace(link, name=INVERSES[transformer.inverse_func])
    raise Unreadable("its outcome is transformed by more than a scaler or a logarithm")
