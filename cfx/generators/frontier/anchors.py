"""Proposals for when scores give no signal: values of real rows, and bolder answers."""

from functools import cached_property

import numpy as np

from cfx.generators.frontier.board import NONE, Board
from cfx.generators.frontier.keeping import nearest
from cfx.problem.training import Training
from cfx.table.distance import as_rows
from cfx.table.grid import usual_values

EXAMPLE_CELLS = 60_000
MOST_ANCHORS, ANCHORS_AHEAD = 400, 8
BLENDS = np.array([1, 0.75, 0.5, 0.25])[:, None, None]  # shares of an anchor's values


class Anchors:
    """Real rows that get the target, rounded: the nearest of those that the committee believes."""

    def __init__(self, board: Board) -> None:
        self.board, self.problem, self._taken = board, board.problem, 0
        self._order = NONE

    def take(self, count: int) -> np.ndarray:
        """The next anchors inside the constraints, each with blends of it and the query."""
        problem, (rows, _) = self.problem, self._examples
        if self._taken >= min(MOST_ANCHORS, len(rows)):
            return rows[:0]
        anchors = self.closest(min(self._taken + count, MOST_ANCHORS))[self._taken :]
        self._taken += count
        if (wait := problem.space.schema.wait) is not None:  # no real row shows what waiting does
            anchors[:, wait] = problem.space.high[wait]
        borrowed = problem.rng.random((len(BLENDS), *anchors.shape)) < BLENDS
        blends = np.where(borrowed, anchors, problem.x).reshape(-1, len(problem.x))
        return problem.space.project(blends, problem.rng)

    def closest(self, count: int) -> np.ndarray:
        rows, frailties = self._examples
        if len(self._order) < min(count, len(rows)):  # a search that needs some will want more
            self._order = nearest(
                self.board.sheet, as_rows(rows.T), frailties, ANCHORS_AHEAD * count
            )
        return rows[self._order[:count]]

    @cached_property
    def _examples(self) -> tuple[np.ndarray, np.ndarray]:
        training, goal, opinion = self.problem.training, self.problem.goal, self.board.opinion

        def sample() -> tuple[np.ndarray, np.ndarray]:
            examples = training.examples(goal)
            examples = examples[:: len(examples) * len(training.schema) // EXAMPLE_CELLS + 1]
            rows = training.shared("round rows", lambda: _at_round_values(training))[examples]
            if not opinion or not len(rows):
                return np.asfortranarray(rows), np.zeros(len(rows))
            real = training.table.iloc[examples]
            outcome = goal.judge(training.outputs()[examples])
            if opinion.panel:
                ratings = opinion.panel.rate(rows, lambda boxes: [its.ask(real) for its in boxes])
                outcome = outcome._replace(ratings=ratings)
            return np.asfortranarray(rows), -self.board.strict_margins(outcome).min(axis=1).clip(
                max=0
            )

        return training.for_goal(goal, ("anchors", self.board.standard), sample)


def _at_round_values(training: Training) -> np.ndarray:
    """So that no answer states a real person's exact figure."""
    features = zip(training.schema.features, training.rows.T, strict=True)
    return np.column_stack([its if f.levels else usual_values(f, its) for f, its in features])


def bolder(board: Board, position: int, count: int) -> np.ndarray:
    """Some of the row's changes undone, and the other numbers pushed on to their limits."""
    problem, row = board.problem, board.sheet.rows[position]
    space = problem.space
    changes = np.flatnonzero(space.changed(row))
    if len(changes) < 2:
        return board.sheet.rows[:0]
    pushed = row.copy()
    for j in changes[~space.schema.categorical[changes]]:
        pushed[j] = space.values[j][-1 if row[j] > space.x[j] else 0]
    places = problem.rng.random((count, len(changes))).argsort(axis=1)
    kept = places < problem.rng.integers(1, len(changes), (count, 1))
    rows = np.tile(space.x, (count, 1))
    rows[:, changes] = np.where(kept, pushed[changes], space.x[changes])
    return rows
