"""Default advice shows no training row, and none of a row's exact figures."""

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

import cfx


def incomes(shape, rng, count=600):
    spread = rng.lognormal(10.5, 0.5, count).round(2)
    return {
        "spread": spread,
        "two clusters": np.where(rng.random(count) < 0.5, spread, spread + 400_000).round(2),
        "mostly nothing": np.where(np.arange(count) % 30 == 0, spread, 0.0),
    }[shape]


def stated(result):
    """Every income that the result puts before a reader."""
    changes = result.changes[result.changes["feature"] == "income"]
    values = [
        *changes["after"],
        *changes["low"],
        *changes["high"],
        *result.nearest_misses["income"],
    ]
    return set(values) - set(result.queries["income"])


@pytest.mark.parametrize("opaque", [True, False])
@pytest.mark.parametrize("shape", ["spread", "two clusters", "mostly nothing"])
def test_no_stated_number_is_a_real_persons(shape, opaque):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": incomes(shape, rng), "debt": rng.integers(100, 40_000, 600)})
    X["months"] = rng.integers(6, 72, 600)
    y = (X["income"] > max(X["income"].quantile(0.6), 1)) & (X["debt"] + 200 * X["months"] < 36_000)
    booster = XGBClassifier(n_estimators=15, min_child_weight=0, n_jobs=1).fit(X, y)
    explainer = cfx.Explainer((lambda rows: booster.predict(rows)) if opaque else booster, X, y * 1)
    real = set(X["income"][X["income"] % 1 != 0])
    for rules in (None, cfx.Constraints(changeable=["income"])):
        values = stated(explainer.explain(X[~y].head(40), 1, constraints=rules))
        assert values and not values & real


def test_the_last_resort_stops_beside_a_threshold_that_is_a_real_value():
    X = pd.DataFrame({"income": np.random.default_rng(0).uniform(0, 90_000, 200).round(2)})
    X.loc[:2, "income"] = 45_010.17, 45_020.33, 45_030.51  # no round value lies between these
    y = (X.index == 1) * 1
    model = XGBClassifier(n_estimators=30, min_child_weight=0, n_jobs=1).fit(X, y)
    assert model.predict(X[1:2]) == 1
    frontier = cfx.generators.Frontier(plausible=False)
    answers = cfx.Explainer(model, X, y, frontier).explain({"income": 100.0}, 1).counterfactuals
    assert 45_020.33 < answers["income"].item() < 45_030.51


def test_no_answer_is_a_whole_record_and_nobody_goes_without():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abcde"), (700, 5)), columns=list("vwxyz"))

    def model(rows):
        return ((rows == "a").sum(axis=1) >= 3).astype(int)

    result = cfx.Explainer(model, X).explain(X[model(X) == 0].head(60), 1)
    assert result.summary["found"].all()
    assert result.counterfactuals.merge(X).empty and not result.scores["copied"].any()


def test_an_audit_prints_no_real_figure():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: incomes("spread", rng) for name in ("income", "wealth", "debt")})
    explainer = cfx.Explainer(lambda rows: (rows["income"] > 1.3 * rows["debt"]) * 1, X)
    page = cfx.audit(explainer, X, 1, by=["wealth"], actions=2, sample=60).to_html()
    assert " to under " in page and "whose" in page
    assert not [value for value in X.to_numpy().ravel() if value % 1 and str(value) in page]


@pytest.mark.parametrize("bonuses", [[12345.67], [12345.67, 12345.67, 23456.78]])
def test_a_column_that_hardly_anyone_has_filled_shows_nobodys_figure(bonuses):
    table = pd.DataFrame({"income": np.arange(300.0)}).assign(bonus=pd.Series(bonuses))
    explainer = cfx.Explainer(
        lambda rows: (rows["bonus"] > 0).astype(int), table, task="classification"
    )
    result = explainer.explain(table[10:15], 1, k=1)
    assert len(result.scores) == 5 and not (result.counterfactuals["bonus"] % 10).any()


def test_a_record_is_given_only_to_a_query_that_has_nothing_else():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abcdefgh"), (200, 4)), columns=list("wxyz"))
    X.loc[0] = "a", "a", "a", "a"
    explainer = cfx.Explainer(lambda rows: rows["w"].isin(["a", "b"]) * 1, X, X["x"].eq("c") * 1)
    query = X[:1].assign(w="h")
    for allowed, given in ((["a", "b"], "b"), (["a"], "a")):
        rules = cfx.Constraints(changeable=["w"], allowed={"w": allowed})
        assert explainer.explain(query, 1, constraints=rules).changes["after"].tolist() == [given]
