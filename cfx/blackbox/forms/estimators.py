"""scikit-learn's own trees, linear models and perceptrons, each as an Ensemble."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import discriminant_analysis, ensemble, neural_network, svm, tree

from cfx.blackbox.adapters import Adapter
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.forms.ensemble import (
    DOUBLE_PRECISION,
    LEAF,
    SINGLE_PRECISION,
    Ensemble,
    Tree,
    in_double_precision,
    one_output,
)
from cfx.blackbox.forms.link import Link, class_link
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable, library_class
from cfx.blackbox.forms.wiring import Signal

TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
FORESTS = (
    ensemble.RandomForestClassifier, ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor,
)  # fmt: skip
BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
BINNED = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
ALSO_LINEAR = (svm.LinearSVC, svm.LinearSVR, discriminant_analysis.LinearDiscriminantAnalysis)
# The links of scikit-learn's losses, with the factor on the sums.
LINKS = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exponential", 1.0),
    "LogitLink": ("logistic", 1.0),
    "HalfLogitLink": ("logistic", 2.0),
    "MultinomialLogit": ("softmax", 1.0),
}


def read(adapter: Adapter, origins: list[Origin]) -> Ensemble:
    model = adapter.model
    kind = library_class(model, "sklearn", "imblearn") or object
    if (
        issubclass(kind, TREES)
        or kind in FORESTS
        or kind.__name__ == "BalancedRandomForestClassifier"
    ):
        members, votes = getattr(model, "estimators_", [model]), hasattr(model, "classes_")
        trees = [_tree(its.tree_, _values(its.tree_, votes)) for its in members]
        offsets = np.zeros(trees[0].values.shape[1])
        link = Link(offsets=offsets, scale=1 / len(members), voters=len(members) * votes)
        return Ensemble(as_numbers, origins, link, trees)
    if kind in BOOSTED:
        return _boosted(model, origins)
    if kind in BINNED:
        return _binned(model, origins)
    if kind in (neural_network.MLPClassifier, neural_network.MLPRegressor):
        return _perceptron(model, origins)
    if hasattr(model, "coef_") and hasattr(model, "intercept_") and _is_linear(kind, model):
        if adapter.probabilities and getattr(model, "loss", "") == "modified_huber":
            raise Unreadable("cfx does not read the probabilities of the loss modified_huber")
        coefficients = np.atleast_2d(as_numbers(model.coef_)).T
        offsets = np.zeros(coefficients.shape[1]) + np.ravel(model.intercept_)
        if hasattr(model, "_base_loss"):
            link = _link_of(model._base_loss, offsets)
        else:
            link = Link(class_link(len(offsets)) if adapter.probabilities else "identity", offsets)
        precision = SINGLE_PRECISION if model.coef_.dtype == np.float32 else DOUBLE_PRECISION
        return Ensemble(as_numbers, origins, link, coefficients=coefficients, precision=precision)
    raise Unreadable(f"{type(model).__name__} is not a kind of model that cfx reads")


def _perceptron(model: Any, origins: list[Origin]) -> Ensemble:
    if model.activation not in ("relu", "identity"):
        raise Unreadable(f"its units are {model.activation}, where cfx reads only ReLUs")
    signal = Signal.inputs(len(origins))
    for number, (weights, biases) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        signal = signal.rectified() if number and model.activation == "relu" else signal
        signal = signal.times(weights).plus(biases)
    link = {"exp": "exponential"}.get(model.out_activation_, model.out_activation_)
    single = model.coefs_[0].dtype == np.float32
    return signal.ended(link).ensemble(
        as_numbers, origins, SINGLE_PRECISION if single else DOUBLE_PRECISION
    )


def _is_linear(kind: type, model: Any) -> bool:
    if kind in (svm.SVC, svm.SVR):  # which have `coef_` only with a linear kernel
        return model.coef_.shape[0] == 1 and not hasattr(model, "predict_proba")
    return kind in ALSO_LINEAR or kind.__module__.startswith("sklearn.linear_model")


def _link_of(loss: Any, offsets: np.ndarray) -> Link:
    name, factor = LINKS[type(loss.link).__name__]
    return Link(name, factor * np.ravel(offsets), factor)


def _boosted(model: Any, origins: list[Origin]) -> Ensemble:
    if model.init not in (None, "zero"):
        raise Unreadable("it starts from another model's predictions")
    trees = [
        _tree(its.tree_, one_output(model.learning_rate * its.tree_.value.ravel(), k, len(stage)))
        for stage in model.estimators_
        for k, its in enumerate(stage)
    ]
    offsets = model._raw_predict_init(np.zeros((1, len(origins)), np.float32))
    return Ensemble(as_numbers, origins, _link_of(model._loss, offsets), trees)


def _binned(model: Any, origins: list[Origin]) -> Ensemble:
    trees = [
        _binned_tree(its, k, len(stage))
        for stage in model._predictors
        for k, its in enumerate(stage)
    ]
    if (coded := model.is_categorical_) is not None:  # it codes those columns, and puts them first
        origins = [origins[i].mapped() for i in np.flatnonzero(coded)] + [
            origins[i] for i in np.flatnonzero(~coded)
        ]
    link = _link_of(model._loss, model._baseline_prediction)
    return Ensemble(partial(model._preprocess_X, reset=False), origins, link, trees)


def _values(tree: Any, shares: bool) -> np.ndarray:
    values = tree.value[:, 0]
    return values / values.sum(axis=1, keepdims=True) if shares else values


def _tree(tree: Any, values: np.ndarray) -> Tree:
    thresholds = in_double_precision(tree.threshold)
    blank_left = tree.missing_go_to_left.astype(bool)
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
