"""Single-feature changes: scanned coarsely first, then finely wherever an answer may hide."""

import numpy as np

from cfx.generators.base import places_within
from cfx.generators.frontier.board import Board
from cfx.problem.problem import Problem
from cfx.table.distance import merit_of, ranking_term

MOST_LEVELS = 64
FEWEST_POINTS, MOST_POINTS = 6, 64  # of one number, in the coarse scan
CROWDING = 0.6  # the power that draws those points towards the query's value
CURVE_LENGTH = 1.3  # about how long both sides of that curve are together
CELLS_APART = 1000  # keeps the cells of two features from meeting
REPEATS_TO_HALVE = 4  # a feature's fifth best move counts half, so that others get a turn


class Moves:
    """Flat arrays over every value of every feature, ascending within a feature."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        space, schema = problem.space, problem.space.schema
        counts = np.array([len(values) for values in space.values])
        self.feature = np.repeat(np.arange(len(counts)), counts)
        self.value = np.concatenate(space.values)
        self.numeric = ~schema.categorical[self.feature]
        self._offset = self.value - schema.filled(space.x)[self.feature]
        measurable = self.numeric & ~np.isnan(space.x[self.feature])
        self.term = np.where(
            measurable, ranking_term(np.abs(self._offset) / schema.span[self.feature]), 1
        )
        self.weight = problem.weights[self.feature]
        self.merit = merit_of(self.term * self.weight, self.weight)
        self._count = counts[self.feature]
        self._place = np.arange(len(self.value)) - (np.cumsum(counts) - counts)[self.feature]
        self.position = np.full(len(self.value), -1)  # on the board, once scored
        self._asked = np.zeros(len(self.value), bool)
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def coarse(self, rows: int) -> np.ndarray:
        """Every level, both ends of each range, and values that crowd towards the query's."""
        numeric = np.unique(self.feature[self.numeric])
        points = int(np.clip(rows / max(len(numeric), 1), FEWEST_POINTS, MOST_POINTS))
        below = np.bincount(self.feature, self._offset < 0)[self.feature]
        steps = self._place - below + 0.5
        curved = np.sign(steps) * np.abs(steps / self._count) ** CROWDING
        cells = np.floor(curved * points / CURVE_LENGTH) + self.feature * CELLS_APART
        picked = np.diff(cells, prepend=-np.inf, append=np.inf) != 0
        picked = np.where(steps < 0, picked[:-1], picked[1:])
        most = np.where(self.numeric, points, MOST_LEVELS)
        spread = self._place % -(-self._count // MOST_LEVELS) == 0
        return self._ask(
            np.flatnonzero(np.where(self.numeric, picked, spread) | (self._count <= most))
        )

    def fine(self, board: Board, bar: float, best: float, rows: int) -> np.ndarray:
        """Unscored values, likeliest first: any that would beat `best`, and likely ones `bar`."""
        scored = np.flatnonzero(self.position >= 0)
        beaten = np.full(len(self.problem.x), bar)
        winners = scored[board.good[self.position[scored]]]
        np.maximum.at(beaten, self.feature[winners], self.merit[winners])
        open_ = np.flatnonzero(~self._asked & (self.merit > beaten[self.feature]))
        if not len(open_) or not len(scored):
            return self._ask(open_[:0])
        doubt = self._doubt(board, scored)[np.searchsorted(scored, open_)]
        worthwhile = (doubt <= 1) | (self.merit[open_] > best)
        open_, doubt = open_[worthwhile], doubt[worthwhile]
        if len(open_) > rows:
            likeliest = doubt <= np.partition(doubt, rows)[rows]
            open_, doubt = open_[likeliest], doubt[likeliest]
        return self._ask(open_[np.lexsort((-self.merit[open_], doubt))[:rows]])

    def _doubt(self, board: Board, scored: np.ndarray) -> np.ndarray:
        """For each gap between scored values, its shortfall in units of the feature's jumps."""
        margins, feature = board.margins[self.position[scored]], self.feature[scored]
        hopeful = board.shortfall(np.maximum(margins[:-1], margins[1:]))
        # A jagged response can peak between two scored values.
        jumps = np.abs(np.diff(margins, axis=0)).max(axis=1) * (np.diff(feature) == 0)
        jagged = np.full(len(self.problem.x), 1e-100)
        np.maximum.at(jagged, feature[1:], jumps)
        return np.pad(hopeful / jagged[feature[1:]], 1, constant_values=np.inf)

    def _ask(self, moves: np.ndarray) -> np.ndarray:
        rows = np.tile(self.problem.x, (len(moves), 1))
        rows[np.arange(len(moves)), self.feature[moves]] = self.value[moves]
        rows = self.problem.space.mend(rows)
        self._asked[moves] = True
        self._waiting.append((moves, rows))
        return rows

    def update(self, board: Board) -> None:
        for moves, rows in self._waiting:
            self.position[moves] = board.find(rows)
        self._waiting.clear()

    def useful(self, board: Board, most: int) -> np.ndarray:
        """Scored moves that fall short alone: the strongest and the thriftiest of each feature."""
        moves = np.flatnonzero(self.position >= 0)
        moves = moves[~board.good[self.position[moves]]]
        if len(moves) <= most:
            return moves
        shortfall = board.shortfall(board.margins[self.position[moves]])
        order = np.lexsort((self.term[moves], shortfall))
        places = places_within(self.feature[moves[order]])
        gain = board.shortfall(board.margins[0]) - shortfall[order]
        return moves[
            order[np.argsort(-gain / (1 + places / REPEATS_TO_HALVE), kind="stable")[:most]]
        ]
