"""Compiled: proposals that add changes, by a beam over rows that fall short and by greedy chains.

A longer row's margins are predicted as its parent's plus the gain of the added move.
"""

import numpy as np

from cfx.compiling import compiled, helper, inlined
from cfx.generators.frontier.layout import OUTLIER, ROW_COUNT, Sheet
from cfx.generators.frontier.measures import copy_row, drawn, is_change, mixed, term_to
from cfx.generators.frontier.moves import useful_moves
from cfx.generators.frontier.ranking import spread
from cfx.table.distance import merit_of

USEFUL_MOVES = 300
ROWS_PER_SET = 6
LONGEST_CHAIN = 24
SHORTLIST = 20  # times the rows wanted, before they are spread over sets of features
PARENTS_PER_SET = 2
# Shares of the way to the target.
WORTH_OVERSHOOTING = 0.3  # predictions are rough, so going this far past the line still counts
LEAST_PROGRESS = 0.02  # a row that has come less far has no rate to go by, and ranks last
LAST_RANKS = 1e3
TIE_BREAK = 1e-6
OUTLIER_HANDICAP = 2
MOST_SHUNNED = 0.3  # the share of features that the last chain leaves alone


@compiled
def grown(
    sheet: Sheet, bar: float, width: int, rows: int, chains: int, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """The beam's next rows, and the rows along the chains."""
    moves, features = useful_moves(sheet, USEFUL_MOVES)
    gains, moved = np.empty((len(moves), sheet.margins.shape[1])), np.empty(len(moves))
    for i, move in enumerate(moves):
        feature = sheet.features[features[i]]
        moved[i] = feature.weight * term_to(feature, sheet.values[move])
        for condition in range(gains.shape[1]):
            alone = sheet.margins[sheet.move_rows[move], condition]
            gains[i, condition] = alone - sheet.margins[0, condition]
    return (
        _children(sheet, _parents(sheet, bar, width), moves, features, gains, moved, bar, rows),
        _chains(sheet, moves, features, gains, moved, chains, min(length, LONGEST_CHAIN)),
    )


@inlined
def _outlook(sheet: Sheet, cost: float, shortfall: float, least_margin: float) -> float:
    """The cost at which a row would arrive, if it went on at its rate so far."""
    needed = sheet.notes[0].shortfall + 1e-300
    done, luck = 1 - shortfall / needed, 1 + TIE_BREAK * drawn(sheet)
    if done > LEAST_PROGRESS:
        return luck * cost / (done + min(max(least_margin / needed, 0.0), WORTH_OVERSHOOTING))
    return luck * (LAST_RANKS - done + cost)


@helper
def _parents(sheet: Sheet, bar: float, width: int) -> np.ndarray:
    lightest, movable = 1.0, 0
    for feature in sheet.features:
        if feature.first < feature.end:
            lightest, movable = min(lightest, feature.fee), movable + 1
    total, size = sheet.counters[ROW_COUNT], 0
    positions, sets = np.empty(total, np.int64), np.empty(total, np.int64)
    outlooks = np.empty(total)
    for position in range(total):
        note = sheet.notes[position]
        room = (
            0 < note.changes < min(sheet.most_changes, movable)
            and note.merit * (1 - lightest) > bar
        )
        if room and note.scored and not note.good and not note.grown:
            outlook = _outlook(sheet, note.moved + note.touched, note.shortfall, 0.0)
            outlooks[size] = outlook * (OUTLIER_HANDICAP if note.density == OUTLIER else 1)
            positions[size], sets[size] = position, note.set
            size += 1
    parents = spread(outlooks[:size], sets, PARENTS_PER_SET, width, size)
    for at in range(len(parents)):
        parents[at] = positions[parents[at]]
        sheet.notes[parents[at]].grown = True
    return parents


@helper
def _children(
    sheet: Sheet, parents: np.ndarray, moves: np.ndarray, features: np.ndarray,
    gains: np.ndarray, moved: np.ndarray, bar: float, count: int,
) -> np.ndarray:  # fmt: skip
    total, size = len(parents) * len(moves), 0
    pairs, sets, outlooks = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total)
    for at, parent in enumerate(parents):
        note = sheet.notes[parent]
        for i, j in enumerate(features):
            feature = sheet.features[j]
            distance, touched = note.moved + moved[i], note.touched + feature.fee
            if is_change(feature, sheet.rows[parent, j]) or merit_of(distance, touched) <= bar:
                continue
            shortfall, least = 0.0, np.inf
            for condition in range(gains.shape[1]):
                margin = sheet.margins[parent, condition] + gains[i, condition]
                shortfall, least = shortfall - min(margin, 0.0), min(least, margin)
            outlooks[size] = _outlook(sheet, distance + touched, shortfall, least)
            pairs[size], sets[size] = at * len(moves) + i, note.set + mixed(j)
            size += 1
    picked = spread(outlooks[:size], sets, ROWS_PER_SET, count, SHORTLIST * count)
    children = np.empty((len(picked), len(sheet.features)))
    for child in range(len(picked)):
        at, i = divmod(pairs[picked[child]], len(moves))
        copy_row(sheet.rows, parents[at], children, child)
        children[child, features[i]] = sheet.values[moves[i]]
    return children


@helper
def _chains(
    sheet: Sheet, moves: np.ndarray, features: np.ndarray, gains: np.ndarray, moved: np.ndarray,
    count: int, length: int,
) -> np.ndarray:  # fmt: skip
    """Greedy runs of moves up to and past the predicted line, so deep answers come early."""
    length, size = min(length, sheet.most_changes), 0
    rows = np.empty((count * length, len(sheet.features)))
    margins, free = np.empty(gains.shape[1]), np.empty(len(sheet.features), np.int64)
    for chain in range(count):
        # Each chain aims further past the line, and all but the first shun some features.
        daring = chain / max(count - 1, 1)
        for condition in range(len(margins)):
            own = sheet.margins[0, condition]
            margins[condition] = own + daring * min(own, 0.0)
        for j in range(len(free)):
            free[j] = drawn(sheet) >= daring * MOST_SHUNNED
        for step in range(length):
            best, most = -1, 0.0
            for i, j in enumerate(features):
                closed = 0.0
                for condition in range(len(margins)):
                    before = margins[condition]
                    closed += min(before + gains[i, condition], 0.0) - min(before, 0.0)
                worth = free[j] * closed / (sheet.features[j].fee + moved[i])
                if worth > most:
                    best, most = i, worth
            if best < 0:
                break
            copy_row(rows if step else sheet.rows, size - 1 if step else 0, rows, size)
            rows[size, features[best]], free[features[best]] = sheet.values[moves[best]], 0
            size += 1
            for condition in range(len(margins)):
                margins[condition] += gains[best, condition]
    return rows[:size]
