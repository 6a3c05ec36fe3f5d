"""Work that is kept or skipped to save time changes no answer."""

import numpy as np
import pandas as pd
import pytest
from readable import behind, task
from sklearn.linear_model import LogisticRegression
from support import CLOSEST, Bank, loans, rejected

import cfx
from cfx.blackbox.box import BlackBox
from cfx.engine.batch import Batch


@pytest.fixture(scope="module")
def readable():
    X, y = task("", 0)
    model = behind(LogisticRegression()).fit(X, y)
    wanted = model.classes_[1]
    return cfx.Explainer(model, X, y, CLOSEST), X[model.predict(X) != wanted], wanted


def test_a_query_and_its_answers_share_one_call_of_the_model(readable, monkeypatch):
    explainer, declined, wanted = readable
    explainer.explain(declined[:1], wanted)
    sizes, predict = [], BlackBox.predict
    monkeypatch.setattr(BlackBox, "score", None)
    monkeypatch.setattr(
        BlackBox, "predict", lambda box, rows: sizes.append(len(rows)) or predict(box, rows)
    )
    result = explainer.explain(declined[1:2], wanted, k=2)
    assert sizes == [3]
    own = explainer.model.predict_proba(result.counterfactuals)[:, 1]
    assert result.scores["probability"].to_numpy() == pytest.approx(own, abs=1e-9)


def test_the_model_has_the_last_word_on_a_query(readable, monkeypatch):
    explainer, declined, wanted = readable
    expected, guesses = explainer.explain(declined[:3], wanted), Batch._guesses
    monkeypatch.setattr(Batch, "_guesses", lambda batch: [(i, 1) for i, _ in guesses(batch)])
    result = explainer.explain(declined[:3], wanted)
    assert "already_met" not in set(result.summary["status"])
    pd.testing.assert_frame_equal(result.counterfactuals, expected.counterfactuals)


def test_earlier_calls_leave_no_trace_in_later_ones():
    X = loans()
    X["spent"] = np.floor(X["income"] * np.random.default_rng(0).random(len(X)))
    queries = rejected(4).assign(spent=[0, 99, 1, 99], cap=[20, 40, 25, 35])  # 99 breaks a relation
    all_constraints = [
        cfx.Constraints(fixed=["hours"]),
        cfx.Constraints(fixed=["income"]),
        cfx.Constraints(ranges={"income": (0, 60)}, increase_only=["hours"]),
        cfx.Constraints(ranges={"income": (0, 70)}, increase_only=["hours"]),
        cfx.Constraints(rules=["hours <= cap"]),
        cfx.Constraints(rules=[lambda rows: rows["hours"] < 30]),
        cfx.Constraints(rules=[lambda rows: rows["hours"] > 30]),
    ]
    used = cfx.Explainer(Bank(), X)
    assert used.relations
    for constraints in all_constraints:
        used.explain(queries[:1], "yes", constraints=constraints)
    for constraints in all_constraints:
        again, fresh = (
            its.explain(queries[1:], "yes", constraints=constraints).counterfactuals
            for its in (used, cfx.Explainer(Bank(), X))
        )
        pd.testing.assert_frame_equal(again, fresh)
