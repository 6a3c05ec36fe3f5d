"""The rows that a BayCon search has scored, and what it makes of them."""

import numpy as np

from cfx.generators.base import Seen
from cfx.problem.problem import Problem
from cfx.problem.target import Outcome

SHORT_OF_VALID = 0.9  # the most that a row which misses the target can be worth, under a guide


class Known:
    def __init__(self, problem: Problem, start: float | None) -> None:
        """`start` is the query's own progress, if the model's score is to guide the search."""
        self._start = start
        self.problem, self.seen = problem, Seen(problem.x[None])
        self.rows = np.empty((0, len(problem.x)))
        self.met, self.objective = np.empty(0, bool), np.empty(0)
        self.best_valid = 0.0

    def add(self, rows: np.ndarray, outcome: Outcome) -> np.ndarray:
        s_y = outcome.s_y
        if self._start is not None and self._start < 0:
            share_of_way = np.clip(1 - outcome.progress / self._start, 0, 1)
            s_y = np.where(outcome.met, 1, SHORT_OF_VALID * share_of_way)
        objective = self.problem.similarity(rows) * s_y
        self.rows = np.vstack([self.rows, rows])
        self.met = np.concatenate([self.met, outcome.met])
        self.objective = np.concatenate([self.objective, objective])
        self.best_valid = float(self.objective[self.met].max(initial=0))
        return objective

    def best_rows(self, count: int) -> tuple[np.ndarray, float]:
        """Centres for sampling, and the radius of the ball that holds the best one."""
        good = np.flatnonzero(self.met if self.met.any() else self.objective > 0)
        if not len(good):
            return self.problem.x[None], 1.0
        centres = self.rows[good[np.argsort(-self.objective[good], kind="stable")[:count]]]
        radius = self.problem.terms(centres).sum(axis=1).max() if self.met.any() else 1.0
        return centres, min(1.0, float(radius))

    def lessons(self, count: int | None) -> np.ndarray:
        """What the surrogate learns from: a third each of the best, the latest and any rows."""
        if count is None:
            return np.arange(len(self.rows))
        priority = self.problem.rng.random(len(self.rows))
        priority[np.argsort(-self.objective, kind="stable")[: count // 3]] = -1
        priority[len(priority) - min(count // 3, len(priority)) :] = -1
        return np.argsort(priority, kind="stable")[:count]
