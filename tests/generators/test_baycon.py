"""BayCon."""

import numpy as np
import pandas as pd
import pytest
from support import Bank, loans, rejected

import cfx
from cfx.explainer import setup_of
from cfx.generators import BayCon
from cfx.generators.baycon.sampling import Sampler


def explain(generator, queries=None, model=None, **options):
    queries = rejected() if queries is None else queries
    return cfx.Explainer(model or Bank(), loans(), generator=generator).explain(
        queries, "yes", **options
    )


def test_baycon_changes_n_features_twice_as_often_as_n_plus_one_and_bins_them():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 8)))
    explainer = cfx.Explainer(lambda X: X.sum(axis=1), X, generator="glt")
    problem = setup_of(explainer).pose(X.head(1), (9, 10)).problems[0]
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
