"""Significance tests between the methods of each task."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cfx.errors import listing
from cfx.metrics.significance import holm
from cfx.studies.compare.matching import Matched
from cfx.studies.compare.study import Study

MOST_METHODS = 30  # beyond this, each method is tested against the best alone
SIGNIFICANT = 0.05
PAIRED_CAPTION = (
    "The method that wins most often against each other one, on the queries that both have a value "
    "for: two-sided Wilcoxon signed-rank tests, Holm-corrected over the pairs of a task and "
    "metric. Metrics of single answers use each query's best n, n being the pair's smaller count. "
    f"The better one is marked only at p < {SIGNIFICANT}"
)
THESIS_CAPTION = (
    "The thesis's own test: Mann-Whitney U on each query's top n rows, n being the smaller count. "
    "Rows of one query are not independent, so its p-values are too small"
)


def paired_tests(
    tasks: dict[str, Matched], metrics: Sequence[str], signs: Mapping[str, int]
) -> pd.DataFrame:
    """For a metric with no sign, wins are higher values, and no method is called better."""
    results = [
        {"task": task, "metric": metric} | test
        for task, matched in tasks.items()
        for metric in metrics
        for test in _tests_of(matched, metric, signs.get(metric, 0))
    ]
    return pd.DataFrame(results)


def _tests_of(matched: Matched, metric: str, sign: int) -> Iterator[dict[str, Any]]:
    """A query met in several repeats counts once, with its mean."""
    values = matched.values(metric, matched.methods).dropna(axis=1, how="all")
    ranked, queries = (
        _by_wins(values * (sign or 1)),
        pd.factorize(values.index.get_level_values("key"))[0],
    )
    pairs = list(combinations(ranked, 2))[
        : None if len(ranked) <= MOST_METHODS else len(ranked) - 1
    ]
    tests = []
    for pair in pairs:
        differences = np.subtract(*matched.values(metric, pair).to_numpy().T)
        tests.append(_wilcoxon(pd.Series(differences).groupby(queries).mean().dropna(), sign or 1))
    corrected = holm(np.array([test["p_raw"] for test in tests]))
    for (method, other), test, p in zip(pairs, tests, corrected, strict=True):
        winner = method if test.pop("signed_ranks") > 0 else other
        yield (
            {"method": method, "other": other, "is_best": method == ranked[0]}
            | test
            | {
                "p": p,
                "better": winner if p < SIGNIFICANT and sign else "",
                "too_few": p >= SIGNIFICANT and test["queries"] < fewest_queries(len(pairs)),
            }
        )


def fewest_queries(pairs: int) -> int:
    """With fewer, not even a method that wins on every query passes the corrected test."""
    return math.floor(math.log2(2 * pairs / SIGNIFICANT)) + 1


def notes_on_power(tests: pd.DataFrame) -> list[str]:
    if not len(tests) or not tests["too_few"].any():
        return []
    short = tests[tests["too_few"]]
    needed = fewest_queries(tests.groupby(["task", "metric"]).size().max())
    return [
        f"{len(short)} of {len(tests)} tests, on {listing(short['task'].unique(), 5)}, have "
        f"too few queries to find any difference. With this many methods, a pair needs {needed} "
        "distinct queries that both answer, and more for a small difference."
    ]


def _by_wins(values: pd.DataFrame) -> list[str]:
    """Means would compare methods on different queries wherever one leaves some unsolved."""
    lead = {m: np.sign(values.rsub(values[m], axis=0).round(12)).sum().sum() for m in values}
    return sorted(lead, key=lambda method: -lead[method])


def _wilcoxon(differences: pd.Series, good_sign: int) -> dict[str, Any]:
    gains = (differences * good_sign).round(12)[lambda d: d != 0]
    # With ties, SciPy's default would try every permutation of a small sample, which is slow.
    method = "exact" if len(gains) <= 25 else "approx"
    p = stats.wilcoxon(gains, method=method).pvalue if len(gains) else 1.0
    wins = int((gains > 0).sum())
    return {
        "queries": len(differences), "wins": wins, "losses": len(gains) - wins,
        "difference": differences.mean(), "p_raw": float(p),
        "signed_ranks": (gains.abs().rank() * np.sign(gains)).sum(),
    }  # fmt: skip


def against_the_best(tests: pd.DataFrame) -> pd.DataFrame:
    return (
        tests[tests["is_best"]].drop(columns=["is_best", "p_raw", "too_few"])
        if len(tests)
        else tests
    )


def thesis_tests(study: Study) -> pd.DataFrame:
    """For tasks on which just two methods ran."""
    keys = study.by_query.assign(position=study.by_query.groupby("run").cumcount())
    rows = study.scores.merge(keys[["run", "position", "key"]]).join(study.runs, on="run")
    rows["place"] = rows.groupby(["run", "position"]).cumcount()
    results = []
    for task, its in rows.groupby("task", sort=False):
        methods = its["method"].unique()
        if len(methods) != 2:
            continue
        first, second = (its[its["method"] == method] for method in methods)
        top = first.merge(second, on=["repeat", "key", "position", "place"])
        for score in ("S_y", "S_f", "S_x") if len(top) else ():
            a, b = top[f"{score}_x"], top[f"{score}_y"]
            results.append({
                "task": task, "score": score, "rows": len(top),
                "first": methods[0], "first mean": a.mean(),
                "second": methods[1], "second mean": b.mean(),
                "p": stats.mannwhitneyu(a, b).pvalue if np.ptp([a, b]) else 1.0,
            })  # fmt: skip
    return pd.DataFrame(results)


def add_distance_from_optimum(study: Study) -> None:
    """Where the exact or the exhaustive search ran, measure every method against its best F."""
    rows = study.by_query.join(study.runs[["task", "repeat"]], on="run")
    exact = rows["run"].map(study.params["generator"]).isin(("exact", "exhaustive"))
    exact &= rows["run"].map(study.params["constraints.distance"]) == "gower"  # or F is not its aim
    if not exact.any() or "F_best" not in rows:
        return
    problem = ["task", "repeat", "key"]  # in another repeat, the same row meets another model
    optimum = rows[exact].groupby(problem)["F_best"].max().rename("optimum")
    gap = (rows.join(optimum, on=problem)["optimum"] - rows["F_best"]).dropna()
    study.metrics["optimum_gap"] = gap.groupby(rows["run"]).mean()
    study.metrics["at_optimum"] = (gap <= 1e-9).groupby(rows["run"]).mean()
