"""What one query has cost, and what the engine saw of its search."""

import math
from dataclasses import dataclass, field

import numpy as np

from cfx.problem.problem import Problem
from cfx.problem.target import Outcome
from cfx.table.distance import similarity_scores


@dataclass
class Account:
    rows: int = 0
    calls: int = 0
    seconds: float = 0.0
    hits: int = 0  # scored candidates that met the target
    stopped_by: str = ""
    # Model rows, seconds and F, each time a scored candidate was the best valid one yet.
    trace: list[tuple[int, float, float]] = field(default_factory=list)
    nearest_miss: np.ndarray | None = None
    _miss_progress: float = -math.inf

    _own_progress: float = math.inf  # the query's, once a search has scored it

    @property
    def miss_gains(self) -> bool:
        return self._miss_progress > self._own_progress

    def charge(self, rows: int, calls: int, seconds: float) -> None:
        self.rows += rows * calls
        self.calls += calls
        self.seconds += seconds

    def observe(self, problem: Problem, rows: np.ndarray, outcome: Outcome) -> None:
        if outcome.met.any():
            hits = rows[outcome.met]
            self.hits += len(hits)
            s_x, s_f = similarity_scores(problem.terms(hits))
            objective = s_x * s_f
            better = objective > (self.trace[-1][2] if self.trace else -1)
            if better.any():
                objective = objective[better][problem.space.allows(hits[better])]
                if len(objective):
                    self.trace.append((self.rows, self.seconds, float(objective.max())))
        if not len(problem.answers):
            self._keep_nearest_miss(problem, rows, outcome)

    def _keep_nearest_miss(self, problem: Problem, rows: np.ndarray, outcome: Outcome) -> None:
        progress = outcome.progress
        if len(rows) and not problem.space.changed(rows[0]).any():
            self._own_progress = progress[0]
        nearer = np.flatnonzero(~outcome.met & (progress > self._miss_progress))
        nearer = nearer[np.argsort(-progress[nearer], kind="stable")[:16]]
        if len(nearer):
            space = problem.space
            nearer = nearer[space.allows(rows[nearer]) & space.changed(rows[nearer]).any(axis=1)]
        if len(nearer):
            self.nearest_miss, self._miss_progress = rows[nearer[0]].copy(), progress[nearer[0]]

    def seconds_to(self, objective: float) -> float:
        """When a valid candidate first reached this F; the whole time if none was scored."""
        return next((at for _, at, best in self.trace if best >= objective - 1e-12), self.seconds)
