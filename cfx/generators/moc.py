"""MOC (Dandl, Molnar, Binder and Bischl, 2020): NSGA-II over four objectives.

Our implementation. The objectives are the distance to the target, the Gower distance to the
query, the number of changes, and the Gower distance to the nearest training row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cfx.errors import check_counts, check_number
from cfx.generators.base import Generator, pick_varied
from cfx.problem.problem import Problem, Search
from cfx.problem.target import Outcome
from cfx.table.distance import first_occurrences

REFERENCE_ROWS = 1_000
CURVE_POINTS = 8
CROSSOVER_SPREAD = 5  # the distribution index of simulated binary crossover


@dataclass(frozen=True, kw_only=True)
class MOC(Generator):
    """A baseline: a genetic search for rows that are valid, close, sparse and near real ones."""

    population: int = 20
    generations: int = 175
    crossover: float = 0.5  # chance that a pair swaps or blends a feature
    mutation: float = 0.2  # chance that a feature is drawn anew
    reset: float = 0.2  # chance that a feature returns to the query's value

    def __post_init__(self) -> None:
        check_number("population", self.population, 2, whole=True)
        check_counts(self, "generations")
        for name in ("crossover", "mutation", "reset"):
            check_number(name, getattr(self, name), 0, 1)

    def search(self, problem: Problem) -> Search:
        curves, feature = _response_curves(problem)
        rows = self._first_population(problem, feature, (yield curves).progress)
        parents, fitness = rows[:0], np.empty((0, 4))
        valid, valid_fitness = parents, fitness
        try:
            for _ in range(self.generations + 1):
                outcome = yield rows
                scores = _objectives(problem, rows, outcome)
                valid = np.vstack([valid, rows[outcome.met]])
                valid_fitness = np.vstack([valid_fitness, scores[outcome.met]])
                kept = first_occurrences(valid)
                kept = kept[~dominance(valid_fitness[kept]).any(axis=0)]
                valid, valid_fitness = valid[kept], valid_fitness[kept]
                parents, fitness = np.vstack([parents, rows]), np.vstack([fitness, scores])
                kept = first_occurrences(parents)
                kept = kept[_survival_order(problem, parents[kept], fitness[kept])]
                parents = parents[kept[: self.population]]
                fitness = fitness[kept[: self.population]]
                rows = self._offspring(problem, parents)
        finally:
            problem.answer(pick_varied(problem, valid))

    def _first_population(
        self, problem: Problem, feature: np.ndarray, progress: np.ndarray
    ) -> np.ndarray:
        """A feature starts out changed the more often, the more the model responds to it."""
        response = np.zeros(len(problem.x))
        for j in problem.space.movable:
            response[j] = progress[feature == j].std()
        chance = 0.01 + 0.98 * response / response.max() if response.any() else 0.5
        changes = problem.rng.random((self.population, len(problem.x))) < chance
        rows = np.where(changes, _uniform(problem, self.population), problem.x)
        return problem.space.project(rows, problem.rng)

    def _offspring(self, problem: Problem, parents: np.ndarray) -> np.ndarray:
        rng, schema, count = problem.rng, problem.space.schema, self.population
        # Parents are sorted best first, so the lower position wins a tournament.
        first, second = parents[rng.integers(len(parents), size=(2, 2, count)).min(axis=0)]
        draw = rng.random(first.shape)
        spread = np.where(draw < 0.5, 2 * draw, 0.5 / (1 - draw)) ** (1 / (CROSSOVER_SPREAD + 1))
        blend = second + (1 - spread) * (first - second) / 2
        crossed = np.where(schema.categorical | np.isnan(blend), second, blend)
        rows = np.where(rng.random(first.shape) < self.crossover, crossed, first)
        noisy = schema.filled(rows) + rng.normal(0, 0.1, rows.shape) * schema.span
        mutated = np.where(schema.categorical, _uniform(problem, count), noisy)
        rows = np.where(rng.random(rows.shape) < self.mutation, mutated, rows)
        rows = np.where(rng.random(rows.shape) < self.reset, problem.x, rows)
        return problem.space.project(rows, rng)


def _uniform(problem: Problem, count: int) -> np.ndarray:
    rows = np.tile(problem.x, (count, 1))
    draws = problem.rng.random(rows.shape)
    for j in problem.space.movable:
        values = problem.space.values[j]
        rows[:, j] = values[(draws[:, j] * len(values)).astype(int)]
    return rows


def _response_curves(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The query with one feature at a time moved across its range, and that feature."""
    rows, features = [], []
    for j in problem.space.movable:
        values = problem.space.values[j]
        for value in [problem.x[j], *values[:: len(values) // CURVE_POINTS + 1]]:
            rows.append(problem.x.copy())
            rows[-1][j] = value
            features.append(j)
    return np.array(rows), np.array(features)


def _coordinates(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Points whose city-block distance is the sum of Gower terms."""
    points = problem.training.embed(rows)
    points[:, : points.shape[1] - (~problem.space.schema.categorical).sum()] /= 2
    return points


def _objectives(problem: Problem, rows: np.ndarray, outcome: Outcome) -> np.ndarray:
    training, terms = problem.training, problem.terms(rows)
    sample = training.rows[:: -(-len(training.rows) // REFERENCE_ROWS)]
    reference = training.shared("moc reference", lambda: _coordinates(problem, sample))
    return np.column_stack([
        np.where(outcome.met, 0, np.maximum(-outcome.progress, 1e-9)),
        terms @ problem.weights,
        (terms > 0) @ problem.weights,
        cdist(_coordinates(problem, rows), reference, "cityblock").min(axis=1) / len(problem.x),
    ]).round(12)  # fmt: skip


def dominance(fitness: np.ndarray) -> np.ndarray:
    """Entry (a, b) is True where a is nowhere worse than b, and somewhere better."""
    no_worse = np.logical_and.reduce([column[:, None] <= column for column in fitness.T])
    return no_worse & ~no_worse.T


def _survival_order(problem: Problem, rows: np.ndarray, fitness: np.ndarray) -> np.ndarray:
    """By front, then by crowding distance in objective and feature space.

    Rows that miss the target come last, the furthest last of all, as in the paper's penalty.
    """
    beats, front = dominance(fitness), np.zeros(len(rows))
    left = np.ones(len(rows), bool)
    while left.any():
        left &= beats[left].any(axis=0)
        front += left
    points = _coordinates(problem, rows)
    apart = cdist(points, points, "cityblock") / len(problem.x)
    room = np.zeros(len(rows))
    for values in fitness.T:
        order = np.lexsort((values, front))
        before, middle, after = order[:-2], order[1:-1], order[2:]
        gaps = (values[after] - values[before]) / (np.ptp(values) or 1)
        gaps += apart[middle, before] + apart[middle, after]
        room[middle] += np.where(front[before] == front[after], gaps, np.inf)
        room[order[[0, -1]]] = np.inf
    return np.lexsort((-room, front, fitness[:, 0]))
