"""Compiled: how far an answer's numbers may go on together, with all of it proved to hold."""

import numpy as np

from cfx.blackbox.forms.boxes import LEVELS_PER_WORD, Box
from cfx.compiling import compiled, helper, inlined, lean
from cfx.solver.bounds import LOWEST, Survey, slope_gain, survey_box, survey_for
from cfx.solver.leaves import Leaves, reachable_leaves
from cfx.solver.question import Question, meets, must_stop
from cfx.solver.rules import NO_RULE, failing_rule, follow_formulas
from cfx.solver.sides import box_of, set_side, ways_within, with_sides
from cfx.solver.splits import NOWHERE, Split, steepest_rise, widest
from cfx.table.distance import differs

FINEST_SHARE = 1e-3  # of a number's range; a narrower side is split only at a threshold


@compiled
def pull_back(
    question: Question, near: np.ndarray, far: np.ndarray, holes: np.ndarray, work: int
) -> None:
    """For each answer in `near`, with that much work, shortens its row of `far`.

    Its row of `holes` gets the changes of a row in its range that misses, if one is seen.
    """
    domains = question.allowed.domains
    changed = np.empty(len(domains), np.bool_)
    for answer, ends, hole in zip(near, far, holes):  # noqa: B905
        has_range = False
        for j, domain in enumerate(domains):
            changed[j] = differs(answer[j], domain.start)
            has_range |= differs(ends[j], answer[j])
        if not has_range:
            continue
        box = box_of(changed, domains, question.levels)
        for place, j in enumerate(box.features):
            low, high = min(answer[j], ends[j]), max(answer[j], ends[j])
            mask = ways_within(domains[j], low, high)
            if domains[j].categorical:
                box.words[place] = int(low) // LEVELS_PER_WORD
                mask = 2 << int(low) % LEVELS_PER_WORD
            set_side(box.sides[place], mask, low, high)
        question.control[0].work_left, question.control[0].stop = work, 0
        _pull_back(question, box, answer, ends, hole)


@helper
def _pull_back(
    question: Question, whole: Box, near: np.ndarray, far: np.ndarray, hole: np.ndarray
) -> None:
    """Boxes are split, nearest first, until their worst rows are shown to hold.

    A box in which that cannot be shown is cut off, along the number in which it lies furthest out.
    """
    domains, goal = question.allowed.domains, question.margins
    survey = survey_for(question, whole)
    follow_formulas(question.rules, domains, whole, survey.stack)
    every_leaf = reachable_leaves(question, whole, -np.inf, False)
    walked = not must_stop(question.control, 0)
    waiting = [(whole.sides.copy(), len(every_leaf.reached))]
    while waiting:
        sides, count = waiting.pop()
        box, leaves = with_sides(whole, sides), Leaves(every_leaf.reached[:count], every_leaf.needs)
        if not _clip(domains, box, near, far):
            continue
        follow_formulas(question.rules, domains, box, survey.stack)
        count, _ = survey_box(question, box, leaves, -np.inf, LOWEST, survey)
        split, known = Split(NOWHERE, 0.0, 0), walked and count >= 0
        if known and meets(survey.furthest, goal, 0.0):
            rule = failing_rule(question.rules, box, True, survey.stack)
            if rule == NO_RULE:
                continue
            if failing_rule(question.rules, survey.row, True, survey.stack) == NO_RULE:
                split = _unless_narrow(domains, box, widest(question, box, rule))
        elif known and meets(survey.at_point, goal, 0.0):
            split = _split_to_hold(
                question, box, Leaves(leaves.reached[:count], leaves.needs), survey
            )
        elif known:
            for j in range(len(hole)):
                hole[j] = survey.changes[j]
        if split.place == NOWHERE or must_stop(
            question.control, 2 * count + len(survey.stack) + 40
        ):
            _cut_off(domains, box, near, far)
            continue
        lower, upper, j = sides.copy(), sides.copy(), box.features[split.place]
        first = max(split.value, np.nextafter(sides[split.place].low, np.inf))
        upper[split.place].low = np.ceil(first) if domains[j].whole else first
        lower[split.place].high = (
            np.ceil(first) - 1 if domains[j].whole else np.nextafter(first, -np.inf)
        )
        for half in (upper, lower) if near[j] > domains[j].origin else (lower, upper):
            waiting.append((half, count))


@inlined
def _clip(domains: np.ndarray, box: Box, near: np.ndarray, far: np.ndarray) -> bool:
    """To what has not been cut off since the box was made. False if nothing is left."""
    for place, j in enumerate(box.features):
        side = box.sides[place]
        if not domains[j].follows:
            side.low = max(side.low, min(near[j], far[j]))
            side.high = min(side.high, max(near[j], far[j]))
            if side.low > side.high:
                return False
    return True


@lean
def _split_to_hold(question: Question, box: Box, leaves: Leaves, survey: Survey) -> Split:
    """At the threshold nearest to the middle of a wide side, or where the other part falls most."""
    domains, split, least = question.allowed.domains, Split(NOWHERE, 0.0, 0), np.inf
    for leaf in leaves.reached:
        for need in leaves.needs[leaf.first : leaf.end]:
            side, domain = box.sides[need.place], domains[box.features[need.place]]
            if side.low <= need.high < side.high and not domain.follows:
                width = side.high - side.low
                off_centre = abs(need.high - side.low - width / 2) / width - width / domain.span
                if off_centre < least:
                    split, least = Split(need.place, np.nextafter(need.high, np.inf), 0), off_centre
    if split.place != NOWHERE:
        return split
    worst, most = 0, 0.0
    for margin, value in enumerate(survey.furthest):
        worst = margin if value < survey.furthest[worst] else worst
    split = steepest_rise(domains, box, survey.reaches[worst], False)
    if split.place != NOWHERE and not domains[box.features[split.place]].follows:
        return split
    split = widest(question, box, NO_RULE)
    for place, side in enumerate(box.sides):
        fall = slope_gain(side, survey.point[place], survey.reaches[worst, place])
        if fall > most and not domains[box.features[place]].follows:
            split, most = Split(place, (side.low + side.high) / 2, 0), fall
    return _unless_narrow(domains, box, split)


@inlined
def _unless_narrow(domains: np.ndarray, box: Box, split: Split) -> Split:
    side, domain = box.sides[split.place], domains[box.features[split.place]]
    wide = side.high - side.low > (0 if domain.whole else FINEST_SHARE * domain.span)
    return split if wide else Split(NOWHERE, 0.0, 0)


@inlined
def _cut_off(domains: np.ndarray, box: Box, near: np.ndarray, far: np.ndarray) -> None:
    furthest, most, first = NOWHERE, 0.0, 0.0
    for place, j in enumerate(box.features):
        side, domain = box.sides[place], domains[j]
        edge = side.low if near[j] > domain.origin else side.high
        out = abs(edge - near[j]) / max(abs(near[j] - domain.origin), 1e-300)
        if out > most and not domain.follows:
            furthest, most, first = j, out, edge
    if furthest == NOWHERE:
        for j in range(len(far)):
            far[j] = near[j]
    elif domains[furthest].whole:
        far[furthest] = np.ceil(first) - 1 if first > near[furthest] else np.floor(first) + 1
    else:
        far[furthest] = np.nextafter(first, near[furthest])
