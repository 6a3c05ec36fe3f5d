"""What a model's own `predict` accepts, cfx accepts."""

import catboost
import mlflow
import numba
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from lightgbm import LGBMClassifier, early_stopping
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import Array
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import cfx
import cfx.compiling
from cfx.metrics import RetrainValidity, measure, overshoot
from cfx.service import create_app

RNG = np.random.default_rng(0)
X = pd.DataFrame({"income": RNG.integers(10, 90, 400), "debt": RNG.integers(1, 40, 400)})
Y = (X["income"] - X["debt"] > 30).astype(int)
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
KINDS = {
    "sklearn": LogisticRegression,
    "xgboost": lambda **more: XGBClassifier(n_estimators=10, n_jobs=1, **more),
    "lightgbm": lambda **more: LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1, **more),
    "catboost": lambda: catboost.CatBoostClassifier(20, **QUIET),
}


def answers(model, table=X, y=Y, **options):
    result = cfx.Explainer(model, table, y, **options).explain(
        table[(Y == 0).to_numpy()][:3], 1, k=1
    )
    assert result.summary["found"].all()
    return result.counterfactuals


@pytest.mark.parametrize("joins", [False, True])
@pytest.mark.parametrize("levels", [1, 2])
def test_a_model_that_reads_its_index_gets_the_querys(levels, joins, tmp_path):
    labels = pd.MultiIndex.from_arrays(
        [np.resize(["north", "south"], 400), X.index], names=["region", "n"]
    )
    table = X.set_axis(
        labels if levels == 2 else labels.map("{0[0]}{0[1]}".format).rename("region")
    )

    def model(rows):
        north = rows.index.get_level_values("region").str.startswith("north")
        if joins:  # a repeated label would multiply the rows
            north = rows.join(pd.Series(north, rows.index, name="north"))["north"]
        return np.asarray(rows["income"] > np.where(north, 40, 70), int)

    cfx.Explainer(model, table, generator="exhaustive").save(tmp_path / "saved.cfx")
    explainer, queries = (
        cfx.Explainer.load(tmp_path / "saved.cfx", model),
        table[:2].assign(income=20),
    )
    rules = cfx.Constraints(changeable=["income"])
    result = explainer.explain(queries, 1, k=1, constraints=rules)
    assert result.counterfactuals["income"].tolist() == [41, 71]
    assert measure(result, explainer, [overshoot]).overall["overshoot_validity"] == 1


def test_a_model_that_joins_on_its_index_without_reading_it():
    def model(rows):
        return (rows.join(rows["debt"].rename("owed")).eval("income - owed") > 30) * 1

    assert model(answers(model).reset_index(drop=True)).all()


NAMES = {
    "signs": ["net income (€)", "debt/`x`\t1"],
    "numbers": [7, 3],
    "levels": pd.MultiIndex.from_tuples([("money", "in"), ("money", "out")]),
}


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("kind", KINDS)
def test_any_names(kind, names):
    table = X.set_axis(NAMES[names], axis=1)
    try:
        model = KINDS[kind]().fit(table, Y)
    except Exception:
        pytest.skip("the library itself refuses these names")
    assert model.predict(answers(model, table)).all()


@pytest.mark.parametrize("as_text", [False, True])
def test_xgboost_with_levels_beyond_ascii(as_text):
    table = X.assign(branch=pd.Categorical(np.resize(["Oslo", "Bogotá", "Łódź"], 400)))
    model = KINDS["xgboost"](enable_categorical=True).fit(table, table["branch"] == "Łódź")
    table = table.astype({"branch": str}) if as_text else table
    result = cfx.Explainer(model, table).explain(table[:1], 1, k=1)
    assert result.counterfactuals["branch"].tolist() == ["Łódź"]


@pytest.mark.parametrize("classes", [2, 3])
def test_a_logit_for_each_class(classes):
    def model(rows):
        lead = (rows["income"] - rows["debt"] - 30.5).to_numpy("float32")
        return np.column_stack([-lead, lead, lead - 50][:classes])

    assert (answers(model, task="classification").eval("income - debt") > 30).all()
    with pytest.raises(cfx.CfxError, match="a logit for each class, set task"):
        cfx.Explainer(model, X)


@pytest.mark.parametrize("piped", [False, True])
def test_lightgbm_with_a_loss_of_its_own(piped):
    def loss(truth, raw):
        return expit(raw) - truth, expit(raw) * (1 - expit(raw))

    model = KINDS["lightgbm"](objective=loss)
    model = (make_pipeline(StandardScaler(), model) if piped else model).fit(X, Y)
    assert (model.predict(answers(model)) > 0).all()


@pytest.mark.parametrize("converted", [False, True])
def test_a_sum_of_catboost_models(converted):
    summed = catboost.sum_models([KINDS["catboost"]().fit(X, Y)] * 2, [0.5, 0.5])
    found = answers(catboost.to_classifier(summed) if converted else summed, task="classification")
    assert (summed.predict(found) > 0).all()


def test_a_signature_with_list_and_optional_columns(tmp_path):
    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return (
                model_input["income"] - model_input["debt"] > 15 * model_input["tags"].map(len)
            ) * 1

    columns = [
        ColSpec("double", "bonus", required=False),
        ColSpec(Array(mlflow.types.DataType.string), "tags"),
        ColSpec("double", "income"), ColSpec("integer", "debt"),
    ]  # fmt: skip
    signature = mlflow.models.ModelSignature(Schema(columns))
    mlflow.pyfunc.save_model(
        tmp_path / "m", python_model=Rule(), signature=signature, pip_requirements=[]
    )
    found = answers(
        mlflow.pyfunc.load_model(str(tmp_path / "m")), X.assign(tags=[["a", "b"]] * 400)
    )
    assert (found["income"] - found["debt"] > 30).all() and found["tags"].tolist() == [
        ["a", "b"]
    ] * 3


def test_queries_may_lack_an_optional_column_that_the_training_rows_have(tmp_path):
    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return (model_input["income"] + model_input.get("bonus", 7) > 80) * 1

    columns = [ColSpec("double", "bonus", required=False), ColSpec("double", "income")]
    signature = mlflow.models.ModelSignature(Schema(columns))
    mlflow.pyfunc.save_model(
        tmp_path, python_model=Rule(), signature=signature, pip_requirements=[]
    )
    table = pd.DataFrame({"bonus": np.arange(100.0) % 20, "income": np.arange(100.0)})
    closest = cfx.generators.Frontier(robustness=0, plausible=False)
    explainer = cfx.Explainer(mlflow.pyfunc.load_model(str(tmp_path)), table, generator=closest)
    result = explainer.explain({"income": 10.0}, 1)
    assert result.counterfactuals.to_dict("records") == [{"income": 74}]
    assert cfx.metrics.measure(result, explainer, [cfx.metrics.copies]).overall["coverage"] == 1
    assert cfx.audit(explainer, table[["income"]], 1).declined.sum() == 74
    client = TestClient(create_app(explainer, 1), "http://127.0.0.1")
    (answer,) = client.post("/explain", json={"rows": [{"income": 10}]}).json()["table"]
    assert answer["income"] == 74 and "bonus" not in answer
    assert explainer.explain(table[10:11], 1).counterfactuals["income"].iloc[0] == 71


def test_a_users_own_numba_code_still_compiles():
    made = {}
    exec("def plus_one(x): return x + 1", made)
    assert numba.njit(made["plus_one"])(1) == 2


def retrained(model, y=Y):
    explainer = cfx.Explainer(model, X, y)
    result = explainer.explain(X[model.predict(X) == 0][:5], 1, k=1)
    return measure(result, explainer, [RetrainValidity(resamples=3)])


NOISY = (RNG.random(400) < expit((X["income"] - X["debt"] - 30) / 8)).astype(int)
HELD = {"eval_set": [(X[300:], NOISY[300:])]}
STOPPED = {
    "xgboost": (XGBClassifier(early_stopping_rounds=3, n_jobs=1), {"verbose": False}),
    "lightgbm": (
        LGBMClassifier(verbose=-1, n_jobs=1),
        {"callbacks": [early_stopping(3, verbose=False)]},
    ),
    "catboost": (catboost.CatBoostClassifier(300, 0.3, early_stopping_rounds=3, **QUIET), {}),
}


@pytest.mark.parametrize("kind", STOPPED)
def test_refits_stop_where_the_model_stopped(kind):
    model, options = STOPPED[kind]
    model.fit(X[:300], NOISY[:300], **HELD, **options)
    rounds = {
        "xgboost": lambda its: (
            getattr(its, "best_iteration", its.n_estimators and its.n_estimators - 1) + 1
        ),
        "lightgbm": lambda its: its.booster_.current_iteration(),
        "catboost": lambda its: its.tree_count_,
    }[kind]
    assert (
        rounds(cfx.blackbox.adapters.adapter_for(model).refitted(X, NOISY)) == rounds(model) < 100
    )
    assert retrained(model, NOISY).overall["retrain_validity"] > 0.7


def test_a_refit_that_is_not_the_model_gives_no_figure():
    assert "retrain_validity" in retrained(LogisticRegression().fit(X, NOISY), NOISY).overall
    weighted = LogisticRegression().fit(X, NOISY, sample_weight=1 + 4 * NOISY)
    measured = retrained(weighted, NOISY)
    assert "retrain_validity" not in measured.overall and "sample weights" in measured.notes[0]


def test_a_frozen_model_gives_no_figure():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(
        LogisticRegression().fit(X, NOISY)
    )
    measured = retrained(CalibratedClassifierCV(frozen).fit(X, NOISY), NOISY)
    assert "retrain_validity" not in measured.overall and "frozen" in measured.notes[0]


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(max_depth=4), RandomForestClassifier(30, min_samples_leaf=5)]
)
def test_weights_show_through_the_noise_of_trees(model):
    model.set_params(random_state=0)
    assert "retrain_validity" in retrained(model.fit(X, NOISY), NOISY).overall
    model.fit(X, NOISY, sample_weight=5 - 4 * NOISY)
    assert "retrain_validity" not in retrained(model, NOISY).overall


def test_a_search_is_refitted_at_the_rounds_of_its_best_model():
    model, options = STOPPED["lightgbm"]
    search = GridSearchCV(model, {"max_depth": [3]}, cv=2)
    search.fit(X[:300], NOISY[:300], **HELD, **options)
    again = cfx.blackbox.adapters.adapter_for(search).refitted(X, NOISY)
    assert again.booster_.num_trees() == search.best_estimator_.best_iteration_ < 100
