"""Work that is kept or skipped to save time changes no answer."""

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from readable import behind, task
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import CLOSEST, Bank, loans, points, rejected

import cfx
from cfx.blackbox.box import BlackBox
from cfx.engine.batch import Batch
from cfx.explainer import setup_of


@pytest.fixture(scope="module")
def readable():
    X, y = task("", 0)
    model = behind(LogisticRegression()).fit(X, y)
    wanted = model.classes_[1]
    return cfx.Explainer(model, X, y, CLOSEST), X[model.predict(X) != wanted], wanted


def test_a_query_and_its_answers_share_their_calls_of_the_model(readable, monkeypatch):
    explainer, declined, wanted = readable
    explainer.explain(declined[:1], wanted)
    calls = []
    for name in ("predict", "score"):

        def counted(box, rows, name=name, ask=getattr(BlackBox, name)):  # noqa: B008
            calls.append((name, len(rows)))
            return ask(box, rows)

        monkeypatch.setattr(BlackBox, name, counted)
    explainer.explain(declined[1:2], wanted, k=2)
    assert calls == [("predict", 3), ("score", 3)]


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("kind", [LogisticRegression, LinearRegression])
def test_a_model_that_was_refitted_in_place_is_refused(kind, count):
    X, y = task("", 0)
    model, wanted = behind(kind()).fit(X, y), 1 if kind is LogisticRegression else (0.5, None)
    explainer, declined = cfx.Explainer(model, X, y, CLOSEST), X[model.predict(X) < 0.3][:count]
    explainer.explain(declined, wanted)
    model.fit(X[:100], y[:100])
    with pytest.raises(cfx.CfxError, match="refitted or changed"):
        explainer.explain(declined, wanted)


def test_an_iterator_in_the_constraints_lasts():
    explainer, levels = cfx.Explainer(Bank(), loans(), None, CLOSEST), map(str.lower, ["DEGREE"])
    only_degrees = cfx.Constraints(changeable=["education"], allowed={"education": levels})
    query = {"income": 60.0, "hours": 25, "education": "school", "owner": False}
    for _ in range(2):
        found = explainer.explain(query, "yes", constraints=only_degrees).counterfactuals
        assert found["education"].tolist() == ["degree"]


def test_kept_constraints_hold_nothing_of_a_query():
    explainer = cfx.Explainer(lambda rows: points(rows) >= 100, loans())
    explainer.explain(rejected(1).assign(income=-123.456, name=pd.Categorical(["Secret"])), True)
    kept = cloudpickle.dumps(list(setup_of(explainer).training().known_limits.values()))
    assert b"hours" in kept and b"Secret" not in kept
    assert np.float64(-123.456).tobytes() not in kept


def test_the_model_has_the_last_word_on_a_query(readable, monkeypatch):
    explainer, declined, wanted = readable
    expected, guesses = explainer.explain(declined[:3], wanted), Batch._guesses
    monkeypatch.setattr(Batch, "_guesses", lambda *its: [(i, 1) for i, _ in guesses(*its)])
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
