"""The phases of a Frontier search. In each round, every phase that is due proposes rows."""

from collections.abc import Iterator

import numpy as np

from cfx.generators.frontier.board import Board
from cfx.generators.frontier.growing import Anchors, Beam
from cfx.generators.frontier.moves import Moves
from cfx.generators.frontier.shrinking import across_the_target, bolder, fewer_changes, pulled_back
from cfx.generators.frontier.standing import Standing
from cfx.problem.target import RangeGoal

# Rows or sets a round, at effort 1.
COARSE_ROWS, FINE_ROWS, BEAM_ROWS, BOLD_ROWS = 120, 100, 100, 24
BEAM_WIDTH, CHAINS, NEAR_EXAMPLES, BOLD_LEADERS, SPLIT_SETS = 16, 6, 8, 5, 3
BEST_RUNGS, OTHER_RUNGS = 32, 8
MOST_BORROWED = 64
CHAIN_OVERRUN = 3  # a chain may be this much longer than the best answer
# Rounds past the search's patience in which the best row is still polished, and others checked.
POLISH_OVERTIME, CHECK_OVERTIME = 1, 3
LONG_ROW = 3  # from more changes than this, several are shed at once

Proposals = Iterator[np.ndarray]


class Phases:
    def __init__(self, board: Board, standing: Standing) -> None:
        self.board, self.standing, self.problem = board, standing, board.problem
        self.effort = standing.effort
        self.moves = Moves(self.problem)
        self.beam, self.anchors = Beam(board, self.moves), Anchors(board)
        self._polished: set[int] = set()
        self._being_checked: list[int] = []
        self._usefulness = np.zeros(len(self.problem.x))

    def opening(self) -> np.ndarray:
        """The query, and a coarse spread of single changes."""
        singles = self._admitted([self.moves.coarse(COARSE_ROWS * self.effort)])
        return np.vstack([self.problem.x, singles[self.problem.space.changed(singles).any(axis=1)]])

    def next_rows(self) -> np.ndarray:
        self.moves.update(self.board)
        exploring = not self.standing.overdue and not self.standing.hopeless
        phases = (self.scan, self.grow, self.borrow, self.split) if exploring else ()
        return self._admitted(
            [part for phase in (*phases, self.polish, self.check) for part in phase()]
        )

    def overshoots(self) -> np.ndarray:
        """For the leaders being checked, the rows of a person who does more than they are told."""
        return self.board.overshoots(self._being_checked)

    def scan(self) -> Proposals:
        """Single changes, finely, wherever a better one may hide."""
        standing = self.standing
        yield self.moves.fine(
            self.board, standing.bar, standing.best_merit, FINE_ROWS * self.effort
        )

    def grow(self) -> Proposals:
        """Rows that fall short, with one more change; and long greedy runs of changes."""
        standing, effort = self.standing, self.effort
        yield self.beam.extend(standing.bar, BEAM_WIDTH * effort, BEAM_ROWS * effort)
        if not standing.satisfied:
            yield self.beam.chains(CHAINS * effort, standing.fewest_changes + CHAIN_OVERRUN)

    def borrow(self) -> Proposals:
        """Values of real rows that get the target, and bolder answers where scores say nothing."""
        standing, blind = self.standing, self.standing.blind
        if 1 < standing.fewest_changes < np.inf:  # forests keep pockets around their training rows
            yield self.anchors.better_than(standing.best_merit, NEAR_EXAMPLES * self.effort)
        for position in standing.leaders[:BOLD_LEADERS] if blind else ():
            yield bolder(self.board, position, BOLD_ROWS * self.effort)
        if not standing.satisfied and (blind or not len(standing.leaders)):
            yield self.anchors.take(min(2**standing.round, MOST_BORROWED) * self.effort)

    def split(self) -> Proposals:
        """Values between two rows that lie on either side of a narrow range."""
        goal, standing = self.problem.goal, self.standing
        if (
            isinstance(goal, RangeGoal)
            and goal.two_sided
            and standing.round > 1
            and not standing.satisfied
        ):
            yield across_the_target(self.board, SPLIT_SETS * self.effort)

    def polish(self) -> Proposals:
        """The leaders, with their numbers pulled back towards the query."""
        board, standing = self.board, self.standing
        if standing.overdue > POLISH_OVERTIME:
            return
        for place, position in enumerate(
            standing.leaders[: 1 if standing.overdue else None].tolist()
        ):
            worthwhile = board.size[position] <= standing.fewest_changes + 1 or board.is_checked(
                position
            )
            if worthwhile and position not in self._polished:
                self._polished.add(position)
                yield pulled_back(
                    board, position, (OTHER_RUNGS if place else BEST_RUNGS) * self.effort
                )

    def check(self) -> Proposals:
        """The leaders without their changes, to show that each is needed or to shed it.

        The best row is checked however long that takes.
        """
        board = self.board
        for position in self._being_checked:
            self._learn_usefulness(position)
        leaders = self.standing.leaders[: 1 if self.standing.overdue > CHECK_OVERTIME else None]
        self._being_checked = [i for i in leaders.tolist() if not board.is_checked(i)]
        for position in self._being_checked:
            if board.size[position] > 1:
                yield board.undone(position)
            if board.size[position] > LONG_ROW:
                yield fewer_changes(board, position, self._usefulness)

    def _learn_usefulness(self, position: int) -> None:
        """How much a long row lost without each of its changes."""
        board = self.board
        if board.size[position] > LONG_ROW:
            changes = np.flatnonzero(self.problem.space.changed(board.rows[position]))
            without = np.array(board.without_each(position))
            loss = board.margins[position].min() - board.margins[without].min(axis=1)
            loss = np.where(board.good[without], loss, np.abs(loss) + np.abs(loss).max() + 1e-12)
            self._usefulness[changes[without >= 0]] = loss[without >= 0]

    def _admitted(self, parts: list[np.ndarray]) -> np.ndarray:
        space = self.problem.space
        rows = np.concatenate([self.board.rows[:0], *parts])
        if space.has_rules:
            rows = space.mend(rows)
            rows = rows if self.board.must_mend else rows[space.allows(rows)]
        return self.board.fresh(rows)
