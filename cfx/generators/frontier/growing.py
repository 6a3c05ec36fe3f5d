"""Proposals that add changes: a beam over rows that fall short, greedy chains, and real rows."""

from functools import cached_property

import numpy as np

from cfx.generators.base import places_within
from cfx.generators.frontier.board import OUTLIER, Board
from cfx.generators.frontier.moves import Moves
from cfx.problem.target import ClassGoal
from cfx.table.distance import merit_of

USEFUL_MOVES = 300
ROWS_PER_SET = 6
LONGEST_CHAIN = 24
EXAMPLE_CELLS = 60_000
MOST_ANCHORS = 400
SHORTLIST = 20  # times the rows wanted, before they are spread over sets of features
PARENTS_PER_SET = 2
# Shares of the way to the target.
WORTH_OVERSHOOTING = 0.3  # predictions are rough, so going this far past the line still counts
LEAST_PROGRESS = 0.02  # a row that has come less far has no rate to go by, and ranks last
LAST_RANKS = 1e3
TIE_BREAK = 1e-6
OUTLIER_HANDICAP = 2
MOST_SHUNNED = 0.3  # the share of features that the last chain leaves alone
POCKET_CHANGES = 3
BLENDS = (1, 0.75, 0.5, 0.25)  # shares of an anchor's values
ANCHORS_RATED = 5 * MOST_ANCHORS


class Beam:
    """Predicts a longer row's margins as its parent's plus the gain of the added move."""

    def __init__(self, board: Board, moves: Moves) -> None:
        self.board, self.moves, self.problem = board, moves, board.problem
        self._grown = np.zeros(0, bool)

    def extend(self, bar: float, width: int, rows: int) -> np.ndarray:
        board, moves = self.board, self.moves
        useful = moves.useful(board, USEFUL_MOVES)
        parents = self._parents(bar, width)
        if not len(useful) or not len(parents):
            return board.rows[:0]
        terms = self.problem.terms(board.rows[parents])
        weights, feature = self.problem.weights, moves.feature[useful]
        distance = (terms @ weights)[:, None] + (moves.term * moves.weight)[useful]
        changed = ((terms > 0) @ weights)[:, None] + moves.weight[useful]
        parent, move = np.nonzero((terms[:, feature] == 0) & (merit_of(distance, changed) > bar))
        gains = board.margins[moves.position[useful]] - board.margins[0]
        outlook = self._outlook(
            (distance + changed)[parent, move], board.margins[parents[parent]] + gains[move]
        )
        order = np.argsort(outlook, kind="stable")[: SHORTLIST * rows]
        places = places_within(
            board.sets[parents[parent[order]]] + board.marks[feature[move[order]]]
        )
        order = order[np.argsort(places // ROWS_PER_SET, kind="stable")[:rows]]
        children = board.rows[parents[parent[order]]]
        children[np.arange(len(order)), feature[move[order]]] = moves.value[useful[move[order]]]
        return children

    def _outlook(self, cost: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """The cost at which a row would arrive, if it went on at its rate so far."""
        needed = self.board.shortfall(self.board.margins[0]) + 1e-300
        done = 1 - self.board.shortfall(margins) / needed
        spare = np.clip(margins.min(axis=-1) / needed, 0, WORTH_OVERSHOOTING)
        luck = 1 + TIE_BREAK * self.problem.rng.random(len(cost))
        return (
            np.where(
                done > LEAST_PROGRESS,
                cost / np.maximum(done + spare, LEAST_PROGRESS),
                LAST_RANKS - done + cost,
            )
            * luck
        )

    def _parents(self, bar: float, width: int) -> np.ndarray:
        board, space = self.board, self.problem.space
        self._grown = np.pad(self._grown, (0, len(board.rows) - len(self._grown)))
        room = board.merit * (1 - self.problem.weights[space.movable].min()) > bar
        room &= (board.size > 0) & (board.size < min(space.max_changes, len(space.movable)))
        open_ = np.flatnonzero(room & ~board.good & ~self._grown)
        outlook = self._outlook(board.cost[open_], np.minimum(board.margins[open_], 0))
        outlook *= np.where(board.density[open_] == OUTLIER, OUTLIER_HANDICAP, 1)
        open_ = open_[np.argsort(outlook, kind="stable")]
        parents = open_[
            np.argsort(places_within(board.sets[open_]) // PARENTS_PER_SET, kind="stable")[:width]
        ]
        self._grown[parents] = True
        return parents

    def chains(self, count: int, length: float) -> np.ndarray:
        """Greedy runs of moves up to and past the predicted line, so deep answers come early."""
        board, moves, space = self.board, self.moves, self.problem.space
        useful = moves.useful(board, USEFUL_MOVES)
        if not len(useful):
            return board.rows[:0]
        gains = board.margins[moves.position[useful]] - board.margins[0]
        price, feature = ((1 + moves.term) * moves.weight)[useful], moves.feature[useful]
        rows, margins = np.tile(space.x, (count, 1)), np.tile(board.margins[0], (count, 1))
        # Each chain aims further past the line, and all but the first shun some features.
        margins -= np.linspace(0, 1, count)[:, None] * np.maximum(-board.margins[0], 0)
        free = (
            self.problem.rng.random((count, len(space.x)))
            > np.linspace(0, MOST_SHUNNED, count)[:, None]
        )
        chains = []
        for _ in range(int(min(space.max_changes, length, LONGEST_CHAIN))):
            left = board.shortfall(margins)[:, None] - board.shortfall(margins[:, None] + gains)
            worth = np.where(free[:, feature], left / price, 0)
            going = np.flatnonzero(worth.max(axis=1) > 0)
            if not len(going):
                break
            best = worth[going].argmax(axis=1)
            rows[going, feature[best]], free[going, feature[best]] = (
                moves.value[useful[best]],
                False,
            )
            margins[going] += gains[best]
            chains.append(rows[going])
        return np.concatenate([board.rows[:0], *chains])


class Anchors:
    """Real rows that get the target, nearest first: the signal when scores give none."""

    def __init__(self, board: Board) -> None:
        self.problem, self._committee = board.problem, board.committee
        self._taken = 0

    def better_than(self, merit: float, count: int) -> np.ndarray:
        rows = self.problem.space.project(self._rows[:count], self.problem.rng)
        changes = self.problem.space.changed(rows).sum(axis=1)
        return rows[(changes <= POCKET_CHANGES) & (self.problem.merit(rows) > merit)]

    def take(self, count: int) -> np.ndarray:
        """The next anchors inside the constraints, each with blends of it and the query."""
        problem = self.problem
        anchors = self._rows[self._taken : self._taken + count]
        self._taken += count
        shares = np.repeat(BLENDS, len(anchors))[:, None]
        anchors = np.tile(anchors, (len(BLENDS), 1))
        blends = np.where(problem.rng.random(anchors.shape) < shares, anchors, problem.x)
        return problem.space.project(blends, problem.rng)

    @cached_property
    def _rows(self) -> np.ndarray:
        problem = self.problem
        training, goal = problem.training, problem.goal

        def sample() -> tuple[np.ndarray, np.ndarray]:
            examples = training.examples(goal)
            examples = examples[:: len(examples) * len(problem.x) // EXAMPLE_CELLS + 1]
            return training.rows[examples], goal.judge(training.outputs()[examples]).margins

        shared = isinstance(goal, ClassGoal)
        rows, margins = training.shared(("anchors", goal), sample) if shared else sample()
        order = np.argsort(problem.terms(rows) @ problem.weights, kind="stable")
        if self._committee and len(rows):
            order = order[:ANCHORS_RATED]
            frail = self._committee(rows[order], margins[order]).min(axis=1).clip(max=0)
            order = order[np.argsort(-frail, kind="stable")]
        return rows[order[:MOST_ANCHORS]]
