"""Scores and metrics, against values worked by hand."""

import numpy as np
import pandas as pd
import pytest
from support import CLOSEST, Bank, loans, points, rejected

import cfx
from cfx.blackbox.box import Outputs
from cfx.metrics.fidelity import mark
from cfx.problem.target import RangeGoal


def test_similarity_scores():
    query = pd.DataFrame(
        {"income": [50.0], "hours": [20], "education": ["school"], "owner": [False]}
    )
    rows = pd.concat([query.assign(income=75.0, education="degree"), query.assign(income=500.0)])
    scores = cfx.evaluate(cfx.Explainer(Bank(), loans()), query, rows, "yes", metrics=()).scores
    # Income spans 100: terms (0.25, 0, 1, 0), and (4.5 capped at 1, 0, 0, 0).
    assert scores["S_x"].tolist() == [1 - 1.25 / 4, 1 - 1 / 4]
    assert scores["S_f"].tolist() == [0.5, 0.75]
    assert scores["F"].tolist() == [0.6875 * 0.5, 0.75 * 0.75]


def test_s_y_of_a_range():
    outcome = RangeGoal(20, 30, start=10).judge(Outputs(np.array([25, 15, 5, 35, 20.0])))
    assert outcome.s_y == pytest.approx([1, 0.5, 0, 0.75, 1])
    assert outcome.met.tolist() == [True, False, False, False, True]
    assert RangeGoal(20, np.inf, start=10).judge(Outputs(np.array([18.0]))).s_y == pytest.approx(
        0.8
    )


def test_data_fidelity_is_the_weighted_mean_of_the_judges_marks():
    assert mark(0.5) == pytest.approx(2 / 3)
    X = loans(120)
    explainer = cfx.Explainer(Bank(), X, Bank().predict(X), "glt")
    found = cfx.metrics.measure(explainer.explain(rejected(), "yes"), explainer).overall
    judges = ("knn", "mlp", "svm", "tree", "bayes")
    weights, shares = (
        [found[f"judge/{j}/{part}"] for j in judges] for part in ("weight", "agreement")
    )
    assert min(weights) > 0.7
    expected = sum(w * 2 * r / (1 + r) for w, r in zip(weights, shares, strict=True)) / sum(weights)
    assert found["data_fidelity"] == pytest.approx(expected)


def test_failed_queries_count_in_coverage_and_regression_has_no_fidelity():
    explainer = cfx.Explainer(points, loans())
    result = explainer.explain(rejected(3), [(110, 130), (900, 901), (0, 200)])
    found = cfx.metrics.measure(result, explainer).overall
    assert result.summary["status"].tolist()[1:] == ["not_found", "already_met"]
    assert found["coverage"] == 0.5
    assert found["F_best"] == pytest.approx(result.scores["F"].max() / 2)
    assert "data_fidelity" not in found


def test_diversity_and_validity_after_retraining():
    from sklearn.linear_model import LogisticRegression

    X = pd.DataFrame({"a": np.linspace(0, 10, 200), "b": np.tile([0.0, 5.0], 100)})
    y = X["a"] > 5
    explainer = cfx.Explainer(LogisticRegression().fit(X, y), X, y, CLOSEST)
    rows = pd.DataFrame({"a": [8.0, 10.0], "b": [0.0, 5.0]})
    metrics = (cfx.metrics.diversity, cfx.metrics.RetrainValidity())
    found = cfx.evaluate(explainer, X.head(1), rows, True, metrics=metrics).metrics
    assert found["diversity"] == pytest.approx((0.2 + 1) / 2)
    assert found["retrain_validity"] == 1
    edge = explainer.explain(X.head(1), True, k=1)
    assert cfx.metrics.measure(edge, explainer, metrics).overall["retrain_validity"] < 1
