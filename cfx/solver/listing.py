"""Checks single rows against a question, and keeps the list of the best answers."""

import numpy as np

from cfx.solver.asking import Asked
from cfx.solver.boxes import misses_of
from cfx.solver.question import SAME_MERIT
from cfx.solver.sets import Best
from cfx.table.distance import as_rows


def least_margins(asked: Asked, rows: np.ndarray) -> np.ndarray:
    return -misses_of(asked.question, as_rows(asked.as_changes(asked.space.completed(rows))))


def are_answers(asked: Asked, rows: np.ndarray) -> np.ndarray:
    space, known = asked.space, np.array(list(map(asked.knows, rows)), bool)
    kept = space.keeps(space.limits.program, space.completed(rows))
    return known & kept & (least_margins(asked, rows) >= 0)


def enter(asked: Asked, best: Best, row: np.ndarray) -> None:
    """Lists an answer, without needless changes, if it beats its own set's or the last one."""
    row, space = _shortened(asked, row), asked.space
    merit, changes = space.limits.objective.merit(row, space.x) - SAME_MERIT, asked.as_changes(row)
    same = np.flatnonzero((np.isnan(best.changes) == np.isnan(changes)).all(axis=1))
    place = same[0] if len(same) else -1
    if merit > best.merits[place]:
        best.merits[place], best.changes[place] = merit, changes
        order = np.argsort(-best.merits, kind="stable")
        best.merits[:], best.changes[:] = best.merits[order], best.changes[order]


def _shortened(asked: Asked, row: np.ndarray) -> np.ndarray:
    while (changed := np.flatnonzero(asked.space.changed(row))).size > 1:
        shorter = np.where(np.arange(len(row)) == changed[:, None], asked.space.x, row)
        shorter = shorter[least_margins(asked, shorter) >= 0]
        if not (fine := are_answers(asked, shorter)).any():
            break
        row = shorter[fine.argmax()]
    return row
