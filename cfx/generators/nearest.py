"""The nearest unlike neighbour: real rows that already get the target. Our implementation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cfx.generators.base import (
    Generator,
    Seen,
    example_rows,
    growing_slices,
    nearest_first,
    rows_to_gather,
)
from cfx.problem.problem import Problem, Search
from cfx.problem.training import Training


@dataclass(frozen=True, kw_only=True)
class Nearest(Generator):
    """A baseline: the nearest real rows that get the target, moved inside the constraints."""

    needs_rounding = False

    def prepare(self, training: Training) -> None:
        training.outputs()

    def search(self, problem: Problem) -> Search:
        yield from unlike_neighbours(problem, rows_to_gather(problem))


def unlike_neighbours(problem: Problem, count: float) -> Search:
    """Answer with the nearest examples that still meet the goal once inside the constraints."""
    examples = example_rows(problem)
    if not len(examples):
        problem.obstacle = "no training row gets the target"

    def in_order(rows: np.ndarray) -> np.ndarray:
        return rows[nearest_first(problem, rows)]

    yield from first_to_meet(problem, in_order(examples), count, in_order)


def first_to_meet(
    problem: Problem, rows: np.ndarray, count: float, ranked: Callable[[np.ndarray], np.ndarray]
) -> Search:
    """Tries the rows in turn, each moved inside the constraints, until `count` meet the goal."""
    seen, found = Seen(problem.x[None]), rows[:0]
    for part in growing_slices(len(rows), 2 * count):
        tried = seen.add(problem.space.project(rows[part], problem.rng))
        found = np.vstack([found, tried[(yield tried).met]])
        problem.answer(ranked(found))
        if len(found) >= count:
            return
