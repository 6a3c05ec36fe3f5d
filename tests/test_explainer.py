"""The public face."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import Bank, explainer_for, loans, points, rejected

import cfx


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.explain(rejected(), "approved"), "no, yes"),
        (lambda e: e.explain(rejected(), (1, 2)), "predicts classes"),
        (lambda e: e.explain(rejected().drop(columns="hours")), "missing from the queries: hours"),
        (lambda e: e.explain(rejected().assign(hours="many")), "'hours' holds numbers.*'many'"),
        (lambda e: e.explain(rejected(), k=0), "k must be"),
        (lambda e: e.explain(rejected(0)), "got 0"),
        (lambda e: cfx.Explainer(points, loans()).explain(rejected()), "must be a range"),
        (lambda e: cfx.Explainer(points, loans(), [1, 2]), "y_train has shape"),
        (lambda e: cfx.Explainer(points, loans(), generator="bycon"), "Did you mean 'baycon'"),
        (lambda e: cfx.Explainer(LogisticRegression(), loans()), "NotFitted"),
        (lambda e: cfx.Explainer(points, np.ones((3, 2001))), "1 to 2000 features"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(cfx.CfxError, match=message):
        call(explainer_for("frontier"))


def test_a_large_table_is_sampled_and_the_result_says_so(monkeypatch):
    monkeypatch.setattr("cfx.problem.training.MAX_ROWS", 100)
    result = cfx.Explainer(Bank(), loans()).explain(rejected(1))
    assert "sample of 100 of the 400" in result.about["notes"][0]


def test_a_series_of_targets_goes_by_its_index():
    queries = rejected(2)
    targets = pd.Series(["yes", "no"], queries.index)[::-1]
    assert explainer_for("glt").explain(queries, targets).summary["target"].tolist() == [
        "yes",
        "no",
    ]
