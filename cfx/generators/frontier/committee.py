"""Second opinions for robustness: a linear model and shallow boosted trees.

Neither shares a family with the judges of data fidelity.
"""

from collections.abc import Callable

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from cfx.problem.problem import Problem
from cfx.problem.target import ClassGoal, RangeGoal
from cfx.problem.training import Training

FIT_ROWS = 5_000
# At robustness 1, each member must rate an answer above this share of the target class's rows.
TOP_QUANTILE = 0.6

Margins = Callable[[np.ndarray], np.ndarray]


class Committee:
    """Rates rows for one class against the rest, or predicts the outcome if `side` is None."""

    def __init__(self, training: Training, side: int | None) -> None:
        self.training = training
        truth = training.truth() if side is None else training.truth() == side
        order = np.random.default_rng(0).permutation(len(truth))
        if side is not None:  # a rare class keeps its rows in the sample
            rare = order[truth[order]][: FIT_ROWS // 10]
            order = np.concatenate([rare, order[~np.isin(order, rare)]])
        rows, truth = training.rows[order[:FIT_ROWS]], truth[order[:FIT_ROWS]]
        points = training.embed(rows)
        self._mean, self._scale = points.mean(axis=0), np.maximum(points.std(axis=0), 1e-9)
        self._scale[: points.shape[1] - (~training.schema.categorical).sum()] = 0.5
        trees = {"max_depth": 2, "subsample": 0.5, "max_features": 0.3, "random_state": 0}
        if side is None:
            members = [Ridge(), GradientBoostingRegressor(**trees)]
        else:
            members = [LogisticRegression(C=0.1, max_iter=1000), GradientBoostingClassifier(**trees)]
        self._raters = []
        for member in members if len(np.unique(truth)) > 1 else ():
            member.fit((points - self._mean) / self._scale, truth)
            self._raters.append(member.predict if side is None else member.decision_function)
        self.class_ratings = self.rate(rows[truth]) if side is not None and truth.any() else None

    def rate(self, rows: np.ndarray) -> np.ndarray:
        points = (self.training.embed(rows) - self._mean) / self._scale
        return np.array([rate(points) for rate in self._raters]).reshape(-1, len(rows)).T


def committee_for(training: Training, side: int | None) -> Committee:
    return training.shared(("committee", side), lambda: Committee(training, side))


def robust_margins(problem: Problem, robustness: float) -> Margins | None:
    """How far rows are above what each member requires; None if nothing is required."""
    goal = problem.goal
    if not robustness:
        return None
    if isinstance(goal, RangeGoal):
        return _range_margins(problem, goal, robustness)
    assert isinstance(goal, ClassGoal)
    committee = committee_for(problem.training, goal.position)
    if committee.class_ratings is None:
        return None
    bar = np.quantile(committee.class_ratings, TOP_QUANTILE * robustness, axis=0)
    return lambda rows: committee.rate(rows) - bar


def _range_margins(problem: Problem, goal: RangeGoal, robustness: float) -> Margins:
    """Each member must see the outcome move by its share of the way to the range."""
    committee = committee_for(problem.training, None)
    way = np.clip(goal.start, goal.low, goal.high) - goal.start
    start = committee.rate(problem.x[None])
    return lambda rows: np.sign(way) * (committee.rate(rows) - start - robustness * way)
