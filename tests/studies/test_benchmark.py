"""`cfx benchmark`."""

from types import SimpleNamespace

import pandas as pd
import pytest
from readable import behind, task
from sklearn.linear_model import LogisticRegression

import cfx
from cfx.studies.benchmark import networks

pytestmark = pytest.mark.slow


def test_the_benchmark_measures_beside_dice(cli):
    cli(
        "benchmark",
        "dataset=diabetes_progression",
        "model=linear",
        "queries.n=1",
        "--batch",
        "4",
        "--quick",
        "--out",
        "b.csv",
    )
    table = pd.read_csv("b.csv").set_index("method")
    assert table.loc["dice random", "speed"] == 1
    assert (
        table.loc["frontier robustness=0 plausible=false", "F_best"]
        >= table.loc["dice random", "F_best"]
        > 0
    )
    assert "frontier, 4 at once" in table.index


def test_a_big_m_program_finds_the_same_optima_in_a_network(monkeypatch):
    monkeypatch.setattr(networks, "LAYERS", ((8, 5),))
    X, y = task("", 0)
    explainer = cfx.Explainer(behind(LogisticRegression()).fit(X, y), X, y, "nice")
    theirs, ours = networks.network_measurements(
        SimpleNamespace(explainer=explainer, queries=X[:8])
    )
    assert theirs["proved_share"] == ours["proved_share"] == 1 and ours["F_apart"] < 1e-4
