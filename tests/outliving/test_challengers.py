"""Further models that must accept each answer."""

import numpy as np
import pandas as pd
import pytest
from brute_force import check_the_ranges, every_row
from readable import NUMBERS, behind, fitted
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import OneHotEncoder
from support import ROOT, Bank, applicants, explainer_for, loans, points, rejected

import cfx
from cfx.generators import Frontier


def by_hours(X):
    return np.where(X["hours"] >= 30, "yes", "no")


@pytest.mark.parametrize("name", ["frontier", "glt", "nice", "nearest"])
def test_every_answer_and_range_passes_both(name):
    result = explainer_for(name, also=[by_hours]).explain(applicants(), "yes", k=3)
    answers, hours = result.counterfactuals, result.changes.query("feature == 'hours'")
    assert len(answers) and (points(answers) >= 100).all() and (answers["hours"] >= 30).all()
    assert not (hours["low"].astype(float) < 30).any()


@pytest.mark.parametrize(
    "names", [("forest", "scaled histogram boosting"), ("tree", "logistic"), ("catboost", "forest")]
)
def test_proofs_hold_across_the_models(names):
    (first, X), (second, _) = (fitted(name, 0) for name in names)
    X = X.dropna().astype({"pay": float})
    rows = every_row(X).reset_index(drop=True)
    met = (first.predict(rows) == 1) & (second.predict(rows) == 1)
    explainer, proofs = cfx.Explainer(first, X, generator="exact", also=[second]), set()
    for number, label in enumerate(X.index[first.predict(X) == 0][:8]):
        query, fixed = X.loc[label], ["pay", "years", "job"][: number % 4]
        limits = cfx.Constraints(fixed=fixed, distance="l1")
        result = explainer.explain(X.loc[[label]], 1, k=2, constraints=limits)
        fine = met & (rows[fixed] == query[fixed]).all(axis=1)
        moves = (rows[NUMBERS] - query[NUMBERS]).abs().astype(float) / [4, 29, 3]
        distances = moves.sum(axis=1) + (rows["job"] != query["job"])
        proofs |= set(result.summary["proof"])
        assert result.summary["proof"].item() == ("closest" if fine.any() else "impossible")
        if fine.any():
            assert result.scores["distance"].min() == pytest.approx(distances[fine].min())
            check_the_ranges(result, rows, met)
    assert "closest" in proofs


def test_an_unreadable_challenger_costs_the_proof():
    model, X = fitted("forest", 0)
    explainer = cfx.Explainer(model, X, also=[lambda rows: (rows["years"] > 3).to_numpy() * 1])
    result = explainer.explain(X[model.predict(X) == 0].head(5), 1)
    assert len(result.scores) and "proved" not in set(result.scores["range_check"])
    assert (result.counterfactuals["years"] > 3).all()


def test_a_query_that_a_challenger_cannot_take_costs_the_others_nothing():
    model, X = fitted("forest", 0)
    known = X[X["job"] != "cook"]
    other = behind(LogisticRegression(), levels=OneHotEncoder()).fit(known, model.predict(known))
    queries = X[model.predict(X) == 0].groupby("job").head(1)
    result = cfx.Explainer(model, known, also=[other]).explain(queries, 1, k=1)
    assert result.failed.tolist() == (queries["job"] == "cook").tolist() and len(result.scores) == 3
    assert "A challenger fails" in result.summary["reason"][result.failed].item()


def test_two_regressions_meet_where_their_ranges_overlap():
    X = pd.DataFrame({"size": np.arange(101)})
    first, second = (LinearRegression().fit(X, X["size"] + shift) for shift in (0, -7.5))
    explainer = cfx.Explainer(first, X, generator="exact", also=[second])
    result = explainer.explain(X.iloc[[3, 3]], [(49.5, 60.5), (49.5, 55.5)], k=1)
    assert result.counterfactuals["size"].tolist() in ([57], [58])  # 49.5 itself may be left out
    assert result.summary["proof"].tolist()[1] == "impossible"


def test_a_challenger_of_other_classes_is_refused():
    with pytest.raises(cfx.CfxError, match=r"(?i)challenger 1.*classes"):
        cfx.Explainer(Bank(), loans(), also=[lambda X: (points(X) > 90) * 1])
    with pytest.raises(cfx.CfxError, match="a list"):
        cfx.Explainer(Bank(), loans(), also=Bank())


def test_a_saved_explainer_needs_the_same_challengers_again():
    path = ROOT / "tests/stored/explainer_v2.cfx"
    explainer = cfx.Explainer.load(path, Bank(), also=[by_hours])
    assert explainer.generator == Frontier()
    assert explainer.explain(rejected(), "yes").counterfactuals["hours"].min() >= 30
    with pytest.raises(cfx.CfxError, match="made with 1 challenger"):
        cfx.Explainer.load(path, Bank())
    with pytest.raises(cfx.CfxError, match="Challenger 1 answers differently"):
        cfx.Explainer.load(path, Bank(), also=[Bank()])
