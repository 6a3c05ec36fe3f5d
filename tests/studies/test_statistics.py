"""What `compare` derives from each query's figures."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cfx.studies.compare.statistics import add_distance_from_optimum, holm, paired_tests


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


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
    assert (test.method, test.queries, test.wins, test.losses, test.better) == ("b", 4, 2, 1, "")


def test_a_method_is_better_only_on_the_queries_that_both_answered():
    nothing = [float("nan")] * 10
    study = study_of(("few", 0, [0.9, 0.9, *nothing]), ("all", 0, [0.9, 0.9, *[0.5] * 10]))
    (test,) = paired_tests(study).itertuples()
    assert (test.queries, test.wins, test.losses, test.better) == (2, 0, 0, "")
    (test,) = paired_tests(study_of(("a", 0, [0.1] * 8), ("b", 0, [0.2] * 8))).itertuples()
    assert (test.better, test.p) == ("b", 2 / 2**8)
