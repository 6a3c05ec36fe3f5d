"""Keeps training rows' exact figures out of an exact search's rows.

Such a search stops at a tree's threshold or at a range's end, and either can be one person's value.
"""

import numpy as np

from cfx.problem.problem import Problem, Search
from cfx.table.gaps import CROWD
from cfx.table.grid import finest_step, nearest_of

STEPS_AWAY = np.array([1, -1])  # of a number's last decimal place
ONLY_REAL_VALUES = "the rows that met the target held a training row's exact value"


def on_round_values(problem: Problem, row: np.ndarray) -> np.ndarray:
    row = row.copy()
    for j in np.flatnonzero(shows_real_values(problem, row[None])[0]).tolist():
        row[[j]] = nearest_of(problem.space.values_of(j), row[[j]])
    return row


def move_off_real_values(problem: Problem) -> Search:
    answers = problem.answers
    shown = shows_real_values(problem, answers)
    if not shown.any():
        return
    problem.answer(answers[~shown.any(axis=1)])
    for place in np.flatnonzero(shown.any(axis=1)).tolist():
        variants = _variants(problem, answers[place], shown[place])
        met = (yield variants).met
        answers[place] = variants[met.argmax()] if met.any() else problem.x
    problem.answer(answers[problem.space.changed(answers).any(axis=1)])
    problem.proof = "" if shown[0].any() else problem.proof
    problem.obstacle = problem.obstacle if len(problem.answers) else ONLY_REAL_VALUES


def shows_real_values(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Cell by cell: is it a change to an unround number that only a few training rows have?"""
    space = problem.space
    shown = space.changed(rows) & ~space.schema.categorical
    for i, j in zip(*np.nonzero(shown), strict=True):
        holders = np.count_nonzero(problem.training.rows[:, j] == rows[i, j])
        shown[i, j] = 0 < holders < CROWD and rows[i, j] not in space.values_of(j)
    return shown


def _variants(problem: Problem, row: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The row with those numbers at the next round values on, or back, or else just beside them."""
    space, variants = problem.space, np.tile(row, (4, 1))
    for j in np.flatnonzero(shown).tolist():
        grid, way = space.values_of(j), 1 if row[j] > space.x[j] else -1
        sides = (grid[sign * way * (grid - row[j]) > 0] for sign in (1, -1))
        variants[:2, j] = [nearest_of(side, row[[j]])[0] for side in sides]
        beside = row[j] + way * STEPS_AWAY * finest_step(space.schema.features[j])
        variants[2:, j] = np.round(beside, 10)
    return variants[space.allows(variants) & ~shows_real_values(problem, variants).any(axis=1)]
