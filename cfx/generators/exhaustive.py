"""The exact optimum over every allowed combination of levels and round values."""

import math
from dataclasses import dataclass

import numpy as np

from cfx.errors import check_counts
from cfx.generators.base import Generator, pick_varied
from cfx.generators.every_row import count_rows, rows_changing, sets_of_features
from cfx.problem.problem import Problem, Search
from cfx.table.distance import merit_of

ROWS_PER_CALL = 4096


@dataclass(frozen=True, kw_only=True)
class Exhaustive(Generator):
    """Tries every combination of levels and round values, if there are at most `max_rows`.

    It gives the best row of each of the k best sets of features; with k=None, every valid row.
    """

    max_rows: int = 1_000_000

    needs_rounding = False

    def __post_init__(self) -> None:
        check_counts(self, "max_rows")

    def objection(self, problem: Problem) -> str:
        space = problem.space
        size = count_rows(space.values, space.max_changes)
        if size <= self.max_rows:
            return ""
        return (
            f"The exhaustive search would try about 10^{math.log10(size):.0f} rows a query, "
            f"over its max_rows of {self.max_rows:,}. "
            "Set max_changes or steps, or fix some features."
        )

    def search(self, problem: Problem) -> Search:
        space = problem.space
        subsets = sets_of_features(space.values, space.max_changes)
        fees = space.limits.objective.fees
        subsets.sort(key=lambda subset: fees[subset].sum())
        found, bests = [np.empty((0, len(problem.x)))], [-math.inf] * (problem.k or 1)
        try:
            for subset in subsets:
                bar = bests[0] if problem.k else -math.inf
                if merit_of(0.0, fees[subset].sum()) <= bar:
                    return
                rows = _rows_above(problem, subset, bar)
                for start in range(0, len(rows), ROWS_PER_CALL):
                    part = rows[start : start + ROWS_PER_CALL]
                    found.append(part[(yield part).met])
                    if problem.k and len(found[-1]):
                        bests = sorted([*bests, problem.merit(found[-1][:1])[0]])[1:]
                        break
        finally:
            problem.answer(pick_varied(problem, np.concatenate(found)))


def _rows_above(problem: Problem, subset: list[int], bar: float) -> np.ndarray:
    """Allowed rows that change exactly `subset` and beat `bar`, best first."""
    rows = rows_changing(problem.x, problem.space.values, subset)
    rows = rows[problem.merit(rows) > bar]
    return problem.best_first(rows[problem.space.obeys_rules(rows)])
