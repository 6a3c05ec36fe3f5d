"""One search's state, in the arrays that compiled code takes."""

from typing import NamedTuple

import numpy as np

from cfx.compiling import record_type

FEATURE = record_type(
    ("start", "f8"),  # the query's value
    ("origin", "f8"),  # the same or, for a blank, the usual one
    ("span", "f8"),
    ("weight", "f8"),  # of its term, in the distance
    ("fee", "f8"),  # for changing it at all
    ("shape", "i8"),  # of its term
    ("usefulness", "f8"),  # what a long row last lost without its change
    ("first", "i8"),  # its stretch of `Sheet.values`
    ("end", "i8"),
    ("categorical", "?"),
)

# What is known of each row.
NOTE = record_type(
    ("key", "i8"),  # a hash of its changes
    ("set", "i8"),  # a hash of the features that it changes
    ("changes", "i8"),  # how many they are
    ("moved", "f8"),  # the cost-weighted distance
    ("touched", "f8"),  # the fees of its features
    ("merit", "f8"),
    ("shortfall", "f8"),  # what is still missing over all conditions
    ("density", "i1"),
    ("scored", "?"),
    ("barred", "?"),  # against a rule, so it never will be
    ("good", "?"),  # while nothing is known against it
    ("needless", "?"),  # holds a change that it can do without
    ("grown", "?"),
    ("polished", "?"),
    ("overshot", "?"),  # was tried with its numbers moved further, or need not be
    ("checked", "?"),  # that, and without each of its changes
)
UNCHECKED, INLIER, OUTLIER = range(3)  # densities
NOWHERE, UNASKED = -1, -2  # in place of a position
ROW_COUNT, RANDOM_STATE = range(2)  # the entries of `Sheet.counters`


class Sheet(NamedTuple):
    """Every row that a search has proposed. Row 0 is the query. A move is one of `values`."""

    features: np.ndarray
    values: np.ndarray  # each feature's, ascending, one feature after another
    move_rows: np.ndarray  # for each move, the position of the row that makes it alone
    rows: np.ndarray
    margins: np.ndarray
    notes: np.ndarray
    slots: np.ndarray  # a hash table of positions, by key; its size is a power of two
    counters: np.ndarray
    most_changes: int
