"""What is particular to each method."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import LEVELS, Bank, befores, loans, points, rejected

import cfx
from cfx.generators import GLT, NICE, BayCon, DiCE, Exhaustive, Frontier, Nearest
from cfx.generators.baycon.sampling import Sampler
from cfx.generators.glt import PROTOTYPE_RULES


def explain(generator, queries=None, model=None, **options):
    queries = rejected() if queries is None else queries
    return cfx.Explainer(model or Bank(), loans(), generator=generator).explain(
        queries, "yes", **options
    )


@pytest.mark.parametrize("rule", PROTOTYPE_RULES)
def test_glt_fills_each_row_from_one_prototype_and_the_query(rule):
    result = explain(GLT(l=2, prototypes=rule))
    prototypes = loans()[points(loans()) >= 100].to_numpy()
    assert len(result.counterfactuals) == 15
    for row, query in zip(
        result.counterfactuals.to_numpy(), befores(result).to_numpy(), strict=True
    ):
        assert ((prototypes == row) | (row == query)).all(axis=1).any()


def test_glt_rules_trade_closeness_for_confidence():
    confident, near = (
        explain(GLT(prototypes=rule)).scores for rule in ("confident_central", "nearest")
    )
    assert confident["probability"].mean() > near["probability"].mean()
    assert confident["S_x"].mean() < near["S_x"].mean()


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


def test_baycon_changes_n_features_twice_as_often_as_n_plus_one_and_bins_them():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 8)))
    explainer = cfx.Explainer(lambda X: X.sum(axis=1), X, generator="glt")
    problem = explainer.pose(X.head(1), (9, 10), None, k=1, seed=0).problems[0]
    rows = Sampler(problem, bins=100, spread=0.25, decay=0.5).uniform(20_000)
    counts = np.bincount((rows != problem.x).sum(axis=1))
    assert counts[1:3] / counts[2:4] == pytest.approx([2, 2], rel=0.1)
    assert len(np.unique(rows[:, 0])) == 101  # a value for each bin, and the query's own


def test_baycon_records_its_rounds_and_its_switches_switch():
    full = explain(BayCon(patience=2), k=None)
    assert full.rounds.groupby("position")["best_F"].is_monotonic_increasing.all()
    assert full.rounds["surrogate_error"].dropna().between(0, 1).all()
    assert (
        full.summary["outliers_checked"] == full.summary["found"] + full.summary["outliers_dropped"]
    ).all()
    bare = explain(BayCon(patience=2, neighbourhoods=False, bayesian=False, outlier_filter=False))
    assert "surrogate_error" not in bare.rounds
    assert bare.summary["outliers_checked"].sum() == 0


def best_f_by_brute_force(query):
    grid = itertools.product(np.arange(0, 100.5, 0.5), range(10, 41), LEVELS, (False, True))
    rows = pd.DataFrame(grid, columns=query.index)
    terms = np.column_stack([
        abs(rows["income"] - query["income"]) / 100, abs(rows["hours"] - query["hours"]) / 30,
        rows["education"] != query["education"], rows["owner"] != query["owner"],
    ])  # fmt: skip
    return ((1 - terms.mean(1)) * (1 - (terms > 0).mean(1)))[points(rows) >= 100].max()


@pytest.mark.parametrize("generator", [Exhaustive(), Frontier(plausible=False)])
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


def wide_task(features=12):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, features))).add_prefix("x")
    return X, X.sum(axis=1)


@pytest.mark.parametrize("labels_only", [False, True])
def test_frontier_answers_differ_in_features_and_hold_no_needless_change(labels_only):
    X, total = wide_task()
    fitted = LogisticRegression().fit(X, total > 0)
    queries = X[total < -5].head(4)
    model = fitted.predict if labels_only else fitted
    result = cfx.Explainer(model, X, generator=Frontier(plausible=False)).explain(queries, True)
    assert (result.summary["found"] >= 3).all()
    assert result.scores["changed"].max() <= 5
    sets = result.changes.groupby(["query", "rank"])["feature"].agg(frozenset)
    assert not sets.groupby("query").apply(lambda its: its.duplicated().any()).any()
    for change in result.changes.itertuples():
        row = result.counterfactuals.loc[[(change.query, change.rank)]]
        assert not fitted.predict(row.assign(**{change.feature: change.before})).item()


def test_frontier_hits_a_range_narrower_than_its_grid():
    X, total = wide_task(3)
    result = cfx.Explainer(LinearRegression().fit(X, total), X).explain(X.head(5), (0.5003, 0.5004))
    assert (result.summary["found"] > 0).all()


def test_plausible_keeps_to_the_data():
    a = np.random.default_rng(0).random(500)
    X = pd.DataFrame({"a": a, "b": a + np.random.default_rng(1).normal(0, 0.01, 500)})
    query = X[(a > 0.1) & (a < 0.2)].head(1)
    rows = {
        plausible: cfx.Explainer(lambda X: X["a"] > 0.7, X, generator=Frontier(plausible=plausible))
        .explain(query, True, k=1)
        .counterfactuals.iloc[0]
        for plausible in (True, False)
    }
    assert rows[False]["b"] == query["b"].item()
    assert abs(rows[True]["a"] - rows[True]["b"]) < 0.1


def test_robustness_moves_answers_away_from_the_boundary():
    chances = [explain(Frontier(robustness=r)).scores["probability"].min() for r in (0, 0.5, 1)]
    assert chances[0] < 0.53 < chances[1] < 0.8 < chances[2]
    explainer = cfx.Explainer(points, loans(), generator=Frontier(robustness=1))
    predictions = explainer.explain(rejected(), (110, 130)).scores["prediction"]
    assert len(predictions) >= 3
    assert predictions.between(115, 125).all()


@pytest.mark.parametrize("name", ["frontier", "baycon", "moc", "dice"])
def test_made_up_values_are_round(name):
    from support import GENERATORS

    X = pd.DataFrame(np.random.default_rng(0).random((300, 2)) * 10_000, columns=["a", "b"])
    explainer = cfx.Explainer(lambda X: X["a"] > 4187.3391, X, generator=GENERATORS[name])
    changes = explainer.explain(X[X["a"] < 3000].head(2), True, k=2).changes
    assert len(changes)
    assert (changes["after"] % 10 == 0).all()
