"""What makes the default's answers advice: they hold, are ranges, and are possible."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import Bank, loans, points, rejected

import cfx
from cfx.generators import Frontier

CLOSEST = Frontier(robustness=0, plausible=False)


def test_the_default_clears_the_line_and_a_weaker_answer_is_marked():
    explainer = cfx.Explainer(Bank(), loans())
    result = explainer.explain(rejected(), "yes")
    assert result.scores["robust"].all() and (points(result.counterfactuals) >= 105).all()
    row = {"income": 70.0, "hours": 25, "education": "school", "owner": False}
    tight = cfx.Constraints(changeable=["hours"], ranges={"hours": (10, 30)})
    result = explainer.explain(row, "yes", constraints=tight)
    assert list(result.counterfactuals["hours"]) == [30] and not result.scores["robust"].any()
    assert "No robust answer was found" in repr(result)


def test_a_range_ends_where_the_answer_stops_holding():
    X = pd.DataFrame({"dose": np.arange(101), "age": np.arange(101) * 37 % 101})
    explainer = cfx.Explainer(lambda X: X["dose"].between(30, 45).astype(int), X, generator=CLOSEST)
    result = explainer.explain(X.iloc[[10]], 1, k=1)
    assert result.changes[["after", "low", "high"]].values.tolist() == [[30, 30, 45]]
    assert result.table()["changes"][0] == "dose: 10 → 30 (up to 45, not proved)"
    assert list(result.scores["range_check"]) == ["sampled"]


def test_proved_ranges_hold_with_all_changes_varying_together():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 60, (400, 3)), columns=list("abc"))
    y = X.sum(axis=1) + rng.normal(0, 20, 400) > 100
    model = RandomForestClassifier(15, random_state=0).fit(X, y)
    result = cfx.Explainer(model, X, y, CLOSEST).explain(X[~model.predict(X)][:10], True)
    assert set(result.scores["range_check"]) == {"proved"}
    assert (result.changes["high"] > result.changes["low"]).mean() > 0.5
    for key, changes in result.changes.groupby(["query", "rank"]):
        rows = result.counterfactuals.loc[[key] * 200].reset_index(drop=True)
        for change in changes.itertuples():
            rows[change.feature] = rng.integers(change.low, change.high + 1, 200)
        assert model.predict(rows).all()


def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"above": rng.integers(50, 200, 500), "cellar": rng.integers(0, 80, 500)})
    X["living"], X["net"] = X["above"] + X["cellar"], rng.choice(["yes", "none"], 500)
    return X.assign(backup=np.where(X["net"] == "none", "no net", rng.choice(["on", "off"], 500)))


def test_answers_keep_the_datas_relations_unless_they_are_dropped():
    X = houses()
    explainer = cfx.Explainer(
        lambda X: ((X["living"] > 220) & (X["backup"] == "on")).astype(int), X
    )
    queries = X[(X["living"] < 180) & (X["net"] == "none")][:5]
    rows = explainer.explain(queries, 1).counterfactuals
    assert rows.index.get_level_values(0).nunique() == 5 and (rows["net"] == "yes").all()
    assert (rows["living"] == rows["above"] + rows["cellar"]).all()
    dropped = cfx.Constraints(drop_relations=["all"])
    rows = explainer.explain(queries, 1, constraints=dropped).counterfactuals
    assert (rows["living"] != rows["above"] + rows["cellar"]).any()


@pytest.mark.parametrize("count", [12, 60, 300])
def test_no_relation_is_invented_on_random_rows(count):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({f"n{j}": rng.integers(0, 3 * 4**j, count) + 9 * j for j in range(6)})
        X = X.assign(**{f"c{j}": rng.choice(list("abcdef")[: j + 2], count) for j in range(5)})
        assert cfx.Explainer(lambda X: X["n0"] > 0, X, generator="nice").relations == []


def test_a_special_code_is_neither_an_amount_nor_a_target():
    X = pd.DataFrame({"late": [*range(60), *[999] * 20], "debt": np.arange(80) * 7 % 80})
    explainer = cfx.Explainer(lambda X: (X["late"] >= 50).astype(int), X, generator=CLOSEST)
    codes = cfx.Constraints(special_codes={"late": [50, 999]})
    result = explainer.explain(X.iloc[[21]], 1, k=1, constraints=codes)
    assert result.changes[["after", "high"]].values.tolist() == [[51, 59]]
    assert result.scores["S_x"].iloc[0] == pytest.approx(1 - 30 / 59 / 2)


def test_a_formulas_effect_follows_and_costs_nothing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"months": rng.integers(1, 61, 300), "fee": rng.integers(10, 71, 300)})
    X["total"] = X["months"] * X["fee"]
    explainer = cfx.Explainer(lambda X: (X["total"] >= 600).astype(int), X, generator=CLOSEST)
    limits = cfx.Constraints(formulas=["total = months * fee"], fixed=["fee"])
    result = explainer.explain({"months": 5, "fee": 40, "total": 200}, 1, constraints=limits)
    assert result.counterfactuals.values.tolist() == [[15, 40, 600]]
    assert list(result.changes["consequence"]) == [False, True]
    assert list(result.scores["changed"]) == [1]


def test_a_cause_moves_its_effect_and_the_row_keeps_its_residual():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"school": rng.integers(0, 41, 3000)})
    X["pay"] = (3 * X["school"] + rng.normal(0, 4, 3000)).round(1)
    explainer = cfx.Explainer(lambda X: (X["pay"] > 63.5).astype(int), X, generator=CLOSEST)
    limits = cfx.Constraints(causes={"pay": ["school"]}, changeable=["school"])
    result = explainer.explain({"school": 10, "pay": 35.0}, 1, constraints=limits)
    # The residual is 5, and 3 × 20 + 5 is the first to pass.
    assert result.counterfactuals.values.tolist() == [[20, pytest.approx(65, abs=0.3)]]


def test_labels_and_units_reach_the_sentences(tmp_path):
    (tmp_path / "labels.yaml").write_text(
        "features:\n  hours: {label: weekly work, unit: h}\nclasses: "
        "{yes: approved, no: declined}\n"
    )
    explainer = cfx.Explainer(Bank(), loans(), generator=CLOSEST, labels=tmp_path / "labels.yaml")
    row = {"income": 70.0, "hours": 25, "education": "school", "owner": False}
    text = repr(explainer.explain(row, "yes", constraints=cfx.Constraints(changeable=["hours"])))
    assert (
        "weekly work: 25 h → 30 h or more (range not proved)  ⇒ approved" in text
        and "now declined" in text
    )
