"""Compiled: whether a feature may change to a value."""

from typing import NamedTuple

import numpy as np

from cfx.compiling import compiled, inlined

OFF_STEP = 1e-4  # of a step


class Cells(NamedTuple):
    """One query's limits. Lists lie one feature after another, beside where each one starts."""

    x: np.ndarray
    free: np.ndarray
    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray
    steps: np.ndarray  # 0 for none
    origins: np.ndarray  # of the steps
    choices: np.ndarray  # ascending; a feature without any takes all values
    choice_starts: np.ndarray
    gaps: np.ndarray
    gap_starts: np.ndarray


@inlined
def is_change(value: float, own: float) -> bool:
    """Two blanks are equal."""
    return value != own and (value == value or own == own)


@inlined
def _may_take(cells: Cells, j: int, value: float) -> bool:
    if not (cells.free[j] and cells.low[j] <= value <= cells.high[j]):
        return False
    if cells.whole[j] and value != np.rint(value):
        return False
    if cells.steps[j]:
        count = (value - cells.origins[j]) / cells.steps[j]
        if abs(count - np.rint(count)) >= OFF_STEP:
            return False
    for gap in range(cells.gap_starts[j], cells.gap_starts[j + 1]):
        if cells.gaps[gap, 0] < value < cells.gaps[gap, 1]:
            return False
    for choice in range(cells.choice_starts[j], cells.choice_starts[j + 1]):
        if cells.choices[choice] >= value:
            return cells.choices[choice] == value
    return cells.choice_starts[j] == cells.choice_starts[j + 1]


@compiled
def reachable(cells: Cells, rows: np.ndarray) -> np.ndarray:
    """Cell by cell: is it a change, and one that is allowed?"""
    fine = np.empty(rows.shape, np.bool_)
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            fine[i, j] = is_change(rows[i, j], cells.x[j]) and _may_take(cells, j, rows[i, j])
    return fine


@compiled
def within(cells: Cells, rows: np.ndarray, most_changes: int) -> np.ndarray:
    """Row by row: is every change allowed, and are they few enough?"""
    fine = np.empty(len(rows), np.bool_)
    for i in range(len(rows)):
        changes = 0
        for j in range(rows.shape[1]):
            if is_change(rows[i, j], cells.x[j]):
                changes += 1 if _may_take(cells, j, rows[i, j]) else most_changes + 1
        fine[i] = changes <= most_changes
    return fine
