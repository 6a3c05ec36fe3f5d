"""The baselines, and what several methods share."""

import itertools

import numpy as np
import pandas as pd
import pytest
from support import LEVELS, Bank, loans, points, rejected

import cfx
from cfx.generators import GLT, NICE, BayCon, DiCE, Exhaustive, Frontier, Nearest


def explain(generator, queries=None, model=None, **options):
    queries = rejected() if queries is None else queries
    return cfx.Explainer(model or Bank(), loans(), generator=generator).explain(
        queries, "yes", **options
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GLT(l=40), "memory"),
        (lambda: GLT(l=0), "l must be a whole number of at least 1, got 0"),
        (lambda: BayCon(surrogate="svm"), "rf, gp"),
        (lambda: Frontier(robustness=2), "at most 1"),
        (lambda: Frontier(plausible="maybe"), "true or false"),
    ],
)
def test_bad_settings_are_refused_at_once(make, message):
    with pytest.raises(cfx.CfxError, match=message):
        make()


def best_f_by_brute_force(query):
    grid = itertools.product(np.arange(0, 100.5, 0.5), range(10, 41), LEVELS, (False, True))
    rows = pd.DataFrame(grid, columns=query.index)
    terms = np.column_stack([
        abs(rows["income"] - query["income"]) / 100, abs(rows["hours"] - query["hours"]) / 30,
        rows["education"] != query["education"], rows["owner"] != query["owner"],
    ])  # fmt: skip
    return ((1 - terms.mean(1)) * (1 - (terms > 0).mean(1)))[points(rows) >= 100].max()


@pytest.mark.parametrize("generator", [Exhaustive(), Frontier(robustness=0, plausible=False)])
def test_the_exact_optimum_is_found(generator):
    best = explain(generator, rejected(6)).scores.groupby("query", sort=False)["F"].max()
    assert best.tolist() == pytest.approx(
        [best_f_by_brute_force(q) for _, q in rejected(6).iterrows()]
    )


def test_exhaustive_refuses_a_large_space():
    with pytest.raises(cfx.CfxError, match="max_rows"):
        explain(Exhaustive(max_rows=100))


def test_nearest_is_the_nearest_approved_row_and_nice_goes_only_part_of_the_way():
    query, approved = rejected(1), loans()[points(loans()) >= 100]
    distance = (
        abs(approved["income"] - query["income"].item()) / 100
        + abs(approved["hours"] - query["hours"].item()) / 30
        + (approved[["education", "owner"]] != query[["education", "owner"]].iloc[0]).sum(axis=1)
    )
    neighbour = explain(Nearest(), query, k=1).counterfactuals.iloc[0]
    assert neighbour.tolist() == approved.loc[distance.idxmin()].tolist()
    walked = explain(NICE(), query, k=1).counterfactuals.iloc[0]
    assert ((walked == neighbour) | (walked == query.iloc[0])).all()


def test_dice_is_stopped_and_says_how_to_install_it(monkeypatch):
    result = explain(DiCE(max_calls=1), rejected(1))
    assert "stopped after 1 model calls" in result.summary["reason"].item()
    monkeypatch.setattr("cfx.generators.dice.find_spec", lambda name: None)
    with pytest.raises(cfx.CfxError, match=r"pip install '.\[dice\]'"):
        DiCE()


@pytest.mark.parametrize("name", ["frontier", "baycon", "moc", "dice"])
def test_made_up_values_are_round(name):
    from support import GENERATORS

    X = pd.DataFrame(np.random.default_rng(0).random((300, 2)) * 10_000, columns=["a", "b"])
    explainer = cfx.Explainer(lambda X: X["a"] > 4187.3391, X, generator=GENERATORS[name])
    changes = explainer.explain(X[X["a"] < 3000].head(2), True, k=2).changes
    assert len(changes)
    assert (changes["after"] % 10 == 0).all()
