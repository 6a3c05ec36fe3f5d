"""NICE (Brughmans, Leyman and Martens): greedy steps towards the nearest unlike neighbour.

Our implementation. The paper gives one answer; for k we walk towards the next neighbours too.
"""

from dataclasses import dataclass, replace

import numpy as np

from cfx.errors import check_choice, check_counts
from cfx.generators.base import Generator, pick_varied
from cfx.generators.nearest import unlike_neighbours
from cfx.problem.problem import Problem, Search
from cfx.problem.training import Training
from cfx.table.distance import differs


@dataclass(frozen=True, kw_only=True)
class NICE(Generator):
    """A baseline: copies values, one at a time, from the nearest row that gets the target."""

    reward: str = "sparsity"
    neighbours: int = 10  # walks when k is None or costs are set

    needs_rounding = False

    def __post_init__(self) -> None:
        check_choice("reward", self.reward, ("sparsity", "proximity"))
        check_counts(self, "neighbours")

    def prepare(self, training: Training) -> None:
        training.outputs()

    def search(self, problem: Problem) -> Search:
        count = problem.k or self.neighbours
        if problem.space.limits.has_costs:
            count = max(count, self.neighbours)
        finder = replace(problem, k=count)
        try:
            yield from unlike_neighbours(finder, count)
        finally:
            problem.obstacle = finder.obstacle
            problem.answer(finder.answers)
        goals, ends = finder.answers, finder.answers.copy()
        walking = np.arange(len(goals))
        current = np.tile(problem.x, (len(goals), 1))
        progress = np.repeat((yield problem.x[None]).progress, len(goals))
        while len(walking):
            walk, feature = np.nonzero(differs(goals[walking], current[walking]))
            walk = walking[walk]
            steps = current[walk]
            steps[np.arange(len(steps)), feature] = goals[walk, feature]
            outcome = yield steps
            reward = self._reward(problem, outcome.progress - progress[walk], steps, feature)
            allowed = problem.space.allows(steps)
            arrived = []
            for w in np.unique(walk):
                options = np.flatnonzero((walk == w) & (allowed | ~allowed[walk == w].any()))
                best = options[reward[options].argmax()]
                current[w], progress[w] = steps[best], outcome.progress[best]
                if outcome.met[best] and allowed[best]:
                    ends[w] = steps[best]
                    arrived.append(w)
            walking = np.setdiff1d(walk, arrived)
            problem.answer(pick_varied(problem, ends))

    def _reward(
        self, problem: Problem, gain: np.ndarray, steps: np.ndarray, feature: np.ndarray
    ) -> np.ndarray:
        price = problem.weights[feature]
        if self.reward == "proximity":
            price = price * problem.terms(steps)[np.arange(len(steps)), feature]
        return gain / price
