"""Wachter, Growing Spheres, FACE and ROAR, against hand calculation and ROAR's own figure."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import cfx
from cfx.datasets import load
from cfx.generators import FACE, ROAR, GrowingSpheres, Wachter


def plane(weights, offset):
    """Log-odds of weights · x + offset, on two columns that run from 0 to 10 and 0 to 100."""
    X = pd.DataFrame({"a": np.linspace(0, 10, 401), "b": np.linspace(0, 100, 401)[::-1]})
    X["b"] = np.random.default_rng(0).permutation(X["b"])
    model = LogisticRegression().fit(X, X["a"] > 5)
    model.coef_, model.intercept_ = np.array([weights], float), np.array([offset], float)
    return model, X


def answer(generator, model, X, query, **options):
    result = cfx.Explainer(model, X, generator=generator).explain(
        pd.DataFrame([query], columns=X.columns), True, k=1, round_values=False, **options
    )
    return result.counterfactuals.iloc[0].tolist()


@pytest.mark.parametrize("kind", [Wachter, GrowingSpheres, FACE, ROAR])
def test_the_public_contract(kind):
    cfx.testing.check_generator(kind())


@pytest.mark.parametrize(("costs", "best"), [({}, [2, 60]), ({"b": 3}, [8, 20])])
def test_wachter_moves_the_number_that_gains_most_for_a_mad(costs, best):
    # The MADs are 2.5 and 25, so one of a gains 2.5 and one of b 3.75. The query lacks 6.
    limits = cfx.Constraints(costs=costs)
    found = answer(Wachter(), *plane([1, 0.15], -11), [2.0, 20.0], constraints=limits)
    assert found == pytest.approx(best, rel=0.02) and (found[0] == 2 or found[1] == 20)


def test_wachter_declines_trees():
    _, X = plane([1, 0], 0)
    with pytest.raises(cfx.errors.Unsupported, match="trees"):
        answer(Wachter(), DecisionTreeClassifier().fit(X, X["a"] > 5), X, [2.0, 20.0])


def test_growing_spheres_finds_the_foot_of_the_perpendicular():
    # Over the ranges, the line is u + v = 1, and the query is (0.2, 0.2).
    found = answer(GrowingSpheres(), *plane([1, 0.1], -10), [2.0, 20.0])
    assert np.hypot(found[0] / 10 - 0.2, found[1] / 100 - 0.2) == pytest.approx(0.3 * 2**0.5, 0.02)


def test_growing_spheres_undoes_a_change_that_does_nothing():
    task = *plane([1, 0], -5), [2.0, 20.0]
    assert (
        answer(GrowingSpheres(), *task)[1] == 20 != answer(GrowingSpheres(sparse=False), *task)[1]
    )


def test_face_follows_the_data_past_a_nearer_island():
    """The paper's example: two arms that meet at a corner, and a cluster beside one's end."""
    rng = np.random.default_rng(0)
    upright = np.column_stack([rng.normal(0, 0.4, 200), rng.uniform(0, 10, 200)])
    flat = np.column_stack([rng.uniform(0, 10, 200), rng.normal(0, 0.5, 200)])
    X = pd.DataFrame(
        np.vstack([upright, flat, rng.normal([3.5, 8], 0.3, (100, 2))]), columns=["a", "b"]
    )
    model = LogisticRegression().fit(X, X["a"] > 2)
    assert answer("nearest", model, X, [0.0, 8.0])[1] > 7
    a, b = answer(FACE(), model, X, [0.0, 8.0])
    assert b < 2 and a < 4 and model.predict_proba(pd.DataFrame({"a": [a], "b": [b]}))[0, 1] >= 0.75


def test_roar_reaches_the_optimum_of_its_objective():
    model, X = plane([1, 0.05], -9)
    mean, spread = X.mean().to_numpy(), X.std(ddof=0).to_numpy()
    start = ([2, 20] - mean) / spread

    def loss(z):
        worst = (z * spread + mean) @ [1, 0.05] - 9 - 0.1 * (np.abs(z).sum() + 1)
        return np.logaddexp(0, -worst) + 0.1 * np.abs(z - start).sum()

    bounds = list(zip(-mean / spread, mean / spread, strict=True))
    best = minimize(loss, [0, 0], method="Nelder-Mead", bounds=bounds).fun
    assert loss((answer(ROAR(), model, X, [2.0, 20.0]) - mean) / spread) == pytest.approx(
        best, 0.01
    )


def test_roars_published_cost_on_german_credit_lies_between_its_first_two_lambdas():
    """The paper tunes λ in steps of 0.1, and has all answers valid at an L1 cost of 3.13 ± 0.32."""
    german = load("german")
    X, y = german.X[["duration", "credit_amount", "age"]], german.y == "good"
    X = ((X - X.mean()) / X.std()).join(pd.get_dummies(german.X["personal_status"], dtype=float))
    model, costs = LogisticRegression().fit(X, y), []
    declined, limits = X[~model.predict(X)], cfx.Constraints(ranges=dict.fromkeys(X, (-20, 20)))
    for weight in (0.1, 0.2):
        roar = ROAR(standardise=False, cost_weight=weight, samples=50)
        explainer = cfx.Explainer(model, X, generator=roar, kinds=dict.fromkeys(X, "numeric"))
        found = explainer.explain(declined[:15], True, constraints=limits).counterfactuals
        costs.append(np.abs(found.to_numpy() - declined[:15].to_numpy()).sum(axis=1).mean())
    assert 4.5 > costs[0] > 3.13 + 0.32 and 1.8 < costs[1] < 3.13 - 0.32
