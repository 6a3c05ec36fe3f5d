"""Ranges of a model that cfx cannot read."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import cfx

pytestmark = pytest.mark.slow


def test_under_one_in_a_hundred_holds_a_declined_point():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.integers(0, 101, (2000, 5)), columns=list("abcde"))
    y = X.sum(axis=1) + rng.logistic(0, 35, len(X)) > 270
    model = LGBMClassifier(verbose=-1, n_jobs=1).fit(X, y)
    explainer = cfx.Explainer(lambda rows: model.predict_proba(rows), X, y)
    result = explainer.explain(X[~model.predict(X)].head(120), True, k=3)
    holed = []
    for answer, changes in result.changes.query("low < high").groupby(["query", "rank"]):
        drawn = {
            its.feature: rng.integers(int(its.low), int(its.high) + 1, 500)
            for its in changes.itertuples()
        }
        holed.append(
            not model.predict(result.counterfactuals.loc[[answer] * 500].assign(**drawn)).all()
        )
    assert set(result.scores["range_check"]) == {"sampled"}
    assert len(holed) > 300 and np.mean(holed) < 0.01
