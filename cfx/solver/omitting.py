"""The closest answers by a distance that does not count changes.

Nothing then rules out a large set of features, so one box holds them all, and each may stay.
The next answers are the closest that omit a feature of each better one.
"""

import heapq

import numpy as np

from cfx.solver.asking import Asked
from cfx.solver.boxes import Aim, search_features
from cfx.solver.listing import enter
from cfx.solver.question import SAME_MERIT, must_stop
from cfx.solver.sets import NO_MERIT, Best
from cfx.table.distance import shaped

# Along a slope, countless rows differ from the closest only in their last digits.
NEAR_ENOUGH = 1e-5  # of the sum of terms
FIRST_MOVE, FURTHER = 1 / 256, 2.0  # a share of a range, and the factor from one bar to the next
WORK_OF_A_CALL = 20_000


def spare_of(asked: Asked) -> float:
    """The share of its sum of terms by which a closer row may have been passed over."""
    has_slopes = asked.form.part is not None and asked.space.limits.objective.ignores_count
    return NEAR_ENOUGH * has_slopes


def search_by_omitting(asked: Asked, best: Best) -> float:
    """Fills in `best`, and returns the highest merit that an answer which it lacks can have."""
    waiting, seen = [(-1.0, tuple[int, ...]())], set[tuple[int, ...]]()
    while waiting and -waiting[0][0] > best.merits[-1]:
        loss, omitted = heapq.heappop(waiting)
        ceiling = _search_without(asked, best, list(omitted), -loss)
        if must_stop(asked.question.control, 0):
            return max([ceiling, *(-its for its, _ in waiting)])
        for place in _listed_without(best, list(omitted))[:1]:
            for j in np.flatnonzero(~np.isnan(best.changes[place])).tolist():
                if (more := tuple(sorted([*omitted, j]))) not in seen:
                    seen.add(more)
                    heapq.heappush(waiting, (-best.merits[place], more))
    return best.merits[-1]


def _listed_without(best: Best, omitted: list[int]) -> np.ndarray:
    return np.flatnonzero(np.isnan(best.changes[:, omitted]).all(axis=1) & (best.merits > NO_MERIT))


def _search_without(asked: Asked, best: Best, omitted: list[int], ceiling: float) -> float:
    """Lowers a bar from the ceiling until an answer clears it. Returns the new ceiling."""
    question, objective, spare = asked.question, asked.space.limits.objective, spare_of(asked)
    free, row = question.allowed.domains["free"].copy(), np.empty(len(asked.space.x))
    free[omitted] = False
    to_beat = max([best.merits[-1], *best.merits[_listed_without(best, omitted)]])
    floor = 1 - (1 - to_beat) * (1 - spare) + SAME_MERIT
    while ceiling > floor:
        terms = max(
            (1 - ceiling) * shaped(objective.shape, FURTHER), shaped(objective.shape, FIRST_MOVE)
        )
        bar, question.control[0].cut_by_cost = max(1 - terms, floor), False
        found, _ = search_features(question, free, Aim(True, True, float(bar), 0.0, spare), row)
        if found:
            enter(asked, best, asked.as_rows(row))
        if must_stop(question.control, WORK_OF_A_CALL) or found:
            break
        ceiling = bar if question.control[0].cut_by_cost else NO_MERIT
    return ceiling
