"""Small models of every kind that cfx can read, on a table small enough to try every row."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

NUMBERS = ["pay", "years", "loans"]
JOBS = ["cook", "clerk", "nurse", "pilot"]


def table(seed, count=300):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "pay": rng.integers(0, 41, count) / 10,
            "years": rng.integers(0, 30, count),
            "loans": rng.integers(0, 4, count),
            "job": rng.choice(JOBS, count),
        }
    )


def behind(model, numbers=None, levels=None):
    levels = levels or preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encode = make_column_transformer(
        (levels, ["job"]), (numbers or preprocessing.MinMaxScaler(), NUMBERS)
    )
    return make_pipeline(encode, model)


def library(name):
    return pytest.importorskip(name)


def catboost(**options):
    return library("catboost").CatBoostClassifier(
        iterations=15, depth=3, verbose=0, allow_writing_files=False, thread_count=1, **options
    )


def binned():
    return preprocessing.KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform")


# Each has a function that makes it, and words for its task and its table.
MODELS = {
    "tree": (lambda: behind(tree.DecisionTreeClassifier()), ""),
    "forest": (lambda: behind(ensemble.RandomForestClassifier(10)), ""),
    "forest with blanks": (lambda: behind(ensemble.RandomForestClassifier(6)), "blanks"),
    "extra trees": (lambda: behind(ensemble.ExtraTreesClassifier(8), binned()), "three"),
    "regression forest": (
        lambda: behind(
            ensemble.RandomForestRegressor(6), preprocessing.FunctionTransformer(np.log1p)
        ),
        "amounts",
    ),
    "boosting": (
        lambda: behind(
            ensemble.GradientBoostingClassifier(n_estimators=15),
            levels=preprocessing.OrdinalEncoder(),
        ),
        "three",
    ),
    "histogram boosting": (
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=15, categorical_features=["job"]),
        "blanks",
    ),
    "scaled histogram boosting": (
        lambda: behind(
            ensemble.HistGradientBoostingClassifier(max_iter=15), preprocessing.StandardScaler()
        ),
        "single",
    ),
    "poisson": (
        lambda: behind(ensemble.HistGradientBoostingRegressor(max_iter=30, loss="poisson")),
        "amounts",
    ),
    "cut-off": (
        lambda: FixedThresholdClassifier(
            behind(ensemble.RandomForestClassifier(10)), threshold=0.3
        ),
        "",
    ),
    "xgboost": (
        lambda: library("xgboost").XGBClassifier(
            n_estimators=10, enable_categorical=True, n_jobs=1
        ),
        "blanks coded",
    ),
    "xgboost, three": (
        lambda: behind(library("xgboost").XGBClassifier(n_estimators=5, n_jobs=1)),
        "three",
    ),
    "lightgbm": (
        lambda: library("lightgbm").LGBMClassifier(
            n_estimators=15, verbose=-1, n_jobs=1, min_data_per_group=5
        ),
        "blanks coded",
    ),
    "lightgbm amounts": (
        lambda: behind(library("lightgbm").LGBMRegressor(n_estimators=25, verbose=-1, n_jobs=1)),
        "amounts",
    ),
    "catboost": (lambda: behind(catboost()), "blanks"),
    "catboost, three": (lambda: behind(catboost()), "three"),
    "logistic": (
        lambda: behind(
            linear_model.LogisticRegression(),
            make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()),
        ),
        "blanks",
    ),
    "logistic, three": (lambda: behind(linear_model.LogisticRegression()), "three"),
    "curved logistic": (
        lambda: behind(
            linear_model.LogisticRegression(), preprocessing.FunctionTransformer(np.log1p)
        ),
        "",
    ),
    "linear svm": (lambda: behind(LinearSVC()), ""),
    "ridge": (
        lambda: TransformedTargetRegressor(
            behind(linear_model.Ridge()), transformer=preprocessing.StandardScaler()
        ),
        "amounts",
    ),
}


def perceptron(kind, *widths):
    return behind(kind(hidden_layer_sizes=widths, solver="lbfgs", max_iter=40))


def boosted(name, **options):
    if name.startswith("XGB"):
        return behind(getattr(library("xgboost"), name)(n_estimators=8, n_jobs=1, **options))
    return behind(getattr(library("lightgbm"), name)(n_estimators=25, verbose=-1, **options))


def calibrated(model, method, **options):
    return CalibratedClassifierCV(model, method=method, cv=2, **options)


def voters():
    line, trees = linear_model.LogisticRegression(), ensemble.RandomForestClassifier(4)
    return [("line", behind(line)), ("trees", behind(trees)), ("boost", boosted("XGBClassifier"))]


def explainable(kind, **options):
    make = getattr(library("interpret.glassbox"), f"ExplainableBoosting{kind}")
    return make(max_rounds=60, smoothing_rounds=5, outer_bags=1, n_jobs=1, **options)


def scorecard(estimator):
    optbinning = library("optbinning")
    bins = optbinning.BinningProcess([*NUMBERS, "job"], categorical_variables=["job"])
    return optbinning.Scorecard(bins, estimator)


# As MODELS. They are kept apart because there are many, and some need further libraries.
DEPLOYED = {
    "perceptron": (lambda: perceptron(MLPClassifier, 12), ""),
    "deep perceptron, three": (lambda: perceptron(MLPClassifier, 10, 6, 5), "three"),
    "perceptron amounts": (lambda: perceptron(MLPRegressor, 10, 6), "amounts"),
    "imputed logistic": (
        lambda: behind(linear_model.LogisticRegression(), SimpleImputer()),
        "blanks",
    ),
    "hinge": (
        lambda: library("xgboost").XGBClassifier(
            n_estimators=8, objective="binary:hinge", enable_categorical=True
        ),
        "coded",
    ),
    "splines": (
        lambda: behind(linear_model.LogisticRegression(), preprocessing.SplineTransformer()),
        "",
    ),
    "sigmoid": (lambda: calibrated(boosted("LGBMClassifier"), "sigmoid"), ""),
    "isotonic": (lambda: calibrated(boosted("XGBClassifier"), "isotonic"), "blanks"),
    "one isotonic": (
        lambda: calibrated(behind(ensemble.RandomForestClassifier(8)), "isotonic", ensemble=False),
        "",
    ),
    "calibrated svm": (lambda: calibrated(behind(LinearSVC()), "sigmoid"), ""),
    "soft votes": (
        lambda: ensemble.VotingClassifier(voters(), voting="soft", weights=[1, 2, 3]),
        "",
    ),
    "averaged amounts": (
        lambda: ensemble.VotingRegressor(
            [("line", behind(linear_model.Ridge())), ("trees", boosted("LGBMRegressor"))]
        ),
        "amounts",
    ),
    "bagged trees": (lambda: behind(ensemble.BaggingClassifier(max_features=0.7)), "three"),
    "bagged lines": (
        lambda: behind(ensemble.BaggingClassifier(linear_model.LogisticRegression(), 3)),
        "",
    ),
    "balanced forest": (
        lambda: behind(library("imblearn.ensemble").BalancedRandomForestClassifier(8)),
        "",
    ),
    "balanced bagging": (
        lambda: behind(library("imblearn.ensemble").BalancedBaggingClassifier(n_estimators=5)),
        "",
    ),
    "catboost, categories": (lambda: catboost(cat_features=["job"]), "blanks"),
    "catboost, one-hot": (lambda: catboost(cat_features=["job"], one_hot_max_size=9), "three"),
    "softmax": (lambda: boosted("XGBClassifier", objective="multi:softmax"), "three"),
    "one against all": (lambda: boosted("LGBMClassifier", objective="multiclassova"), "three"),
    "square root": (lambda: boosted("LGBMRegressor", reg_sqrt=True), "amounts"),
    "ebm": (lambda: explainable("Classifier", interactions=3), "blanks"),
    "ebm, three": (lambda: explainable("Classifier", interactions=0), "three"),
    "ebm amounts": (lambda: explainable("Regressor", interactions=2), "amounts"),
    "scorecard": (lambda: scorecard(linear_model.LogisticRegression()), "blanks"),
    "scorecard amounts": (lambda: scorecard(linear_model.LinearRegression()), "amounts"),
}


def fitted(name, seed):
    make, words = (MODELS | DEPLOYED)[name]
    X, y = task(words, seed)
    np.random.seed(seed)
    return make().fit(X, y), X


def task(words, seed):
    rng, X = np.random.default_rng(seed), table(seed)
    y = (
        X["pay"]
        + X["years"] / 10
        - X["loans"] / 2
        + X["job"].map(JOBS.index) % 3
        + rng.normal(4, 0.7, len(X))
    )
    if "amounts" not in words:
        y = pd.qcut(y, 3 if "three" in words else 2, labels=False)
    if "blanks" in words:
        X["pay"] = X["pay"].mask(rng.random(len(X)) < 0.15)
    X = X.astype(
        {"job": "category"} if "coded" in words else {"pay": "float32"} if "single" in words else {}
    )
    return X, y
