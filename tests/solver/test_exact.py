"""The exact search against trying every row."""

import itertools
import threading
import time
from _thread import interrupt_main

import numpy as np
import pandas as pd
import pytest
from brute_force import check_against_brute_force, every_row
from readable import MODELS, behind, fitted
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from support import wait_for

import cfx


@pytest.mark.parametrize("name", MODELS)
def test_the_optimum_equals_brute_force(name):
    seed = list(MODELS).index(name) % 2
    model, X = fitted(name, seed)
    check_against_brute_force(cfx.Explainer(model, X, generator="exact"), model, X, seed)


def one_tree():
    X = pd.DataFrame(itertools.product(range(40), range(30)), columns=["pay", "age"])
    return cfx.Explainer(
        DecisionTreeClassifier().fit(X, (X["pay"] > 20) & (X["age"] > 17)), X, generator="exact"
    ), X


def test_an_impossible_query_names_what_stands_in_the_way():
    explainer, X = one_tree()
    rules = cfx.Constraints(fixed=["age"], increase_only=["pay"])
    result = explainer.explain(X.head(1), True, constraints=rules)
    assert result.table()["proof"].tolist() == ["impossible"]
    assert "without the constraint «fixed: age»" in result.summary["reason"].item()
    assert "can get is 0%" in result.summary["reason"].item()
    assert cfx.metrics.measure(result, explainer, []).overall["impossible_share"] == 1


def test_the_nearest_that_a_model_can_get():
    model, X = fitted("regression forest", 0)
    result = cfx.Explainer(model, X, generator="exact").explain(X.head(1), (99, None))
    assert result.summary["proof"].item() == "impossible"
    assert result.miss_scores["prediction"].item() == pytest.approx(
        model.predict(every_row(X)).max()
    )


def test_a_function_that_rejects_the_optimum_leaves_nothing_proved():
    explainer, X = one_tree()
    for least, proof in ((0, "closest"), (25, "")):
        rules = cfx.Constraints(rules=[lambda rows, least=least: rows["pay"] > least])
        result = explainer.explain(X.head(1), True, k=1, constraints=rules)
        assert result.summary[["status", "proof"]].iloc[0].tolist() == ["found", proof]


def test_a_category_with_many_levels_and_a_query_with_a_new_one():
    X = pd.DataFrame(
        {"job": [f"j{i:03}" for i in range(150)] * 4, "pay": 1.0, "years": 1, "loans": 1}
    )
    model = behind(DecisionTreeClassifier()).fit(X, X["job"] == "j140")
    result = cfx.Explainer(model, X, generator="exact").explain(
        X.head(2).assign(job=["j001", "new"]), True, k=1
    )
    assert result.counterfactuals["job"].tolist() == ["j140"] * 2
    assert result.summary["proof"].tolist() == ["closest"] * 2


@pytest.fixture(scope="module")
def hard_task():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 40)).round(2))
    model = RandomForestClassifier(40, random_state=0).fit(X, X.sum(axis=1) > 0)
    return cfx.Explainer(model, X, generator="exact"), X.loc[[X.sum(axis=1).idxmin()]]


def test_when_the_budget_ends_there_is_an_answer_and_a_bound(hard_task):
    explainer, query = hard_task
    result = explainer.explain(
        query, cfx.Target(True, probability=0.85), k=1, budget=cfx.Budget(seconds=1)
    )
    assert result.summary[["status", "proof", "cut_short"]].iloc[0].tolist() == ["found", "", True]
    assert 0 < result.summary["gap"].item() < 1 - result.scores["F"].item()


def test_ctrl_c_stops_the_compiled_search(hard_task):
    explainer, query = hard_task
    threads = threading.active_count()
    threading.Thread(target=lambda: (time.sleep(1), interrupt_main())).start()
    with pytest.raises(KeyboardInterrupt):
        explainer.explain(
            query, cfx.Target(True, probability=0.85), budget=cfx.Budget(seconds=None)
        )
    wait_for(lambda: threading.active_count() <= threads)


def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"above": rng.integers(50, 200, 500), "cellar": rng.integers(0, 80, 500)})
    X["living"] = X["above"] + X["cellar"]
    model = DecisionTreeClassifier(max_depth=1).fit(X, X["living"] >= 200)
    query = pd.DataFrame({"above": [100], "cellar": [20], "living": [120]})
    return cfx.Explainer(model, X, generator="exact"), query


@pytest.mark.parametrize(
    ("stated", "row", "changed"),
    [
        ({}, [100, 20, 200], 1),
        ({"sensible": True}, [180, 20, 200], 2),
        ({"formulas": ["living = above + cellar"]}, [180, 20, 200], 1),
        (
            {"formulas": ["living = above + cellar"], "ranges": {"above": (0, 150)}},
            [150, 50, 200],
            2,
        ),
    ],
)
def test_relations_and_formulas_are_kept_when_asked(stated, row, changed):
    explainer, query = houses()
    result = explainer.explain(query, True, k=1, constraints=cfx.Constraints(**stated))
    assert result.counterfactuals.to_numpy().tolist() == [row]
    assert (result.summary["proof"].item(), result.scores["changed"].item()) == ("closest", changed)


def test_a_range_on_a_formulas_feature_can_make_a_target_impossible():
    explainer, query = houses()
    limits = cfx.Constraints(formulas=["living = above + cellar"], ranges={"living": (0, 199)})
    assert (
        explainer.explain(query, True, constraints=limits).summary["proof"].item() == "impossible"
    )


def test_a_proved_range_stops_before_a_narrow_hole_in_a_rule():
    X = pd.DataFrame({"pay": np.arange(0, 10_000, 7), "age": 30})
    explainer = cfx.Explainer(
        DecisionTreeClassifier().fit(X, X["pay"] > 3000), X, generator="exact"
    )
    result = explainer.explain(X[:1], True, k=1, constraints=cfx.Constraints(rules=["pay != 6001"]))
    assert result.scores["range_check"].item() == "proved"
    assert 5900 < result.changes["high"].item() < 6001


def test_a_forests_ties_cost_no_proof():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 50, (200, 4)))
    model = RandomForestClassifier(10, random_state=0).fit(X, X.sum(axis=1) > 100)
    explainer = cfx.Explainer(model, X, generator="exact")
    assert set(explainer.explain(X[:12], k=1).summary["proof"]) == {"closest"}


def test_a_formulas_result_is_rounded_as_the_data_rounds_it():
    X = pd.DataFrame({"amount": np.arange(100, 900), "term": 7})
    X["payment"] = (X["amount"] / 7).round(2)
    model = make_pipeline(
        make_column_transformer(("passthrough", ["payment"])), DecisionTreeClassifier()
    )
    explainer = cfx.Explainer(model.fit(X, X["payment"] < 50), X, generator="exact")
    limits = cfx.Constraints(formulas=["payment = amount / term"])
    result = explainer.explain(X.tail(1), True, k=1, constraints=limits)
    assert result.counterfactuals.to_numpy().tolist() == [[349, 7, 49.86]]


@pytest.mark.parametrize(
    ("stated", "line", "answer"),
    [
        ({"ranges": {"a": (0, 2.2)}}, 2.15, 2.2),
        ({"ranges": {"a": (2.3, 9)}}, 2.15, 2.3),
        ({"rules": ["a <= 2.2"]}, 2.15, 2.2),
        ({"rules": ["a == old(a) + 1"]}, 2.15, 2.2),
        ({"steps": {"a": 0.3}, "ranges": {"a": (0, 1.8)}}, 1.75, 1.8),
    ],
)
def test_single_precision_keeps_a_stated_decimal(stated, line, answer):
    X = pd.DataFrame({"a": np.float32(np.arange(200) / 10), "b": np.arange(200) % 3})
    explainer = cfx.Explainer(DecisionTreeClassifier().fit(X, X["a"] > line), X, generator="exact")
    result = explainer.explain(X.iloc[[12]], True, k=1, constraints=cfx.Constraints(**stated))
    assert result.counterfactuals["a"].tolist() == [np.float32(answer)]


@pytest.mark.parametrize("ranges", [{}, {"a": (0, 9990)}])
def test_or_more_holds_to_the_very_edge(ranges):
    X = pd.DataFrame({"a": np.arange(10_001), "b": np.arange(10_001) % 7})
    model = DecisionTreeClassifier().fit(X, X["a"].between(5000, 9992))
    explainer = cfx.Explainer(model, X, generator="exact")
    result = explainer.explain(X[:1], True, k=1, constraints=cfx.Constraints(ranges=ranges))
    assert "(up to 99" in result.table()["changes"].item()


def sums(unit=1):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (300, 2)) * unit, columns=["a", "b"])
    X["t"] = X["a"] + X["b"]
    return cfx.Explainer(LinearRegression().fit(X, X["t"] / unit), X, generator="exact"), X


def test_the_nearest_output_keeps_a_rule_that_the_query_breaks():
    explainer, X = sums()
    limits = cfx.Constraints(formulas=["t = a + b"], rules=["a <= 50"])
    result = explainer.explain(X[:1].assign(a=90, b=99, t=189), (500, None), constraints=limits)
    assert result.summary["reason"].item().endswith("can get is 149.")


def test_a_formula_on_tiny_numbers():
    explainer, X = sums(1e-12)
    limits = cfx.Constraints(formulas=["t = a + b"])
    result = explainer.explain(X[X["t"] < 5e-11][:1], (120.5, 130), k=1, constraints=limits)
    assert result.summary["proof"].item() == "closest"


def test_a_budget_that_cuts_off_answers_is_named():
    explainer, X = sums()
    result = explainer.explain(X[X["t"] < 90][:1], (100.1, None), k=3, budget=cfx.Budget(rows=2))
    assert result.summary["reason"].item() == "Found 1 of 3: the budget of 2 model rows ran out."
