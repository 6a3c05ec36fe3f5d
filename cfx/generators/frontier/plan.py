"""Decides what each round of a Frontier search scores, and when to stop."""

import numpy as np

from cfx.generators.frontier.board import Board
from cfx.generators.frontier.growing import Anchors, Beam
from cfx.generators.frontier.moves import Moves
from cfx.generators.frontier.shrinking import across_the_target, bolder, fewer_changes, pulled_back
from cfx.problem.target import RangeGoal

# Rows a round, at effort 1.
COARSE_ROWS, FINE_ROWS, BEAM_ROWS, BEST_RUNGS, OTHER_RUNGS = 120, 100, 100, 32, 8
BEAM_WIDTH, CHAINS, NEAR_EXAMPLES, BOLD_ROWS = 16, 6, 8, 24
FEWEST_LEADERS, LEADERS_WITHOUT_K = 3, 50
ROUNDS_WITHOUT_ANSWER = 14


class Plan:
    def __init__(self, board: Board, effort: int) -> None:
        self.board, self.problem, self.effort = board, board.problem, effort
        self.wanted = max(self.problem.k or LEADERS_WITHOUT_K, FEWEST_LEADERS)
        self.moves = Moves(self.problem)
        self.beam, self.anchors = Beam(board, self.moves), Anchors(board)
        self._round = 0
        self._best_size = np.inf
        self._most_leaders = 0
        self._age = 0  # rounds since the best row last lost a change
        self._polished: set[int] = set()
        self._being_checked: list[int] = []
        self._usefulness = np.zeros(len(self.problem.x))

    @property
    def _blind(self) -> bool:
        """Whether the model tells no more than hit or miss."""
        return len(np.unique(self.board.margins[:, 0])) <= 2

    def opening(self) -> np.ndarray:
        singles = self._admitted([self.moves.coarse(COARSE_ROWS * self.effort)])
        return np.vstack([self.problem.x, singles[self.problem.space.changed(singles).any(axis=1)]])

    def next_rows(self, leaders: np.ndarray) -> np.ndarray:
        board = self.board
        self.moves.update(board)
        self._round += 1
        if not len(leaders):
            spent = self._round > ROUNDS_WITHOUT_ANSWER + 2 * self.effort
            return self._admitted([] if spent else self._explore(leaders, satisfied=False))
        self._age = 1 if board.size[leaders[0]] < self._best_size else self._age + 1
        self._best_size = min(self._best_size, board.size[leaders[0]])
        short = board.size[leaders] <= self._best_size + 2
        satisfied = short.sum() >= (self.problem.k or self.wanted)
        gaining, self._most_leaders = (
            short.sum() > self._most_leaders,
            max(self._most_leaders, short.sum()),
        )
        patience = self.effort + int(self._best_size > 1) + (0 if satisfied else 1 + int(gaining))
        parts = []
        if self._age <= patience:
            parts += self._explore(leaders, satisfied)
        if self._age <= patience + 1:
            parts += self._polish(leaders, everyone=self._age <= patience)
        # The best row is checked however long that takes; the others get a few more rounds.
        parts += self._check(leaders[: 1 if self._age > patience + 3 else None])
        return self._admitted(parts)

    def _check(self, leaders: np.ndarray) -> list[np.ndarray]:
        """Try rows without their changes, to show that each is needed or to shed it."""
        board, parts = self.board, []
        for position in self._being_checked:
            self._learn_usefulness(position)
        self._being_checked = [i for i in leaders.tolist() if not board.is_checked(i)]
        for position in self._being_checked:
            parts += [board.undone(position), fewer_changes(board, position, self._usefulness)]
        return parts

    def _explore(self, leaders: np.ndarray, satisfied: bool) -> list[np.ndarray]:
        board, effort = self.board, self.effort
        best = board.merit[leaders[0]] if len(leaders) else -1.0
        bar = board.merit[leaders[-1]] if len(leaders) == self.wanted else -1.0
        if satisfied and self._age > 1:
            bar = best
        parts = [
            self.moves.fine(board, bar, best, FINE_ROWS * effort),
            self.beam.extend(bar, BEAM_WIDTH * effort, BEAM_ROWS * effort),
        ]
        if 1 < self._best_size < np.inf:  # forests keep pockets around their training rows
            parts.append(self.anchors.better_than(best, NEAR_EXAMPLES * effort))
        if self._blind:
            parts += [bolder(board, position, BOLD_ROWS * effort) for position in leaders[:5]]
        if satisfied:
            return parts
        parts.append(self.beam.chains(CHAINS * effort, self._best_size + 3))
        if not len(leaders) or self._blind:
            parts.append(self.anchors.take(2 ** min(self._round, 6) * effort))
        goal = self.problem.goal
        if isinstance(goal, RangeGoal) and np.isfinite([goal.low, goal.high]).all():
            parts.append(
                across_the_target(board, 3 * effort) if self._round > 1 else board.rows[:0]
            )
        return parts

    def _polish(self, leaders: np.ndarray, everyone: bool) -> list[np.ndarray]:
        board, parts = self.board, []
        for place, position in enumerate(leaders[: None if everyone else 1].tolist()):
            worthwhile = board.size[position] <= self._best_size + 1 or board.is_checked(position)
            if worthwhile and position not in self._polished:
                self._polished.add(position)
                rungs = (OTHER_RUNGS if place else BEST_RUNGS) * self.effort
                parts.append(pulled_back(board, position, rungs))
        return parts

    def _learn_usefulness(self, position: int) -> None:
        """How much a long row lost without each of its changes."""
        board = self.board
        if board.size[position] > 3:
            changes = np.flatnonzero(self.problem.space.changed(board.rows[position]))
            without = np.array(board.without_each(position))
            loss = board.margins[position].min() - board.margins[without].min(axis=1)
            loss = np.where(board.good[without], loss, np.abs(loss) + np.abs(loss).max() + 1e-12)
            self._usefulness[changes[without >= 0]] = loss[without >= 0]

    def _admitted(self, parts: list[np.ndarray]) -> np.ndarray:
        space = self.problem.space
        rows = np.concatenate([self.board.rows[:0], *parts])
        if space.limits.rules or space.limits.functions:
            rows = space.mend(rows)
            rows = rows if self.board.must_mend else rows[space.allows(rows)]
        return self.board.fresh(rows)
