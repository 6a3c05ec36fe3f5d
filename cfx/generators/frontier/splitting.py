"""Proposals that split a step which jumps over a narrow target."""

import numpy as np

from cfx.generators.base import places_within
from cfx.generators.frontier.board import Board
from cfx.generators.own_values import shows_real_values
from cfx.table.distance import differs
from cfx.table.grid import round_step, to_multiple

SPLIT_INTO = 20
TOO_NARROW = 1e-9  # of a feature's range


def across_the_target(board: Board, count: int) -> np.ndarray:
    """Values between two rows that differ in one number and lie on either side of a range."""
    space, sheet, scored = board.problem.space, board.sheet, board.scored
    schema, rows, notes = space.schema, sheet.rows, sheet.notes
    sizes, sets = notes["changes"][scored], notes["set"][scored]
    sides = np.sign(sheet.margins[scored, :2]).clip(max=0) @ [1, -1]
    over = np.flatnonzero(sides == -sides[0])
    over = over[np.lexsort((notes["shortfall"][scored[over]], sizes[over]))]
    parts = [rows[:0]]
    for at in over[places_within(sets[over]) == 0][:count]:
        row, alike = rows[scored[at]], (sets == sets[at]) | (np.abs(sizes - sizes[at]) == 1)
        short = scored[(sides == sides[0]) & alike]
        unlike = differs(rows[short], row)
        features = unlike.argmax(axis=1)
        one_number = (unlike.sum(axis=1) == 1) & ~schema.categorical[features]
        short, features = short[one_number], features[one_number]
        gaps = rows[short, features] - row[features]
        if not len(short) or np.isnan(gaps).all():  # look for such a row, with one change undone
            undone = np.flatnonzero(space.changed(row))[:, None] == np.arange(len(row))
            parts.append(np.where(undone, space.x, row))
            continue
        nearest = np.nanargmin(np.abs(gaps) / schema.span[features])
        j, gap = features[nearest], gaps[nearest]
        if abs(gap) > TOO_NARROW * schema.span[j]:
            parts.append(np.tile(row, (SPLIT_INTO + 1, 1)))
            parts[-1][:, j] = to_multiple(
                row[j] + gap * np.linspace(0, 1, SPLIT_INTO + 1), round_step(abs(gap) / SPLIT_INTO)
            )
    rows = space.snap(np.concatenate(parts))  # which may stop at a gap's edge
    return rows[~shows_real_values(board.problem, rows).any(axis=1)]
