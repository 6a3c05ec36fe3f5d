"""What `compare` derives from each query's figures."""

from types import SimpleNamespace

import pandas as pd
import pytest

from cfx.studies.compare.statistics import add_distance_from_optimum, paired_tests


def study_of(*runs):
    """Each run is a method, a repeat and the best F of its queries."""
    table = pd.DataFrame(runs, columns=["method", "repeat", "F_best"]).assign(task="t")
    by_query = table["F_best"].explode().astype(float).rename_axis("run").reset_index()
    return SimpleNamespace(
        runs=table,
        params=pd.DataFrame({"generator": table["method"]}),
        metrics=pd.DataFrame(index=table.index),
        by_query=by_query.assign(key=by_query.groupby("run").cumcount()),
    )


def test_a_query_is_measured_against_the_optimum_of_its_own_repeat():
    study = study_of(
        ("exhaustive", 0, [0.9]), ("exhaustive", 1, [0.7]), ("glt", 0, [0.8]), ("glt", 1, [0.7])
    )
    add_distance_from_optimum(study)
    assert study.metrics["at_optimum"].tolist() == [1, 1, 0, 1]
    assert study.metrics["optimum_gap"].tolist() == pytest.approx([0, 0, 0.1, 0])


def test_a_mean_that_rests_on_one_query_shows_in_the_losses():
    study = study_of(("a", 0, [0.9, 0.5, 0.5, 0.5]), ("b", 0, [0.0, 0.6, 0.7, 0.5]))
    (test,) = paired_tests(study).itertuples()
    assert (test.better, test.queries, test.wins, test.losses) == ("a", 4, 1, 2)
