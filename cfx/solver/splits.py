"""Compiled: where to split a box whose cheapest row is no answer, and its two halves."""

from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import DOWN, LEVELS_PER_WORD, STAY, UP, Box
from cfx.compiling import helper, inlined, lean
from cfx.constraints.allowed import Allowed
from cfx.solver.bounds import Survey, far_end, slope_gain
from cfx.solver.leaves import Leaves
from cfx.solver.prices import buy, set_offer
from cfx.solver.question import Question
from cfx.solver.rules import NO_RULE, reads
from cfx.solver.sides import next_change, set_side
from cfx.table.distance import LINEAR, SQUARED

NOWHERE = -1
ROUNDING = 1e-12  # of a rise


class Split(NamedTuple):
    place: int
    value: float  # a number's first value in the half without the cheapest row
    levels: int  # a category's mask for that half; 0 for all but the cheapest row's level


@helper
def most_blocking(
    question: Question, box: Box, leaves: Leaves, survey: Survey, margin: int
) -> Split:
    """The feature that keeps the point from the trees' best leaves most, at the median need."""
    gains, domains = question.margins.gains, question.allowed.domains
    blocked, place = np.zeros(len(box.sides)), NOWHERE
    values, count = np.empty(len(survey.point_leaves)), 0
    masks = np.empty(len(survey.point_leaves), np.int64)
    for choosing in (True, False):
        for tree, own in enumerate(survey.point_leaves):
            leaf = leaves.reached[survey.best_leaves[tree, margin]]
            gain = gains[leaf.leaf, margin] - gains[own, margin]
            for need in leaves.needs[leaf.first : leaf.end if gain > 0 else leaf.first]:
                at = survey.point[need.place]
                categorical = domains[box.features[need.place]].categorical
                value = (
                    at.low
                    if categorical or at.mask == STAY
                    else min(max(at.low, need.low), need.high)
                )
                if need.mask & at.mask and value == at.low:
                    continue
                if choosing:
                    blocked[need.place] += gain
                    place = (
                        need.place
                        if place == NOWHERE or blocked[need.place] > blocked[place]
                        else place
                    )
                elif need.place == place:
                    masks[count], count = need.mask, _insert_in_order(values, count, value)
    return Split(place, values[count // 2], masks[count // 2]) if count else Split(NOWHERE, 0.0, 0)


@inlined
def _insert_in_order(values: np.ndarray, count: int, value: float) -> int:
    at = count
    while at and values[at - 1] > value:
        values[at], at = values[at - 1], at - 1
    values[at] = value
    return count + 1


@inlined
def steepest_rise(domains: np.ndarray, box: Box, reaches: np.ndarray, unpaid: bool) -> Split:
    """The feature in which the form's other part is furthest from a straight line.

    With `unpaid`, what `buy_slopes` puts a price on does not count.
    """
    split, most = Split(NOWHERE, 0.0, 0), 0.0
    for place, reach in enumerate(reaches):
        domain = domains[box.features[place]]
        rise = reach.rise - (reach.paid if unpaid and not domain.follows else 0.0)
        if rise > most + ROUNDING * reach.rise:
            level = int(reach.split) % LEVELS_PER_WORD if domain.categorical else 0
            split, most = Split(place, reach.split, 2 << level), rise
    return split


@lean
def buy_slopes(
    domains: np.ndarray, box: Box, survey: Survey, margin: int, slack: float
) -> tuple[float, Split]:
    """The least further distance that lifts a margin to 0, and where a purchase ends.

    Whatever can lift the margin, other than the part's slopes, is taken to be free. The split is at
    the best rate or, where moves are spread over many features, in the one with the coarsest steps.
    """
    offers, needed = survey.offers, -survey.furthest[margin] - slack
    for place, j in enumerate(box.features):
        reach, at = survey.reaches[margin, place], survey.point[place]
        _make_offer(offers[place], domains[j], box.sides[place], at, reach)
        needed += offers[place].gain
    price, split, best = buy(offers, needed), Split(NOWHERE, 0.0, 0), np.inf
    for place, offer in enumerate(offers):
        domain, rank = domains[box.features[place]], offer.first
        if offer.bought and domain.shape in (LINEAR, SQUARED):
            rank = -domain.weight * domain.least
        if offer.gain and rank < best:
            at, share = survey.point[place], offer.bought / offer.gain if needed > 0 else 0.5
            value = at.low + share * (far_end(box.sides[place], at) - at.low)
            split, best = Split(place, value, 0), rank
    return price, split


@inlined
def _make_offer(offer: Any, domain: Any, side: Any, at: Any, reach: Any) -> None:
    if at.mask != STAY:
        near, far = abs(at.low - domain.origin), abs(far_end(side, at) - domain.origin)
        is_free = side.mask == DOWN | UP or domain.follows
        set_offer(offer, domain, slope_gain(side, at, reach), near, near if is_free else far)
    elif not reach.paid or domain.follows:
        offer.gain = 0.0
    elif domain.categorical or not np.isfinite(domain.start):
        offer.gain = reach.paid
        offer.first = offer.last = domain.weight * domain.least / reach.paid
    else:
        set_offer(offer, domain, reach.paid, 0.0, reach.paid / max(reach.steepest, 1e-300))


@lean
def widest(question: Question, box: Box, rule: int) -> Split:
    """In its middle. For a rule, among the features that it or a formula reads."""
    split, most, rules = Split(NOWHERE, 0.0, 0), 0.0, question.rules
    for place, j in enumerate(box.features):
        side, domain = box.sides[place], question.allowed.domains[j]
        is_read = rule == NO_RULE or reads(rules.written, rule, j)
        for formula in range(len(rules.effects)):
            is_read |= reads(rules.formulas, formula, j)
        if not is_read or domain.follows or side.mask == STAY:
            continue
        width = 0.0 if domain.categorical else (side.high - side.low) * domain.weight / domain.span
        width = np.inf if side.mask & (side.mask - 1) else width  # it has several bits
        if width > most:
            split, most = Split(place, (side.low + side.high) / 2, 0), width
    return split


@lean
def halve(allowed: Allowed, j: int, split: Split, near: Any, far: Any) -> None:
    """Both start as the whole side. `near` keeps the cheapest row. An empty half has no mask."""
    domain, mask, low, high = allowed.domains[j], near.mask, near.low, near.high
    if mask & STAY or domain.categorical:
        cheapest = mask & -mask
        others = mask & ~cheapest
        far.mask = others & split.levels if not mask & STAY and others & split.levels else others
        near.mask = mask & ~far.mask
    elif mask == DOWN | UP:
        below = next_change(allowed, j, np.nextafter(domain.origin, -np.inf), -1)
        above = next_change(allowed, j, domain.origin, 1)
        down, up = (near, far) if domain.origin - below < above - domain.origin else (far, near)
        set_side(down, DOWN, low, below)
        set_side(up, UP, above, high)
    elif mask == UP:
        value = min(max(split.value, np.nextafter(low, np.inf)), high)
        near.high = next_change(allowed, j, np.nextafter(value, -np.inf), -1)
        far.low = next_change(allowed, j, value, 1)
    else:
        value = max(min(split.value, np.nextafter(high, -np.inf)), low)
        near.low = next_change(allowed, j, np.nextafter(value, np.inf), 1)
        far.high = next_change(allowed, j, value, -1)
    near.mask *= near.low <= near.high
