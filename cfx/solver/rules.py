"""Compiled: rules and formulas over a whole box, by interval arithmetic. It is exact for one row.

A sure blank is the interval (NaN, NaN). Whatever may or may not be blank is (-inf, inf).
"""

import numpy as np

from cfx.blackbox.forms.boxes import LEVELS_PER_WORD, STAY, Box, has_level
from cfx.compiling import inlined, lean
from cfx.constraints.allowed import as_stored
from cfx.constraints.machine import as_written, joined
from cfx.constraints.program import (
    ADD,
    AT_LEAST,
    AT_MOST,
    CELL,
    DIVIDE,
    EQUAL,
    FACT,
    LESS,
    LEVEL,
    NOT,
    NUMBER,
    OR,
    READ_BITS,
    WRITTEN,
    Program,
)
from cfx.solver.question import Rules
from cfx.solver.sides import set_side, ways_within

NO_RULE = -1
HUGE = 1e150  # stands for an unbounded effect, and still multiplies to a finite number


@lean
def failing_rule(rules: Rules, box: Box, in_any_row: bool, stack: np.ndarray) -> int:
    """The first rule that every row of the box breaks or, with `in_any_row`, that one may break."""
    program = rules.written
    for rule, excuse in enumerate(program.excuses):
        if excuse < 0 or not rules.facts[excuse]:
            least, most = _interval(program, rule, box, rules.facts, stack)
            if (least if in_any_row else most) == 0:
                return rule
    return NO_RULE


@inlined
def reads(program: Program, rule: int, j: int) -> bool:
    """Also true of a few features that the rule does not read, in a table of many."""
    return program.reads[rule] >> j % READ_BITS & 1 == 1


@lean
def follow_formulas(rules: Rules, domains: np.ndarray, box: Box, stack: np.ndarray) -> None:
    """Sets the side of each feature that follows from others, as `Consequences` sets its value."""
    program = rules.formulas
    for formula, j in enumerate(rules.effects):
        may_move = must_move = False
        for at in range(program.feature_starts[formula], program.feature_starts[formula + 1]):
            place = box.places[program.features[at]]
            if place >= 0:
                may_move |= box.sides[place].mask != STAY
                must_move |= not box.sides[place].mask & STAY
        domain, side = domains[j], box.sides[box.places[j]]
        low, high = _interval(program, formula, box, rules.facts, stack)
        infinite = low == high and np.isinf(low) and domain.high == np.inf
        if not may_move or low != low or infinite:
            set_side(side, STAY, domain.origin, domain.origin)
            continue
        is_number = np.isfinite(low) and np.isfinite(high)
        scale, least, most = domain.scale, max(domain.low, -HUGE), min(domain.high, HUGE)
        low = as_stored(domain, min(max(np.rint(low * scale) / scale, least), most))
        high = as_stored(domain, min(max(np.rint(high * scale) / scale, least), most))
        may_stay = not must_move or low <= domain.start <= high or (not is_number and low < high)
        ways = ways_within(domain, low, high)
        set_side(side, ways | (STAY if may_stay or not ways else 0), low, high)


@lean
def _interval(
    program: Program, rule: int, box: Box, facts: np.ndarray, stack: np.ndarray
) -> tuple[float, float]:
    top = -1
    for at in range(program.starts[rule], program.starts[rule + 1]):
        step, place = program.steps[at], program.places[at]
        if step <= FACT:
            top += 1
            low = high = program.numbers[place] if step == NUMBER else facts[place]
            if step == CELL and box.places[place] >= 0:
                side = box.sides[box.places[place]]
                low, high = _with_own(side.mask, side.low, side.high, facts[place])
        elif step == LEVEL:
            own = program.numbers[place + int(facts[program.places[at - 1]])]
            low = high = own
            its = box.places[program.places[at - 1]] if program.steps[at - 1] == CELL else -1
            if its >= 0:
                low, high = _ranks(box, its, program.numbers[place:], own)
        elif step == WRITTEN:
            scale = program.numbers[place]
            low, high = as_written(stack[top, 0], scale), as_written(stack[top, 1], scale)
        elif step == NOT:
            low, high = 1 - stack[top, 1], 1 - stack[top, 0]
        else:
            top -= 1
            left, right = (stack[top, 0], stack[top, 1]), (stack[top + 1, 0], stack[top + 1, 1])
            low, high = _combined(step, left, right)
        stack[top, 0], stack[top, 1] = low, high
    return stack[0, 0], stack[0, 1]


@inlined
def _with_own(mask: int, low: float, high: float, own: float) -> tuple[float, float]:
    if mask == STAY:
        return own, own
    if not mask & STAY:
        return low, high
    return (min(low, own), max(high, own)) if own == own else (-np.inf, np.inf)


@inlined
def _ranks(box: Box, place: int, ranks: np.ndarray, own: float) -> tuple[float, float]:
    """Of a category's levels, as a rule's table numbers them."""
    low, high, first = np.inf, -np.inf, box.words[place] * LEVELS_PER_WORD
    for level in range(first, first + LEVELS_PER_WORD):
        if has_level(box, place, level):
            low, high = min(low, ranks[level]), max(high, ranks[level])
    return _with_own(box.sides[place].mask, low, high, own)


@inlined
def _combined(
    step: int, left: tuple[float, float], right: tuple[float, float]
) -> tuple[float, float]:
    (a, a_top), (b, b_top) = left, right
    if step <= OR or a != a or b != b or (a == a_top and b == b_top):
        return joined(step, a, b), joined(step, a_top, b_top)
    if not np.isfinite(a_top - a + b_top - b) or (step == DIVIDE and b <= 0 <= b_top):
        return (0.0, 1.0) if step >= LESS else (-np.inf, np.inf)
    crossed = joined(step, a, b_top), joined(step, a_top, b)
    if ADD <= step <= AT_LEAST:  # each is monotone in both, so its extremes lie at the corners
        corners = (*crossed, joined(step, a, b), joined(step, a_top, b_top))
        return min(corners), max(corners)
    overlap = joined(AT_MOST, a, b_top) * joined(AT_LEAST, a_top, b)
    return (min(crossed), overlap) if step == EQUAL else (1 - overlap, max(crossed))
