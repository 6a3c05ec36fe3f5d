"""Scores and the papers' formulas, against values worked by hand or printed in the papers."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import LocalOutlierFactor
from support import Bank, loans, points, rejected

import cfx
from cfx.blackbox.box import Outputs
from cfx.generators.baycon.surrogates import expected_improvement, forest_belief, process_belief
from cfx.generators.glt import _best_under_cap, log_lrs, paths
from cfx.generators.moc import dominance
from cfx.metrics.fidelity import mark
from cfx.problem.target import RangeGoal
from cfx.studies.compare.statistics import holm
from cfx.table.outliers import OutlierModel


def test_glt_table_3():
    scores = log_lrs(np.array([[0.6, 0.89, 0.49]]), np.array([0.8, 0.45, 0.87]), np.ones(3))
    paper = [4.1882, 4.2572, 4.2542, 4.3658, 4.2006, 4.3495, 4.1949, 4.8013]
    assert np.exp(scores[0]) == pytest.approx(paper, abs=5e-5)


def test_a_zero_vector_has_cosine_zero():
    assert np.exp(log_lrs(np.zeros((1, 2)), np.zeros(2), np.ones(2))) == pytest.approx(2)


def test_glt_under_a_cap_equals_brute_force():
    rng = np.random.default_rng(0)
    scores, changes = list(rng.random((3, 20, 4))), list(rng.random((3, 20, 2)) < 0.8)
    chosen = _best_under_cap(scores, changes, 2)
    for row in range(20):
        allowed = [
            picks
            for picks in itertools.product(range(4), repeat=3)
            if sum(changes[b][row] @ paths(2)[p] for b, p in enumerate(picks)) <= 2
        ]
        best = max(allowed, key=lambda picks: sum(scores[b][row, p] for b, p in enumerate(picks)))
        assert tuple(block[row] for block in chosen) == best


def test_expected_improvement():
    # Z = 1: 0.1 · 0.841345 + 0.1 · 0.241971. Z = 0: 0.2 · 0.398942. No spread: 0.
    values = expected_improvement(np.array([0.61, 0.51, 0.9]), np.array([0.1, 0.2, 0]), 0.5, 0.01)
    assert values == pytest.approx([0.1083316, 0.0797885, 0], abs=1e-6)


def test_surrogates_learn_a_step_and_doubt_its_edge():
    known = np.r_[np.linspace(0, 0.4, 30), np.linspace(0.6, 1, 30)][:, None]
    values, asked = (known[:, 0] > 0.5).astype(float), np.array([[0.1], [0.5], [0.9]])
    rng = np.random.default_rng(0)
    for mean, spread in (
        forest_belief(known, values, asked, rng, trees=50, feature_share=1.0),
        process_belief(known, values, asked, noise=0.01),
    ):
        assert mean[[0, 2]] == pytest.approx([0, 1], abs=0.05)
        assert spread.argmax() == 1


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
    explainer = cfx.Explainer(LogisticRegression().fit(X, y), X, y)
    rows = pd.DataFrame({"a": [8.0, 10.0], "b": [0.0, 5.0]})
    metrics = (cfx.metrics.diversity, cfx.metrics.RetrainValidity())
    found = cfx.evaluate(explainer, X.head(1), rows, True, metrics=metrics).metrics
    assert found["diversity"] == pytest.approx((0.2 + 1) / 2)
    assert found["retrain_validity"] == 1
    edge = explainer.explain(X.head(1), True, k=1)
    assert cfx.metrics.measure(edge, explainer, metrics).overall["retrain_validity"] < 1


def test_the_outlier_short_cut_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    known, asked = rng.normal(size=(500, 6)), rng.normal(size=(600, 6)) * 1.6
    model = OutlierModel(known)
    ours = np.concatenate([model.inliers(part) for part in np.split(asked, 30)])
    assert (ours == model.inliers(asked)).all()
    assert 0.2 < ours.mean() < 0.8
    assert (ours == (LocalOutlierFactor(novelty=True).fit(known).predict(asked) == 1)).all()


def test_outliers_among_tied_neighbours_are_scikit_learns():
    rng = np.random.default_rng(0)
    levels, amounts = rng.geometric(0.3, (3900, 4)).clip(max=4), rng.integers(0, 50, 3900) / 64
    rows = np.column_stack([levels, amounts])
    known, asked = np.unique(rows[:3000], axis=0), rng.permuted(rows[3000:], axis=0)
    model = OutlierModel(known)
    ours = np.concatenate([model.inliers(part) for part in np.split(asked, 30)])
    assert (ours == (LocalOutlierFactor(novelty=True).fit(known).predict(asked) == 1)).all()


def test_dominance():
    beats = dominance(np.array([[1, 1], [2, 2], [0, 3], [1, 1]]))
    assert np.argwhere(beats).tolist() == [[0, 1], [3, 1]]


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])
