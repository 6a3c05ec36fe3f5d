"""`cfx benchmark`."""

import pandas as pd
import pytest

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
