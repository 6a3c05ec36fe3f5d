"""Compiled: proposals that make a good row cheaper, or show that it cannot be."""

import math

import numpy as np

from cfx.compiling import compiled, helper, inlined
from cfx.generators.frontier.layout import NOWHERE, Sheet
from cfx.generators.frontier.measures import changes_of, copy_row, drawn, term_to, without
from cfx.generators.frontier.ranking import lowest

LONG_ROW = 3  # from more changes than this, several are shed at once
MOST_LENGTHS = 16  # of shortened rows, for each order of undoing
ORDERS = 3  # least useful first, smallest first, and at random
FEWEST_RUNGS = 3
CROWDING = 1.5  # the power that draws rungs towards the present value
TRADE_DRIFT, TRADE_SPREAD = -0.1, 0.5  # of the log of the factor by which a move is rescaled
TRADES_DRAWN = 3  # for each one wanted, since only the cheaper ones are kept


@compiled
def shortened(
    sheet: Sheet, positions: np.ndarray, last_round: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with each change undone in turn; and the long ones with more and more undone.

    The rows that were so treated in the `last_round` show which changes matter least.
    """
    for position in last_round:
        if sheet.notes[position].changes > LONG_ROW:
            _learn_usefulness(sheet, position)
    total, width = 0, len(sheet.features)
    for position in positions:
        total += sheet.notes[position].changes
    undone = np.empty((total, width))
    fewer = np.empty((len(positions) * ORDERS * MOST_LENGTHS, width))
    at = size = 0
    for position in positions:
        changes = changes_of(sheet, position)
        for j in changes:
            copy_row(sheet.rows, position, undone, at)
            undone[at, j] = sheet.features[j].start
            at += 1
        if len(changes) > LONG_ROW:
            size = _shed(sheet, position, changes, fewer, size)
    return undone, fewer[:size]


@helper
def _learn_usefulness(sheet: Sheet, position: int) -> None:
    """How much a row lost without each of its changes. One that it needs ranks above the rest."""
    changes, largest = changes_of(sheet, position), 0.0
    for needed in range(2):
        for j in changes:
            shorter = without(sheet, position, j)
            if shorter == NOWHERE:
                continue
            shorter = shorter if sheet.notes[shorter].scored else 0
            loss = _least_margin(sheet, position) - _least_margin(sheet, shorter)
            largest = max(largest, abs(loss))
            if needed and not sheet.notes[shorter].good:
                loss = abs(loss) + largest + 1e-12
            sheet.features[j].usefulness = loss


@inlined
def _least_margin(sheet: Sheet, position: int) -> float:
    least = np.inf
    for condition in range(sheet.margins.shape[1]):
        least = min(least, sheet.margins[position, condition])
    return least


@helper
def _shed(sheet: Sheet, position: int, changes: np.ndarray, rows: np.ndarray, size: int) -> int:
    """Adds shorter rows to the `size` that there are, and gives the new size."""
    count = len(changes)
    keys, terms, lengths = np.empty(count), np.empty(count), min(MOST_LENGTHS, count - 2)
    for way in range(ORDERS):
        for i, j in enumerate(changes):
            terms[i] = term_to(sheet.features[j], sheet.rows[position, j])
            keys[i] = (sheet.features[j].usefulness, terms[i], drawn(sheet))[way]
        order = lowest(keys, terms, count)
        for step in range(lengths):
            copy_row(sheet.rows, position, rows, size)
            for i in range(2 + step * (count - 3) // (lengths - 1)):
                j = changes[order[i]]
                rows[size, j] = sheet.features[j].start
            size += 1
    return size


@compiled
def polished(
    sheet: Sheet, leaders: np.ndarray, longest: float, best_rungs: int, other_rungs: int
) -> np.ndarray:
    """Leaders' numbers moved towards the query: each alone, and traded against each other.

    A leader with more changes than `longest` waits until it is checked.
    """
    total, size = 0, 0
    for position in leaders:
        total += 2 * max(best_rungs, FEWEST_RUNGS * sheet.notes[position].changes)
    rows = np.empty((total, len(sheet.features)))
    for place, position in enumerate(leaders):
        note = sheet.notes[position]
        if note.polished or not (note.changes <= longest or note.checked):
            continue
        note.polished = True
        numbers, count = changes_of(sheet, position), 0
        for j in numbers:
            numbers[count] = j
            count += not (sheet.features[j].categorical or math.isnan(sheet.features[j].start))
        rungs = max(FEWEST_RUNGS, (other_rungs if place else best_rungs) // max(1, count))
        for i in range(count):
            size = _ladder(sheet, position, numbers[i], rungs, rows, size)
        if count > 1:
            size = _trades(sheet, position, numbers[:count], rungs * count, rows, size)
    return rows[:size]


@inlined
def _first_from(sheet: Sheet, j: int, value: float) -> int:
    """The first of the feature's moves to a value that is at least this one."""
    low, high = sheet.features[j].first, sheet.features[j].end
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sheet.values[middle] < value else (low, middle)
    return low


@inlined
def _ladder(sheet: Sheet, position: int, j: int, rungs: int, rows: np.ndarray, size: int) -> int:
    value, start = sheet.rows[position, j], sheet.features[j].start
    first = _first_from(sheet, j, np.nextafter(min(value, start), np.inf))
    count = _first_from(sheet, j, max(value, start)) - first
    for rung in range(min(rungs, count)):
        back = int((rung / (rungs - 1)) ** CROWDING * (count - 1)) if count > rungs else rung
        copy_row(sheet.rows, position, rows, size)
        rows[size, j] = sheet.values[first + (count - 1 - back if value > start else back)]
        size += 1
    return size


@inlined
def _trades(
    sheet: Sheet, position: int, numbers: np.ndarray, count: int, rows: np.ndarray, size: int
) -> int:
    end = size + count
    for _ in range(TRADES_DRAWN * count):
        if size == end:
            break
        copy_row(sheet.rows, position, rows, size)
        saved = 0.0
        for j in numbers:
            feature = sheet.features[j]
            move = sheet.rows[position, j] - feature.start
            # Three even draws add up to nearly a standard normal one.
            normal = 2 * (drawn(sheet) + drawn(sheet) + drawn(sheet)) - 3
            value = feature.start + move * math.exp(TRADE_DRIFT + TRADE_SPREAD * normal)
            if feature.first < feature.end:
                above = min(_first_from(sheet, j, value), feature.end - 1)
                higher, lower = sheet.values[above], sheet.values[max(above - 1, feature.first)]
                rows[size, j] = lower if value - lower <= higher - value else higher
            before, after = (
                term_to(feature, sheet.rows[position, j]),
                term_to(feature, rows[size, j]),
            )
            saved += feature.weight * (before - after)
        size += saved > 0
    return size
