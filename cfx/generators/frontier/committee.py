"""Second opinions for robustness: a linear model and boosted trees.

Neither shares a family with the judges of data fidelity.
"""

from collections.abc import Mapping

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from cfx.blackbox.adapters import adapter_for
from cfx.blackbox.forms import estimators
from cfx.blackbox.forms.nodes import arrays_of, forest_of, joined
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.ranks import ranked
from cfx.blackbox.forms.scoring import sums_at
from cfx.generators.frontier.opinions import Opinion
from cfx.meaning.codes import amounts_ends
from cfx.problem.others import AskOthers
from cfx.problem.problem import Problem
from cfx.problem.target import ClassGoal, Goal, RangeGoal
from cfx.problem.training import Training

FIT_ROWS = 10_000
LINEAR_C = 0.1
TREES = {
    "max_depth": 5,
    "max_iter": 80,
    "max_features": 0.3,
    "l2_regularization": 5.0,
    "early_stopping": False,
    "random_state": 0,
}
# What robustness 1 asks for; lower settings ask for their share of it.
TOP_QUANTILE = 0.85  # each member rates an answer above this share of the class's rows…
TOP_RATING = 2.2  # …or at these log-odds, about 90%, whichever is less
LINEAR_SLACK = 1.2  # log-odds that the linear member, the worse judge, lets pass near robustness 0
TOP_LEAD = 4.0  # the model's own log-odds for the class, about 98%…
USUAL_SHARE = 0.6  # …or this share of its usual ones, whichever is less…
LEAST_LEAD = 2.0  # …but as many as a search can find in a forest's noise, if it usually has them
TOP_INSET = 0.25  # of a range's width, kept clear at each end
TOP_SHARE_OF_WAY = 0.75  # of the way to a range, as each member sees it


class Committee:
    """Rates rows for one class against the rest, or predicts the outcome if `side` is None."""

    def __init__(
        self, training: Training, side: int | None, fitted: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """`fitted` is that of an earlier committee on the same rows."""
        self.training, codes = training, training.codes()
        self._ends = amounts_ends(codes, len(training.schema)) if codes else None
        truth = training.truth() if side is None else training.truth() == side
        order = np.random.default_rng(0).permutation(len(truth))
        if side is not None:  # a rare class keeps its rows in the sample
            rare = order[truth[order]][: FIT_ROWS // 10]
            order = np.concatenate([rare, order[~np.isin(order, rare)]])
        rows, truth = training.rows[order[:FIT_ROWS]], truth[order[:FIT_ROWS]]
        self.has_learnt, self.fitted = len(np.unique(truth)) > 1, dict(fitted or {})
        if self.has_learnt:
            self.fitted = self.fitted or self._fit(self._points(rows), truth, side is None)
            self._trees = ranked(forest_of(self.fitted), self.fitted["values"])
            self._ratings, self._truth = self.rate(rows), truth

    def _fit(
        self, points: np.ndarray, truth: np.ndarray, regression: bool
    ) -> dict[str, np.ndarray]:
        schema = self.training.schema
        mean, scale = points.mean(axis=0), np.maximum(points.std(axis=0), 1e-9)
        scale[: points.shape[1] - (~schema.categorical[: schema.wait]).sum()] = 0.5
        linear = Ridge() if regression else LogisticRegression(C=LINEAR_C, max_iter=1000)
        slopes = np.ravel(linear.fit((points - mean) / scale, truth).coef_) / scale
        kind = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
        with threadpool_limits(1):
            model = kind(**TREES).fit(points, truth)
        trees = estimators.read(adapter_for(model), [Origin(j) for j in range(points.shape[1])])
        levels = np.append(np.ravel(linear.intercept_) - slopes @ mean, trees.link.offsets)
        forest, values = joined(list(trees.trees))
        return {"slopes": slopes, "levels": levels, "values": values, **arrays_of(forest)}

    def _points(self, rows: np.ndarray) -> np.ndarray:
        """A code of 9999 would flatten the linear member, so it counts as the amounts' end."""
        return self.training.embed(rows.clip(*self._ends) if self._ends else rows)

    def rate(self, rows: np.ndarray, ask: AskOthers | None = None) -> np.ndarray:
        """Each member's log-odds, or prediction."""
        points = self._points(rows)
        ratings = np.column_stack([points @ self.fitted["slopes"], sums_at(self._trees, points)])
        return ratings + self.fitted["levels"]

    def bar(self, sign: int, robustness: float) -> np.ndarray:
        """What each member must rate a row at: for the class, or with a sign of -1 against it."""
        members = sign * self._ratings[self._truth == (sign > 0)]
        return np.minimum(
            np.quantile(members, TOP_QUANTILE * robustness, axis=0),
            TOP_RATING * robustness - np.array([LINEAR_SLACK, 0]) * (1 - robustness),
        )


def committee_for(training: Training, side: int | None) -> Committee:
    return training.shared(("committee", side), lambda: Committee(training, side))


def committees_opinion(problem: Problem, robustness: float) -> Opinion:
    """How far rows are above what the model and each member must say."""
    goal, training = problem.goal, problem.training
    if isinstance(goal, RangeGoal):
        return _of_a_range(training, goal, problem.x, robustness)
    # Of two classes, one's ratings are the other's with the sign turned.
    side, sign = (1, 2 * goal.position - 1) if len(training.classes) == 2 else (goal.position, 1)
    committee, sign = committee_for(training, side), sign * goal.sign
    lead = robustness * training.for_goal(goal, "usual lead", lambda: _usual_lead(training, goal))
    if not committee.has_learnt:
        return Opinion(None, lambda _, margins: _beyond(margins, goal, lead))
    bar = training.shared(("bar", side, sign, robustness), lambda: committee.bar(sign, robustness))
    return Opinion(
        committee,
        lambda ratings, margins: np.hstack([_beyond(margins, goal, lead), sign * ratings - bar]),
    )


def _beyond(margins: np.ndarray, goal: Goal, lead: float) -> np.ndarray:
    """Challengers need only accept, so their margins stay."""
    return margins - lead * (np.arange(margins.shape[1]) < goal.conditions)


def _usual_lead(training: Training, goal: ClassGoal) -> float:
    """The model's median lead on the class's rows, capped because it has seen them."""
    leads = goal.judge(training.outputs()).progress[training.examples(goal)]
    usual = max(float(np.median(leads)), 0.0) if len(leads) else 0.0
    return float(np.clip(USUAL_SHARE * usual, min(usual, LEAST_LEAD), TOP_LEAD))


def _of_a_range(training: Training, goal: RangeGoal, x: np.ndarray, robustness: float) -> Opinion:
    """The model must land clear of the bounds, and each member see the outcome move that way."""
    committee = committee_for(training, None)
    if not committee.has_learnt:
        return Opinion(None, lambda _, margins: margins)
    way = np.clip(goal.start, goal.low, goal.high) - goal.start
    inset = robustness * TOP_INSET * min(goal.high - goal.low, training.truth().std())
    needed = committee.rate(x[None]) + robustness * TOP_SHARE_OF_WAY * way
    return Opinion(
        committee,
        lambda ratings, margins: np.hstack(
            [_beyond(margins, goal, inset), np.sign(way) * (ratings - needed)]
        ),
    )
