"""A stated chance that advice survives a refit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import Bank, loans

import cfx
from cfx.engine.refits import refitted
from cfx.explainer import setup_of
from cfx.generators import Frontier

HOLDING = Frontier(holds=0.95)


def noisy(regression=False):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 6)).round(2), columns=list("abcdef"))
    y = X["a"] + X["b"] / 2 + rng.normal(size=len(X))
    return X, y if regression else (y > 0) * 1


def share_that_holds(model, X, y, answers, meets):
    draws = np.random.default_rng(99).integers(len(X), size=(60, len(X)))
    return np.mean([meets(clone(model).fit(X.iloc[i], y.iloc[i]).predict(answers)) for i in draws])


@pytest.mark.parametrize("regression", [False, True])
def test_the_asked_and_stated_rates_are_true_of_fresh_refits(regression):
    X, y = noisy(regression)
    model = (LinearRegression() if regression else LogisticRegression()).fit(X, y)
    queries, target = X[model.predict(X) < 0.5].head(20), (1, 9) if regression else 1
    close, held = (
        cfx.Explainer(model, X, y, its).explain(queries, target, k=1)
        for its in (Frontier(robustness=0), HOLDING)
    )
    before, after = (
        share_that_holds(model, X, y, its.counterfactuals, lambda said: said >= 1)
        for its in (close, held)
    )
    assert before < 0.8 and after >= 0.92 and len(held.scores) == 20
    assert held.scores["holds"].mean() == pytest.approx(after, abs=0.05)
    assert close.scores["holds"].isna().all()
    assert "refits" in repr(held) and "refits" in held.to_html()


@pytest.mark.slow
def test_each_figure_is_of_refits_that_the_search_never_saw():
    class Counting(LogisticRegression):
        def predict_proba(self, X):
            self.rows_seen = getattr(self, "rows_seen", 0) + len(X)
            return super().predict_proba(X)

    (X, y), refits = noisy(), []

    def refit(X, y, seed):
        refits.append(Counting(C=0.05).fit(X, y))
        return refits[-1]

    model = LogisticRegression().fit(X, y)
    explainer = cfx.Explainer(model, X, y, Frontier(holds=0.7), refit=refit)
    for its in refits:
        its.rows_seen = 0
    result = explainer.explain(X[model.predict(X) == 0].head(8), 1, k=1)
    assert max(its.rows_seen for its in refits[8:]) <= 8 < refits[0].rows_seen
    verdicts = [its.predict(result.counterfactuals) for its in refits[8:]]
    assert result.scores["holds"].tolist() == pytest.approx(np.mean(verdicts, axis=0))


@pytest.mark.slow
def test_a_model_that_a_clone_does_not_give_again_needs_refit(tmp_path):
    X, y = noisy()

    def weighted(X, y, seed=0):
        return LogisticRegression().fit(X, y, sample_weight=1 + 9 * y)

    model = weighted(X, y)
    with pytest.raises(cfx.CfxError, match=r"sample weights.*refit="):
        cfx.Explainer(model, X, y, HOLDING)
    explainer = cfx.Explainer(model, X, y, HOLDING, refit=weighted)
    explainer.save(tmp_path / "saved.cfx")
    with pytest.raises(cfx.CfxError, match="made with refit="):
        cfx.Explainer.load(tmp_path / "saved.cfx", model)
    loaded = cfx.Explainer.load(tmp_path / "saved.cfx", model, refit=weighted)
    queries = X[model.predict(X) == 0].head(3)
    pd.testing.assert_frame_equal(*(its.explain(queries, 1).table() for its in (explainer, loaded)))


def test_a_resample_keeps_a_level_that_one_row_has():
    X, y = noisy()
    X["job"] = ["rare", *["usual"] * (len(X) - 1)]
    encode = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression()).fit(X, y)
    setup = setup_of(cfx.Explainer(model, X, y, "nearest"))
    assert all(len(refitted(setup, draw).predict(X[:1])) for draw in range(8))


def test_what_cannot_be_refitted_is_refused():
    X, y = noisy()
    model = LogisticRegression().fit(X, y)
    with pytest.raises(cfx.CfxError, match=r"cannot be refitted.*refit="):
        cfx.Explainer(Bank(), loans(), Bank().predict(loans()), HOLDING)
    with pytest.raises(cfx.CfxError, match="outcomes"):
        cfx.Explainer(model, X, generator=HOLDING)
    with pytest.raises(cfx.CfxError, match="leave yours as it is"):
        cfx.Explainer(model, X, y, HOLDING, refit=lambda *_: model)
    reused = LogisticRegression()
    with pytest.raises(cfx.CfxError, match="changed the model that it gave before"):
        cfx.Explainer(model, X, y, HOLDING, refit=lambda X, y, seed: reused.fit(X, y))
    with pytest.raises(cfx.CfxError, match="changed your own model"):
        cfx.Explainer(model, X, y, HOLDING, refit=lambda X, y, _: make_pipeline(model).fit(X, y))
    with pytest.raises(cfx.CfxError, match="holds"):
        Frontier(holds=95)
