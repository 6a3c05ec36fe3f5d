"""What one query has cost, and what the engine saw of its search."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cfx.problem.problem import Problem
from cfx.problem.target import Outcome
from cfx.table.distance import row_keys

UNREAD_CELLS = 50_000
MISSES_CHECKED = 16  # of a round, against the constraints


class Spent(NamedTuple):
    rows: int
    seconds: float


@dataclass
class Account:
    rows: int = 0
    calls: int = 0
    seconds: float = 0.0
    hits: int = 0  # scored candidates that met the target
    stopped_by: str = ""
    left_unscored: bool = False  # some rows, which the search then took for misses
    first_hit: float = math.inf  # the seconds until a scored candidate was valid
    nearest_miss: np.ndarray | None = None
    _miss_progress: float = -math.inf
    _own_progress: float = math.inf  # the query's, once a search has scored it
    _hits: list[tuple[np.ndarray, Spent]] = field(default_factory=list)  # round by round
    _answers_at: dict[bytes, Spent] = field(default_factory=dict)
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
        """Misses are read several rounds at a time, since that costs more than a small round."""
        if len(hits := rows[outcome.met]):
            self.hits += len(hits)
            self._hits.append((hits, Spent(self.rows, self.seconds)))
        if not len(problem.answers):
            self._unread_misses.append((rows.copy(), outcome))
            self._unread_cells += rows.size
        if self._unread_cells > UNREAD_CELLS:
            self._read_misses(problem)

    def close(self, problem: Problem) -> None:
        """Notes when each answer was first scored, or else finds the nearest miss."""
        wanted = set(row_keys(problem.answers))
        for hits, spent in self._hits:
            if not wanted:
                break
            among = wanted.intersection(row_keys(hits))
            if self.first_hit == math.inf and (among or problem.space.allows(hits).any()):
                self.first_hit = spent.seconds
            self._answers_at |= dict.fromkeys(among, spent)
            wanted -= among
        if not len(problem.answers):
            self._read_misses(problem)
        self._hits, self._unread_misses = [], []

    def spent_on(self, answer: bytes) -> Spent:
        """Until the answer with this key was first scored; everything, if it never was."""
        return self._answers_at.get(answer, Spent(self.rows, self.seconds))

    def _read_misses(self, problem: Problem) -> None:
        for rows, outcome in self._unread_misses:
            self._keep_nearest_miss(problem, rows, outcome)
        self._unread_misses, self._unread_cells = [], 0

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
