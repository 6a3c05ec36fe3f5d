"""A model that adds up one effect for each feature: a linear model, behind any per-column steps."""

from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import STAY, Box, has_level
from cfx.blackbox.forms.origins import Shape
from cfx.blackbox.forms.tracing import MOST_CELLS, Tracer
from cfx.blackbox.forms.trust import Unreadable
from cfx.compiling import inlined, lean


class Additive(NamedTuple):
    """A changed feature's effect is its slope times its value, plus the level of the value's piece.

    The query's `inputs` are its own effects: each feature's outputs, then the carried columns'.
    """

    slopes: np.ndarray  # features by outputs
    categorical: np.ndarray  # whether the feature's pieces are its levels
    starts: np.ndarray  # of each feature's pieces
    edges: np.ndarray  # the lowest value of each piece
    levels: np.ndarray  # pieces by outputs


@lean
def score_effects(
    part: Additive, inputs: np.ndarray, changes: np.ndarray, sums: np.ndarray
) -> None:
    features, outputs = len(part.slopes), len(sums)
    for j in range(features + 1):
        value = changes[j] if j < features else np.nan
        piece = _piece(part, j, value) if value == value else -1
        own = inputs[j * outputs :]
        for k in range(outputs if piece < 0 else 0):
            sums[k] += own[k]
        for k in range(0 if piece < 0 else outputs):
            sums[k] += part.slopes[j, k] * value + part.levels[piece, k]


@lean
def bound_effects(
    part: Additive,
    inputs: np.ndarray,
    box: Box,
    point: np.ndarray,
    weights: np.ndarray,
    reach: np.ndarray,
) -> int:
    work = 0
    for place, j in enumerate(box.features):
        side, its = box.sides[place], reach[place]
        its.rise, its.slope, its.split, its.paid = 0.0, 0.0, np.nan, 0.0
        if side.mask == STAY:
            continue
        if point[place].mask == STAY:
            now = _dot(inputs[j * len(weights) :], weights)
        else:
            now = _effect(part, j, point[place].low, weights)
        if not part.categorical[j]:
            work += _bound_number(part, j, side, point[place], now, weights, its)
            if point[place].mask == STAY:
                _price_rise(part, j, side, point[place].low, now, weights, its)
            continue
        first = part.starts[j]
        for level in range(part.starts[j + 1] - first):
            if has_level(box, place, level):
                rise = _dot(part.levels[first + level], weights) - now
                if rise > its.rise:
                    its.rise, its.split = rise, level
        its.paid = its.rise if point[place].mask == STAY else 0.0
        work += part.starts[j + 1] - first
    return work


@lean
def spread_of(
    part: Additive,
    inputs: np.ndarray,
    box: Box,
    place: int,
    at: Any,
    low: np.ndarray,
    high: np.ndarray,
) -> bool:
    """Fills in the least and the most that a side adds to each output, beyond what the point does.

    Returns whether all outputs follow one line. Then `low` and `high` are the side's two ends.
    """
    j, side, outputs = box.features[place], box.sides[place], len(low)
    first, last = part.starts[j], part.starts[j + 1] - 1
    if not part.categorical[j]:
        first, last = _piece(part, j, side.low), _piece(part, j, side.high)
    is_line = first == last and not part.categorical[j] and at.mask != STAY
    own = inputs[j * outputs :] if at.mask == STAY else part.levels[_piece(part, j, at.low)]
    origin = 0.0 if at.mask == STAY else at.low
    low[:], high[:] = 0.0, 0.0
    for piece in range(first, last + 1):
        if part.categorical[j] and not has_level(box, place, piece - first):
            continue
        start = max(part.edges[piece], side.low) - origin
        end = (part.edges[piece + 1] if piece < last else side.high) - origin
        for k in range(outputs):
            level, slope = part.levels[piece, k] - own[k], part.slopes[j, k]
            one, other = level + slope * start, level + slope * end
            low[k] = one if is_line else min(low[k], min(one, other))
            high[k] = other if is_line else max(high[k], max(one, other))
    return is_line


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


@inlined
def _price_rise(
    part: Additive, j: int, side: Any, origin: float, now: float, weights: np.ndarray, reach: Any
) -> None:
    """The steepest line from the query's value to any value of the side."""
    first, last = _piece(part, j, side.low), _piece(part, j, side.high)
    line, unpaid = _dot(part.slopes[j], weights), max(_effect(part, j, origin, weights) - now, 0.0)
    reach.paid, reach.steepest = max(reach.rise - unpaid, 0.0), 0.0
    for piece in range(first, last + 1):
        level = _dot(part.levels[piece], weights) - now - unpaid
        low = max(part.edges[piece], side.low)
        for value in (low, part.edges[piece + 1] if piece < last else side.high):
            gain = level + line * value
            if gain > 0:
                reach.steepest = max(reach.steepest, gain / max(abs(value - origin), 1e-300))


def additive_of(coefficients: np.ndarray, tracer: Tracer) -> Additive:
    schema, origins = tracer.schema, tracer.origins
    slopes, edges, levels = np.zeros((len(schema), coefficients.shape[1])), [], []
    for j, probes in enumerate(tracer.probes):
        columns = np.flatnonzero((tracer.owners == j) & coefficients.any(axis=1))
        if len(probes) * coefficients.shape[1] > MOST_CELLS:
            raise Unreadable(
                f"{schema.names[j]} has too many values to tabulate for so wide a layer"
            )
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
    effects = np.zeros((len(inputs), features + 1, coefficients.shape[1]))
    used = coefficients.any(axis=1)  # a tree's input may be blank
    for j in np.unique(owners[used]).tolist():
        columns = used & (owners == j)
        effects[:, j] = inputs[:, columns] @ coefficients[columns]
    return effects.reshape(len(inputs), -1)
