"""Growing Spheres (Laugel, Lesot, Marsala, Renard and Detyniecki, 2017).

Our implementation. It samples ever wider shells around the query until a row meets the target, and
then undoes that row's smallest changes for as long as it still does.
"""

from dataclasses import dataclass

import numpy as np

from cfx.errors import check_counts, check_flag, check_number
from cfx.generators.base import Generator
from cfx.problem.problem import Problem, Search
from cfx.table.distance import first_occurrences
from cfx.table.objective import shares_of

SMALLEST_RADIUS = 1e-6
MOST_SHELLS = 1_000
NEW_LEVEL_FROM = 0.5  # the paper has only numbers; a category changes where rounding would


@dataclass(frozen=True, kw_only=True)
class GrowingSpheres(Generator):
    """A baseline: random rows in ever wider shells around the query.

    Distances are Euclidean, with each number over its training range and times its cost.
    """

    radius: float = 0.1  # η: the first ball's, and the width of each shell
    samples: int = 2_000  # in each
    sparse: bool = True  # whether to undo changes afterwards

    def __post_init__(self) -> None:
        check_number("radius", self.radius, 0, above=True)
        check_counts(self, "samples")
        check_flag("sparse", self.sparse)

    def search(self, problem: Problem) -> Search:
        width, space = self.radius, problem.space
        while width > SMALLEST_RADIUS:
            rows = self._shell(problem, 0, width)
            if not (met := (yield rows).met).any():
                break
            problem.answer(_closest_first(problem, rows[met]))
            width /= 2
        furthest = np.linalg.norm(
            np.fmax(_sizes(problem, np.array(space.reach)).max(axis=0), _scales(problem))
        )
        for inner in width * np.arange(1, min(furthest / width + 1, MOST_SHELLS)):
            rows = self._shell(problem, inner, inner + width)
            if (met := (yield rows).met).any():
                problem.answer(
                    _closest_first(problem, np.concatenate([problem.answers, rows[met]]))
                )
                break
        if self.sparse and len(problem.answers):
            yield from _undo_small_changes(problem)

    def _shell(self, problem: Problem, inner: float, outer: float) -> np.ndarray:
        """Uniform draws, moved inside the constraints."""
        space, rng, movable = problem.space, problem.rng, problem.space.movable
        ways = rng.normal(size=(self.samples, len(movable)))
        hollow = (inner / outer) ** len(movable)
        radii = outer * rng.uniform(hollow, 1, self.samples) ** (1 / len(movable))
        moves = ways * (radii / np.linalg.norm(ways, axis=1))[:, None] / _scales(problem)[movable]
        rows = np.tile(problem.x, (self.samples, 1))
        for j, its in zip(movable.tolist(), moves.T, strict=True):
            if j in space.numbers:
                rows[:, j] += its * space.schema.span[j]
            else:
                others = rng.choice(space.values[j], self.samples)
                rows[:, j] = np.where(np.abs(its) >= NEW_LEVEL_FROM, others, problem.x[j])
        rows = space.project(rows, rng)
        return rows[first_occurrences(rows)]


def _scales(problem: Problem) -> np.ndarray:
    return problem.weights * len(problem.x)


def _sizes(problem: Problem, rows: np.ndarray) -> np.ndarray:
    schema = problem.space.schema
    return shares_of(schema, schema.span, rows, problem.x) * _scales(problem)


def _closest_first(problem: Problem, rows: np.ndarray) -> np.ndarray:
    rows = rows[first_occurrences(rows)]
    return rows[np.argsort(np.linalg.norm(_sizes(problem, rows), axis=1), kind="stable")]


def _undo_small_changes(problem: Problem) -> Search:
    answers = problem.answers.copy()
    shrinking = np.arange(len(answers))
    while len(shrinking):
        rows = answers[shrinking]
        smallest = np.where(problem.space.changed(rows), _sizes(problem, rows), np.inf).argmin(
            axis=1
        )
        rows[np.arange(len(rows)), smallest] = problem.x[smallest]
        fine = problem.space.allows(rows) & problem.space.changed(rows).any(axis=1)
        fine[fine] = (yield rows[fine]).met
        shrinking = shrinking[fine]
        answers[shrinking] = rows[fine]
        problem.answer(answers[first_occurrences(answers)])
