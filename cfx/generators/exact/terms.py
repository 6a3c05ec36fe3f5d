"""One query's question in the arrays that compiled code takes.

A box gives each of its features a mask and an interval. Bit 0 of the mask says that the feature may
stay. A number's other bits say to which side it may move, and a category's to which levels.
"""

from typing import NamedTuple

import numpy as np

STAY, DOWN, UP = 1, 2, 4

# What is known of each feature, for one query.
DOMAIN = np.dtype(
    [
        ("start", "f8"),  # the query's value or, for a blank, the usual one
        ("low", "f8"),
        ("high", "f8"),
        ("origin", "f8"),  # values are origin + n · step, rounded to 1 / scale
        ("step", "f8"),  # 0 where the pieces are single values
        ("scale", "f8"),
        ("span", "f8"),
        ("weight", "f8"),
        ("first_piece", "i8"),
        ("end_piece", "i8"),
        ("categorical", "?"),
        ("blank", "?"),  # any move then counts in full
        ("single", "?"),  # precision
        ("movable", "?"),
    ],
    align=True,
)

# One step of a rule, in postfix order.
STEP = np.dtype([("code", "i8"), ("place", "i8"), ("number", "f8")], align=True)
(
    NUMBER,
    CELL,
    FACT,
    LEVEL,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    LESS,
    AT_MOST,
    EQUAL,
    NOT,
    AND,
    OR,
    END,
) = range(15)

# The entries of `Question.control`.
WORK_LEFT, STOP, CUT_BY_COST = range(3)
SAME_MERIT = 1e-13


class Question(NamedTuple):
    """A row is an answer if it keeps the rules, and each of its margins is at least 0."""

    inputs: np.ndarray
    domains: np.ndarray
    pieces: np.ndarray  # closed intervals, in which numbers may lie
    levels: np.ndarray  # for each category, words of the levels that it may move to
    gains: np.ndarray  # what each leaf adds to each margin
    tree_tops: np.ndarray  # the most that each tree adds
    offsets: np.ndarray
    slopes: np.ndarray  # of each margin, as a number moves from its start
    softmax: bool  # whether the exponentials of minus the margins must also add up to 1 at most
    max_changes: int
    program: np.ndarray  # the rules
    level_tables: np.ndarray
    facts: np.ndarray
    control: np.ndarray
