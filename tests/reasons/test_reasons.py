"""Reasons against Shapley values that are worked out by hand, or over every set of features."""

from itertools import product
from math import factorial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit, logit
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from support import Bank, assert_kept_by_saving, loans, points, rejected

import cfx


def table(count, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(count, 5)).round(2), columns=list("abcde"))
    return X, X["a"] - X["b"] + X["c"] * X["d"] + 2 * (X["a"] * X["b"] * X["e"] > 0) - 1


def brute_force(score, rows, references):
    width, values = rows.shape[1], np.zeros(rows.shape)
    for own in map(np.array, product([False, True], repeat=width)):
        mixes = np.where(own, rows.to_numpy()[:, None], references.to_numpy()).reshape(-1, width)
        worth = score(pd.DataFrame(mixes, columns=rows.columns)).reshape(len(rows), -1).mean(axis=1)
        for j in range(width):
            others = own.sum() - own[j]
            weight = factorial(others) * factorial(width - 1 - others) / factorial(width)
            values[:, j] += weight * worth * (1 if own[j] else -1)
    return pd.DataFrame(values, rows.index, rows.columns)


def expected_at(reasons, values):
    return np.array(
        [values.at[its] for its in zip(reasons["query"], reasons["feature"], strict=True)]
    )


def near_passes(X, chances):
    return X.iloc[np.flatnonzero(chances > 0.5)[np.argsort(chances[chances > 0.5])[:30]]]


@pytest.mark.parametrize("readable", [True, False])
@pytest.mark.parametrize("reference", ["near_pass", "all"])
def test_an_additive_model_gets_exact_values_whether_or_not_it_can_be_read(readable, reference):
    X, score = table(300)
    line = LogisticRegression().fit(X, score > 0)
    model = line if readable else lambda rows: line.predict_proba(rows)
    rows = table(40, seed=1)[0].query("a < 0")
    others = X if reference == "all" else near_passes(X, line.predict_proba(X)[:, 1])
    values = ((rows - others.mean()) * line.coef_[0])[~line.predict(rows)]
    found = cfx.reasons(
        cfx.Explainer(model, X, score > 0, "nice"), rows, True, reference=reference, n=5
    )
    assert list(found) == ["query", "rank", "feature", "code", "value", "contribution"]
    assert found["contribution"].to_numpy() == pytest.approx(expected_at(found, values), abs=1e-9)
    assert len(found) == (values < 0).sum(axis=None)
    assert found.groupby("query")["contribution"].is_monotonic_increasing.all()
    assert found["value"].tolist() == expected_at(found, rows).tolist()


def test_boosted_trees_get_exact_values_with_blanks_and_for_either_class():
    X, score = table(200)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    model = LGBMClassifier(n_estimators=20, min_child_samples=3, verbose=-1).fit(X, score > 0)
    values = brute_force(lambda rows: model.predict(rows, raw_score=True), X[:12], X)
    for wanted, sign in ((True, 1), (False, -1)):
        found = cfx.reasons(
            cfx.Explainer(model, X, generator="nice"), X[:12], wanted, reference="all"
        )
        assert found["contribution"].to_numpy() == pytest.approx(sign * expected_at(found, values))
        assert set(found["query"]) == set(np.flatnonzero(model.predict(X[:12]) != wanted))


def test_a_regression_is_shared_out_in_its_own_units_on_the_side_that_the_row_misses():
    X, score = table(120)
    model = GradientBoostingRegressor(n_estimators=15, random_state=0).fit(X, score)
    predictions = pd.Series(model.predict(X))
    high = X[predictions > 1][:8]
    just_inside = X.loc[predictions[predictions.between(-3, 1)].nlargest(30).index]
    found = cfx.reasons(cfx.Explainer(model, X, score, "nice"), high, (-3, 1))
    values = brute_force(model.predict, high, just_inside)
    assert found["contribution"].to_numpy() == pytest.approx(expected_at(found, values))
    assert (found["contribution"] > 0).all() and found["query"].nunique() == 8


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("kind", ["function", "forest", "network"])
def test_the_first_reason_is_brute_forces_and_no_reason_helped(kind):
    X, score = table(300)
    model = {
        "forest": RandomForestClassifier(20, min_samples_leaf=25, random_state=0),
        "network": MLPClassifier((12,), max_iter=150, learning_rate_init=0.02, random_state=0),
    }.get(kind)

    def chances(r):
        if model is not None:
            return model.predict_proba(r)[:, 1]
        return expit(
            r["a"] - r["b"] + r["c"] * r["d"] + np.tanh(r["a"] * r["b"] * r["e"])
        ).to_numpy()

    explainer = cfx.Explainer(
        chances if model is None else model.fit(X, score > 0),
        X,
        score > 0,
        "nice",
        task="classification",
    )
    rows = table(200, seed=1)[0]
    rows = rows[chances(rows) < 0.5]
    values = brute_force(lambda its: logit(chances(its)), rows, near_passes(X, chances(X)))
    found = cfx.reasons(explainer, rows, True)
    firsts = found[found["rank"] == 1].set_index("query")["feature"]
    assert (firsts == values.idxmin(axis=1)).mean() >= 0.95
    assert (expected_at(found, values) < 0).all()
    alone = cfx.reasons(explainer, rows[-1:], True)
    assert alone["contribution"].tolist() == pytest.approx(
        found["contribution"][-len(alone) :].tolist()
    )


def test_a_past_default_is_a_reason_although_it_is_fixed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"defaults": rng.integers(0, 4, 400), "use": rng.integers(0, 101, 400)})
    model = LogisticRegression().fit(X, 2 * X["defaults"] + X["use"] / 40 < 3)
    limits = cfx.Constraints(fixed=["defaults"])
    audit = cfx.audit(cfx.Explainer(model, X), X[:40], True, constraints=limits)
    assert set(audit.reasons["query"]) == set(np.flatnonzero(~model.predict(X[:40])))
    assert (audit.reasons.query("rank == 1 and value == 3")["feature"] == "defaults").any()


def test_the_labels_group_features_and_a_carried_column_counts():
    X = loans().assign(opened=pd.date_range("2000", periods=400))
    words = {"reasons": {"R1": {"text": "Too little work", "features": ["income", "hours"]}}}
    model = lambda rows: points(rows) - 100 * (rows["opened"] > "2002").to_numpy()  # noqa: E731
    row = pd.DataFrame({"income": [40.0], "hours": 40, "education": "degree", "owner": True})
    row["opened"] = pd.Timestamp("2003")
    explainer = cfx.Explainer(model, X, generator="nice", task="regression", labels=words)
    found = cfx.reasons(explainer, row.assign(hours=26), (200, None), reference="all")
    assert found[["code", "feature"]].values.tolist() == [["opened", "opened"], ["R1", "income"]]
    assert found["contribution"].tolist() == pytest.approx(
        [-100, 66 - X[["income", "hours"]].mean().sum()]
    )
    assert cfx.reasons(explainer, row, (200, None), reference="all")["code"].tolist() == ["opened"]
    words["reasons"]["R2"] = {"features": ["hours"]}
    with pytest.raises(cfx.CfxError, match="hours is in two reasons, R1 and R2"):
        cfx.Explainer(Bank(), X, labels=words)


def test_a_declined_row_without_reasons_is_named():
    def model(rows):
        return np.where(rows["hours"] == 99, np.nan, points(rows))

    rows = loans(2).assign(income=60.0, hours=[99, 30], education="degree", owner=True)
    with pytest.warns(UserWarning) as said:
        found = cfx.reasons(
            cfx.Explainer(model, loans(), None, "nice"), rows, (150, None), reference="all"
        )
    assert found.empty and [str(its.message)[-4:] for its in said] == [": 0.", ": 1."]
    with pytest.raises(cfx.CfxError, match="near_pass"):
        cfx.reasons(cfx.Explainer(Bank(), loans(), None, "nice"), rows, "yes", reference="near")


def test_a_result_has_its_reasons_in_any_part_and_after_saving(tmp_path):
    explainer, rows = cfx.Explainer(Bank(), loans()), rejected(4).set_axis(list("abab"))
    result, expected = explainer.explain(rows, "yes"), cfx.reasons(explainer, rows, "yes")
    loaded = assert_kept_by_saving(result, tmp_path)
    pd.testing.assert_frame_equal(loaded.reasons, expected)
    last = cfx.reasons(explainer, rows[3:], "yes")
    pd.testing.assert_frame_equal(loaded.select(np.array([3])).reasons, last, check_dtype=False)
    assert result.with_reasons(n=1).reasons["query"].tolist() == list("abab")


def test_a_model_that_checks_its_formula_or_reads_its_index_still_gives_reasons():
    X = loans()[["income", "hours"]].assign(total=lambda X: X["income"] + X["hours"])

    def checking(rows):
        return rows["total"].where(rows["total"] == rows["income"] + rows["hours"]) * 1.0

    limits, row = cfx.Constraints(formulas=["total = income + hours"]), X.nsmallest(1, "total")
    explainer = cfx.Explainer(checking, X, None, "nice")
    assert cfx.reasons(explainer, row, (100, None), constraints=limits)["feature"].tolist() == [
        "income",
        "hours",
    ]
    by_index = cfx.Explainer(lambda rows: rows.index + rows["hours"] / 100, X, None, "nice")
    first = cfx.reasons(by_index, X[:1], (300, None), reference="all").iloc[0]
    assert (first["feature"], first["contribution"]) == ("the row's index", pytest.approx(-199.5))


def test_letters_that_give_a_persons_age_as_a_reason_come_with_a_warning(tmp_path):
    X = pd.DataFrame({"age": np.arange(20, 80), "income": np.arange(60) * 7 % 60})
    explainer = cfx.Explainer(lambda rows: rows["age"] + rows["income"] > 80, X)
    with pytest.warns(UserWarning, match="who a person is as a reason: age"):
        explainer.explain(X[:1], True).to_letters(tmp_path)
