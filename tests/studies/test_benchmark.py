"""`cfx benchmark`."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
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


def test_the_universal_benchmark_scores_a_task_of_known_optima(cli):
    """The network says 3·x + 4·z + 9·[kind = b] > 5, so its closest answer to 0 is 1 away."""
    rng, task = np.random.default_rng(0), Path("tasks/plane")
    task.mkdir(parents=True)
    rows = pd.DataFrame(
        {"x": rng.normal(size=99), "z": rng.normal(size=99), "kind": ["a", "b", "a"] * 33}
    )
    rows.assign(outcome=rows["kind"] == "b").to_parquet(task / "train.parquet")
    queries = pd.DataFrame(
        {"x": 0.0, "z": 0.0, "kind": "a", "best_l2": [1, 0.9], "best_sparsity": [0.75, 1]}
    )
    queries.to_parquet(task / "queries.parquet")
    weights = {"w1": [[3.0], [4], [0], [9]], "b1": [0.0], "w2": [[0.0, 1]], "b2": [5.0, 0]}
    np.savez(task / "network.npz", inputs=["x", "z", "kind=a", "kind=b"], **weights)
    closest = "generator.robustness=0", "generator.plausible=false"
    cli("benchmark", "--universal", "tasks", *closest, "--out", "scores.csv")
    scores = pd.read_csv("scores.csv")
    assert scores["l2"].tolist() == pytest.approx([1, 1], 0.01)
    assert scores["as_close"].tolist() == scores["as_sparse"].tolist() == [True, False]
    assert "has no task" in cli("benchmark", "--universal", "absent", code=1)
