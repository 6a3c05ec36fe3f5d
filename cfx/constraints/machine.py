"""Compiled: runs rules on candidates, and mends the candidates that break them."""

from typing import NamedTuple

import numpy as np

from cfx.compiling import compiled, helper, inlined, lean
from cfx.constraints.expressions import UNDECIDED
from cfx.constraints.program import (
    ADD,
    AND,
    AT_LEAST,
    AT_MOST,
    CELL,
    DIVIDE,
    EQUAL,
    FACT,
    LEVEL,
    MULTIPLY,
    NOT,
    NUMBER,
    OR,
    READ_BITS,
    SUBTRACT,
    WRITTEN,
    Program,
)
from cfx.table.distance import differs

EQUAL_WITHIN = 1e-12  # of a number's size, so that 0.1 + 0.2 == 0.3
SPREAD = 16  # values tried in a feature whose rule has no root to aim at
ROOT_DIGITS = 13


class Room(NamedTuple):
    """Where a query's features may go."""

    values: np.ndarray  # each feature's, ascending, one feature after another
    starts: np.ndarray
    between: np.ndarray  # whether a feature may also take values between those
    whole: np.ndarray
    low: np.ndarray
    high: np.ndarray
    span: np.ndarray
    most_changes: int


@inlined
def joined(step: int, left: float, right: float) -> float:
    if step == AND:
        return min(left, right)
    if step == OR:
        return max(left, right)
    if step <= SUBTRACT:
        return left + right if step == ADD else left - right
    if step <= DIVIDE:
        return left * right if step == MULTIPLY else left / right
    if np.isnan(left) or np.isnan(right):
        return UNDECIDED
    if left == right or (np.isfinite(right) and abs(left - right) <= EQUAL_WITHIN * abs(right)):
        return 1.0 * (step == AT_MOST or step == AT_LEAST or step == EQUAL)  # noqa: SIM109
    if step <= AT_LEAST:
        return 1.0 * ((left < right) == (step <= AT_MOST))
    return 1.0 * (step != EQUAL)


@inlined
def as_written(stored: float, scale: float) -> float:
    decimal = np.rint(stored * scale) / scale
    return decimal if np.float32(decimal) == stored else stored


@lean
def _value(
    program: Program, first: int, last: int, row: np.ndarray, facts: np.ndarray, stack: np.ndarray
) -> float:
    top = -1
    for at in range(first, last):
        step, place = program.steps[at], program.places[at]
        if step <= FACT:
            top += 1
            if step == CELL:
                stack[top] = row[place]
            else:
                stack[top] = program.numbers[place] if step == NUMBER else facts[place]
        elif step == LEVEL:
            stack[top] = program.numbers[place + int(stack[top])]
        elif step == WRITTEN:
            stack[top] = as_written(stack[top], program.numbers[place])
        elif step == NOT:
            stack[top] = 1 - stack[top]
        else:
            top -= 1
            stack[top] = joined(step, stack[top], stack[top + 1])
    return stack[0] if top == 0 else stack[0] - stack[1]  # a comparison cut short gives its slack


@lean
def _holds(
    program: Program, rule: int, row: np.ndarray, facts: np.ndarray, stack: np.ndarray
) -> bool:
    if program.excuses[rule] >= 0 and facts[program.excuses[rule]]:
        return True
    return _value(program, program.starts[rule], program.starts[rule + 1], row, facts, stack) > 0


@compiled
def values_of(program: Program, rows: np.ndarray, facts: np.ndarray) -> np.ndarray:
    """What a program of one formula gives for each row."""
    values, stack = np.empty(len(rows)), np.empty(len(program.steps))
    for i in range(len(rows)):
        values[i] = _value(program, 0, len(program.steps), rows[i], facts, stack)
    return values


@helper
def _watched(program: Program, width: int, facts: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """For each rule, the bits of `_changes` on which it must be run.

    One that the query keeps can only be broken by a change to its own features.
    """
    watched = program.reads.copy()
    for rule in range(len(watched)):
        if len(facts) < width or not _holds(program, rule, facts, facts, stack):
            watched[rule] = -1
    return watched


@inlined
def _changes(row: np.ndarray, facts: np.ndarray) -> int:
    """A bit for each changed feature, and the sign bit, which is always set."""
    bits = -1 << READ_BITS
    for j in range(min(len(row), len(facts))):
        if differs(row[j], facts[j]):
            bits |= 1 << j % READ_BITS
    return bits


@compiled
def all_hold(program: Program, rows: np.ndarray, facts: np.ndarray) -> np.ndarray:
    """A rule that a blank leaves undecided is not broken."""
    fine, stack = np.ones(len(rows), np.bool_), np.empty(len(program.steps))
    watched = _watched(program, rows.shape[1], facts, stack)
    for i in range(len(rows)):
        row = rows[i]
        changes = _changes(row, facts)
        for rule in range(len(watched)):
            if watched[rule] & changes and not _holds(program, rule, row, facts, stack):
                fine[i] = False
                break
    return fine


@lean
def _root(
    program: Program,
    rule: int,
    j: int,
    span: float,
    row: np.ndarray,
    facts: np.ndarray,
    stack: np.ndarray,
) -> float:
    """Where both sides of a comparison would meet, going on in a line. It spoils the cell."""
    first, last, before = program.starts[rule], program.starts[rule + 1] - 1, row[j]
    slack = _value(program, first, last, row, facts, stack)
    row[j] += span
    root = before - slack * span / (_value(program, first, last, row, facts, stack) - slack)
    scale = 10.0 ** (ROOT_DIGITS - np.ceil(np.log10(max(abs(root), span))))
    return np.rint(root * scale) / scale


@lean
def _repair(
    program: Program,
    rule: int,
    j: int,
    room: Room,
    spare: bool,
    row: np.ndarray,
    facts: np.ndarray,
    stack: np.ndarray,
) -> bool:
    """Moves feature `j` so that the rule holds. Without a `spare` change, it can only go back."""
    grid, before = room.values[room.starts[j] : room.starts[j + 1]], row[j]
    if spare and program.aimed[rule]:
        root = _root(program, rule, j, room.span[j], row, facts, stack)
        above = 0
        while above < len(grid) and grid[above] < root:
            above += 1
        for offset in (0, -1, 1):
            row[j] = grid[min(max(above + offset, 0), len(grid) - 1)]
            if _holds(program, rule, row, facts, stack):
                return True
        row[j] = np.rint(root) if room.whole[j] else root
        inside = room.between[j] and room.low[j] <= row[j] <= room.high[j]
        if inside and _holds(program, rule, row, facts, stack):
            return True
    elif spare:
        origin, nearest = 0.0 if np.isnan(facts[j]) else facts[j], np.inf
        for at in range(0, len(grid), len(grid) // SPREAD + 1):
            row[j] = grid[at]
            nearer = abs(grid[at] - origin) < abs(nearest - origin)
            if nearer and _holds(program, rule, row, facts, stack):
                nearest = grid[at]
        row[j] = nearest
        if nearest < np.inf:
            return True
    row[j] = facts[j]
    if _holds(program, rule, row, facts, stack):
        return True
    row[j] = before
    return False


@compiled
def mend(program: Program, room: Room, rows: np.ndarray, facts: np.ndarray) -> None:
    """In place. A feature that has not changed yet gives way before one that has."""
    stack = np.empty(len(program.steps))
    watched = _watched(program, rows.shape[1], facts, stack)
    for i in range(len(rows)):
        row = rows[i]
        moved = _changes(row, facts)
        for rule in range(len(watched)):
            if not watched[rule] & moved or _holds(program, rule, row, facts, stack):
                continue
            changes = 0
            for j in range(len(row)):
                changes += differs(row[j], facts[j])
            first, count = program.feature_starts[rule], program.feature_starts[rule + 1]
            count -= first
            for attempt in range(2 * count):
                j, changed = program.features[first + attempt % count], attempt >= count
                if differs(row[j], facts[j]) != changed or room.starts[j] == room.starts[j + 1]:
                    continue
                spare = changes + (not changed) <= room.most_changes
                if _repair(program, rule, j, room, spare, row, facts, stack):
                    moved |= 1 << j % READ_BITS
                    break
