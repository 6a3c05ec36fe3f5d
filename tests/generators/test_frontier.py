"""Frontier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import Bank, loans, points, rejected

import cfx
from cfx.generators import Frontier


def explain(generator, queries=None, model=None, **options):
    queries = rejected() if queries is None else queries
    return cfx.Explainer(model or Bank(), loans(), generator=generator).explain(
        queries, "yes", **options
    )


def wide_task(features=12):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, features))).add_prefix("x")
    return X, X.sum(axis=1)


@pytest.mark.parametrize("labels_only", [False, True])
def test_frontier_answers_differ_in_features_and_hold_no_needless_change(labels_only):
    X, total = wide_task()
    fitted = LogisticRegression().fit(X, total > 0)
    queries = X[total < -5].head(4)
    model = fitted.predict if labels_only else fitted
    result = cfx.Explainer(model, X, generator=Frontier(robustness=0, plausible=False)).explain(
        queries, True
    )
    assert (result.summary["found"] >= 3).all()
    assert result.scores["changed"].max() <= 5
    sets = result.changes.groupby(["query", "rank"])["feature"].agg(frozenset)
    assert not sets.groupby("query").apply(lambda its: its.duplicated().any()).any()
    for change in result.changes.itertuples():
        row = result.counterfactuals.loc[[(change.query, change.rank)]]
        assert not fitted.predict(row.assign(**{change.feature: change.before})).item()


def test_frontier_hits_a_range_narrower_than_its_grid():
    X, total = wide_task(3)
    result = cfx.Explainer(LinearRegression().fit(X, total), X).explain(X.head(5), (0.5003, 0.5004))
    assert (result.summary["found"] > 0).all()


def test_plausible_keeps_to_the_data():
    a = np.random.default_rng(0).random(500)
    X = pd.DataFrame({"a": a, "b": a + np.random.default_rng(1).normal(0, 0.01, 500)})
    query = X[(a > 0.1) & (a < 0.2)].head(1)
    rows = {
        plausible: cfx.Explainer(
            lambda X: X["a"] > 0.7, X, generator=Frontier(robustness=0, plausible=plausible)
        )
        .explain(query, True, k=1)
        .counterfactuals.iloc[0]
        for plausible in (True, False)
    }
    assert rows[False]["b"] == query["b"].item()
    assert abs(rows[True]["a"] - rows[True]["b"]) < 0.1


def test_robustness_moves_answers_away_from_the_boundary():
    chances = [explain(Frontier(robustness=r)).scores["probability"].min() for r in (0, 0.5, 1)]
    assert chances[0] < 0.53 < chances[1] < 0.8 < chances[2]
    explainer = cfx.Explainer(points, loans(), generator=Frontier(robustness=1))
    predictions = explainer.explain(rejected(), (110, 130)).scores["prediction"]
    assert len(predictions) >= 3
    assert predictions.between(115, 125).all()


@pytest.mark.parametrize("plan", ["p3", "none"])
def test_few_rows_are_all_tried_on_any_model(plan):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"branch": rng.integers(60, size=900), "plan": rng.integers(30, size=900)})
    X = ("p" + X.astype(str)).assign(score=rng.integers(0, 40, 900))

    def policy(rows):
        return 1 * ((rows["score"] > 35) | ((rows["branch"] == "p7") & (rows["plan"] == plan)))

    explainer, limits = cfx.Explainer(policy, X), cfx.Constraints(fixed=["score"])
    queries = X[policy(X) == 0][:5]
    summary = explainer.explain(queries, 1, k=1, constraints=limits).summary
    outcome = {"p3": ("found", ""), "none": ("not_found", "impossible")}[plan]
    assert set(zip(summary["status"], summary["proof"], strict=True)) == {outcome}
    hurried = explainer.explain(queries, 1, constraints=limits, budget=cfx.Budget(rows=1700))
    assert set(hurried.summary["proof"]) == {""}
