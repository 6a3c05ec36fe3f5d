"""Faults of other tools, 14 to 21: users' data and models go in as they are."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from support import (
    Bank,
    assert_answered,
    befores,
    every_generator,
    explainer_for,
    loans,
    points,
    rejected,
)

import cfx


@every_generator
def test_14_and_16_blanks_are_accepted_and_whole_numbers_stay_whole(name):
    X = loans()
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    queries = X[X.isna().any(axis=1) & (points(X) < 95) & (points(X) > 60)].head(4)
    result = explainer_for(name, X=X).explain(queries, "yes", k=2)
    assert_answered(result, name)
    assert not (result.counterfactuals.isna() & befores(result).notna()).any(axis=None)
    assert (result.counterfactuals["hours"].dropna() % 1 == 0).all()


@every_generator
@pytest.mark.parametrize(
    "dtypes",
    [
        {"income": "float32", "hours": "uint8", "education": "category", "owner": "bool"},
        {"income": "Float64", "hours": "Int32", "education": "object", "owner": "boolean"},
    ],
)
def test_15_the_model_gets_its_own_dtypes_at_every_call(name, dtypes):
    X, bank = loans().astype(dtypes), Bank()
    result = explainer_for(name, bank, X).explain(rejected(2), "yes", k=2)
    assert_answered(result, name)
    for frame in [*bank.frames, result.counterfactuals]:
        pd.testing.assert_series_equal(frame.dtypes, X.dtypes)


def encoded_model(X, categorical, handle_unknown="error"):
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown=handle_unknown), categorical), remainder=StandardScaler()
    )
    return make_pipeline(encode, LogisticRegression()).fit(X, Bank().predict(loans()))


def test_15_integer_codes_that_the_model_encodes_are_categories():
    X = loans().assign(
        education=lambda X: X["education"].map({"school": 10, "college": 20, "degree": 30})
    )
    model = encoded_model(X, ["education"])
    result = cfx.Explainer(model, X).explain(X[model.predict(X) == "no"].head(5), "yes")
    assert set(result.counterfactuals["education"]) <= {10, 20, 30}
    assert len(result.counterfactuals)


@every_generator
def test_17_ids_dates_and_free_text_are_carried(name):
    X = loans().assign(
        customer_id=range(400),
        day=pd.date_range("2020", periods=400),
        note=[f"note {i}" for i in range(400)],
    )
    explainer = explainer_for(name, X=X)
    result = explainer.explain(X[(points(X) < 95) & (points(X) > 70)].head(2), "yes", k=2)
    carried = ["customer_id", "day", "note"]
    assert explainer.training().schema.carried == carried
    assert_answered(result, name)
    pd.testing.assert_frame_equal(result.counterfactuals[carried], befores(result)[carried])


@every_generator
def test_18_unseen_levels_values_out_of_range_and_shuffled_columns(name):
    X = loans().astype({"education": "category"})
    queries = pd.DataFrame(
        {"owner": False, "education": ["apprentice", "school"], "hours": [20, 7], "income": 70.0}
    )
    result = explainer_for(name, X=X).explain(queries, "yes", k=2)
    assert_answered(result, name)
    assert list(result.counterfactuals) == list(X)
    assert (points(result.counterfactuals) >= 100).all()
    assert result.counterfactuals["education"].notna().all()


def test_18_a_row_that_the_model_refuses_costs_the_others_nothing():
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
def test_19_classes_are_asked_for_by_label(name, classes):
    explainer = explainer_for(name, lambda X: np.array(classes)[np.digitize(points(X), [60, 100])])
    result = explainer.explain(rejected(1), classes[2], k=1)
    assert result.scores["prediction"].tolist() == [classes[2]]


SHAPES = {
    "all categorical": (loans()[["education", "owner"]], lambda X: X["education"] == "degree"),
    "one feature": (loans()[["hours"]], lambda X: X["hours"] > 30),
    "constant column": (loans()[["hours"]].assign(one=1.0, same="x"), lambda X: X["hours"] > 30),
    "array": (loans()[["income", "hours"]].to_numpy(), lambda X: X[:, 0] + X[:, 1] > 90),
    "repeated labels": (loans().set_axis([7] * 400), lambda X: X["hours"] > 30),
}


@every_generator
@pytest.mark.parametrize("shape", SHAPES)
def test_20_any_shape_of_table(name, shape):
    X, model = SHAPES[shape]
    result = explainer_for(name, model, X).explain(X[~np.asarray(model(X))][:2], True, k=2)
    assert_answered(result, name)
    rows = result.counterfactuals
    assert model(rows.to_numpy() if shape == "array" else rows).all()
    assert len(result.table()) == result.summary["found"].clip(1).sum()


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
def test_21_no_probabilities_and_native_categories(name, foreign_model):
    X, model = foreign_model
    result = explainer_for(name, model, X).explain(rejected(1), 1, k=2)
    assert_answered(result, name)
    assert result.scores.empty or (model.predict(result.counterfactuals) == 1).all()


def test_21_a_function_that_returns_probabilities():
    explainer = cfx.Explainer(Bank().predict_proba, loans(), Bank().predict(loans()))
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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.explain(rejected(), "approved"), "no, yes"),
        (lambda e: e.explain(rejected(), (1, 2)), "predicts classes"),
        (lambda e: e.explain(rejected().drop(columns="hours")), "missing from the queries: hours"),
        (lambda e: e.explain(rejected().assign(hours="many")), "'hours' holds numbers.*'many'"),
        (lambda e: e.explain(rejected(), k=0), "k must be"),
        (lambda e: e.explain(rejected(0)), "got 0"),
        (lambda e: cfx.Explainer(points, loans()).explain(rejected()), "must be a range"),
        (lambda e: cfx.Explainer(points, loans(), [1, 2]), "y_train has shape"),
        (lambda e: cfx.Explainer(points, loans(), generator="bycon"), "Did you mean 'baycon'"),
        (lambda e: cfx.Explainer(LogisticRegression(), loans()), "NotFitted"),
        (lambda e: cfx.Explainer(points, np.ones((3, 2001))), "1 to 2000 features"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(cfx.CfxError, match=message):
        call(explainer_for("frontier"))


def test_a_large_table_is_sampled_and_the_result_says_so(monkeypatch):
    monkeypatch.setattr("cfx.problem.training.MAX_ROWS", 100)
    result = cfx.Explainer(Bank(), loans()).explain(rejected(1))
    assert "sample of 100 of the 400" in result.about["notes"][0]


def test_a_series_of_targets_goes_by_its_index():
    queries = rejected(2)
    targets = pd.Series(["yes", "no"], queries.index)[::-1]
    assert explainer_for("glt").explain(queries, targets).summary["target"].tolist() == [
        "yes",
        "no",
    ]


def test_levels_given_as_another_type_are_recognised():
    queries = rejected(2)
    result = explainer_for("frontier").explain(queries.astype({"owner": str}), "yes")
    pd.testing.assert_frame_equal(result.queries, queries, check_names=False)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.assign(income=X["income"].map(Decimal)),
        lambda X: X.astype({"hours": pd.SparseDtype(int)}),
        lambda X: X.assign(tags=[["a"]] * len(X), band=pd.cut(X["hours"], [0, 20, 50])),
        lambda X: X.assign(CustomerNumber=range(len(X))),
    ],
)
def test_unusual_columns(convert, tmp_path):
    rules = cfx.Constraints(changeable=["income", "hours"])
    explainer = explainer_for("frontier", X=convert(loans()))
    result = explainer.explain(convert(rejected(2)), "yes", k=1, constraints=rules)
    assert result.summary["found"].tolist() == [1, 1]
    assert explainer.kinds.get("CustomerNumber", "carried") == "carried"
    result.to_file(tmp_path / "r.parquet")
    result.save(tmp_path / "r.cfx")


def test_what_cannot_change_is_not_held_against_an_answer():
    queries = rejected(2).assign(hours=[-40, 20], education=["school", "apprentice"], sex="f")
    rules = cfx.Constraints(fixed=["hours", "education", "sex"], ranges={"income": (0, 200)})
    result = explainer_for("frontier").explain(queries, "yes", k=1, constraints=rules)
    assert result.summary["found"].tolist() == [1, 1]


def test_a_function_that_returns_one_probability():
    explainer = cfx.Explainer(
        lambda X: Bank().predict_proba(X)[:, 1], loans(), task="classification"
    )
    assert 0.5 < explainer.explain(rejected(1), 1, k=1).scores["probability"].item() < 0.55


@pytest.mark.parametrize("name", ["frontier", "exhaustive"])
def test_a_query_far_beyond_the_training_range_gets_the_shortest_move(name):
    X = loans()[["income"]]
    explainer = explainer_for(name, lambda rows: (rows["income"] <= 60).to_numpy(), X)
    result = explainer.explain(pd.DataFrame({"income": [250.0]}), True, k=1)
    assert result.counterfactuals["income"].tolist() == [60]
    assert result.scores["S_x"].tolist() == [0]


def test_a_function_with_its_probabilities_the_wrong_way_round_is_refused():
    X = loans()
    y = np.where(points(X) >= 100, "approved", "rejected")
    with pytest.raises(cfx.CfxError, match="single one as that of 'rejected'"):
        cfx.Explainer(lambda rows: Bank().predict_proba(rows)[:, 1], X, y, task="classification")
    assert cfx.Explainer(lambda rows: Bank().predict_proba(rows)[:, ::-1], X, y).box.classes


def test_dates_given_as_text_reach_the_model_as_dates():
    X = loans().assign(day=pd.Timestamp("2024-01-31"))
    explainer = cfx.Explainer(lambda rows: points(rows) + rows["day"].dt.month > 100, X)
    result = explainer.explain(rejected().assign(day="2024-03-01"), True, k=1)
    assert result.counterfactuals["day"].dt.month.tolist() == [3, 3, 3]
    with pytest.raises(cfx.CfxError, match=r"holds dates.*'1/3/24'"):
        explainer.explain(rejected().assign(day="1/3/24"), True)
