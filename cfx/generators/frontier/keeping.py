"""Compiled: enters rows and their outcomes on the sheet, and finds the rows that lead."""

import numpy as np

from cfx.compiling import compiled, helper
from cfx.generators.frontier.layout import NOWHERE, ROW_COUNT, UNCHECKED, Sheet
from cfx.generators.frontier.measures import (
    changes_of,
    copy_row,
    is_change,
    key_of,
    mixed,
    slot_of,
    term_to,
    without,
)
from cfx.generators.frontier.ranking import lowest, ranked
from cfx.table.distance import merit_of


@compiled
def enter(
    sheet: Sheet, rows: np.ndarray, allowed: np.ndarray, moves: np.ndarray, indexed: int
) -> np.ndarray:
    """The positions of the rows that are new and allowed. The first rows make these `moves`.

    The hash table knows the sheet's first `indexed` rows.
    """
    count, fresh, size = sheet.counters[ROW_COUNT], np.empty(len(rows), np.int64), 0
    for position in range(indexed, count):
        sheet.slots[slot_of(sheet, sheet.notes[position].key)] = position
    for i in range(len(rows)):
        note = sheet.notes[count]
        note.key, note.set, note.changes, note.moved, note.touched = 0, 0, 0, 0.0, 0.0
        for j in range(rows.shape[1]):
            feature = sheet.features[j]
            if is_change(feature, rows[i, j]):
                note.key += key_of(j, rows[i, j])
                note.set += mixed(j)
                note.changes += 1
                note.moved += feature.weight * term_to(feature, rows[i, j])
                note.touched += feature.fee
        slot = slot_of(sheet, note.key)
        if sheet.slots[slot] == NOWHERE:
            note.merit, note.barred = merit_of(note.moved, note.touched), not allowed[i]
            copy_row(rows, i, sheet.rows, count)
            sheet.slots[slot] = fresh[size] = count
            count, size = count + 1, size + allowed[i]
        if i < len(moves):
            barred = sheet.notes[sheet.slots[slot]].barred
            sheet.move_rows[moves[i]] = NOWHERE if barred else sheet.slots[slot]
    sheet.counters[ROW_COUNT] = count
    return fresh[:size]


@compiled
def record(sheet: Sheet, positions: np.ndarray, good: np.ndarray, margins: np.ndarray) -> None:
    for i, position in enumerate(positions):
        note = sheet.notes[position]
        note.scored, note.good = True, good[i] and note.changes > 0
        copy_row(margins, i, sheet.margins, position)
        for condition in range(margins.shape[1]):
            note.shortfall -= min(margins[i, condition], 0.0)


@compiled
def find_leaders(sheet: Sheet, count: int, depth: int) -> tuple[np.ndarray, bool]:
    """The best good row of each of the best sets of features, best first, and True.

    While that hangs on densities, it gives rows to check, `depth` deep in each set, and False.
    """
    notes = sheet.notes
    while True:
        order, places = _best_of_sets(sheet, count, depth)
        leaders, size, settled = np.empty(count, np.int64), 0, True
        # Marks the rows whose density counts, so that each is listed once.
        wanted = np.zeros(sheet.counters[ROW_COUNT], np.int64)
        padded, padded_count = np.empty(count, np.int64), 0
        for at, position in enumerate(order):
            wanted[position] |= places[at] < depth
            if places[at] or size == count:
                continue
            leaders[size], size = position, size + 1
            note, has_shorter = notes[position], False
            settled &= note.density != UNCHECKED
            note.checked = note.overshot
            for j in changes_of(sheet, position):
                shorter = without(sheet, position, j)
                if shorter == NOWHERE or not (notes[shorter].scored or notes[shorter].barred):
                    note.checked = False
                elif notes[shorter].good:
                    wanted[shorter], has_shorter = 1, True
                    settled &= notes[shorter].density != UNCHECKED
            padded[padded_count] = note.set
            padded_count += has_shorter
        if not settled:
            size = 0
            for position in range(len(wanted)):
                if wanted[position] and notes[position].density == UNCHECKED:
                    wanted[size], size = position, size + 1
            return wanted[:size], False
        if not padded_count:
            return leaders[:size], True
        for at in range(padded_count):
            for position in range(len(wanted)):
                notes[position].needless |= notes[position].set == padded[at]


@helper
def _best_of_sets(sheet: Sheet, count: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
    total, size = sheet.counters[ROW_COUNT], 0
    positions, sets, keys = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total)
    for position in range(total):
        note = sheet.notes[position]
        if note.good and not note.needless:
            positions[size], sets[size], keys[size] = position, note.set, -note.merit
            size += 1
    order, places = ranked(keys[:size], keys, sets, depth, depth * count, size)
    for at in range(len(order)):
        order[at] = positions[order[at]]
    return order, places


@compiled
def nearest(sheet: Sheet, columns: np.ndarray, frailties: np.ndarray, count: int) -> np.ndarray:
    """Positions of the least frail rows, and among equals of those nearest to the query."""
    distances = np.zeros(len(frailties))
    for j in range(len(columns)):
        feature, column = sheet.features[j], columns[j]
        start, whole_term = feature.start, feature.weight * term_to(feature, np.nan)
        if feature.categorical:  # a loop without branches is several times as quick
            for i in range(len(column)):
                distances[i] += whole_term * (column[i] != start)
            continue
        for i in range(len(column)):
            distances[i] += (
                is_change(feature, column[i]) * feature.weight * term_to(feature, column[i])
            )
    return lowest(frailties, distances, count)
