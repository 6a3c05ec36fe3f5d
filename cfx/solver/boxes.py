"""Compiled: branch and bound over the values of some features.

A box's cheapest row is the query clipped into it. If that row is an answer, nothing else in the box
is closer. If the most that the margins can reach is not enough, the box holds no answer. Otherwise
it is split where that helps most.
"""

from typing import NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import STAY, Box
from cfx.compiling import compiled, helper, inlined, lean
from cfx.solver.bounds import (
    HIGHEST,
    Survey,
    far_end,
    score_changes,
    settle_point,
    survey_box,
    survey_for,
)
from cfx.solver.leaves import Leaves, reachable_leaves
from cfx.solver.question import SAME_MERIT, Question, meets, miss_of, must_stop
from cfx.solver.rules import NO_RULE, failing_rule, follow_formulas
from cfx.solver.sides import Cost, box_cost, box_of, open_sides, too_dear, with_sides
from cfx.solver.splits import (
    NOWHERE,
    Split,
    buy_slopes,
    halve,
    most_blocking,
    steepest_rise,
    widest,
)
from cfx.table.distance import merit_of

NEARER_BY = 1e-7  # of the last miss


class Aim(NamedTuple):
    """What a row must beat. Each row that is found raises it."""

    closest: bool  # to have the highest merit, or else to miss by least
    any_set: bool  # whether features may stay; if not, all of them must change
    bar: float  # of merit
    slack: float  # by which the margins may miss; with none, the first answer ends the search
    spare: float  # the share of its distance by which a row must beat the last one


@compiled
def search_features(
    question: Question, chosen: np.ndarray, aim: Aim, row: np.ndarray
) -> tuple[bool, Aim]:
    """Searches the rows that change only the features in a mask, and leaves the best in `row`.

    That has NaN where a feature stays. Returns whether the aim was beaten, and the new one.
    """
    box, found = box_of(chosen, question.allowed.domains, question.levels), False
    survey = survey_for(question, box)
    while True:  # a category with many levels is searched a word at a time
        if open_sides(question.allowed.domains, box, aim.any_set):
            beaten, aim = _search_box(question, box, survey, aim, row)
            found |= beaten
        if (
            (found and not aim.closest and not aim.slack)
            or must_stop(question.control, 1)
            or not _next_words(box)
        ):
            return found, aim


@inlined
def _next_words(box: Box) -> bool:
    for place, j in enumerate(box.features):
        for word in range(box.words[place] + 1, box.levels.shape[1]):
            if box.levels[j, word]:
                box.words[place] = word
                return True
        box.words[place] = 0
    return False


@helper
def _search_box(
    question: Question, whole: Box, survey: Survey, aim: Aim, row: np.ndarray
) -> tuple[bool, Aim]:
    found, goal = False, question.margins
    if not _may_keep_rules(question, whole, survey):
        return found, aim
    every_leaf = reachable_leaves(question, whole, aim.bar, False)
    waiting = [(whole.sides.copy(), len(every_leaf.reached))]
    while waiting:
        sides, count = waiting.pop()
        box, leaves = with_sides(whole, sides), Leaves(every_leaf.reached[:count], every_leaf.needs)
        if must_stop(question.control, 2 * count + len(survey.stack) + len(survey.changes) + 40):
            break
        if not _may_keep_rules(question, box, survey):
            continue
        count, undecided = survey_box(question, box, leaves, aim.bar, HIGHEST, survey)
        if (
            count < 0
            or not meets(survey.furthest, goal, aim.slack)
            or _slopes_too_dear(question, box, survey, aim)
        ):
            continue
        split, far_first = Split(undecided, 0.0, 0), not aim.closest
        if undecided == NOWHERE and not meets(survey.at_point, goal, aim.slack):
            split, far_first = _split_to_gain(question, box, leaves, survey, aim)
        elif undecided == NOWHERE:
            is_answer, split = _judge_point(question, box, survey, aim)
            if is_answer:
                found, aim = True, _take_point(question, box, survey, aim, row)
                if not aim.closest and not aim.slack:
                    break
                waiting.append((sides, count))  # a nearer miss may lie in the same box
        if split.place != NOWHERE:
            near, far = sides.copy(), sides.copy()
            halve(
                question.allowed,
                box.features[split.place],
                split,
                near[split.place],
                far[split.place],
            )
            for half in (near, far) if far_first else (far, near):
                if half[split.place].mask:
                    waiting.append((half, count))
    return found, aim


@inlined
def _may_keep_rules(question: Question, box: Box, survey: Survey) -> bool:
    """It first brings the sides that follow from formulas up to date."""
    if not len(survey.stack):
        return True
    follow_formulas(question.rules, question.allowed.domains, box, survey.stack)
    return failing_rule(question.rules, box, False, survey.stack) == NO_RULE


@inlined
def _slopes_too_dear(question: Question, box: Box, survey: Survey, aim: Aim) -> bool:
    domains, price = question.allowed.domains, 0.0
    for margin in range(len(survey.furthest) if aim.closest else 0):
        price = max(price, buy_slopes(domains, box, survey, margin, 0.0)[0])
    if not price:
        return False
    cost = box_cost(domains, box)
    return too_dear(
        Cost(cost.distance + price, cost.changed, cost.changes),
        aim.bar,
        question.max_changes,
        question.control,
    )


@helper
def _split_to_gain(
    question: Question, box: Box, leaves: Leaves, survey: Survey, aim: Aim
) -> tuple[Split, bool]:
    """For the margin that can gain and is worst. Also says whether the far half looks better."""
    domains, worst = question.allowed.domains, 0
    for margin, value in enumerate(survey.at_point):
        stuck = survey.furthest[worst] <= survey.at_point[worst]
        if survey.furthest[margin] > value and (stuck or value < survey.at_point[worst]):
            worst = margin
    split, far_first = most_blocking(question, box, leaves, survey, worst), not aim.closest
    if split.place == NOWHERE:
        split, far_first = steepest_rise(domains, box, survey.reaches[worst], aim.closest), True
    if split.place == NOWHERE:
        _, split = buy_slopes(domains, box, survey, worst, aim.slack)
        far_first = aim.any_set
        if split.place != NOWHERE and not aim.closest:
            split = Split(
                split.place, far_end(box.sides[split.place], survey.point[split.place]), 0
            )
    if split.place == NOWHERE or domains[box.features[split.place]].follows:
        split = widest(question, box, NO_RULE)
    return split, far_first


@lean
def _judge_point(question: Question, box: Box, survey: Survey, aim: Aim) -> tuple[bool, Split]:
    """Whether a point that meets the margins is an answer, and if not, where to split."""
    broken = failing_rule(question.rules, survey.row, False, survey.stack)
    if broken != NO_RULE:
        return False, widest(question, box, broken)
    if aim.closest and aim.any_set and not box_cost(question.allowed.domains, box).changes:
        return False, widest(question, box, NO_RULE)  # the query lies within rounding of the line
    needless = NOWHERE if aim.any_set else _needless_change(question, box, survey)
    # The rest of the box goes further still than that shorter answer, unless at other levels.
    for place, side in enumerate(box.sides if needless != NOWHERE else box.sides[:0]):
        categorical = question.allowed.domains[box.features[place]].categorical
        if place != needless and categorical and side.mask & (side.mask - 1):
            return False, Split(place, 0.0, 0)
    return needless == NOWHERE, Split(NOWHERE, 0.0, 0)


@inlined
def _needless_change(question: Question, box: Box, survey: Survey) -> int:
    """The place of a change without which the point is an answer too."""
    point, domains = survey.row, question.allowed.domains
    for place, at in enumerate(
        survey.point if box_cost(domains, point).changes > 1 else survey.point[:0]
    ):
        if domains[box.features[place]].follows:
            continue
        mask, at.mask = at.mask, STAY
        settle_point(question, box, survey)
        score_changes(question, survey)
        at_ease = meets(survey.at_point, question.margins, 0.0)
        if at_ease and failing_rule(question.rules, point, False, survey.stack) == NO_RULE:
            return place
        at.mask = mask
    settle_point(question, box, survey)
    return NOWHERE


@inlined
def _take_point(question: Question, box: Box, survey: Survey, aim: Aim, row: np.ndarray) -> Aim:
    domains = question.allowed.domains
    for j, domain in enumerate(domains):
        row[j] = np.nan if domain.follows else survey.changes[j]
    if aim.closest:
        cost = box_cost(domains, box)
        bar = merit_of(cost.distance * (1 - aim.spare) - SAME_MERIT, cost.changed)
        return Aim(True, aim.any_set, bar, 0.0, aim.spare)
    miss = miss_of(survey.at_point, question.margins)
    slack = max(miss * (1 - NEARER_BY) - SAME_MERIT, 0.0) if miss > 0 else 0.0
    return Aim(False, True, aim.bar, slack, 0.0)


@compiled
def misses_of(question: Question, changes: np.ndarray) -> np.ndarray:
    """For whole rows of changes, by how much each misses its margins; negative if they hold."""
    domains, misses = question.allowed.domains, np.empty(len(changes))
    survey = survey_for(
        question, box_of(np.zeros(len(domains), np.bool_), domains, question.levels)
    )
    for i, row in enumerate(changes):
        for j, value in enumerate(row):
            survey.changes[j] = value
        score_changes(question, survey)
        misses[i] = miss_of(survey.at_point, question.margins)
    return misses
