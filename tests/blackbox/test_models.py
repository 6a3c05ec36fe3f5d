"""Models go in as they are."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from support import (
    CLOSEST,
    Bank,
    assert_answered,
    every_generator,
    explainer_for,
    loans,
    points,
    rejected,
)

import cfx


def encoded_model(X, categorical, handle_unknown="error"):
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown=handle_unknown), categorical), remainder=StandardScaler()
    )
    return make_pipeline(encode, LogisticRegression()).fit(X, Bank().predict(loans()))


def test_integer_codes_that_the_model_encodes_are_categories():
    X = loans().assign(
        education=lambda X: X["education"].map({"school": 10, "college": 20, "degree": 30})
    )
    model = encoded_model(X, ["education"])
    result = cfx.Explainer(model, X).explain(X[model.predict(X) == "no"].head(5), "yes")
    assert set(result.counterfactuals["education"]) <= {10, 20, 30}
    assert len(result.counterfactuals)


def test_a_row_that_the_model_refuses_costs_the_others_nothing():
    queries = rejected(3)
    queries.iloc[0, 2], queries.iloc[1, 0] = "apprentice", np.nan
    result = cfx.Explainer(encoded_model(loans(), ["education"]), loans()).explain(
        queries, "yes", k=1
    )
    assert result.summary["status"].tolist() == ["not_found", "not_found", "found"]
    assert result.summary["reason"].iloc[0].startswith("education is blank or new to the model")
    assert "Query" in repr(result) and len(result.table()) == 3


@every_generator
@pytest.mark.parametrize("classes", [("low", "mid", "top"), (2, 5, 9), (False, False, True)])
def test_classes_are_asked_for_by_label(name, classes):
    explainer = explainer_for(name, lambda X: np.array(classes)[np.digitize(points(X), [60, 100])])
    result = explainer.explain(rejected(1), classes[2], k=1)
    assert result.scores["prediction"].tolist() == [classes[2]]


@pytest.fixture(scope="module", params=["svm", "xgboost", "lightgbm"])
def foreign_model(request):
    X, y = loans().astype({"education": "category"}), (points(loans()) >= 100).astype(int)
    if request.param == "xgboost":
        from xgboost import XGBClassifier

        return X, XGBClassifier(n_estimators=20, enable_categorical=True, n_jobs=1).fit(X, y)
    if request.param == "lightgbm":
        from lightgbm import LGBMClassifier

        return X, LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(X, y)
    encode = make_column_transformer((OneHotEncoder(), ["education"]), remainder=StandardScaler())
    return X, make_pipeline(encode, LinearSVC()).fit(X, y)


@every_generator
def test_no_probabilities_and_native_categories(name, foreign_model):
    X, model = foreign_model
    result = explainer_for(name, model, X).explain(rejected(1), 1, k=2)
    assert_answered(result, name)
    assert result.scores.empty or (model.predict(result.counterfactuals) == 1).all()


def test_a_function_that_returns_probabilities():
    explainer = cfx.Explainer(Bank().predict_proba, loans(), Bank().predict(loans()), CLOSEST)
    result = explainer.explain(rejected(1), cfx.Target("yes", probability=0.8), k=1)
    assert 0.8 <= result.scores["probability"].item() < 0.85


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda X: 1 / 0, "The model failed.*ZeroDivisionError"),
        (lambda X: np.full(len(X), np.nan), "NaN"),
        (lambda X: np.zeros(len(X) + 1), "returned shape"),
        (lambda X: np.zeros((len(X), 2)), "one number a row"),
    ],
)
@pytest.mark.parametrize("name", ["frontier", "baycon", "dice"])
def test_a_model_that_breaks_partway_gives_a_clear_error(name, fault, message):
    calls_left = [np.inf]

    def model(X):
        calls_left[0] -= 1
        return points(X) if calls_left[0] > 0 else fault(X)

    explainer = explainer_for(name, model)
    calls_left[0] = 3
    with pytest.raises(cfx.CfxError, match=message):
        explainer.explain(rejected(), (110, 130))
    calls_left[0] = np.inf
    assert len(explainer.explain(rejected(1), (110, 130)).scores)


def test_a_function_that_returns_one_probability():
    explainer = cfx.Explainer(
        lambda X: Bank().predict_proba(X)[:, 1], loans(), None, CLOSEST, task="classification"
    )
    assert 0.5 < explainer.explain(rejected(1), 1, k=1).scores["probability"].item() < 0.55


def test_a_function_with_its_probabilities_the_wrong_way_round_is_refused():
    X = loans()
    y = np.where(points(X) >= 100, "approved", "rejected")
    with pytest.raises(cfx.CfxError, match="single one as that of 'rejected'"):
        cfx.Explainer(lambda rows: Bank().predict_proba(rows)[:, 1], X, y, task="classification")
    explainer = cfx.Explainer(lambda rows: Bank().predict_proba(rows)[:, ::-1], X, y)
    assert points(explainer.explain(rejected(1), "approved", k=1).counterfactuals) >= 100
