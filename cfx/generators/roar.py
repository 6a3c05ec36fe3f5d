"""ROAR (Upadhyay, Joshi and Lakkaraju, 2021): recourse that survives a shift of the weights.

Our implementation. It minimises the cross-entropy of the worst linear model whose weights and
intercept lie within δ of a local linear fit, plus λ times the L1 distance.
"""

from collections import abc
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cfx.errors import check_counts, check_flag, check_number
from cfx.generators.base import Generator
from cfx.generators.continuous import NO_NUMBERS, Adam, Moves
from cfx.problem.gradients import margins_in
from cfx.problem.problem import Problem, Search
from cfx.problem.target import Outcome
from cfx.problem.training import Training

KERNEL_WIDTH = 0.75  # LIME's, times the root of the number of features
LOWER_WEIGHTS = 2.0 ** -np.arange(8)  # factors of λ, tried in turn until a row is valid
FIRST_RATE, LAST_RATE = 0.3, 0.003  # Adam's


@dataclass(frozen=True, kw_only=True)
class ROAR(Generator):
    """A baseline: one answer that survives a shift of a local linear fit's weights.

    It needs a classifier, and moves numbers only.
    """

    delta: float = 0.1  # the most that each weight may shift
    cost_weight: float = 0.1  # λ
    standardise: bool = True  # if not, δ and the distance are in the table's own units
    samples: int = 2_000  # for the local fit, which recovers a linear model exactly
    steps: int = 400

    def __post_init__(self) -> None:
        check_number("delta", self.delta, 0)
        check_number("cost_weight", self.cost_weight, 0, above=True)
        check_flag("standardise", self.standardise)
        check_counts(self, "samples", "steps")

    def objection(self, problem: Problem) -> str:
        return "ROAR explains classifiers only." if problem.training.regression else ""

    def search(self, problem: Problem) -> Search:
        schema = problem.space.schema
        means, spreads = problem.training.shared("moments", lambda: _moments(problem.training))
        if not self.standardise:
            means, spreads = np.zeros(len(schema)), np.ones(len(schema))
        space = Moves(problem, spreads)
        if not len(space.numbers):
            problem.obstacle = NO_NUMBERS
            return
        own, slopes = yield from self._local_fit(problem, space)
        inputs = np.where(schema.categorical, 1, np.nan_to_num((problem.x - means) / spreads))
        start, others = inputs[space.numbers], 1 + np.abs(np.delete(inputs, space.numbers)).sum()
        moves, adam = np.zeros((len(LOWER_WEIGHTS), len(start))), Adam(space)
        penalties = self.cost_weight * np.outer(LOWER_WEIGHTS, space.costs)
        for rate in np.geomspace(FIRST_RATE, LAST_RATE, self.steps):
            worst = own + moves @ slopes - self.delta * (np.abs(start + moves).sum(axis=1) + others)
            pulls = -expit(-worst)[:, None] * (slopes - self.delta * np.sign(start + moves))
            moves = adam.step(moves, pulls, penalties, rate)
        rows = space.allowed_rows(moves)
        problem.answer(rows[(yield rows).met][:1])

    def _local_fit(
        self, problem: Problem, space: Moves
    ) -> abc.Generator[np.ndarray, Outcome, tuple[float, np.ndarray]]:
        """The log-odds at the query and their slopes, by weighted least squares as in LIME."""
        draws = problem.rng.normal(size=(self.samples, len(space.numbers)))
        rows = problem.space.project(space.rows(draws), problem.rng)
        moves = (rows[:, space.numbers] - space.origin) / space.units
        margins = margins_in((yield rows), problem.goal)
        roots = np.exp(-(moves**2).mean(axis=1) / (4 * KERNEL_WIDTH**2))
        design = np.column_stack([np.ones(len(rows)), moves])
        fit = np.linalg.lstsq(design * roots[:, None], margins * roots)[0]
        return fit[0], fit[1:]


def _moments(training: Training) -> tuple[np.ndarray, np.ndarray]:
    rows = training.schema.filled(training.rows)
    spreads = rows.std(axis=0)
    return rows.mean(axis=0), np.where(spreads > 0, spreads, training.schema.span)
