"""Other tools' rows."""

import pandas as pd
import pytest
from support import CLOSEST, Bank, loans, rejected

import cfx


def test_every_change_shows_in_every_view():
    X = pd.DataFrame({"a": [12000.0, 2764.8] * 5, "b": [0.001, 0.002] * 5, "c": ["x", "y"] * 5})
    explainer = cfx.Explainer(lambda X: X["c"] == "y", X)
    result = cfx.evaluate(explainer, X.head(1), X.iloc[[1]], True, metrics=()).result
    changes = result.changes[["feature", "before", "after"]].to_numpy().tolist()
    assert changes == [["a", 12000, 2764.8], ["b", 0.001, 0.002], ["c", "x", "y"]]
    for view in (repr(result), result._repr_html_(), result.table()["changes"].item()):
        assert "a: 12000 → 2764.8; b: 0.001 → 0.002; c: x → y" in view
    assert '"0.001","0.002"' in result.to_html()


def test_another_tools_rows_get_the_same_scores():
    explainer, queries = cfx.Explainer(Bank(), loans(), generator=CLOSEST), rejected(2)
    ours = explainer.explain(queries, "yes", k=2)
    theirs = pd.concat([
        ours.counterfactuals.droplevel("rank")[::-1],
        queries.head(1),
        queries.head(1).assign(income=100.0, education="unheard of"),
    ])  # fmt: skip
    judged = cfx.evaluate(explainer, queries, theirs, "yes", metrics=[cfx.metrics.scores])
    assert judged.scores["valid"].tolist() == [True] * 4 + [False, True]
    assert judged.scores["allowed"].tolist() == [True] * 5 + [False]
    assert judged.scores["F"].tolist()[:4] == ours.scores["F"].tolist()[::-1]
    assert judged.metrics["F"] == pytest.approx(ours.scores["F"].mean())
    assert judged.metrics["rejected_share"] == pytest.approx(2 / 6)
