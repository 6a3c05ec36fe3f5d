"""Compiled: the small sums, hashes and draws that every phase shares."""

from typing import Any

import numpy as np

from cfx.compiling import helper, inlined
from cfx.generators.frontier.layout import NOWHERE, RANDOM_STATE, Sheet
from cfx.table.distance import differs, term_of

# The constants of the SplitMix64 generator.
STRIDE, FIRST_MIX, SECOND_MIX = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


@inlined
def is_change(feature: Any, value: float) -> bool:
    return differs(value, feature.start)


@inlined
def term_to(feature: Any, value: float) -> float:
    """The ranking term of a change to this value."""
    return term_of(feature, abs(value - feature.start))


@inlined
def mixed(number: Any) -> Any:
    """64 bits that look random."""
    bits = np.uint64(number) * np.uint64(STRIDE) + np.uint64(STRIDE)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(FIRST_MIX)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(SECOND_MIX)
    return np.int64(bits ^ bits >> np.uint64(31))


@inlined
def key_of(j: int, value: float) -> Any:
    """A row's key is the sum of its changes' keys."""
    return mixed(mixed(np.float64(value + 0.0).view(np.int64)) + j)


@inlined
def slot_of(sheet: Sheet, key: int) -> int:
    """Where the hash table holds this key, or would."""
    slot = key & (len(sheet.slots) - 1)
    while sheet.slots[slot] != NOWHERE and sheet.notes[sheet.slots[slot]].key != key:
        slot = (slot + 1) & (len(sheet.slots) - 1)
    return slot


@inlined
def without(sheet: Sheet, position: int, j: int) -> int:
    """The position of the same row with its change to `j` undone."""
    key = sheet.notes[position].key - key_of(j, sheet.rows[position, j])
    return sheet.slots[slot_of(sheet, key)]


@inlined
def drawn(sheet: Sheet) -> float:
    """Evenly from 0 to 1. Handing NumPy's generator to compiled code costs more than a phase."""
    sheet.counters[RANDOM_STATE] += 1
    return mixed(sheet.counters[RANDOM_STATE]) / 2.0**64 + 0.5


@inlined
def copy_row(source: np.ndarray, origin: int, rows: np.ndarray, position: int) -> None:
    for j in range(rows.shape[1]):
        rows[position, j] = source[origin, j]


@helper
def changes_of(sheet: Sheet, position: int) -> np.ndarray:
    changes, count = np.empty(sheet.notes[position].changes, np.int64), 0
    for j in range(len(sheet.features)):
        if is_change(sheet.features[j], sheet.rows[position, j]):
            changes[count] = j
            count += 1
    return changes
