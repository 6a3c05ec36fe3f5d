"""Dense layers on top of per-feature effects. With no layers, it is those effects alone.

A unit is a ReLU with any leak up to 1, or a square. Both are convex, so within an interval each
lies under its chord and over a tangent. Those lines bound the outputs, as in CROWN.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfx.blackbox.forms.additive import (
    Additive,
    bound_effects,
    score_effects,
    spread_of,
)
from cfx.blackbox.forms.boxes import ALL_WORDS, STAY, Box
from cfx.blackbox.forms.ensemble import SQUARE, Layer
from cfx.compiling import allocating, inlined, lean, record_type

LAYER = record_type(
    ("first", "i8"),  # of its units, among all layers'
    ("width", "i8"),
    ("onward", "i8"),  # the number of units, or outputs, that it feeds
    ("weights", "i8"),  # where its width × onward weights start
)
UNIT = record_type(("bias", "f8"), ("leak", "f8"))
PRODUCTS_A_STEP = 6  # of work


class Network(NamedTuple):
    effects: Additive  # what each feature adds to each unit of the first layer
    layers: np.ndarray
    units: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, effects: Additive, layers: Sequence[Layer]) -> "Network":
        records, first, start = np.zeros(len(layers), LAYER), 0, 0
        for number, layer in enumerate(layers):
            records[number] = first, *layer.weights.shape, start
            first, start = first + len(layer.weights), start + layer.weights.size
        units = np.zeros(first, UNIT)
        units["bias"] = np.concatenate([[], *(its.biases for its in layers)])
        units["leak"] = np.concatenate([[], *(its.leaks for its in layers)])
        weights = np.concatenate([[], *(its.weights.ravel() for its in layers)])
        return cls(effects, records, units, weights)

    def score(self, inputs: np.ndarray, changes: np.ndarray, sums: np.ndarray) -> None:
        if len(self.layers):
            _score_layers(self, inputs, changes, sums)
        else:
            score_effects(self.effects, inputs, changes, sums)

    def bound(
        self,
        inputs: np.ndarray,
        box: Box,
        point: np.ndarray,
        weights: np.ndarray,
        reach: np.ndarray,
    ) -> int:
        if len(self.layers):
            return _bound_layers(self, inputs, box, point, weights, reach)
        return bound_effects(self.effects, inputs, box, point, weights, reach)


class _Units(NamedTuple):
    """What enters each unit, before its bias. The outputs follow the last layer's units."""

    at_point: np.ndarray
    centres: np.ndarray  # within a box: the centre, plus each lean times a number from -1 to 1,
    leans: np.ndarray  # one for each place,
    errors: np.ndarray  # give or take this


@inlined
def _activated(leak: float, value: float) -> float:
    if leak == SQUARE:
        return value * value
    return value if value > 0 else leak * value


@inlined
def _chord(leak: float, low: float, high: float) -> tuple[float, float]:
    """Its slope and its intercept."""
    if leak == SQUARE:
        return low + high, -low * high
    if low >= 0 or high <= 0:
        return (1.0 if low >= 0 else leak), 0.0
    slope = (high - leak * low) / (high - low)
    return slope, (1 - slope) * high


@inlined
def _tangent(leak: float, at: float) -> tuple[float, float]:
    if leak == SQUARE:
        return 2 * at, -at * at
    return (1.0 if at > 0 else leak), 0.0


@inlined
def _add_times(factor: float, values: np.ndarray, sums: np.ndarray) -> None:
    if factor:
        for k in range(len(values)):
            sums[k] += factor * values[k]


@lean
def _feed_forward(network: Network, values: np.ndarray) -> None:
    """From what enters the first layer to what enters the others, and to the outputs."""
    for layer in network.layers:
        onward = values[layer.first + layer.width :]
        for i in range(layer.width):
            unit, start = network.units[layer.first + i], layer.weights + i * layer.onward
            value = _activated(unit.leak, values[layer.first + i] + unit.bias)
            _add_times(value, network.weights[start : start + layer.onward], onward)


@allocating
def _score_layers(
    network: Network, inputs: np.ndarray, changes: np.ndarray, sums: np.ndarray
) -> None:
    values = np.zeros(len(network.units) + len(sums))
    score_effects(network.effects, inputs, changes, values[: network.layers[0].width])
    _feed_forward(network, values)
    _add_times(1.0, values[len(network.units) :], sums)


@allocating
def _bound_layers(
    network: Network,
    inputs: np.ndarray,
    box: Box,
    point: np.ndarray,
    weights: np.ndarray,
    reach: np.ndarray,
) -> int:
    size, places, width = (
        len(network.units) + len(weights),
        len(box.features),
        network.layers[0].width,
    )
    room, changes = np.zeros((places + 5, size)), np.full(len(box.places), np.nan)
    units = _Units(room[0], room[1], room[5:], room[2])
    for place, j in enumerate(box.features):
        changes[j] = np.nan if point[place].mask == STAY else point[place].low
    score_effects(network.effects, inputs, changes, units.at_point[:width])
    _add_times(1.0, units.at_point[:width], units.centres)
    _feed_forward(network, units.at_point)
    widest = _spread_first_layer(
        network, inputs, box, point, units, room[3, :width], room[4, :width]
    )
    _spread_further(network, units)
    slopes = room[3]
    gap = _substitute_back(network, units, weights, slopes)
    work = bound_effects(network.effects, inputs, box, point, slopes[:width], reach)
    # The gap between the lines and the network closes as the box shrinks, so split the widest side.
    for place in range(places if gap > 0 and widest >= 0 else 0):
        side, its = box.sides[place], reach[place]
        if place == widest or (box.words[place] == ALL_WORDS and side.mask != STAY):
            its.rise += gap
            is_level = network.effects.categorical[box.features[place]]
            its.split = point[place].low if is_level else (side.low + side.high) / 2
    products = (places + 3) * len(network.weights) + (len(changes) + 4 * places) * width
    return work * (1 + width // PRODUCTS_A_STEP) + products // PRODUCTS_A_STEP + 4 * size


@lean
def _spread_first_layer(
    network: Network,
    inputs: np.ndarray,
    box: Box,
    point: np.ndarray,
    units: _Units,
    low: np.ndarray,
    high: np.ndarray,
) -> int:
    """Returns the place that moves the units most, or -1. `low` and `high` are room to work."""
    widest, most = -1, 0.0
    for place in range(len(box.features)):
        if box.sides[place].mask == STAY:
            continue
        is_line, total = (
            spread_of(network.effects, inputs, box, place, point[place], low, high),
            0.0,
        )
        for k in range(len(low)):
            half = (high[k] - low[k]) / 2
            units.centres[k] += low[k] + half
            units.leans[place, k] = half * is_line
            units.errors[k] += half * (not is_line)
            total += abs(half)
        if total > most:
            widest, most = place, total
    return widest


@inlined
def _radius(units: _Units, at: int) -> float:
    radius = units.errors[at]
    for place in range(len(units.leans)):
        radius += abs(units.leans[place, at])
    return radius


@lean
def _spread_further(network: Network, units: _Units) -> None:
    """Each unit is taken for its chord, give or take how far it sags under that."""
    for layer in network.layers[:-1]:
        after = layer.first + layer.width
        for at in range(layer.first, after):
            unit, start = network.units[at], layer.weights + (at - layer.first) * layer.onward
            centre, radius = units.centres[at] + unit.bias, _radius(units, at)
            slope, intercept = _chord(unit.leak, centre - radius, centre + radius)
            sag = radius * radius if unit.leak == SQUARE else intercept
            weights = network.weights[start : start + layer.onward]
            _add_times(slope * centre + intercept - sag / 2, weights, units.centres[after:])
            for place in range(len(units.leans)):
                _add_times(slope * units.leans[place, at], weights, units.leans[place, after:])
            error = abs(slope) * units.errors[at] + sag / 2
            for k in range(layer.onward if error else 0):
                units.errors[after + k] += error * abs(weights[k])


@lean
def _substitute_back(
    network: Network, units: _Units, weights: np.ndarray, slopes: np.ndarray
) -> float:
    """Fills in the bound's slope in what enters each unit. Returns its height over the point."""
    gap = 0.0
    for k, weight in enumerate(weights):
        slopes[len(network.units) + k] = weight
    for number in range(len(network.layers) - 1, -1, -1):
        layer = network.layers[number]
        after = layer.first + layer.width
        for at in range(layer.first, after):
            unit, start = network.units[at], layer.weights + (at - layer.first) * layer.onward
            worth = 0.0
            for k in range(layer.onward):
                worth += network.weights[start + k] * slopes[after + k]
            centre, radius = units.centres[at] + unit.bias, _radius(units, at)
            slope, intercept = _tangent(unit.leak, centre)
            if worth > 0:
                slope, intercept = _chord(unit.leak, centre - radius, centre + radius)
            slopes[at], value = worth * slope, units.at_point[at] + unit.bias
            gap += worth * (slope * value + intercept - _activated(unit.leak, value))
    return gap
