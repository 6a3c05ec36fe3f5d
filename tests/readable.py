"""Small models of every kind that cfx can read, on a table small enough to try every row."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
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


def fitted(name, seed):
    make, words = MODELS[name]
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
    np.random.seed(seed)
    return make().fit(X, y), X
