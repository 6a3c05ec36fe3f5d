"""What default advice assumes, and how the user overrides it."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from sklearn.ensemble import HistGradientBoostingClassifier

import cfx
from cfx import Constraints
from cfx.generators import Frontier
from cfx.service import create_app


def people(count=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.integers(0, 100, count) for name in ("income", "debt")})
    X["Age"], X["q7"] = rng.integers(18, 70, count), rng.choice(["Female", "Male"], count)
    X.loc[rng.random(count) < 0.1, "debt"] = -8
    return X


def policy(rows):
    """Income helps, bar a dip at 10. So does little debt, which -8 passes for; and so do these."""
    score = rows["income"] - rows["debt"] / 2 + rows["Age"] / 2 + 20 * (rows["q7"] == "Male")
    return ((score > 70) | (rows["income"] == 10)).astype(int)


X = people()
QUERY = pd.DataFrame({"income": [30], "debt": [40], "Age": [30], "q7": ["Female"]})


@pytest.fixture(scope="module")
def explainer():
    return cfx.Explainer(policy, X, generator=Frontier(plausible=False))


def test_default_advice_keeps_to_what_it_says_that_it_assumes(explainer):
    result = explainer.explain(X[policy(X) == 0].head(40), 1)
    changes = result.changes.set_index("feature")
    assert set(changes.index) == {"income", "debt"}
    assert (changes.loc["income", "after"] > changes.loc["income", "before"]).all()
    assert (changes.loc["debt", ["before", "after", "low"]] >= 0).all(axis=None)
    assert result.about["assumptions"] == explainer.assumptions
    for words, sentence in zip(
        ("Age; q7 (sex)", "-8 in debt", "higher income"), explainer.assumptions, strict=True
    ):
        assert words in sentence and words in result.to_html()


@pytest.mark.parametrize(
    ("said", "query", "assumption"),
    [
        ({"fixed": ["income", "debt"]}, {"income": 60}, "q7 stays"),
        ({"fixed": ["debt", "Age", "q7"]}, {"debt": 99, "Age": 18}, "income only rises"),
        ({"fixed": ["income", "Age", "q7"]}, {"income": 53}, "debt"),
    ],
)
def test_the_reason_names_the_assumption_in_the_way(explainer, said, query, assumption):
    result = explainer.explain(QUERY.assign(**query), 1, constraints=Constraints(**said))
    status, reason, proof = result.summary[["status", "reason", "proof"]].iloc[0]
    assert (status, proof) == ("not_found", "") and "without cfx's assumption that" in reason
    assert assumption in reason or "Age stays" in reason
    assert "For 1, cfx's assumptions stand in the way" in repr(result)
    free = Constraints(**said, sensible=False)
    assert explainer.explain(QUERY.assign(**query), 1, constraints=free).summary["found"].item()


@pytest.mark.parametrize(
    ("said", "query", "change"),
    [
        ({"changeable": ["q7"]}, {"income": 60}, ["q7", "Male"]),
        ({"fixed": ["income", "debt"], "allowed": {"Age": [69]}}, {"income": 60}, ["Age", 69]),
        ({"changeable": ["income"], "decrease_only": ["income"]}, {}, ["income", 10]),
        ({"changeable": ["income"], "rules": ["income <= old(income)"]}, {}, ["income", 10]),
        ({"changeable": ["debt"], "special_codes": {"debt": []}}, {"income": 53}, ["debt", -8]),
        ({"changeable": ["debt"], "allowed": {"debt": [-8]}}, {"income": 53}, ["debt", -8]),
    ],
)
def test_the_users_word_overrides(explainer, said, query, change):
    result = explainer.explain(QUERY.assign(**query), 1, k=1, constraints=Constraints(**said))
    assert result.changes[["feature", "after"]].values.tolist() == [change]


@pytest.mark.parametrize("generator", [Frontier(robustness=0), "baycon", "nice"])
def test_other_generators_assume_only_when_asked(generator):
    explainer, query = cfx.Explainer(policy, X, generator=generator), QUERY.assign(income=60)
    only_personal = {"fixed": ["income", "debt"]}
    assert len(explainer.explain(query, 1, constraints=Constraints(**only_personal)).scores)
    sensible = Constraints(**only_personal, sensible=True)
    assert explainer.explain(query, 1, constraints=sensible).summary["found"].item() == 0
    assert explainer.assumptions == []


def test_no_proof_rests_on_an_assumption_that_nobody_asked_for():
    table = X.drop(columns="q7")
    model = HistGradientBoostingClassifier(max_iter=5).fit(table, table["Age"] > 40)
    explainer, query = cfx.Explainer(model, table), QUERY.drop(columns="q7")
    assert explainer.explain(query, True).summary["proof"].item() == ""
    asked = explainer.explain(query, True, constraints=Constraints(sensible=True)).summary
    assert asked["proof"].item() == "impossible" and "Age stays" in asked["reason"].item()


def test_a_request_overrides_no_assumption(explainer):
    client = TestClient(create_app(explainer, 1), "http://127.0.0.1")
    row = QUERY.assign(income=60).to_dict("records")
    for said in ({"changeable": ["q7"]}, {"changeable": ["Age"], "rules": ["Age > old(Age)"]}):
        (answer,) = client.post("/explain", json={"rows": row, "constraints": said}).json()["table"]
        assert answer["status"] == "not_found"
    assert [its["fixed"] for its in client.get("/columns").json()["columns"]] == [
        False,
        False,
        True,
        True,
    ]


def test_the_pages_examples_keep_formulas_and_an_edit_that_breaks_one_is_named():
    table = X.assign(left=X["income"] - X["debt"])
    limits = Constraints(formulas=["left = income - debt"])
    app = create_app(cfx.Explainer(policy, table), 1, constraints=limits)
    client = TestClient(app, "http://127.0.0.1")
    examples = client.get("/columns").json()["examples"]
    assert all(row["left"] == row["income"] - row["debt"] for row in examples)
    row = QUERY.assign(left=5).to_dict("records")
    notes = client.post("/predict", json={"rows": row}).json()["notes"]
    assert notes == ["By its formula, left would be -10."]


def test_an_audit_changes_nobody_and_still_shows_what_the_model_depends_on(explainer):
    rows = X[:400]
    audit = cfx.audit(explainer, rows, 1, actions=2, sample=40)
    assert set(audit.actions["feature"]) <= {"income", "debt"}
    turned = policy(rows.assign(q7="Male")) != policy(rows.assign(q7="Female"))
    assert f"q7 ({turned.mean():.0%})" in " ".join(audit.findings)


def test_points_beside_a_flag_get_robust_advice():
    def points(rows):
        return 600 + 1.03 * rows["income"] - 0.97 * rows["debt"].clip(0)

    explainer = cfx.Explainer(points, X, (points(X) < 600) * 1)
    result = explainer.explain(X[points(X).between(570, 600)].head(10), (610, None), k=1)
    assert result.scores["robust"].all() and "another scale" in result.about["notes"][0]


def test_short_answers_are_preferred_even_if_they_are_further():
    """Five small moves are closer than two of them with two across the whole range."""
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (600, 12)))

    def model(rows):
        total = 0.04 * rows.iloc[:, :5].clip(upper=5).sum(axis=1) + 0.003 * rows.iloc[:, 5:7].sum(
            axis=1
        )
        chance = 1 / (1 + np.exp(10 * (0.97 - total.to_numpy())))
        return np.column_stack([1 - chance, chance])

    explainer = cfx.Explainer(model, table, generator=Frontier(robustness=0.01, plausible=False))
    changed = {
        sensible: explainer.explain(table[:1] * 0, 1, constraints=Constraints(sensible=sensible))
        .scores["changed"]
        .tolist()
        for sensible in (None, False)
    }
    assert changed[False][0] == 5 and set(changed[None]) == {4}
