"""Each library's models, in memory and from their files, with columns in any order."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import Bank, loans, points, rejected

import cfx
from cfx.metrics import RetrainValidity, measure
from cfx.models import Saved

X = loans().drop(columns="owner").rename(columns={"hours": "weekly hours"})
CODED = X.astype({"education": pd.CategoricalDtype(["school", "college", "degree"])})
Y = (points(loans().assign(owner=False)) >= 95).astype(int)
NUMBERS = loans()[["income", "hours"]]


def xgboost_models():
    xgboost = pytest.importorskip("xgboost")
    matrix = lambda rows, *y: xgboost.DMatrix(rows, *y, enable_categorical=True)  # noqa: E731
    booster = xgboost.train({"objective": "binary:logistic"}, matrix(CODED, Y), 20)
    estimator = xgboost.XGBClassifier(n_estimators=20, enable_categorical=True).fit(CODED, Y)
    yield booster, "m.ubj", lambda rows: booster.predict(matrix(rows)) > 0.5
    yield estimator, "m.json", estimator.predict


def lightgbm_models():
    lightgbm = pytest.importorskip("lightgbm")
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(CODED, Y), 20)
    estimator = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(CODED, Y)
    yield booster, "m.txt", lambda rows: booster.predict(rows) > 0.5
    yield make_pipeline(estimator), None, estimator.predict


def catboost_models():
    catboost = pytest.importorskip("catboost")
    quiet = {"iterations": 20, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    estimator = catboost.CatBoostClassifier(**quiet, cat_features=["education"]).fit(X, Y)
    general = catboost.CatBoost(quiet | {"loss_function": "Logloss"}).fit(X, Y, cat_features=[2])
    yield estimator, "m.cbm", estimator.predict
    yield general, "m.cbm", lambda rows: general.predict(rows) > 0


@pytest.mark.parametrize("models", [xgboost_models, lightgbm_models, catboost_models])
def test_a_model_finds_its_columns_categories_and_task(models, tmp_path):
    shuffled = X[["education", "weekly hours", "income"]]
    for model, file, approves in models():
        joblib.dump(model, tmp_path / "m.joblib")
        if file:
            model.save_model(str(tmp_path / file))
        for name in filter(None, ("m.joblib", file)):
            loaded, _ = Saved(path=str(tmp_path / name)).load()
            queries = shuffled[~approves(CODED).astype(bool)].head(8)
            result = cfx.Explainer(loaded, shuffled, Y).explain(queries, 1, k=1)
            assert result.summary["status"].tolist() == ["found"] * 8
            assert approves(result.counterfactuals.astype(CODED.dtypes)).all()


def test_catboost_is_retrained_with_its_categories():
    model = next(catboost_models())[0]
    explainer = cfx.Explainer(model, X, Y)
    far = X.head(1).assign(**{"income": 100.0, "weekly hours": 40})
    judged = cfx.evaluate(
        explainer, X[Y == 0].head(1), far, 1, metrics=[RetrainValidity(resamples=1)]
    )
    assert judged.metrics["retrain_validity"] == 1


def test_a_model_that_cannot_be_retrained_gets_a_note():
    explainer = cfx.Explainer(Bank(), loans(), Bank().predict(loans()))
    measured = measure(explainer.explain(rejected(1)), explainer, [RetrainValidity()])
    assert "retrain_validity" not in measured.overall and "cannot be refitted" in measured.notes[0]


def coded_models(table):
    def encode(column):
        return make_column_transformer((OneHotEncoder(), [column]), remainder="passthrough")

    ratio = FunctionTransformer(lambda rows: rows.assign(pay=rows["income"] / rows["hours"]))
    yield make_pipeline(ratio, encode("zone"), DecisionTreeClassifier()), table
    yield make_pipeline(encode(2), DecisionTreeClassifier()), table.to_numpy()
    yield HistGradientBoostingClassifier(max_iter=5, categorical_features=["zone"]), table
    imblearn = pytest.importorskip("imblearn")
    sampler = imblearn.under_sampling.RandomUnderSampler()
    yield imblearn.pipeline.make_pipeline(sampler, encode("zone"), DecisionTreeClassifier()), table


def test_many_integer_codes_are_categories_behind_any_step():
    table = NUMBERS.assign(zone=np.arange(400) % 40 * 5)
    for model, rows in coded_models(table):
        kinds = list(cfx.Explainer(model.fit(rows, Y), rows).kinds.values())
        assert kinds == ["numeric", "whole", "categorical"]


def test_an_anomaly_detector_has_its_own_two_classes():
    model = make_pipeline(
        StandardScaler(), IsolationForest(n_estimators=20, contamination=0.1, random_state=0)
    )
    normal = model.fit(NUMBERS).predict(NUMBERS) == 1
    for explainer in (
        cfx.Explainer(model, NUMBERS[normal]),
        cfx.Explainer(model, NUMBERS, 1 - normal),
    ):
        result = explainer.explain(NUMBERS[~normal].head(3), 1, k=1)
        assert model.predict(result.counterfactuals).tolist() == [1, 1, 1]


@pytest.mark.parametrize("count", [3, 4])
def test_a_one_against_one_svc_inside_a_pipeline(count):
    y = pd.qcut(NUMBERS.sum(axis=1), count, labels=False)
    model = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")).fit(NUMBERS, y)
    result = cfx.Explainer(model, NUMBERS, y).explain(
        NUMBERS[model.predict(NUMBERS) == 0].head(3), 2, k=1
    )
    assert model.predict(result.counterfactuals).tolist() == [2, 2, 2]


def test_a_single_precision_model_gets_single_precision():
    def network(rows):
        assert rows.dtype == np.float32
        return rows[:, 0] > 50

    explainer = cfx.Explainer(network, NUMBERS.to_numpy("float32"))
    assert explainer.explain([[40.1, 30]], True, k=1).counterfactuals[0].item() > 50


def test_one_logit_decides_by_its_sign_and_a_score_is_refused():
    explainer = cfx.Explainer(
        lambda rows: (points(rows) - 99.9) / 7, loans(), task="classification"
    )
    assert 100 <= points(explainer.explain(rejected(1), 1, k=1).counterfactuals).item() < 110
    with pytest.raises(cfx.CfxError, match="Return probabilities"):
        cfx.Explainer(lambda rows: points(rows) + 0.1, loans(), task="classification")


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: points(rows) + np.random.default_rng().normal(size=len(rows)),
        lambda rows: points(rows) - points(rows).mean(),
    ],
)
def test_a_model_that_answers_differently_each_time_is_refused(model):
    with pytest.raises(cfx.CfxError, match="answers differently"):
        cfx.Explainer(model, loans())


def test_survival_outcomes_are_named():
    y = np.zeros(400, [("event", "?"), ("time", "f8")])
    with pytest.raises(cfx.CfxError, match="y_train has the fields event, time"):
        cfx.Explainer(points, loans(), y)


def test_an_mlflow_signature_gives_the_columns_their_order_and_types(tmp_path):
    import mlflow.pyfunc

    typed = NUMBERS.astype({"income": "float32", "hours": "int32"})
    mlflow.pyfunc.save_model(
        tmp_path / "m",
        python_model=lambda model_input: (model_input.to_numpy()[:, 0] > 50).astype(int),
        signature=mlflow.models.infer_signature(typed),
        pip_requirements=[],
    )
    explainer = cfx.Explainer(mlflow.pyfunc.load_model(tmp_path / "m"), loans().iloc[:, ::-1])
    changes = explainer.explain(loans().query("income == 40").head(1), 1, k=1).changes
    assert changes["feature"].tolist() == ["income"] and changes["after"].item() > 50
