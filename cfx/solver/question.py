"""One query's question, in the records that compiled code takes."""

from typing import NamedTuple

import numpy as np

from cfx.blackbox.forms.nodes import Forest
from cfx.blackbox.forms.part import Part
from cfx.compiling import inlined, record_type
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


class Margins(NamedTuple):
    """The goal, as sums that must each be at least 0."""

    offsets: np.ndarray
    gains: np.ndarray  # what each leaf adds to each margin
    tree_tops: np.ndarray  # the most that each tree adds
    weights: np.ndarray  # margins by outputs, for the form's other part
    softmax: bool  # whether the exponentials of minus the margins must also add up to 1 at most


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
def meets(margins: np.ndarray, softmax: bool, slack: float) -> bool:
    total = 0.0
    for margin in margins:
        if margin + slack < 0:
            return False
        total += np.exp(-margin - slack) if softmax else 0.0
    return total <= 1


@inlined
def miss_of(margins: np.ndarray, softmax: bool) -> float:
    """The least slack with which the margins would hold."""
    worst, total = -np.inf, 0.0
    for margin in margins:
        worst = max(worst, -margin)
    for margin in margins:
        total += np.exp(-margin - worst)
    return worst + np.log(total) if softmax else worst


@inlined
def must_stop(control: np.ndarray, work: int) -> bool:
    control[0].work_left -= work
    return control[0].work_left < 0 or control[0].stop != 0
