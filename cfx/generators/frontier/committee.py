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
# What robustness 1 asks for; lower settings ask for their share of it.
TOP_QUANTILE = 0.85  # each member rates an answer above this share of the class's rows…
TOP_RATING = 2.2  # …or at these log-odds, about 90%, whichever is less
TOP_LEAD = 1.5  # the model's own log-odds for the class, about 82%
TOP_INSET = 0.25  # of a range's width, kept clear at each end
TOP_SHARE_OF_WAY = 0.75  # of the way to a range, as each member sees it

# Rows and their margins on the model in, the stricter margins out.
Margins = Callable[[np.ndarray, np.ndarray], np.ndarray]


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
            members = [
                LogisticRegression(C=0.1, max_iter=1000),
                GradientBoostingClassifier(**trees),
            ]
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
    """How far rows are above what the model and each member must say; None at robustness 0."""
    goal, training = problem.goal, problem.training
    if not robustness:
        return None
    if isinstance(goal, RangeGoal):
        return _range_margins(training, goal, problem.x, robustness)
    committee = committee_for(training, goal.position)
    if committee.class_ratings is None:
        return None
    bar = np.quantile(committee.class_ratings, TOP_QUANTILE * robustness, axis=0)
    bar = np.minimum(bar, TOP_RATING * robustness)
    lead = robustness * training.shared(("usual lead", goal), lambda: _usual_lead(training, goal))
    return lambda rows, margins: np.hstack([margins - lead, committee.rate(rows) - bar])


def _usual_lead(training: Training, goal: ClassGoal) -> float:
    """The model's median lead on the class's rows, capped because it has seen them."""
    leads = goal.judge(training.outputs()).progress[training.examples(goal)]
    return float(np.clip(np.median(leads), 0, TOP_LEAD)) if len(leads) else 0.0


def _range_margins(
    training: Training, goal: RangeGoal, x: np.ndarray, robustness: float
) -> Margins:
    """The model must land clear of the bounds, and each member see the outcome move that way."""
    committee = committee_for(training, None)
    way = np.clip(goal.start, goal.low, goal.high) - goal.start
    inset = robustness * TOP_INSET * min(goal.high - goal.low, training.truth().std())
    needed = committee.rate(x[None]) + robustness * TOP_SHARE_OF_WAY * way
    return lambda rows, margins: np.hstack(
        [margins - inset, np.sign(way) * (committee.rate(rows) - needed)]
    )
