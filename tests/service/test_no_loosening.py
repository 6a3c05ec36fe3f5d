"""No field of a request gets an answer that the server's own settings would not allow."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import cfx
from cfx.explainer import setup_of
from cfx.files.writing import records_of
from cfx.generators import Frontier
from cfx.service import create_app

TERMS = [12, 24, 36, 48, 60]
NUMBERS = {"term": (0, 70), "late": (-20, 120), "paid": (0, 120), "owed": (0, 220)}


def table():
    """cfx learns that `term` has five values, that `late` has a gap, and that paid <= owed."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"term": rng.choice(TERMS, 600), "paid": rng.integers(0, 100, 600)})
    X["late"] = np.where(rng.random(600) < 0.3, rng.integers(0, 5, 600), rng.integers(60, 100, 600))
    X["owed"], X["job"] = X["paid"] + rng.integers(0, 100, 600), rng.choice(list("abc"), 600)
    score = X["paid"] - X["term"] - X["late"] / 2 - X["owed"] / 4 + 15 * (X["job"] == "a")
    return X, score + rng.normal(0, 12, 600)


def random_request(rng, targets):
    def some(most=2):
        return rng.choice(list(NUMBERS), rng.integers(most + 1), replace=False).tolist()

    def values(name, count):
        return sorted(rng.integers(*NUMBERS[name], count).tolist())

    constraints = {
        "fixed": some(1),
        "increase_only": some(1),
        "ranges": {name: values(name, 2) for name in some()},
        "allowed": {name: values(name, 6) for name in some(1)},
        "steps": {name: int(rng.choice([2, 6, 10])) for name in some()},
        "costs": dict.fromkeys(some(), 0.01),
        "max_changes": int(rng.integers(1, 9)),
        "rules": [f"{name} >= {values(name, 1)[0]} or job == 'a'" for name in some(1)],
    }
    return {"constraints": constraints, "target": targets[rng.integers(len(targets))], "k": 4}


CLASS_TARGETS = [
    None, True, False, {"probability": 0.05}, {"label": True, "probability": 0.2},
    {"label": True, "probability": 0.9}, {"label": False, "at_most": 0.9},
]  # fmt: skip
NUMBER_TARGETS = [None, [-200, 200], {"higher_by": 1}, {"lower_by": 5}, [0, None]]


@pytest.mark.parametrize(
    ("target", "asked"),
    [
        (cfx.Target(True, probability=0.8), CLASS_TARGETS),
        (cfx.Target(False, at_most=0.2), CLASS_TARGETS),
        (True, CLASS_TARGETS),
        ((-15, 5), NUMBER_TARGETS),
    ],
)
def test_random_requests_get_only_what_the_server_allows(target, asked):
    (X, score), rng = table(), np.random.default_rng(1)
    regression = asked is NUMBER_TARGETS
    kind = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    model = kind(max_iter=25).fit(
        X.assign(job=X["job"].astype("category")), score if regression else score > -15
    )
    X = X.astype({"job": "category"})
    explainer = cfx.Explainer(model, X, generator=Frontier(robustness=0))
    own = cfx.Constraints(
        ranges={"paid": (0, 90)}, steps={"owed": 2}, max_changes=3, rules=["paid <= cap"]
    )
    client = TestClient(create_app(explainer, target, constraints=own), "http://localhost")
    queries, seen = X[score < -45].assign(cap=85), 0
    for _ in range(40):
        rows = queries.sample(3, random_state=rng.integers(10**6)).reset_index(drop=True)
        body = random_request(rng, asked)
        reply = client.post("/explain", json={"rows": records_of(rows), **body})
        assert reply.status_code in (200, 422), reply.text
        answers = [row for row in reply.json().get("table", ()) if row["rank"]]
        if not answers:
            continue
        after = pd.DataFrame(answers).set_index("query")[list(X)].astype(X.dtypes)
        before, seen = rows.loc[after.index, list(X)], seen + len(answers)
        moved = after != before
        if regression:
            assert pd.Series(model.predict(after)).between(*target).all()
        else:
            assert (model.predict_proba(after)[:, 1] >= (0.5 if target is True else 0.8)).all()
        assert after["term"].isin(TERMS).all() and not after["late"].between(5, 59).any()
        assert (after["paid"] <= after["owed"].clip(upper=85)).all() and moved.sum(
            axis=1
        ).max() <= 3
        assert ((after["owed"] - before["owed"]) % 2 == 0).all()
        assert all(after[name].between(X[name].min(), X[name].max()).all() for name in NUMBERS)
        training = setup_of(explainer).training()
        assert training.inliers(training.schema.encode(after)).all()
        keeps_its_own_constraints(body["constraints"], before, after)
    assert seen > 50


def keeps_its_own_constraints(asked, before, after):
    moved = after != before
    assert not moved[asked["fixed"]].any(axis=None)
    assert all((after[name] >= before[name]).all() for name in asked["increase_only"])
    assert all(
        after[name][moved[name]].between(*its).all() for name, its in asked["ranges"].items()
    )
    assert all(after[name][moved[name]].isin(its).all() for name, its in asked["allowed"].items())
    assert not any(((after[n] - before[n]) % step).any() for n, step in asked["steps"].items())


def test_a_row_cannot_leave_out_a_column_that_a_rule_reads():
    X, _ = table()
    explainer = cfx.Explainer(lambda rows: (rows["paid"] > 50) * 1, X, generator="nice")
    app = create_app(explainer, 1, constraints=cfx.Constraints(rules=["paid <= cap"]))
    (row,) = records_of(X[:1])
    reply = TestClient(app, "http://localhost").post(
        "/explain", json={"rows": [row | {"cap": 99}, row]}
    )
    assert reply.status_code == 422 and "rows[1].cap is missing" in reply.text


def flagged_client(rule):
    X, score = table()
    explainer = cfx.Explainer(lambda rows: (rows["paid"] > 50).astype(int), X, (score > 0) * 1)
    app = create_app(explainer, 1, constraints=cfx.Constraints(rules=[rule]))
    return TestClient(app, "http://127.0.0.1"), records_of(X[X["paid"] < 40][:1])[0]


def test_no_spelling_of_a_flag_escapes_a_rule():
    client, row = flagged_client("if flagged == True then paid <= old(paid)")

    def status(flag):
        reply = client.post("/explain", json={"rows": [row | {"flagged": flag}], "k": 1})
        return reply.json()["table"][0]["status"] if reply.is_success else reply.status_code

    assert {status(flag) for flag in (True, 1, 1.0, "Yes", "true")} == {"not_found"}
    assert {status(flag) for flag in (False, 0, "no")} == {"found"}
    assert {status(flag) for flag in (2, "perhaps", [True])} == {422}


def test_a_model_that_reads_its_index_gets_the_rows_own_label():
    X = table()[0].rename_axis("customer")
    explainer = cfx.Explainer(lambda rows: ((rows["paid"] > 50) | (rows.index % 2 == 0)) * 1, X)
    client = TestClient(create_app(explainer, 1), "http://127.0.0.1")
    row = records_of(X[X["paid"] < 40][:1])[0]
    rows = [row | {"customer": label} for label in (7, 7, 8)]
    answers = client.post("/explain", json={"rows": rows, "k": 1}).json()["table"]
    assert [its["status"] for its in answers] == ["found", "found", "already_met"]
    assert "customer needs a value" in client.post("/explain", json={"rows": [row]}).text
    assert client.get("/columns").json()["columns"][-1]["name"] == "customer"
