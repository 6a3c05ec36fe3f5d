"""FACE (Poyiadzi, Sokol, Santos-Rodríguez, De Bie and Flach, 2020).

Our implementation. Its answers are the real rows that the shortest paths reach, over a graph of
neighbours whose edges are dear where the data is thin.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.special import logit, logsumexp
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors

from cfx.errors import check_counts, check_number
from cfx.generators.base import Generator, rows_to_gather
from cfx.generators.nearest import first_to_meet
from cfx.problem.gradients import margins_in
from cfx.problem.problem import Problem, Search
from cfx.problem.target import ClassGoal
from cfx.problem.training import Training
from cfx.table.distance import first_occurrences

SHORTEST_EDGE = 1e-12  # a sparse matrix takes 0 for no edge
WORKING_MEGABYTES = 64


@dataclass(frozen=True, kw_only=True)
class FACE(Generator):
    """A baseline: real rows, reached by the shortest paths through dense data."""

    neighbours: int = 10  # of each row, in the graph
    confidence: float = 0.75  # the least probability of an answer; 0.5 asks only for the target
    density: float = 0.05  # the share of rows, in the thinnest places, that are no answers
    max_rows: int = 3_000  # a larger table is sampled

    needs_rounding = False

    def __post_init__(self) -> None:
        check_counts(self, "neighbours", "max_rows")
        check_number("confidence", self.confidence, 0.5, 0.999)
        check_number("density", self.density, 0, 1)

    def prepare(self, training: Training) -> None:
        training.outputs()
        self._graph(training)

    def _graph(self, training: Training) -> "_Graph":
        key = "face graph", self.neighbours, self.max_rows
        return training.shared(key, lambda: _Graph(training, self.neighbours, self.max_rows))

    def search(self, problem: Problem) -> Search:
        training, goal, graph = problem.training, problem.goal, self._graph(problem.training)
        outcome = goal.judge(training.outputs()[graph.positions])
        wanted = outcome.met & (graph.thinness <= np.quantile(graph.thinness, 1 - self.density))
        if isinstance(goal, ClassGoal) and goal.box.has_probabilities and goal.probability is None:
            wanted &= margins_in(outcome, goal) >= logit(self.confidence)
        lengths = graph.lengths_from(training.embed(problem.x[None]))
        ends = np.flatnonzero(wanted & np.isfinite(lengths))
        if not len(ends):
            problem.obstacle = "no path leads to a training row that is confident and dense enough"
        rows = training.rows[graph.positions[ends[np.argsort(lengths[ends], kind="stable")]]]
        yield from first_to_meet(
            problem,
            rows,
            rows_to_gather(problem),
            problem.best_first if problem.space.limits.has_costs else np.asarray,
        )


class _Graph:
    """An edge costs its length times −log of a Gaussian kernel density at its middle."""

    def __init__(self, training: Training, neighbours: int, most: int) -> None:
        points = training.embed(training.rows)
        distinct = first_occurrences(points)
        distinct = distinct[training.scored()[distinct]]
        self.positions = np.sort(np.random.default_rng(0).permutation(distinct)[:most])
        self._points = points = points[self.positions]
        self._finder = NearestNeighbors(n_neighbors=min(neighbours + 1, len(points))).fit(points)
        lengths, near = self._finder.kneighbors(points)
        self._bandwidth = np.median(lengths[:, -1]) / 2 or 1.0
        self.thinness, starts = self._thinness(points), np.arange(len(points)).repeat(near.shape[1])
        costs = self._costs(points[starts], near.ravel())
        self._edges = csr_matrix((costs, (starts, near.ravel())), (len(points), len(points)))

    def _thinness(self, points: np.ndarray) -> np.ndarray:
        """−log of the mean kernel, whose peak is 1, so that no edge has a negative cost."""
        chunks = pairwise_distances_chunked(points, self._points, working_memory=WORKING_MEGABYTES)
        sums = [logsumexp(-0.5 * (its / self._bandwidth) ** 2, axis=1) for its in chunks]
        return np.log(len(self._points)) - np.concatenate(sums)

    def _costs(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        others = self._points[ends]
        lengths = np.linalg.norm(starts - others, axis=1)
        return np.maximum(lengths * self._thinness((starts + others) / 2), SHORTEST_EDGE)

    def lengths_from(self, point: np.ndarray) -> np.ndarray:
        """Of the shortest paths to every row, from a new point that is joined to its neighbours."""
        (near,) = self._finder.kneighbors(point, return_distance=False)
        onward = dijkstra(self._edges, directed=False, indices=near)
        return (self._costs(point, near)[:, None] + onward).min(axis=0)
