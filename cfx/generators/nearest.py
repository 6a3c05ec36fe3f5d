"""The nearest unlike neighbour: real rows that already get the target. Our implementation."""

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
    examples = examples[nearest_first(problem, examples)]
    seen, found = Seen(problem.x[None]), examples[:0]
    for part in growing_slices(len(examples), 2 * count):
        rows = seen.add(problem.space.project(examples[part], problem.rng))
        outcome = yield rows
        found = np.vstack([found, rows[outcome.met]])
        problem.answer(found[nearest_first(problem, found)])
        if len(found) >= count:
            return
