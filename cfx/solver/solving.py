"""What the solver can be asked: the closest rows, any row, the nearest miss, and ranges."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

import numpy as np

from cfx.solver.asking import Asked
from cfx.solver.boxes import NEARER_BY, Aim, search_features
from cfx.solver.listing import are_answers, enter, least_margins
from cfx.solver.omitting import search_by_omitting
from cfx.solver.question import CONTROL, INTERRUPTED, OUT_OF_MEMORY, Question
from cfx.solver.ranges import pull_back
from cfx.solver.sets import NO_MERIT, Best, search_above
from cfx.table.distance import COUNTED, merit_of

QUICK_WORK = 4_000_000  # run in the caller's thread; anything longer gets one of its own
RANGE_WORK = 2_000_000  # for each answer
WATCH_SECONDS = 0.02
MOVE_SIZES = (0.1, 0.35, 0.999)  # in Gower terms
SETS_REMEMBERED = 4093

Found = TypeVar("Found")


class Effort(NamedTuple):
    work: int = QUICK_WORK
    seconds_left: Callable[[], float] = lambda: math.inf


class Findings(NamedTuple):
    """How far a search for the closest answers has got."""

    best: Best
    ceiling: float = 1.0  # no answer that is not listed has more merit
    finished: bool = False
    out_of_memory: bool = False

    @classmethod
    def none(cls, count: int, width: int) -> "Findings":
        settled = np.zeros(SETS_REMEMBERED, np.int64)
        return cls(Best(np.full(count, NO_MERIT), np.full((count, width), np.nan), settled))

    @property
    def changes(self) -> np.ndarray:
        return self.best.changes[self.best.merits > NO_MERIT]


class Attempt(NamedTuple):
    row: np.ndarray | None
    finished: bool  # if so, there is no better row; or none at all


def closest(asked: Asked, before: Findings, effort: Effort) -> Findings:
    """Goes on from `before`. A bar of merit is lowered step by step, so close rows come first."""
    best, ceiling = Best(*(its.copy() for its in before.best)), before.ceiling

    def lower_the_bar(question: Question) -> None:
        nonlocal ceiling
        control = question.control[0]
        if asked.space.limits.objective.ignores_count:
            ceiling = min(ceiling, search_by_omitting(asked._replace(question=question), best))
            return
        for bar in _bars(question.allowed.domains):
            if bar >= ceiling:
                continue
            control.cut_by_cost = False
            search_above(question, bar, best)
            if not _finished(control):
                return
            ceiling = bar
            if best.merits[-1] >= bar or not control.cut_by_cost:
                ceiling = best.merits[-1]
                return

    _, control = _run(lower_the_bar, asked.question, effort)
    return Findings(best, ceiling, _finished(control), control.stop == OUT_OF_MEMORY)


def with_answers(asked: Asked, before: Findings, rows: np.ndarray) -> Findings:
    """Takes in answers from elsewhere. The better they are, the less is left to search."""
    best = Best(*(its.copy() for its in before.best))
    for row in rows[are_answers(asked, rows)]:
        enter(asked, best, row)
    return before._replace(best=best)


def any_answer(asked: Asked, effort: Effort) -> Attempt:
    return _nearest(asked, 0.0, effort)


def nearest_miss(asked: Asked, effort: Effort) -> Attempt:
    """Of the rows that keep the rules, the query too, the one that misses the target by least."""
    query = asked.space.x[None]
    if not asked.space.keeps(asked.space.limits.program, query)[0]:
        return _nearest(asked, 1e300, effort)
    row, finished = _nearest(
        asked, max(-least_margins(asked, query)[0], 0) * (1 - NEARER_BY), effort
    )
    return Attempt(query[0] if row is None and finished else row, finished)


def proved_ends(
    asked: Asked, near: np.ndarray, far: np.ndarray, work: int = RANGE_WORK
) -> tuple[np.ndarray, np.ndarray]:
    """`far` pulled back, until every row between it and its answer in `near` is an answer too.

    Also gives for each a row that was cut off and seems to miss, or else the answer itself.
    """
    far = np.where(far != near, far.clip(asked.form.low, asked.form.high), near)
    holes = asked.as_changes(near)
    pull_back(asked.question._replace(control=np.zeros(1, CONTROL)), near, far, holes, work)
    return far, np.where(asked.question.allowed.domains["follows"], near, asked.as_rows(holes))


def _nearest(asked: Asked, slack: float, effort: Effort) -> Attempt:
    free, changes = asked.question.allowed.domains["free"].copy(), np.empty(len(asked.space.x))
    aim = Aim(False, True, NO_MERIT, float(slack), 0.0)
    (found, _), control = _run(
        lambda its: search_features(its, free, aim, changes), asked.question, effort
    )
    return Attempt(asked.as_rows(changes) if found else None, _finished(control))


def _run(
    search: Callable[[Question], Found], question: Question, effort: Effort
) -> tuple[Found, np.record]:
    question = question._replace(control=np.zeros(1, CONTROL))
    control = question.control[0]
    if effort.work <= QUICK_WORK:
        control.work_left = effort.work
        return search(question), control
    control.work_left = -1
    search(question)  # does nothing but load the code, for which this thread's clock stands still
    control.work_left = effort.work
    # Compiled code hears neither signals nor the clock, so this thread listens for it.
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(search, question)
        try:
            while not wait([running], WATCH_SECONDS).done and effort.seconds_left() > 0:
                pass
        finally:
            if not running.done():
                control.stop = INTERRUPTED
        return running.result(), control


def _finished(control: np.record) -> bool:
    return bool(control.work_left >= 0 and not control.stop)


def _bars(domains: np.ndarray) -> Iterator[float]:
    """Falling merits: any one change, then for each number of changes, longer and longer moves."""
    weights = domains["weight"][domains["free"]]
    unit, changes = weights.min(initial=1.0), 2
    if domains["shape"][0] == COUNTED:
        changes = 1
        while changes * unit < weights.sum():
            yield 1 - (changes + 0.5) * unit
            changes += max(1, changes // 4)
    elif unit < 1:
        yield merit_of(1.001 * unit, unit)
        while changes * unit < 1 - 1e-9:
            yield from (merit_of(size * unit, changes * unit) - 1e-8 for size in MOVE_SIZES)
            changes += max(1, changes // 4)  # where costs are unequal, a unit is a small step
    yield NO_MERIT
