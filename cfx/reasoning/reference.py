"""The training rows that a declined row is compared with."""

import numpy as np

from cfx.problem.target import Goal, RangeGoal
from cfx.problem.training import Training

REFERENCES = ("near_pass", "all")
NEAR_SHARE, FEWEST_NEAR, MOST_NEAR = 0.1, 30, 200  # of the rows that pass


def reference_rows(training: Training, goal: Goal, reference: str) -> np.ndarray:
    """Their positions. If no row passes, those that come nearest stand for the near passes."""
    scored = np.flatnonzero(training.scored())
    if reference == "all":
        return scored
    outcome = goal.judge(training.outputs()[scored])
    if not outcome.met.any():
        return np.sort(scored[np.argsort(-outcome.progress, kind="stable")[:FEWEST_NEAR]])
    # A range has two ends, and only the one that the row fell short of counts.
    past_the_line = (
        goal.heading[1] * outcome.predictions if isinstance(goal, RangeGoal) else outcome.progress
    )[outcome.met]
    count = int(np.clip(round(NEAR_SHARE * len(past_the_line)), FEWEST_NEAR, MOST_NEAR))
    shuffled = np.random.default_rng(0).permutation(len(past_the_line))  # so that ties are fair
    nearest = shuffled[np.argsort(past_the_line[shuffled], kind="stable")[:count]]
    return np.sort(scored[outcome.met][nearest])
