"""The exact search against trying every row."""

import itertools
import threading
import time
from _thread import interrupt_main

import numpy as np
import pandas as pd
import pytest
from readable import JOBS, MODELS, NUMBERS, behind, fitted
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from support import wait_for

import cfx

SPANS = np.array([4, 29, 3])
EVERY_ROW = pd.DataFrame(
    itertools.product([*np.arange(41) / 10, np.nan], range(30), range(4), JOBS),
    columns=[*NUMBERS, "job"],
)
# Each constraint, and the same in pandas.
LIMITS = [
    ({"fixed": ["pay"]}, lambda X, q, moved: ~moved["pay"]),
    ({"fixed": ["job", "years"]}, lambda X, q, moved: ~moved["job"] & ~moved["years"]),
    ({"decrease_only": ["years"]}, lambda X, q, moved: X["years"] <= q["years"]),
    ({"ranges": {"pay": (1, 2.5)}}, lambda X, q, moved: X["pay"].between(1, 2.5) | ~moved["pay"]),
    ({"steps": {"years": 4}}, lambda X, q, moved: (X["years"] - q["years"]) % 4 == 0),
    (
        {"allowed": {"job": ["cook", "pilot"], "loans": [0, 3]}},
        lambda X, q, moved: (
            (X["job"].isin(["cook", "pilot"]) | ~moved["job"])
            & (X["loans"].isin([0, 3]) | ~moved["loans"])
        ),
    ),
    ({"max_changes": 2}, lambda X, q, moved: moved.sum(axis=1) <= 2),
    ({"rules": ["years <= 7 * loans + 9"]}, lambda X, q, moved: X["years"] <= 7 * X["loans"] + 9),
    (
        {"rules": ["years + loans == old(years) + old(loans)"]},
        lambda X, q, moved: X["years"] + X["loans"] == q["years"] + q["loans"],
    ),
    (
        {"rules": ["if job != old(job) then years / 2 > 5"]},
        lambda X, q, moved: ~moved["job"] | (X["years"] > 10),
    ),
    (
        {"rules": ["job in ['cook', 'nurse'] or not pay * years >= 40"]},
        lambda X, q, moved: (
            X["job"].isin(["cook", "nurse"]) | ~(X["pay"].astype(float) * X["years"] >= 40 - 1e-11)
        ),
    ),
]


def random_target(rng, model, rows, query):
    predicted = model.predict(rows).ravel()
    if predicted.dtype.kind == "f":
        low = rng.uniform(4, 11)
        high = low + rng.choice([0.3, 99])
        return (low, high), (low <= predicted) & (predicted <= high)
    label = int(rng.choice([c for c in model.classes_ if c != model.predict(query).item()]))
    if hasattr(model, "predict_proba") and rng.random() < 0.4:
        least = rng.choice([0.3, 0.7, 0.9])
        return cfx.Target(label, probability=least), model.predict_proba(rows)[:, label] >= least
    return label, predicted == label


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("seed", range(2))
def test_the_optimum_equals_brute_force(name, seed):
    model, X = fitted(name, seed)
    rng, rows = np.random.default_rng(seed), EVERY_ROW.astype(X.dtypes)
    rows = rows if X["pay"].isna().any() else rows.dropna()
    explainer, proofs = cfx.Explainer(model, X, generator="exact"), set()
    for position in range(12):
        query, stated = X.iloc[[position]], {}
        q = query.iloc[0]
        moved = rows.astype(object).fillna(-1).ne(q.fillna(-1))
        target, fine = random_target(rng, model, rows, query)
        fine &= ~(rows["pay"].isna() & moved["pay"]).to_numpy()
        for limit, holds in (LIMITS[i] for i in rng.permutation(len(LIMITS))[: position % 4]):
            if not stated.keys() & limit.keys():
                stated, fine = stated | limit, fine & holds(rows, q, moved).to_numpy()
        costs = rng.choice([1, 1, 5], 4) if position % 3 == 0 else np.ones(4)
        terms = np.column_stack(
            [(rows[NUMBERS] - q[NUMBERS]).abs().astype(float).fillna(1) / SPANS, moved["job"]]
        )
        terms[:, 0] = moved["pay"] if pd.isna(q["pay"]) else terms[:, 0]
        merits = (1 - terms @ costs / costs.sum()) * (1 - moved.to_numpy() @ costs / costs.sum())
        constraints = cfx.Constraints(**stated, costs=dict(zip(X, costs.tolist(), strict=True)))
        result = explainer.explain(query, target, k=3, constraints=constraints)
        summary = result.summary.iloc[0]
        if summary["status"] == "already_met":
            continue
        proofs.add(summary["proof"])
        assert summary["proof"] == ("closest" if fine.any() else "impossible"), (
            stated,
            target,
            result,
        )
        found = (
            rows.reset_index(drop=True)
            .reset_index()
            .merge(result.counterfactuals)["index"]
            .to_numpy()
        )
        assert len(found) == summary["found"] and fine[found].all()
        assert not fine.any() or merits[found].max() == pytest.approx(merits[fine].max(), abs=1e-7)
        check_the_other_answers(moved.to_numpy(), rows, fine, merits, found, q)
    assert "closest" in proofs


def check_the_other_answers(moved, rows, fine, merits, found, query):
    sets = moved @ [1, 2, 4, 8]
    assert len(set(sets[found])) == len(found)
    for i, j in zip(*np.nonzero(moved[found]), strict=True):
        undone = (
            rows.iloc[[found[i]]].assign(**{rows.columns[j]: query.iloc[j]}).astype(rows.dtypes)
        )
        assert rows[fine].merge(undone).empty
    # A set with no working part holds no needless change, so its best row must be listed or worse.
    last = merits[found].min() if len(found) == 3 else -1
    for its in set(sets[fine]):
        best = merits[fine & (sets == its)].max()
        if (
            not any(other != its and other & its == other for other in set(sets[fine]))
            and best > last + 1e-7
        ):
            assert merits[found[sets[found] == its]].tolist() == pytest.approx([best], abs=1e-7)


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
        model.predict(EVERY_ROW.dropna()).max()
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
