"""What a form has beside its trees. A new kind of model is one new `Part`.

A part is a NamedTuple of arrays with two methods, which Numba compiles as lean helpers. Both get
`inputs`, the query as the form's `encode` gives it. The solver is compiled anew for each class.
"""

from typing import NamedTuple, Protocol

import numpy as np

from cfx.blackbox.forms.boxes import Box
from cfx.compiling import compiled, method, record_type

# What moving one feature from a point can add: at most rise + slope · (value - the point's value).
REACH = record_type(
    ("rise", "f8"),
    ("slope", "f8"),  # 0 unless the point is at one end of the feature's interval
    ("split", "f8"),  # the value or level at which to split the box, so that the rise shrinks
    ("paid", "f8"),  # where the point stays: how much of the rise needs a move,
    ("steepest", "f8"),  # and for a number, the most of that which a move by 1 adds
)


class Part(Protocol):
    def score(self, inputs: np.ndarray, changes: np.ndarray, sums: np.ndarray) -> None:
        """Adds its outputs for one row. `changes` has NaN for each feature that stays."""

    def bound(
        self,
        inputs: np.ndarray,
        box: Box,
        point: np.ndarray,
        weights: np.ndarray,
        reach: np.ndarray,
    ) -> int:
        """Fills in a REACH for each place of the box, and returns the steps of work that it took.

        No row of the box may have weights · outputs above the point's plus all the reaches. In a
        box of ALL_WORDS, those of the features that it changes must do. One row has no reach.
        """


class NoPart(NamedTuple):
    """Of a form that has only trees, for which the solver then compiles in half the time."""

    unused: bool = False  # Numba would take an empty tuple for any other

    def score(self, inputs: np.ndarray, changes: np.ndarray, sums: np.ndarray) -> None:
        pass

    def bound(
        self,
        inputs: np.ndarray,
        box: Box,
        point: np.ndarray,
        weights: np.ndarray,
        reach: np.ndarray,
    ) -> int:
        for its in reach[: len(box.features)]:
            its.rise, its.slope, its.split, its.paid = 0.0, 0.0, np.nan, 0.0
        return 0


@method
def score(part: Part, inputs: np.ndarray, changes: np.ndarray, sums: np.ndarray) -> None:
    part.score(inputs, changes, sums)


@method
def bound(
    part: Part,
    inputs: np.ndarray,
    box: Box,
    point: np.ndarray,
    weights: np.ndarray,
    reach: np.ndarray,
) -> int:
    return part.bound(inputs, box, point, weights, reach)


@compiled
def add_scores(
    part: Part, inputs: np.ndarray, changes: np.ndarray, owners: np.ndarray, sums: np.ndarray
) -> None:
    for i, owner in enumerate(owners):
        score(part, inputs[owner], changes[i], sums[i])
