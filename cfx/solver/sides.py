"""Compiled: the sides of a box, what its rows cost, and its cheapest row.

The ends of a number's side are allowed values, and never the query's own.
"""

from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import ALL_WORDS, DOWN, LEVELS_PER_WORD, SIDE, STAY, UP, Box
from cfx.compiling import helper, inlined, lean, trailing_zeros
from cfx.constraints.allowed import Allowed, next_value
from cfx.table.distance import merit_of, term_of


class Cost(NamedTuple):
    """The least that any row of a box costs."""

    distance: float  # the sum of the weighted terms
    changed: float  # the fees of the features that change
    changes: int


@inlined
def ways_within(domain: Any, low: float, high: float) -> int:
    """The bits of a number's mask for these values. A blank goes up to the usual value."""
    if low > high:
        return 0
    up = high > domain.origin or (high == domain.origin and domain.origin != domain.start)
    return (DOWN if low < domain.origin else 0) | (UP if up else 0)


@inlined
def least_term(domain: Any, mask: int, low: float, high: float) -> float:
    """A bound from below, which is exact for a single row."""
    if mask & STAY:
        return 0.0
    return max(term_of(domain, max(low - domain.origin, domain.origin - high, 0.0)), domain.least)


@inlined
def cost_with(cost: Cost, domain: Any, further: float, is_new: bool) -> Cost:
    """After one feature's term has grown by `further`. What a formula sets costs nothing."""
    return Cost(
        cost.distance + domain.weight * further,
        cost.changed + domain.fee * is_new,
        cost.changes + (is_new and not domain.follows),
    )


@inlined
def narrowed_cost(cost: Cost, domain: Any, side: Any, mask: int, low: float, high: float) -> Cost:
    """After `side` has shrunk to this mask and interval."""
    if mask & STAY:
        return cost
    before = least_term(domain, side.mask, side.low, side.high)
    return cost_with(
        cost, domain, least_term(domain, mask, low, high) - before, side.mask & STAY != 0
    )


@inlined
def box_cost(domains: np.ndarray, box: Box) -> Cost:
    cost = Cost(0.0, 0.0, 0)
    for place, j in enumerate(box.features):
        side = box.sides[place]
        term = least_term(domains[j], side.mask, side.low, side.high)
        cost = cost_with(cost, domains[j], term, not side.mask & STAY)
    return cost


@inlined
def too_dear(cost: Cost, bar: float, max_changes: int, control: np.ndarray) -> bool:
    """Whether it changes too much, or cannot have more merit than the bar."""
    if cost.changes > max_changes:
        return True
    if merit_of(cost.distance, cost.changed) > bar:
        return False
    control[0].cut_by_cost = True
    return True


@inlined
def set_side(side: Any, mask: int, low: float, high: float) -> None:
    side.mask, side.low, side.high = mask, low, high


@helper
def with_sides(box: Box, sides: np.ndarray) -> Box:
    return Box(box.features, box.places, sides, box.words, box.levels)


@helper
def box_of(chosen: np.ndarray, domains: np.ndarray, levels: np.ndarray) -> Box:
    """For the features in a mask, and those that formulas set. All of its sides stay."""
    places, features, size = np.full(len(domains) + 1, -1), np.empty(len(domains), np.int64), 0
    for j, domain in enumerate(domains):
        if chosen[j] or domain.follows:
            places[j], features[size], size = size, j, size + 1
    sides = np.empty(size, SIDE)
    for side in sides:
        set_side(side, STAY, 0.0, 0.0)
    return Box(features[:size], places, sides, np.zeros(size, np.int64), levels)


@lean
def open_sides(domains: np.ndarray, box: Box, may_stay: bool) -> bool:
    """Lets each feature take all its values, or levels of its word. False if one has none."""
    for place, j in enumerate(box.features):
        domain, word, mask = domains[j], box.words[place], STAY if may_stay else 0
        if not domain.free:
            mask = STAY
        elif domain.categorical:
            mask |= UP if word == ALL_WORDS else box.levels[j, word]
        else:
            mask |= ways_within(domain, domain.low, domain.high)
        set_side(box.sides[place], mask, domain.low, domain.high)
        if not mask:
            return False
    return True


@lean
def cheapest_point(domains: np.ndarray, box: Box, point: np.ndarray) -> int:
    """Fills in the sides of the box's row that lies nearest to the query.

    If a number must move and has yet to choose its way, the point is merely some row of the box,
    and that number's place is returned. Otherwise it is -1.
    """
    undecided = -1
    for place, j in enumerate(box.features):
        side, domain = box.sides[place], domains[j]
        mask, value = side.mask & -side.mask, side.high if side.mask == DOWN else side.low
        if mask == STAY:
            value = domain.origin
        elif domain.categorical:
            value = box.words[place] * LEVELS_PER_WORD + trailing_zeros(mask) - 1.0
        elif side.mask == DOWN | UP and not domain.follows:
            undecided = place
        set_side(point[place], mask, value, value)
    return undecided


@inlined
def next_change(allowed: Allowed, j: int, bound: float, sign: int) -> float:
    """Like `next_value`, but it passes over the query's own."""
    value = next_value(allowed, j, bound, sign)
    if value != allowed.domains[j].start:
        return value
    return next_value(allowed, j, np.nextafter(value, sign * np.inf), sign)
