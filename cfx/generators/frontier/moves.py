"""Compiled: single changes, scanned coarsely first, then finely wherever an answer may hide."""

import math

import numpy as np

from cfx.compiling import compiled, helper, inlined
from cfx.generators.frontier.layout import NOWHERE, UNASKED, Sheet
from cfx.generators.frontier.measures import term_to
from cfx.generators.frontier.ranking import lowest, ranked
from cfx.table.distance import merit_of

MOST_LEVELS = 64
FEWEST_POINTS, MOST_POINTS = 6, 64  # of one number, in the coarse scan
CROWDING = 0.6  # the power that draws those points towards the query's value
CURVE_LENGTH = 1.3  # about how long both sides of that curve are together
REPEATS_TO_HALVE = 4  # a feature's fifth best move counts half, so that others get a turn


@compiled
def coarse(sheet: Sheet, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Every level, both ends of each range, and values that crowd towards the query's."""
    numbers = 0
    for feature in sheet.features:
        numbers += not feature.categorical and feature.first < feature.end
    points = min(max(rows // max(numbers, 1), FEWEST_POINTS), MOST_POINTS)
    for feature in sheet.features:
        count = feature.end - feature.first
        if feature.categorical or count <= points:
            for move in range(feature.first, feature.end, max(count - 1, 0) // MOST_LEVELS + 1):
                sheet.move_rows[move] = NOWHERE
            continue
        above = feature.first
        while above < feature.end and sheet.values[above] < feature.origin:
            above += 1
        for point in range(1, points + 1):
            steps = math.ceil(count * (point * CURVE_LENGTH / points) ** (1 / CROWDING) - 0.5)
            if steps and above > feature.first:
                sheet.move_rows[max(above - steps, feature.first)] = NOWHERE
            if steps and above < feature.end:
                sheet.move_rows[min(above + steps, feature.end) - 1] = NOWHERE
    moves, size = np.empty(len(sheet.values), np.int64), 0
    for move in range(len(moves)):
        moves[size] = move
        size += sheet.move_rows[move] == NOWHERE
    return _rows_of(sheet, moves[:size]), moves[:size]


@compiled
def fine(sheet: Sheet, bar: float, best: float, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Unscored values, likeliest first: any that would beat `best`, and likely ones `bar`."""
    total, size = len(sheet.values), 0
    moves, doubts, losses = np.empty(total, np.int64), np.empty(total), np.empty(total)
    for feature in sheet.features:
        # A jagged response can peak between two scored values.
        beaten, jagged, before = bar, 1e-100, NOWHERE
        for move in range(feature.first, feature.end):
            position = sheet.move_rows[move]
            if position < 0:
                continue
            if sheet.notes[position].good:
                moved = feature.weight * term_to(feature, sheet.values[move])
                beaten = max(beaten, merit_of(moved, feature.fee))
            for condition in range(sheet.margins.shape[1] if before >= 0 else 0):
                jump = sheet.margins[position, condition] - sheet.margins[before, condition]
                jagged = max(jagged, abs(jump))
            before = position
        gap_start, before = feature.first, NOWHERE
        for gap_end in range(feature.first, feature.end + 1):
            after = sheet.move_rows[gap_end] if gap_end < feature.end else NOWHERE
            if after < 0 and gap_end < feature.end:
                continue
            doubt = _least_shortfall(sheet, before, after) / jagged
            for move in range(gap_start, gap_end):
                moved = feature.weight * term_to(feature, sheet.values[move])
                merit = merit_of(moved, feature.fee)
                if (
                    sheet.move_rows[move] == UNASKED
                    and merit > beaten
                    and (doubt <= 1 or merit > best)
                ):
                    moves[size], doubts[size], losses[size] = move, doubt, -merit
                    size += 1
            gap_start, before = gap_end + 1, after
    picked = lowest(doubts[:size], losses, rows)
    for at in range(len(picked)):
        picked[at] = moves[picked[at]]
    return _rows_of(sheet, picked), picked


@inlined
def _least_shortfall(sheet: Sheet, one: int, other: int) -> float:
    """If a row had the better of two rows' margins in each condition."""
    if one < 0 or other < 0:
        return np.inf
    shortfall = 0.0
    for condition in range(sheet.margins.shape[1]):
        shortfall -= min(max(sheet.margins[one, condition], sheet.margins[other, condition]), 0.0)
    return shortfall


@helper
def _rows_of(sheet: Sheet, moves: np.ndarray) -> np.ndarray:
    rows = np.empty((len(moves), len(sheet.features)))
    for i, move in enumerate(moves):
        for j in range(len(sheet.features)):
            feature = sheet.features[j]
            rows[i, j] = (
                sheet.values[move] if feature.first <= move < feature.end else feature.start
            )
    return rows


@helper
def useful_moves(sheet: Sheet, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Moves that fall short alone, the strongest and thriftiest of each feature; their features."""
    size = 0
    moves, features = np.empty(len(sheet.values), np.int64), np.empty(len(sheet.values), np.int64)
    for j in range(len(sheet.features)):
        for move in range(sheet.features[j].first, sheet.features[j].end):
            if sheet.move_rows[move] >= 0 and not sheet.notes[sheet.move_rows[move]].good:
                moves[size], features[size] = move, j
                size += 1
    if size <= most:
        return moves[:size], features[:size]
    shortfalls, terms, losses = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        shortfalls[i] = sheet.notes[sheet.move_rows[moves[i]]].shortfall
        terms[i] = term_to(sheet.features[features[i]], sheet.values[moves[i]])
    order, places = ranked(shortfalls, terms, features, size, size, size)
    for at, i in enumerate(order):
        losses[at] = (shortfalls[i] - sheet.notes[0].shortfall) / (
            1 + places[at] / REPEATS_TO_HALVE
        )
    picked, their_features = lowest(losses, losses, most), np.empty(most, np.int64)
    for at in range(most):
        their_features[at], picked[at] = features[order[picked[at]]], moves[order[picked[at]]]
    return picked, their_features
