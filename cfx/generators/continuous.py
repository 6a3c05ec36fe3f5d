"""What the methods share that move numbers smoothly, and leave categories as they are."""

import numpy as np

from cfx.problem.problem import Problem

NO_NUMBERS = "the method moves only numbers, and none may move"
MOMENTUM, MEMORY = 0.9, 0.999  # Adam's usual decay rates


class Moves:
    """A query's movable numbers, as moves from its values in some unit."""

    def __init__(self, problem: Problem, units: np.ndarray) -> None:
        space = problem.space
        self._problem, self.numbers = problem, space.numbers
        self.origin, self.units = space.x[self.numbers], units[self.numbers]
        self.low = np.minimum(space.low[self.numbers] - self.origin, 0) / self.units
        self.high = np.maximum(space.high[self.numbers] - self.origin, 0) / self.units
        self.costs = space.limits.costs[self.numbers]

    def rows(self, moves: np.ndarray) -> np.ndarray:
        rows = np.tile(self._problem.x, (len(moves), 1))
        rows[:, self.numbers] += moves * self.units
        return rows

    def allowed_rows(self, moves: np.ndarray) -> np.ndarray:
        """Inside the constraints. Whole numbers are rounded onward, which keeps a row valid."""
        space, rows = self._problem.space, self.rows(moves)
        onward = np.where(rows > space.x, np.ceil(rows), np.floor(rows))
        rows = np.where(space.schema.whole & space.changed(rows), onward, rows)
        return space.project(rows, self._problem.rng)


class Adam:
    """Adam (Kingma and Ba) for a smooth loss plus an L1 penalty, which is applied by shrinking.

    Following the penalty's own gradient would leave every number trembling beside its start.
    """

    def __init__(self, space: Moves) -> None:
        self._space, self._steps = space, 0
        self._mean = self._square = np.zeros(1)

    def step(
        self, moves: np.ndarray, gradients: np.ndarray, penalties: np.ndarray, rate: float
    ) -> np.ndarray:
        self._steps += 1
        self._mean = MOMENTUM * self._mean + (1 - MOMENTUM) * gradients
        self._square = MEMORY * self._square + (1 - MEMORY) * (gradients**2 + penalties**2)
        sizes = rate / np.sqrt(self._square / (1 - MEMORY**self._steps))
        moves = moves - sizes * self._mean / (1 - MOMENTUM**self._steps)
        shrunk = np.sign(moves) * np.maximum(np.abs(moves) - sizes * penalties, 0)
        return shrunk.clip(self._space.low, self._space.high)
