"""A proof rests on what cfx has read, or has tabulated at every allowed value."""

import numpy as np
import pandas as pd
import pytest
from category_encoders import WOEEncoder
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDOneClassSVM
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.metaestimators import available_if
from xgboost import XGBClassifier

import cfx
from cfx.blackbox.forms import reading

RNG = np.random.default_rng(0)
X = pd.DataFrame({"pay": RNG.integers(100, 3000, 400), "age": RNG.integers(18, 70, 400)})
Y = X["pay"] / 50 + X["age"] + RNG.normal(0, 5, 400) > 80
POOR = pd.DataFrame({"pay": [300], "age": [25]})


class WithPolicy(LGBMClassifier):
    def predict(self, rows, **options):
        return super().predict(rows, **options) | (rows["age"] == 33)


class Guarded(Pipeline):
    @available_if(lambda _: True)
    def predict(self, rows):
        return super().predict(rows) | (rows["age"] == 33)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Guarded([("last", LogisticRegression())]), "replaces its methods"),
        (XGBClassifier(booster="gblinear", n_estimators=3), "linear booster"),
        (SGDOneClassSVM(), "not a kind of model that cfx reads"),
        (WithPolicy(n_estimators=5, verbose=-1), "replaces its methods"),
        (LGBMClassifier(n_estimators=5, verbose=-1, zero_as_missing=True), "zero_as_missing"),
        (LGBMClassifier(n_estimators=5, verbose=-1, linear_tree=True), "linear_tree"),
        (make_pipeline(FunctionTransformer(lambda rows: rows), LogisticRegression()), "each alone"),
    ],
)
def test_what_was_not_read_is_refused(model, reason):
    with pytest.raises(cfx.CfxError, match=reason) as refusal:
        cfx.Explainer(model.fit(X, Y), X, generator="exact")
    assert ".cc" not in str(refusal.value)


def test_a_fault_of_cfx_does_not_pass_for_an_unreadable_model(monkeypatch):
    monkeypatch.setattr(reading, "additive_of", lambda *_: [][0])
    with pytest.raises(IndexError):
        cfx.Explainer(LogisticRegression().fit(X, Y), X, generator="exact")


@pytest.mark.parametrize("coding", [["passthrough"], [WOEEncoder(cols=[0, 1])]])
def test_a_scorecard_gets_proved_ranges(coding):
    bins = KBinsDiscretizer(5, encode="ordinal", strategy="uniform")
    model = make_pipeline(bins, *coding, LogisticRegression()).fit(X, Y)
    result = cfx.Explainer(model, X, Y, "exact").explain(POOR, True, k=1)
    assert (result.summary["proof"].item(), result.scores["range_check"].item()) == (
        "closest",
        "proved",
    )
    assert result.table()["changes"].item().endswith("or more")


def own_step(table):
    """Only one pay in the whole range counts."""
    flag = FunctionTransformer(lambda pay: pay == 1777)
    model = make_pipeline(make_column_transformer((flag, ["pay"])), LogisticRegression(C=1e6))
    table = table.assign(pay=table["pay"].mask(table.index < 9, 1777))
    return cfx.Explainer(model.fit(table, table["pay"] == 1777), table, generator="exact")


def test_an_unknown_step_on_one_column_is_tabulated():
    result = own_step(X).explain(POOR, True, k=1)
    assert (result.counterfactuals["pay"].item(), result.summary["proof"].item()) == (
        1777,
        "closest",
    )


def test_nothing_is_proved_beyond_the_table():
    many = cfx.Constraints(ranges={"pay": (2000, 900_000)})
    summary = own_step(X).explain(POOR, True, constraints=many).summary.iloc[0]
    assert (
        summary["proof"] == "" and "could not be read for every allowed value" in summary["reason"]
    )


def test_an_unread_effect_costs_the_proof_and_no_answer():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.lognormal(9, 0.5, (400, 3)).round(2), columns=["salary", "other", "savings"]
    )
    table["income"] = (table["salary"] + table["other"]).round(2)
    table["other"] = (table["other"] / 10).round(2)
    y = np.log(table["income"] * table["savings"]) > 18.7
    model = make_pipeline(FunctionTransformer(np.log1p), LogisticRegression()).fit(table, y)
    limits = cfx.Constraints(formulas=["income = salary + 10 * other"])
    result = cfx.Explainer(model, table, y, "exact").explain(
        table[~model.predict(table)][:8], True, k=1, constraints=limits
    )
    assert set(result.summary["status"]) == {"found"}
    assert result.summary["reason"].str.startswith("Not proved to be the closest").all()


def test_an_imputers_code_may_be_a_numpy_number():
    table = X.assign(pay=X["pay"].mask(X.index < 40, 777))
    imputer = SimpleImputer(missing_values=np.int64(777), add_indicator=True)
    model = make_pipeline(imputer, DecisionTreeClassifier()).fit(table, table["pay"] == 777)
    result = cfx.Explainer(model, table, generator="exact").explain(POOR, True, k=1)
    assert result.counterfactuals["pay"].tolist() == [777]


def test_a_level_that_is_new_to_xgboost_gets_no_proof():
    table = X.assign(job=pd.Categorical(np.resize(list("uvw"), 400)))
    model = XGBClassifier(n_estimators=5, enable_categorical=True).fit(table, Y)
    explainer = cfx.Explainer(model, table, generator="exact")
    proofs = [
        explainer.explain(POOR.assign(job=job), 1).summary["proof"].item() for job in ("u", "new")
    ]
    assert proofs == ["closest", ""]
