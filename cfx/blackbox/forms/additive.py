"""A model that adds up one effect for each feature: a linear model, behind any per-column steps."""

from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import STAY, Box, has_level
from cfx.blackbox.forms.origins import Shape
from cfx.blackbox.forms.tracing import Tracer
from cfx.blackbox.forms.trust import Unreadable
from cfx.compiling import inlined


class Additive(NamedTuple):
    """A changed feature's effect is its slope times its value, plus the level of the value's piece.

    The query's `inputs` are its own effects: each feature's outputs, then the carried columns'.
    """

    slopes: np.ndarray  # features by outputs
    categorical: np.ndarray  # whether the feature's pieces are its levels
    starts: np.ndarray  # of each feature's pieces
    edges: np.ndarray  # the lowest value of each piece
    levels: np.ndarray  # pieces by outputs

    def score(self, inputs: np.ndarray, changes: np.ndarray, sums: np.ndarray) -> None:
        features, outputs = len(self.slopes), len(sums)
        for j in range(features + 1 if features else 0):
            value = changes[j] if j < features else np.nan
            piece = _piece(self, j, value) if value == value else -1
            for k in range(outputs):
                if piece < 0:
                    sums[k] += inputs[j * outputs + k]
                else:
                    sums[k] += self.slopes[j, k] * value + self.levels[piece, k]

    def bound(
        self,
        inputs: np.ndarray,
        box: Box,
        point: np.ndarray,
        weights: np.ndarray,
        reach: np.ndarray,
    ) -> int:
        work = 0
        for place, j in enumerate(box.features):
            side, its = box.sides[place], reach[place]
            its.rise, its.slope, its.split = 0.0, 0.0, np.nan
            if side.mask == STAY or not len(self.slopes):
                continue
            if point[place].mask == STAY:
                now = _dot(inputs[j * len(weights) :], weights)
            else:
                now = _effect(self, j, point[place].low, weights)
            if not self.categorical[j]:
                work += _bound_number(self, j, side, point[place], now, weights, its)
                continue
            first = self.starts[j]
            for level in range(self.starts[j + 1] - first):
                if has_level(box, place, level):
                    rise = _dot(self.levels[first + level], weights) - now
                    if rise > its.rise:
                        its.rise, its.split = rise, level
            work += self.starts[j + 1] - first
        return work


# For a form that has only trees. It is of this class so that the solver is compiled only once.
NOTHING = Additive(
    np.empty((0, 1)), np.empty(0, bool), np.zeros(1, int), np.empty(0), np.empty((0, 1))
)


@inlined
def _dot(values: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for k in range(len(weights)):
        total += values[k] * weights[k]
    return total


@inlined
def _piece(part: Additive, j: int, value: float) -> int:
    low, high = part.starts[j], part.starts[j + 1] - 1
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if part.edges[middle] <= value else (low, middle - 1)
    return low


@inlined
def _effect(part: Additive, j: int, value: float, weights: np.ndarray) -> float:
    return _dot(part.slopes[j], weights) * value + _dot(
        part.levels[_piece(part, j, value)], weights
    )


@inlined
def _bound_number(
    part: Additive, j: int, side: Any, at: Any, now: float, weights: np.ndarray, reach: Any
) -> int:
    """The chord from the point to the far end, and the most that any piece rises above it."""
    first, last = _piece(part, j, side.low), _piece(part, j, side.high)
    line, far = _dot(part.slopes[j], weights), side.high if at.low == side.low else side.low
    if at.mask != STAY and (at.low == side.low or at.low == side.high):
        if first == last:
            reach.slope = line
            return 1
        reach.slope = max(_effect(part, j, far, weights) - now, 0.0) / (far - at.low)
    for piece in range(first, last + 1):
        level = _dot(part.levels[piece], weights) - now
        low = max(part.edges[piece], side.low)
        high = part.edges[piece + 1] if piece < last else side.high
        for value in (low, high):
            reach.rise = max(reach.rise, level + line * value - reach.slope * (value - at.low))
    reach.split = (
        part.edges[(first + last + 1) // 2] if first < last else (side.low + side.high) / 2
    )
    return last - first + 1


def additive_of(coefficients: np.ndarray, tracer: Tracer) -> Additive:
    schema, origins = tracer.schema, tracer.origins
    slopes, edges, levels = np.zeros((len(schema), coefficients.shape[1])), [], []
    for j, probes in enumerate(tracer.probes):
        columns = np.flatnonzero(tracer.owners == j)
        lines = [c for c in columns if origins[c].shape is Shape.LINE and not schema.categorical[j]]
        others = np.setdiff1d(columns, lines)
        slopes[j] = np.array([origins[c].scale for c in lines]) @ coefficients[lines]
        effects = tracer.landings[: len(probes), others] @ coefficients[others]
        effects += np.array([origins[c].shift for c in lines]) @ coefficients[lines]
        if not np.isfinite(effects).all():
            raise Unreadable(f"its pipeline gives no number for some values of {schema.names[j]}")
        new = np.append(True, np.diff(effects, axis=0).any(axis=1) | schema.categorical[j])
        edges.append(np.append(-np.inf, (probes[:-1] + probes[1:]) / 2)[new])
        levels.append(effects[new])
    starts = np.cumsum([0, *map(len, edges)])
    return Additive(
        slopes, schema.categorical, starts, np.concatenate(edges), np.concatenate(levels)
    )


def own_effects(
    inputs: np.ndarray, coefficients: np.ndarray, owners: np.ndarray, features: int
) -> np.ndarray:
    """Queries as an Additive's `inputs`, from the linear model's own inputs and their features."""
    effects = np.zeros((features + 1, len(inputs), coefficients.shape[1]))
    np.add.at(effects, owners, inputs.T[:, :, None] * coefficients[:, None])
    return effects.swapaxes(0, 1).reshape(len(inputs), -1)
