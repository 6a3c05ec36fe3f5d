"""A wait moves every clock, and nothing else does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import GENERATORS

import cfx
from cfx import CfxError, Constraints

CLOCKS = {"months_since_late": 1, "age": 1 / 12, "months_left": -1}


def table(count=800, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            name: rng.integers(0, 61, count)
            for name in ("months_since_late", "months_left", "card_use")
        }
    )
    X.loc[rng.random(count) < 0.1, "months_since_late"] = -7
    return X.assign(age=rng.integers(20, 70, count))


def score(rows):
    return rows["months_since_late"] - rows["card_use"] + rows["age"] - rows["months_left"] / 2


def policy(rows):
    return (score(rows) >= 30).astype(int)


def after(rows, wait):
    """Worked out by hand: whole years, a code that stays, and a countdown that stops at 0."""
    late = rows["months_since_late"]
    return rows.assign(
        months_since_late=late.where(late < 0, late + wait),
        age=rows["age"] + wait // 12,
        months_left=(rows["months_left"] - wait).clip(0),
    )


X = table()
QUERY = pd.DataFrame({"months_since_late": [3], "months_left": [4], "card_use": [50], "age": [40]})


@pytest.mark.parametrize("name", [name for name in GENERATORS if "dice" not in name])
def test_clocks_move_only_by_the_wait(name):
    queries, limits = X[score(X).between(10, 29)].head(4), Constraints(clocks=CLOCKS, max_wait=18)
    explainer = cfx.Explainer(policy, X, generator=GENERATORS[name])
    result = explainer.explain(
        pd.concat([queries, QUERY.assign(months_since_late=-7, age=70)]), 1, k=3, constraints=limits
    )
    rows, waits = result.counterfactuals, result.scores["wait"]
    before = result.queries.iloc[result.owners].set_axis(rows.index)
    assert len(rows) and waits.between(0, 18).all() and policy(rows).all()
    assert rows.drop(columns="card_use").equals(after(before, waits).drop(columns="card_use"))
    assert (
        result.scores["changed"] == (waits > 0) * 1 + (rows["card_use"] != before["card_use"])
    ).all()
    assert waits.any() or name in ("glt", "nice", "nearest")


@pytest.mark.parametrize("seed", range(3))
def test_the_shortest_wait_and_its_ranges_are_proved(seed):
    rows = table(seed=seed)
    kind = (
        LogisticRegression(max_iter=999),
        RandomForestClassifier(8, random_state=0),
        HistGradientBoostingClassifier(max_iter=20),
    )[seed]
    model = kind.fit(rows, score(rows) + np.random.default_rng(seed).normal(0, 8, 800) > 30)
    queries, explainer = (
        rows[~model.predict(rows)].head(40),
        cfx.Explainer(model, rows, generator="exact"),
    )
    limits = Constraints(clocks=CLOCKS, max_wait=30, fixed=["card_use"])
    result = explainer.explain(queries, True, constraints=limits)
    met = np.column_stack([model.predict(after(queries, wait)) for wait in range(31)])
    assert (
        result.summary["proof"].tolist() == np.where(met.any(1), "closest", "impossible").tolist()
    )
    assert result.scores["wait"].tolist() == met.argmax(1)[met.any(1)].tolist() != []
    for row, first, last in result.details.query("feature == 'wait'")[
        ["row", "low", "high"]
    ].values:
        assert met[result.owners[int(row)], int(first) : int(last) + 1].all()


def test_the_words_the_files_and_other_tools_rows(tmp_path, page):
    labels = {"features": {"card_use": {"label": "card use", "unit": "%"}}}
    closest = cfx.generators.Frontier(robustness=0, plausible=False)
    explainer = cfx.Explainer(policy, X, generator=closest, labels=labels)
    limits = Constraints(clocks=CLOCKS, max_wait=14, allowed={"card_use": [28]})
    result = explainer.explain(QUERY, 1, constraints=limits)
    result.save(tmp_path / "r.cfx")
    (row,) = cfx.Result.load(tmp_path / "r.cfx").table().to_dict("records")
    assert row["changes"] == "In 14 months, with card use at 28%"  # 17 - 28 + 41 - 0 = 30
    assert (row["wait"], row["changed"], row["age"]) == (14, 2, 41)
    result.to_html(tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert page.inner_text("article li").startswith("In 14 months, with card use at 28%, the model")
    theirs = pd.concat([result.counterfactuals, result.counterfactuals.assign(age=45)])
    judged = cfx.evaluate(explainer, QUERY, theirs, 1, constraints=limits, metrics=[]).scores
    assert judged["allowed"].tolist() == [True, False] and judged["wait"].iloc[0] == 14


def test_a_longer_wait_costs_more_and_its_unit_follows_the_clocks():
    explainer = cfx.Explainer(policy, X, generator=GENERATORS["exhaustive"])
    limits = Constraints(clocks={"age": 1}, max_wait=10, changeable=["age"])
    result = explainer.explain(QUERY.assign(card_use=18), 1, k=None, constraints=limits)
    assert result.scores["wait"].tolist() == [7, 8, 9, 10] and "In 7 years" in repr(result)
    assert np.allclose(result.scores["S_x"], 1 - result.scores["wait"] / 10 / 5)


def test_an_audit_by_age_may_advise_a_wait():
    limits = Constraints(clocks=CLOCKS, fixed=["card_use"])
    audit = cfx.audit(
        cfx.Explainer(policy, X), X[:200], 1, by=["age"], actions=1, constraints=limits, sample=30
    )
    wait, declined = audit.actions["shift"].item(), X[:200][policy(X[:200]) == 0]
    assert audit.action_summary["text"].item() == f"wait {wait:.0f} months"
    assert audit.action_summary["covered"].item() == policy(after(declined, wait)).mean()
    assert (
        {"months_since_late", "card_use"}
        <= set(audit.reasons["feature"])
        <= set(audit.subject.rows)
    )


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ({"max_wait": 6}, "max_wait needs `clocks`"),
        ({"clocks": {"age": 0}}, "rate of 0"),
        ({"clocks": {"agee": 1}}, "Did you mean 'age'"),
        ({"clocks": CLOCKS, "max_wait": 1.5}, "whole number"),
        ({"clocks": CLOCKS, "fixed": ["age"]}, "'age' is fixed, but follows from time"),
    ],
)
def test_refusals(said, message):
    with pytest.raises(CfxError, match=message):
        cfx.Explainer(policy, X).explain(QUERY, 1, constraints=Constraints(**said))


@pytest.mark.parametrize("generator", ["exact", "frontier"])
def test_nothing_is_proved_impossible_because_of_a_guessed_code(generator):
    table = pd.DataFrame({"months": [*range(-1, 30)] * 9})
    model = DecisionTreeClassifier().fit(table, table["months"] > 5)
    explainer = cfx.Explainer(model, table, generator=generator)

    def explain(**said):
        time = cfx.Constraints(clocks={"months": 1}, **said)
        return explainer.explain({"months": -1}, True, k=1, constraints=time)

    proof, reason = explain().summary[["proof", "reason"]].iloc[0]
    assert proof == "" and "-1 is a code" in reason
    waited = explain(special_codes={"months": []})
    assert waited.scores["wait"].item() >= 7 and "months, with nothing else changed" in repr(waited)
