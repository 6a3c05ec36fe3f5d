"""Compiled: the values that a number may take, and what a move to them costs."""

from typing import Any

import numpy as np

from cfx.compiling import helper, inlined
from cfx.generators.exact.terms import DOWN, STAY, STOP, UP, WORK_LEFT, Question


@inlined
def _on_lattice(domain: Any, count: float) -> float:
    value = np.rint((domain.origin + count * domain.step) * domain.scale) / domain.scale
    return float(np.float32(value)) if domain.single else value


@inlined
def next_value(question: Question, j: int, bound: float, sign: int) -> float:
    """The first allowed value from `bound` on, upwards or downwards; infinite if there is none."""
    domain, pieces = question.domains[j], question.pieces
    bound = max(bound, domain.low) if sign > 0 else min(bound, domain.high)
    near, far = (0, 1) if sign > 0 else (1, 0)
    count = domain.end_piece - domain.first_piece
    for i in range(count):
        piece = domain.first_piece + (i if sign > 0 else count - 1 - i)
        if sign * pieces[piece, far] < sign * bound:
            continue
        value = least = sign * max(sign * bound, sign * pieces[piece, near])
        if domain.step:
            steps = np.rint((least - domain.origin) / domain.step)
            value = _on_lattice(domain, steps)
            while sign * value < sign * least:
                steps += sign * max(1.0, abs(steps) * 1e-15)
                value = _on_lattice(domain, steps)
        if sign * value <= sign * pieces[piece, far]:
            return value if domain.low <= value <= domain.high else sign * np.inf
    return sign * np.inf


@inlined
def term_of(domain: Any, distance: float) -> float:
    """The Gower term of a move. Past its cap, the shorter of two moves still wins."""
    if domain.blank or domain.categorical:
        return 1.0
    share = distance / domain.span
    return share if share <= 1 else 1 + 1e-9 * (1 - 1 / share)


@inlined
def sides_within(domain: Any, low: float, high: float) -> int:
    if low > high:
        return 0
    up = high > domain.start or (domain.blank and high == domain.start)
    return (DOWN if low < domain.start else 0) | (UP if up else 0)


@inlined
def least_term(domain: Any, mask: int, low: float, high: float) -> float:
    """A bound from below, which is exact once the mask has one bit."""
    if mask & STAY:
        return 0.0
    return term_of(domain, max(low - domain.start, domain.start - high, 0.0))


@inlined
def merit(distance: float, changed: float) -> float:
    return (1 - distance) * (1 - changed + 1e-9)


@inlined
def meets(question: Question, margins: np.ndarray, slack: float) -> bool:
    total = 0.0
    for margin in margins:
        if margin + slack < 0:
            return False
        total += np.exp(-margin - slack) if question.softmax else 0.0
    return total <= 1


@inlined
def must_stop(question: Question, work: int) -> bool:
    question.control[WORK_LEFT] -= work
    return question.control[WORK_LEFT] < 0 or question.control[STOP] != 0


# NumPy's own ways to do these two take many seconds to compile.
@inlined
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@helper
def insert_in_order(items: list[Any], item: Any) -> None:
    items.append(item)
    place = len(items) - 1
    while place and items[place - 1] > item:
        items[place], place = items[place - 1], place - 1
    items[place] = item
