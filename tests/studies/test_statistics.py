"""What `compare` derives from each query's figures."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cfx.studies.compare import matching, sections
from cfx.studies.compare.ranks import Ranking
from cfx.studies.compare.statistics import add_distance_from_optimum, holm, paired_tests


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


def study_of(*runs):
    """Each run is a method, a repeat and, for each query, its answers' F or just the best."""
    table = pd.DataFrame(runs, columns=["method", "repeat", "F"]).assign(task="t")
    queries = table["F"].explode().map(np.atleast_1d).rename_axis("run").reset_index()
    queries["key"] = queries["position"] = queries.groupby("run").cumcount()
    scores = queries.explode("F").astype({"F": float}).dropna().drop(columns="key")
    by_query = queries.drop(columns="position").assign(
        F_best=queries["F"].map(np.max), F=queries["F"].map(np.mean)
    )
    return SimpleNamespace(
        runs=table,
        params=pd.DataFrame({"generator": table["method"], "constraints.distance": "gower"}),
        metrics=by_query.groupby("run")[["F"]].mean(),
        by_query=by_query.assign(coverage=by_query["F"].notna()),
        scores=scores.reset_index(drop=True),
        signs={"F": 1},
    )


def paired(*runs, metric="F_best"):
    tasks = dict(matching.matched_tasks(study_of(*runs)))
    return list(paired_tests(tasks, [metric], {metric: 1}).itertuples())


def test_a_query_is_measured_against_the_optimum_of_its_own_repeat():
    study = study_of(
        ("exhaustive", 0, [0.9]), ("exhaustive", 1, [0.7]), ("glt", 0, [0.8]), ("glt", 1, [0.7])
    )
    add_distance_from_optimum(study)
    assert study.metrics["at_optimum"].tolist() == [1, 1, 0, 1]
    assert study.metrics["optimum_gap"].tolist() == pytest.approx([0, 0, 0.1, 0])


def test_a_mean_that_rests_on_one_query_shows_in_the_losses():
    (test,) = paired(("a", 0, [0.9, 0.5, 0.5, 0.5]), ("b", 0, [0.0, 0.6, 0.7, 0.5]))
    assert (test.method, test.queries, test.wins, test.losses, test.better) == ("b", 4, 2, 1, "")


def test_a_method_is_better_only_on_the_queries_that_both_answered():
    (test,) = paired(("few", 0, [0.9, 0.9, *[np.nan] * 10]), ("all", 0, [0.9, 0.9, *[0.5] * 10]))
    assert (test.queries, test.wins, test.losses, test.better) == (2, 0, 0, "")
    (test,) = paired(("a", 0, [0.1] * 8), ("b", 0, [0.2] * 8))
    assert (test.better, test.p) == ("b", 2 / 2**8)


@pytest.mark.parametrize(("queries", "too_few"), [(6, True), (7, False)])
def test_too_few_queries_are_those_with_which_no_test_can_pass(queries, too_few):
    tests = paired(
        *((name, 0, [value] * queries) for name, value in zip("abc", (1, 2, 3), strict=True))
    )
    assert {(its.too_few, bool(its.better)) for its in tests} == {(too_few, not too_few)}


def test_further_answers_cost_a_method_nothing():
    runs = (
        ("one", 0, [[0.9]] * 9),
        ("two", 0, [[0.9, 0.7]] * 9),
        ("three", 0, [[0.9, 0.5, 0.1]] * 9),
    )
    differences = {(its.method, its.other): its.difference for its in paired(*runs, metric="F")}
    assert differences == pytest.approx(
        {("one", "two"): 0, ("one", "three"): 0, ("two", "three"): 0.1}
    )
    study = study_of(*runs[1:])
    matching.use_best_answers(study, dict(matching.matched_tasks(study)))
    assert study.metrics[["F", "F_all"]].to_numpy() == pytest.approx(
        np.array([[0.8, 0.8], [0.7, 0.5]])
    )


def test_answering_only_the_easy_queries_wins_no_rank():
    study = study_of(("easy", 0, [0.9, np.nan, np.nan]), ("all", 0, [0.5, 0.1, 0.2]))
    standing = matching.standings(study, dict(matching.matched_tasks(study)), "F").loc["t"]
    assert standing.to_dict() == pytest.approx({"easy": 4 / 3, "all": 5 / 3})
    study.metrics["coverage"] = [1 / 3, 1]
    means = sections.means(study, ["F"], marked=True)
    assert means.table["F ↑"].tolist() == ["(0.900)", "0.267"] and (1, "F ↑") in means.best


def test_ranks_friedman_and_nemenyi_by_hand():
    ranking = Ranking.of(pd.DataFrame([[3, 2, 1]] * 5 + [[2, 3, 1]], columns=list("abc")))
    assert ranking.ranks.tolist() == pytest.approx([7 / 6, 11 / 6, 3])
    # χ² = 12·6 / (3·4) · (Σ R² − 12) = 31/3, with two degrees of freedom. Demšar's q is 2.343.
    assert ranking.p == pytest.approx(np.exp(-31 / 6))
    assert ranking.critical_difference == pytest.approx(2.343 * (12 / 36) ** 0.5, abs=1e-3)
    assert np.ravel(ranking.cliques) == pytest.approx([7 / 6, 11 / 6, 11 / 6, 3])


def test_equal_methods_are_seldom_called_different():
    rng = np.random.default_rng(0)
    rankings = [Ranking.of(pd.DataFrame(rng.random((8, 4)))) for _ in range(100)]
    assert np.mean([len(its.cliques) > 1 for its in rankings]) <= 0.08
