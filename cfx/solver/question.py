"""One query's question, in the records that compiled code takes."""

from typing import NamedTuple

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


class Margins(NamedTuple):
    """The goal, as sums that must each be at least 0."""

    offsets: np.ndarray
    gains: np.ndarray  # what each leaf adds to each margin
    tree_tops: np.ndarray  # the most that each tree adds
    weights: np.ndarray  # margins by outputs, for the form's other part
    softmax: bool  # whether the exponentials of minus the margins must also add up to 1 at most
    curves: np.ndarray  # if there are any, only their sum at the margins counts; see `miss_of`
    knots: np.ndarray
    level: float  # that the sum must reach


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
    if len(goal.curves):
        return _short_of_level(margins, goal.curves, goal.knots, goal.level) <= slack
    total, softmax = 0.0, goal.softmax
    for margin in margins:
        if margin + slack < 0:
            return False
        total += np.exp(-margin - slack) if softmax else 0.0
    return total <= 1


@inlined
def miss_of(margins: np.ndarray, goal: Margins) -> float:
    """The least slack with which the margins would hold."""
    if len(goal.curves):
        return _short_of_level(margins, goal.curves, goal.knots, goal.level)
    worst, total, softmax = -np.inf, 0.0, goal.softmax
    for margin in margins:
        worst = max(worst, -margin)
    for margin in margins:
        total += np.exp(-margin - worst)
    return worst + np.log(total) if softmax else worst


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
