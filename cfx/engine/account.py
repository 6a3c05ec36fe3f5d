"""What one query has cost, and what the engine saw of its search."""

import math
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from cfx.problem.problem import Problem
from cfx.problem.target import Outcome
from cfx.table.distance import similarity_scores

UNREAD_CELLS = 50_000
MISSES_CHECKED = 16  # of a round, against the constraints


@dataclass
class Account:
    rows: int = 0
    calls: int = 0
    seconds: float = 0.0
    hits: int = 0  # scored candidates that met the target
    stopped_by: str = ""
    left_unscored: bool = False  # some rows, which the search then took for misses
    # Model rows, seconds and F, each time a scored candidate was the best valid one yet.
    trace: list[tuple[int, float, float]] = field(default_factory=list)
    nearest_miss: np.ndarray | None = None
    _miss_progress: float = -math.inf
    _own_progress: float = math.inf  # the query's, once a search has scored it
    _unread_hits: list[tuple[np.ndarray, int, float]] = field(default_factory=list)
    _unread_misses: list[tuple[np.ndarray, Outcome]] = field(default_factory=list)
    _unread_cells: int = 0

    @property
    def miss_gains(self) -> bool:
        return self._miss_progress > self._own_progress

    def charge(self, rows: int, calls: int, seconds: float) -> None:
        self.rows += rows * calls
        self.calls += calls
        self.seconds += seconds

    def observe(self, problem: Problem, rows: np.ndarray, outcome: Outcome) -> None:
        """Rounds are read several at a time, since a reading costs more than a small round."""
        hits = rows[outcome.met]
        if len(hits):
            self.hits += len(hits)
            self._unread_hits.append((hits, self.rows, self.seconds))
            self._unread_cells += hits.size
        if not len(problem.answers):
            self._unread_misses.append((rows.copy(), outcome))
            self._unread_cells += rows.size
        if self._unread_cells > UNREAD_CELLS:
            self.read_rounds(problem)

    def read_rounds(self, problem: Problem, *, last: bool = False) -> None:
        """Brings the trace and the nearest miss up to date."""
        if self._unread_hits:
            self._extend_trace(problem)
        if not (last and len(problem.answers)):
            for rows, outcome in self._unread_misses:
                self._keep_nearest_miss(problem, rows, outcome)
        self._unread_hits, self._unread_misses, self._unread_cells = [], [], 0

    def _extend_trace(self, problem: Problem) -> None:
        hits = np.concatenate([its for its, _, _ in self._unread_hits])
        s_x, s_f = similarity_scores(problem.terms(hits))
        objective, best = s_x * s_f, self.trace[-1][2] if self.trace else -1.0
        starts = list(accumulate((len(its) for its, _, _ in self._unread_hits[:-1]), initial=0))
        # Nearly always, each round's best row keeps the constraints, and no other need be checked.
        tops = [start + objective[start:end].argmax() for start, end in pairwise([*starts, None])]
        if not problem.space.allows(hits[tops]).all():
            objective[~problem.space.allows(hits)] = -1
        bests = np.maximum.reduceat(objective, starts).tolist()
        for (_, rows, seconds), its_best in zip(self._unread_hits, bests, strict=True):
            if its_best > best:
                best = its_best
                self.trace.append((rows, seconds, best))

    def _keep_nearest_miss(self, problem: Problem, rows: np.ndarray, outcome: Outcome) -> None:
        progress = outcome.progress
        if len(rows) and not problem.space.changed(rows[0]).any():
            self._own_progress = progress[0]
        nearer = np.flatnonzero(~outcome.met & (progress > self._miss_progress))
        nearer = nearer[np.argsort(-progress[nearer], kind="stable")[:MISSES_CHECKED]]
        if len(nearer):
            space = problem.space
            nearer = nearer[space.allows(rows[nearer]) & space.changed(rows[nearer]).any(axis=1)]
        if len(nearer):
            self.nearest_miss, self._miss_progress = rows[nearer[0]].copy(), progress[nearer[0]]

    def seconds_to(self, objective: float) -> float:
        """When a valid candidate first reached this F; the whole time if none was scored."""
        return next((at for _, at, best in self.trace if best >= objective - 1e-12), self.seconds)
