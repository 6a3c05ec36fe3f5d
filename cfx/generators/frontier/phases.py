"""The rounds of a Frontier search. In each, every phase that is due proposes rows."""

from collections.abc import Callable

import numpy as np

from cfx.generators.frontier import growing, moves, shrinking
from cfx.generators.frontier.anchors import Anchors, bolder
from cfx.generators.frontier.board import NONE, Board
from cfx.generators.frontier.descending import Descent
from cfx.generators.frontier.splitting import across_the_target
from cfx.generators.frontier.standing import Standing
from cfx.problem.problem import Search
from cfx.problem.target import RangeGoal

# Rows or sets a round, at effort 1.
COARSE_ROWS, FINE_ROWS, BEAM_ROWS, BOLD_ROWS = 120, 100, 100, 24
BEAM_WIDTH, CHAINS, BOLD_LEADERS, SPLIT_SETS = 16, 6, 5, 3
BEST_RUNGS, OTHER_RUNGS = 32, 8
MOST_BORROWED = 64
DESCENT_LEADERS, DESCENT_ANCHORS, DESCENT_LEVELS = 4, 4, 4
ROUNDS_BEFORE_DOUBT = 5
CHAIN_OVERRUN = 3  # a chain may be this much longer than the best answer
# Rounds past the search's patience in which the best row is still polished, and others checked.
POLISH_OVERTIME, CHECK_OVERTIME = 1, 3

Proposals = list[np.ndarray]


class Phases:
    def __init__(self, board: Board, effort: int, is_futile: Callable[[], bool]) -> None:
        """`is_futile` is asked once some rounds have met the target with no row at all."""
        self.board, self.effort, self._is_futile = board, effort, is_futile
        self.standing, self.anchors = Standing(board, effort), Anchors(board)
        self._being_checked = NONE

    def rounds(self, seeds: np.ndarray) -> Search:
        """It opens with the query, a coarse spread of single changes, and any `seeds`."""
        board = self.board
        board.admit_query()
        singles, asked = moves.coarse(board.sheet, COARSE_ROWS * self.effort)
        yield from self._until_settled(board.admit([singles, seeds], asked, singles[:0]))
        if board.problem.space.limits.objective.ignores_count and not board.blind:
            yield from self.descend()

    def descend(self) -> Search:
        """Numbers moved along the model's slopes: from the query, leaders, real rows and levels."""
        board, descent = self.board, Descent(self.board)
        if not len(descent.numbers):
            return
        own = board.sheet.rows[[0, *self.standing.leaders[: DESCENT_LEADERS * self.effort]]]
        real = np.tile(board.problem.x, (DESCENT_ANCHORS * self.effort, 1))
        anchors = board.problem.space.snap(self.anchors.closest(len(real)))[:, descent.numbers]
        real[: len(anchors), descent.numbers] = anchors
        levels = descent.thrifty_levels(DESCENT_LEVELS * self.effort, self.standing.best_merit)
        starts = np.concatenate([own, real[: len(anchors)], levels])
        rows = yield from descent.answers_from(starts)
        self.standing = Standing(board, self.effort)
        yield from self._until_settled(board.admit([rows], NONE, rows[:0]))

    def _until_settled(self, rows: np.ndarray) -> Search:
        board, standing, overshoots = self.board, self.standing, rows[:0]
        while len(rows) or len(overshoots):
            tried = np.concatenate([rows, overshoots]) if len(overshoots) else rows
            board.add(rows, (yield board.for_scoring(tried)))
            standing.update()
            board.state(standing.leaders)
            if standing.round == ROUNDS_BEFORE_DOUBT and not board.has_met and self._is_futile():
                return
            rows, overshoots = self._next_rows(), board.overshoots(self._being_checked)
        if len(self._being_checked):  # their last checks needed no model
            board.state(board.leaders(standing.followed))

    def _next_rows(self) -> np.ndarray:
        standing, parts, asked = self.standing, Proposals(), NONE
        if not standing.overdue and not standing.hopeless:
            singles, asked = self.scan()
            parts = [singles, *self.grow(), *self.borrow(), *self.split()]
        undone, shorter = self.check()
        parts += [*self.polish(), shorter, *self.board.screen.beside_records()]
        return self.board.admit(parts, asked, undone)

    def scan(self) -> tuple[np.ndarray, np.ndarray]:
        """Single changes, finely, wherever a better one may hide."""
        standing = self.standing
        return moves.fine(
            self.board.sheet, standing.bar, standing.best_merit, FINE_ROWS * self.effort
        )

    def grow(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows that fall short, with one more change; and long greedy runs of changes."""
        sheet, standing, effort = self.board.sheet, self.standing, self.effort
        chains = 0 if standing.satisfied else CHAINS * effort
        length = int(min(standing.fewest_changes + CHAIN_OVERRUN, sheet.most_changes))
        return growing.grown(
            sheet, standing.bar, BEAM_WIDTH * effort, BEAM_ROWS * effort, chains, length
        )

    def borrow(self) -> Proposals:
        """Values of real rows that get the target, and bolder answers where scores say nothing."""
        standing, blind, parts = self.standing, self.board.blind, Proposals()
        for position in standing.leaders[:BOLD_LEADERS] if blind else ():
            parts.append(bolder(self.board, position, BOLD_ROWS * self.effort))
        if not standing.satisfied and (blind or not len(standing.leaders)):
            parts.append(self.anchors.take(min(2**standing.round, MOST_BORROWED) * self.effort))
        return parts

    def split(self) -> Proposals:
        """Values between two rows that lie on either side of a narrow range."""
        goal, standing = self.board.problem.goal, self.standing
        narrow = isinstance(goal, RangeGoal) and goal.two_sided
        if narrow and standing.round > 1 and not standing.satisfied:
            return [across_the_target(self.board, SPLIT_SETS * self.effort)]
        return []

    def polish(self) -> Proposals:
        """The leaders, with their numbers pulled back towards the query."""
        standing, effort = self.standing, self.effort
        if standing.overdue > POLISH_OVERTIME or not len(standing.leaders):
            return []
        leaders = standing.leaders[: 1 if standing.overdue else None]
        longest = standing.fewest_changes + 1.0
        rungs = BEST_RUNGS * effort, OTHER_RUNGS * effort
        return [shrinking.polished(self.board.sheet, leaders, longest, *rungs)]

    def check(self) -> tuple[np.ndarray, np.ndarray]:
        """The leaders without their changes, to show that each is needed or to shed it.

        The best row is checked however long that takes.
        """
        sheet, standing, last_round = self.board.sheet, self.standing, self._being_checked
        leaders = standing.leaders[: 1 if standing.overdue > CHECK_OVERTIME else None]
        self._being_checked = leaders[~sheet.notes["checked"][leaders]]
        return shrinking.shortened(sheet, self._being_checked, last_round)
