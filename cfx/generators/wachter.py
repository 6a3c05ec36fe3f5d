"""Wachter, Mittelstadt and Russell (2017): gradient descent on a penalised distance.

Our implementation. It minimises λ·(f − aim)² + Σ |move| / MAD, and raises λ until a row is valid.
"""

from dataclasses import dataclass

import numpy as np

from cfx.errors import check_counts, check_number
from cfx.generators.base import Generator, pick_varied
from cfx.generators.continuous import NO_NUMBERS, Adam, Moves
from cfx.problem.gradients import margin_unit
from cfx.problem.problem import Problem, Search
from cfx.problem.target import RangeGoal
from cfx.problem.training import Training

STARTS_WITHOUT_K = 10


@dataclass(frozen=True, kw_only=True)
class Wachter(Generator):
    """A baseline: gradient descent on the miss of the target plus the distance moved.

    It moves numbers only, and needs a model with gradients. Further answers start at random.
    """

    aim: float = 0.05  # past the target, in log-odds or standard deviations of the outcome
    rate: float = 0.1  # Adam's, in MADs
    steps: int = 50  # for each λ
    doublings: int = 30  # of λ, at most

    def __post_init__(self) -> None:
        check_counts(self, "steps", "doublings")
        for name in ("aim", "rate"):
            check_number(name, getattr(self, name), 0, above=True)

    def prepare(self, training: Training) -> None:
        training.deviations()

    def search(self, problem: Problem) -> Search:
        space, unit = Moves(problem, problem.training.deviations()), margin_unit(problem.training)
        if not len(space.numbers):
            problem.obstacle = NO_NUMBERS
            return
        count, found = problem.k or STARTS_WITHOUT_K, problem.answers
        moves = problem.rng.normal(size=(count, len(space.numbers))).clip(space.low, space.high)
        moves[0] = 0
        goal, aims, weights = problem.goal, np.full(count, self.aim), None
        deepest = (goal.high - goal.low) / unit / 2 if isinstance(goal, RangeGoal) else np.inf
        for _ in range(self.doublings):
            adam, aims = Adam(space), np.minimum(aims, deepest)
            for _ in range(self.steps):
                margins, slopes = yield from problem.gradients(space.rows(moves))
                pulls = (
                    2
                    * (margins / unit - aims)[:, None]
                    * slopes[:, space.numbers]
                    * space.units
                    / unit
                )
                if weights is None:  # the least λ at which a number moves
                    weights = 1 / np.abs(pulls / space.costs).max(axis=1, keepdims=True).clip(1e-9)
                moves = adam.step(moves, weights * pulls, space.costs, self.rate)
            rows = space.allowed_rows(moves)
            met = (yield rows).met
            found = np.concatenate([found, rows[met]])
            problem.answer(pick_varied(problem, found))
            if met.all():
                return
            aims = np.where(margins > 0, 2 * aims, aims)[~met]  # the constraints undid those
            assert weights is not None
            moves, weights = moves[~met], 2 * weights[~met]
