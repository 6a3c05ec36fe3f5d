"""Compiled: whether some row of a box could keep the written rules."""

import numpy as np

from cfx.blackbox.forms.nodes import LEVELS_PER_WORD
from cfx.compiling import helper, inlined
from cfx.constraints.expressions import EQUAL_WITHIN, UNDECIDED
from cfx.generators.exact import terms
from cfx.generators.exact.terms import STAY, Question

NONE_BROKEN = -1


@helper
def first_broken(
    question: Question,
    places: np.ndarray,
    words: np.ndarray,
    masks: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
) -> int:
    """The step at which the first rule starts that no row of the box keeps, by interval arithmetic.

    `places` gives each feature's place in the box, or -1 where it stays. NaN stands for "perhaps
    blank", which leaves a comparison undecided. For a single row the verdict is exact.
    """
    stack, top, start = np.empty((len(question.program) + 1, 2)), 0, 0
    for position, step in enumerate(question.program):
        code = step.code
        if code == terms.END:
            if stack[0, 1] == 0:
                return start
            top, start = 0, position + 1
            continue
        if code == terms.NUMBER:
            low = high = step.number
        elif code == terms.FACT:
            low = high = question.facts[step.place]
        elif code in (terms.CELL, terms.LEVEL):
            place = places[step.place] if step.place < len(places) else -1
            mask, own = (
                STAY if place < 0 else masks[place],
                question.facts[step.place % len(places)],
            )
            table = question.level_tables[int(step.number)]
            own = table[int(own)] if code == terms.LEVEL else own
            low, high = (own, own) if mask & STAY else (np.inf, -np.inf)
            if mask > STAY and code == terms.CELL and low == low:
                low, high = min(low, lows[place]), max(high, highs[place])
            for bit in range(LEVELS_PER_WORD if code == terms.LEVEL and mask > STAY else 0):
                if mask >> (bit + 1) & 1 and low == low:
                    rank = table[words[place] * LEVELS_PER_WORD + bit]
                    low, high = (min(low, rank), max(high, rank)) if rank == rank else (rank, rank)
        elif code == terms.NOT:
            top -= 1
            low, high = 1 - stack[top, 1], 1 - stack[top, 0]
        else:
            top -= 2
            low, high = _combined(
                code, stack[top, 0], stack[top, 1], stack[top + 1, 0], stack[top + 1, 1]
            )
        stack[top, 0], stack[top, 1] = low, high
        top += 1
    return NONE_BROKEN


@inlined
def _combined(code: int, a: float, a_top: float, b: float, b_top: float) -> tuple[float, float]:
    if code == terms.AND:
        return min(a, b), min(a_top, b_top)
    if code == terms.OR:
        return max(a, b), max(a_top, b_top)
    compares = code >= terms.LESS
    if a != a or b != b:
        return (UNDECIDED, UNDECIDED) if compares else (np.nan, np.nan)
    if compares:
        exact = a == a_top and b == b_top
        if exact and abs(a - b) <= EQUAL_WITHIN * abs(b) and abs(b) < np.inf:
            a = a_top = b
        near = 0.0 if exact else 2 * EQUAL_WITHIN * min(max(abs(b), abs(b_top)), 1e300)
        if code == terms.EQUAL:
            return 1.0 * (exact and a == b), 1.0 * (a - near <= b_top and b <= a_top + near)
        if code == terms.LESS:
            return 1.0 * (a_top + near < b), 1.0 * (a < b_top)
        return 1.0 * (a_top <= b), 1.0 * (a - near <= b_top)
    if code == terms.ADD:
        return a + b, a_top + b_top
    if code == terms.SUBTRACT:
        return a - b_top, a_top - b
    if code == terms.MULTIPLY:
        ends = a * b, a * b_top, a_top * b, a_top * b_top
    elif b <= 0 <= b_top and not (a == a_top and b == b_top):
        return np.nan, np.nan  # 0 / 0 is among the results
    else:
        ends = a / b, a / b_top, a_top / b, a_top / b_top
    return min(ends), max(ends)
