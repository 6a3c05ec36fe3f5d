"""`distance`, as an objective and as metrics, against optima worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import cfx
from cfx.generators import Frontier

CLOSEST = Frontier(robustness=0, plausible=False)
# a runs from 0 to 10, with a MAD of 2.5. b runs from 0 to 100, with a MAD of 12.5.
LINE = np.linspace(0, 1, 1001)
X = pd.DataFrame({
    "a": 10 * LINE,
    "b": np.random.default_rng(0).permutation(50 + 50 * (2 * LINE - 1) * np.abs(2 * LINE - 1)),
}).round(3)  # fmt: skip
MODEL = LinearRegression().fit(X, 0.3 * X["a"] + 0.04 * X["b"])  # gains of 3 and 4 over the ranges
QUERY = pd.DataFrame({"a": [0.0], "b": [0.0]})


def explained(generator, least=1, model=MODEL, **limits):
    explainer = cfx.Explainer(model, X, generator=generator)
    return explainer, explainer.explain(
        QUERY, (least + 1e-7, None), k=2, constraints=cfx.Constraints(**limits)
    )


@pytest.mark.parametrize("generator", ["exact", CLOSEST], ids=["exact", "frontier"])
@pytest.mark.parametrize(
    ("distance", "costs", "least", "optimum"),
    [
        ("l1", {}, 1, 1 / 4),
        ("l1", {"b": 2}, 4, 1 + 2 / 4),
        ("l2", {}, 1, 1 / 5),
        ("l2", {"b": 4}, 1, 1 / np.hypot(3, 1)),
        ("mad", {}, 1, 1 / 0.3 / 2.5),
        ("changes", {"b": 3}, 2, 1),
        ("changes", {"b": 3}, 3.5, 3),
    ],
)
def test_the_closest_answer_by_each_distance(generator, distance, costs, least, optimum):
    explainer, result = explained(generator, least, distance=distance, costs=costs)
    best = result.scores.iloc[0]
    assert best["distance"] == pytest.approx(optimum, 2e-3 if generator == "exact" else 2e-2)
    assert result.scores["distance"].is_monotonic_increasing
    assert generator != "exact" or result.summary["proof"].item() == "closest"
    measured = cfx.metrics.measure(result, explainer, [cfx.metrics.distances]).overall
    assert measured[f"distance_{distance}"] == pytest.approx(result.scores["distance"].mean())
    assert "distance" in result.table()


def test_frontier_descends_on_a_model_that_it_cannot_read():
    _, result = explained(CLOSEST, 0.25, lambda rows: rows["a"] * rows["b"] / 1000, distance="l2")
    assert result.scores["distance"].iloc[0] == pytest.approx(0.5 * 2**0.5, 0.01)


def test_a_move_past_the_range_is_not_capped():
    _, result = explained("exact", 9, distance="l1", ranges={"a": (0, 50)}, fixed=["b"])
    assert result.scores["distance"].tolist() == pytest.approx([3], 1e-3)


def test_ynn_and_redundancy_by_hand():
    table = pd.DataFrame({"a": range(10), "b": [0] * 9 + [9], "c": 0.0}).assign(
        c=lambda its: its["b"]
    )
    explainer = cfx.Explainer(DecisionTreeClassifier().fit(table, table["a"] > 4), table)
    answers = pd.DataFrame({"a": [5, 6], "b": [0, 1], "c": [0, 1]})
    metrics = [cfx.metrics.ynn, cfx.metrics.redundancy]
    measured = cfx.evaluate(explainer, table[:1], answers, True, metrics=metrics).metrics
    # The neighbours have a from 3 to 7, and from 4 to 8. The second answer needs neither b nor c.
    assert (measured["yNN"], measured["redundancy"]) == pytest.approx((0.7, 1))


def test_an_unknown_distance_is_refused():
    with pytest.raises(cfx.CfxError, match="l2"):
        cfx.Constraints(distance="euclid")


def test_undoing_a_change_undoes_its_consequences():
    table = X.assign(total=X["a"] + X["b"])
    explainer = cfx.Explainer(lambda rows: rows["total"] > 50, table, generator=CLOSEST)
    limits = cfx.Constraints(formulas=["total = a + b"], costs={"b": 2})
    result = explainer.explain(QUERY.assign(total=0.0), True, k=1, constraints=limits)
    measured = cfx.metrics.measure(
        result, explainer, [cfx.metrics.redundancy, cfx.metrics.distances]
    )
    assert (measured.overall["redundancy"], measured.overall["distance_changes"]) == (0, 2)
