"""Compiled: the margins of one row, and the furthest that they can go within a box."""

from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import SIDE, STAY, Box
from cfx.blackbox.forms.part import REACH, bound, score
from cfx.blackbox.forms.walking import leaf_of
from cfx.compiling import helper, inlined, lean
from cfx.solver.leaves import Leaves
from cfx.solver.prices import OFFER
from cfx.solver.question import Question, must_stop
from cfx.solver.rules import follow_formulas
from cfx.solver.sides import (
    Cost,
    box_cost,
    cheapest_point,
    narrowed_cost,
    too_dear,
    ways_within,
    with_sides,
)

HIGHEST, LOWEST = 1.0, -1.0


class Survey(NamedTuple):
    """What is known of the box in hand. Each box of a search writes over the last one's."""

    point: np.ndarray  # the sides of its cheapest row
    row: Box  # the box with those sides
    changes: np.ndarray  # the same row, with NaN for each feature that stays
    at_point: np.ndarray  # that row's margins
    furthest: np.ndarray  # the highest, or lowest, that each margin can be
    point_leaves: np.ndarray  # by tree, the row in `Margins.gains`
    best_leaves: np.ndarray  # by tree and margin, the position in `Leaves.reached`
    reaches: np.ndarray  # by margin and place, what the form's other part can add
    offers: np.ndarray  # room for what each place asks for that
    outputs: np.ndarray  # room for the part's outputs, or weights on them
    stack: np.ndarray  # room to run rules


@helper
def survey_for(question: Question, box: Box) -> Survey:
    size = len(box.features)
    point = np.empty(size, SIDE)
    trees, (margins, outputs) = len(question.forest.roots), question.margins.weights.shape
    steps = len(question.rules.written.steps) + len(question.rules.formulas.steps)
    return Survey(
        point,
        with_sides(box, point),
        np.full(len(question.allowed.domains) + 1, np.nan),
        np.empty(margins),
        np.empty(margins),
        np.empty(trees, np.int64),
        np.empty((trees, margins), np.int64),
        np.empty((margins, size), REACH),
        np.zeros(size, OFFER),
        np.empty(outputs),
        np.empty((steps, 2)),
    )


@inlined
def settle_point(question: Question, box: Box, survey: Survey) -> None:
    """Completes the point by the formulas, and writes its changes."""
    if len(question.rules.effects):
        follow_formulas(question.rules, question.allowed.domains, survey.row, survey.stack)
    for place, j in enumerate(box.features):
        survey.changes[j] = np.nan if survey.point[place].mask == STAY else survey.point[place].low


@inlined
def score_changes(question: Question, survey: Survey) -> None:
    """Fills in `at_point` for any row in `changes`."""
    for tree, root in enumerate(question.forest.roots):
        survey.point_leaves[tree] = leaf_of(question.forest, root, question.inputs, survey.changes)
    _add_up_point(question, survey)


@inlined
def survey_box(
    question: Question, box: Box, leaves: Leaves, bar: float, sign: float, survey: Survey
) -> tuple[int, int]:
    """Moves the leaves that the box reaches above the bar to the front of `leaves`.

    Returns their number, or -1 if no row of the box is above the bar; and the place of a number
    that has yet to choose its way, as `cheapest_point` does. `sign` is HIGHEST or LOWEST.
    """
    domains, margins = question.allowed.domains, question.margins
    cost = box_cost(domains, box)
    if too_dear(cost, bar, question.max_changes, question.control):
        return -1, -1
    undecided = cheapest_point(domains, box, survey.point)
    settle_point(question, box, survey)
    count = _sift(question, box, leaves, cost, bar, sign, survey)
    _add_up_point(question, survey)
    for margin in range(len(margins.offsets)):
        furthest = margins.offsets[margin] + _part_at_point(question, survey, margin)
        for position in survey.best_leaves[:, margin]:
            if position < 0:
                return -1, -1
            furthest += margins.gains[leaves.reached[position].leaf, margin]
        survey.furthest[margin] = furthest
    for margin in range(len(margins.offsets)):
        for output, weight in enumerate(margins.weights[margin]):
            survey.outputs[output] = sign * weight
        reaches = survey.reaches[margin]
        must_stop(
            question.control,
            bound(question.part, question.inputs, box, survey.point, survey.outputs, reaches),
        )
        for place, reach in enumerate(reaches):
            survey.furthest[margin] += sign * (
                reach.rise + slope_gain(box.sides[place], survey.point[place], reach)
            )
    return count, undecided


@inlined
def far_end(side: Any, at: Any) -> float:
    return side.high if at.low == side.low else side.low


@inlined
def slope_gain(side: Any, at: Any, reach: Any) -> float:
    return max(reach.slope * (far_end(side, at) - at.low), 0.0) if reach.slope else 0.0


@inlined
def _part_at_point(question: Question, survey: Survey, margin: int) -> float:
    total = 0.0
    for output, weight in enumerate(question.margins.weights[margin]):
        total += weight * survey.outputs[output]
    return total


@inlined
def _add_up_point(question: Question, survey: Survey) -> None:
    """A point whose leaf is not known counts as no answer."""
    margins = question.margins
    survey.outputs[:] = 0.0
    score(question.part, question.inputs, survey.changes, survey.outputs)
    for margin in range(len(margins.offsets)):
        total = margins.offsets[margin] + _part_at_point(question, survey, margin)
        for leaf in survey.point_leaves:
            total += margins.gains[leaf, margin] if leaf >= 0 else -np.inf
        survey.at_point[margin] = total


@lean
def _sift(
    question: Question,
    box: Box,
    leaves: Leaves,
    cost: Cost,
    bar: float,
    sign: float,
    survey: Survey,
) -> int:
    domains, gains, reached = question.allowed.domains, question.margins.gains, leaves.reached
    count = 0
    survey.point_leaves[:] = -1
    survey.best_leaves[:] = -1
    for position in range(len(reached)):
        leaf, its_cost, holds_point, mask = reached[position], cost, True, STAY
        for need in leaves.needs[leaf.first : leaf.end]:
            side, at = box.sides[need.place], survey.point[need.place]
            domain = domains[box.features[need.place]]
            mask, low = need.mask & side.mask, max(need.low, side.low)
            high = min(need.high, side.high)
            holds_point &= need.mask & at.mask != 0
            if not domain.categorical:
                mask &= STAY | ways_within(domain, low, high)
                holds_point &= at.mask == STAY or low <= at.low <= high
            if not mask:
                break
            its_cost = narrowed_cost(its_cost, domain, side, mask, low, high)
        if not mask or too_dear(its_cost, bar, question.max_changes, question.control):
            continue
        if holds_point:
            survey.point_leaves[leaf.tree] = leaf.leaf
        for margin in range(gains.shape[1]):
            best = survey.best_leaves[leaf.tree, margin]
            if (
                best < 0
                or sign * gains[leaf.leaf, margin] > sign * gains[reached[best].leaf, margin]
            ):
                survey.best_leaves[leaf.tree, margin] = count
        _swap(leaf, reached[count])
        count += 1
    return count


@inlined
def _swap(one: Any, other: Any) -> None:
    one.tree, other.tree = other.tree, one.tree
    one.leaf, other.leaf = other.leaf, one.leaf
    one.first, other.first = other.first, one.first
    one.end, other.end = other.end, one.end
