"""One query's question, in the records that compiled code takes."""

from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.nodes import Forest
from cfx.blackbox.forms.part import Part
from cfx.compiling import inlined, lean, record_type
from cfx.constraints.allowed import Allowed
from cfx.constraints.program import Program

SAME_MERIT = 1e-13
INTERRUPTED, OUT_OF_MEMORY = 1, 2

# The one record that a search writes to. Each call has its own.
CONTROL = record_type(
    ("work_left", "i8"),  # in steps of a few nanoseconds, so that no result depends on the machine
    ("stop", "i8"),  # why it must end now, if it must
    ("cut_by_cost", "?"),  # whether anything was passed over only for being too far away
)


class Line(NamedTuple):
    """weights · raw scores + offset ≥ 0."""

    weights: np.ndarray
    offset: float
    tie_wins: bool = True


# A Curve of the form's link, as a rising function of one margin.
CURVE = record_type(
    ("origin", "f8"),  # the raw score at a margin of 0
    ("way", "f8"),  # 1 if the raw score rises with the margin, and -1 if it falls
    ("weight", "f8"),
    ("slope", "f8"),
    ("shift", "f8"),
    ("first", "i8"),  # of its knots
    ("end", "i8"),
    ("logistic_first", "?"),
    ("logistic_after", "?"),
)


# One model's margins.
GROUP = record_type(
    ("first", "i8"),
    ("end", "i8"),
    ("first_curve", "i8"),  # if it has any, only their sum at its margins counts
    ("end_curve", "i8"),
    ("level", "f8"),  # that the sum must reach
    ("softmax", "?"),  # whether the exponentials of minus its margins must add up to 1 at most
)


class Margins(NamedTuple):
    """The goal, as sums that must each be at least 0."""

    offsets: np.ndarray
    gains: np.ndarray  # what each leaf adds to each margin
    tree_tops: np.ndarray  # the most that each tree adds
    weights: np.ndarray  # margins by outputs, for the form's other part
    groups: np.ndarray
    curves: np.ndarray
    knots: np.ndarray


class Rules(NamedTuple):
    written: Program
    formulas: Program  # each after those that it reads
    effects: np.ndarray  # the feature that each formula sets
    facts: np.ndarray  # the query, as both programs read it


class Question(NamedTuple):
    """A row is an answer if its values are allowed, it keeps the rules, and its margins hold."""

    forest: Forest
    part: Part
    inputs: np.ndarray  # the query, as the forest and the part see it
    margins: Margins
    allowed: Allowed
    levels: np.ndarray  # for each category, words of the levels that it may move to
    rules: Rules
    max_changes: int
    most_branches: int  # that can wait at once in the walk of one tree
    control: np.ndarray


@inlined
def meets(margins: np.ndarray, goal: Margins, slack: float) -> bool:
    for group in goal.groups:  # noqa: SIM110
        if not _group_miss(margins, goal, group) <= slack:
            return False
    return True


@inlined
def miss_of(margins: np.ndarray, goal: Margins) -> float:
    """The least slack with which the margins would hold."""
    miss = -np.inf
    for group in goal.groups:
        miss = max(miss, _group_miss(margins, goal, group))
    return miss


@lean
def _group_miss(margins: np.ndarray, goal: Margins, group: Any) -> float:
    own = margins[group.first : group.end]
    if group.first_curve < group.end_curve:
        curves = goal.curves[group.first_curve : group.end_curve]
        return _short_of_level(own, curves, goal.knots, group.level)
    worst, total = -np.inf, 0.0
    for margin in own:
        worst = max(worst, -margin)
    if not group.softmax or np.isinf(worst):
        return worst
    for margin in own:
        total += np.exp(-margin - worst)
    return worst + np.log(total)


@lean
def _short_of_level(
    margins: np.ndarray, curves: np.ndarray, knots: np.ndarray, level: float
) -> float:
    for number, curve in enumerate(curves):
        value = curve.origin + curve.way * margins[number]
        value = (
            curve.slope * (1 / (1 + np.exp(-value)) if curve.logistic_first else value)
            + curve.shift
        )
        value = 1 / (1 + np.exp(-value)) if curve.logistic_after else value
        if curve.first < curve.end:
            at = curve.first
            while at + 1 < curve.end and knots[0, at + 1] <= value:
                at += 1
            beyond, value = value - knots[0, at], knots[1, at]
            if at + 1 < curve.end and beyond > 0:
                value += beyond * (knots[1, at + 1] - value) / (knots[0, at + 1] - knots[0, at])
        level -= curve.way * curve.weight * value
    return level


@inlined
def must_stop(control: np.ndarray, work: int) -> bool:
    control[0].work_left -= work
    return control[0].work_left < 0 or control[0].stop != 0
