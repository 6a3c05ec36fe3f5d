"""Runs the compiled search for one problem, within its budget and open to Ctrl-C."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from typing import Any

import numpy as np

from cfx.blackbox.forms.form import Form
from cfx.blackbox.forms.nodes import NODE, Forest
from cfx.constraints.space import Space
from cfx.generators.exact import boxes, sets
from cfx.generators.exact.leaves import LEAVES_TOO_MANY
from cfx.generators.exact.question import question_of
from cfx.generators.exact.terms import (
    CUT_BY_COST,
    DOMAIN,
    SAME_MERIT,
    STEP,
    STOP,
    WORK_LEFT,
    Question,
)
from cfx.problem.problem import Problem
from cfx.table.distance import merit_of

# Work is counted in steps of a few nanoseconds, so that a result does not depend on the machine.
QUICK_WORK = 4_000_000  # run in the caller's thread; anything longer gets one of its own
SIDE_WORK = 60_000_000  # for each thing that is said beside the answer, such as the nearest miss
ALL_WORK = 2**62
WATCH_SECONDS = 0.02
MOVE_SIZES = (0.1, 0.35, 0.999)  # in Gower terms
SETS_REMEMBERED = 4093


class Solver:
    """Holds the best answer of each of the best sets of features, and what is proved of them."""

    def __init__(self, problem: Problem, form: Form, count: int, *, strict: bool = False) -> None:
        self.problem, self.form, self.strict = problem, form, strict
        self.question = question_of(problem, form, problem.space, strict=strict)
        self.merits, self._changes = np.full(count, -1.0), np.full((count, len(problem.x)), np.nan)
        self.ceiling = 1.0  # no answer that is not listed has more merit
        self.finished = False
        self._settled = np.zeros(SETS_REMEMBERED, np.int64)

    @property
    def rows(self) -> np.ndarray:
        return self._as_rows(self._changes[self.merits > -1])

    def _as_rows(self, changes: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(changes), self.problem.x, changes)

    @property
    def best_is_proved(self) -> bool:
        return self.merits[0] > -1 and self.merits[0] >= self.ceiling - SAME_MERIT

    @property
    def out_of_memory(self) -> bool:
        return self.question.control[STOP] == LEAVES_TOO_MANY

    def improve(self, work: int) -> bool:
        """Searches for the closest answers, and says whether it got to the end."""
        self._run(self.question, work, self._lower_the_bar)
        self.finished = _got_to_the_end(self.question)
        return self.finished

    def _lower_the_bar(self) -> None:
        question = self.question
        weights = question.domains["weight"][question.domains["movable"]]
        for bar in _bars(weights.min(initial=1.0)):
            if bar >= self.ceiling:
                continue
            question.control[CUT_BY_COST] = 0
            sets.search_above(
                self.form.forest, question, bar, self.merits, self._changes, self._settled
            )
            if not _got_to_the_end(question):
                return
            self.ceiling = bar
            if self.merits[-1] >= bar or not question.control[CUT_BY_COST]:
                self.ceiling = self.merits[-1]
                return

    def offer(self, rows: np.ndarray) -> None:
        """Answers from elsewhere. The better they are, the less is left to search."""
        space = self.problem.space
        for row in rows:
            row = self._shortened(row)
            merit, changed = self.problem.merit(row[None])[0] - SAME_MERIT, space.changed(row)
            same = np.flatnonzero((np.isnan(self._changes) != changed).all(axis=1))
            place = same[0] if len(same) else -1
            if merit > self.merits[place] and self.margin(row) >= 0:
                self.merits[place], self._changes[place] = merit, np.where(changed, row, np.nan)
                order = np.argsort(-self.merits, kind="stable")
                self.merits, self._changes = self.merits[order], self._changes[order]

    def _shortened(self, row: np.ndarray) -> np.ndarray:
        space = self.problem.space
        for j in np.flatnonzero(space.changed(row)):
            shorter = np.where(np.arange(len(row)) == j, space.x, row)
            if self.margin(shorter) >= 0 and space.obeys_rules(shorter[None])[0]:
                return self._shortened(shorter)
        return row

    def margin(self, row: np.ndarray) -> float:
        changes = np.append(np.where(self.problem.space.changed(row), row, np.nan), np.nan)
        return -boxes.miss_of(
            self.question, boxes.margins_of(self.form.forest, self.question, changes)
        )

    def any_answer(self, work: int, space: Space | None = None) -> tuple[np.ndarray | None, bool]:
        """Some answer, in this or another space, and whether the search got to the end."""
        question = (
            self.question
            if space is None
            else question_of(self.problem, self.form, space, strict=self.strict)
        )
        return self._over_all_features(question, work, boxes.ANY, -1.0)

    def nearest_miss(self, work: int) -> tuple[np.ndarray | None, bool]:
        own = self.margin(self.problem.x)
        return self._over_all_features(
            self.question, work, boxes.NEAREST, -own * (1 - boxes.NEARER_BY) if own < 0 else 1e300
        )

    def _over_all_features(
        self, question: Question, work: int, aim: int, level: float
    ) -> tuple[np.ndarray | None, bool]:
        features, changes = (
            np.flatnonzero(question.domains["movable"]),
            np.full(len(self.problem.x), np.nan),
        )
        found, _ = self._run(
            question,
            work,
            lambda: boxes.search_features(
                self.form.forest, question, features, True, aim, level, changes
            ),
        )
        return self._as_rows(changes) if found else None, _got_to_the_end(question)

    @cached_property
    def covers_the_space(self) -> bool:
        """False where the constraints reach past the values that the pipeline was probed with."""
        space, form = self.problem.space, self.form
        beyond = (space.low < form.low) | (space.high > form.high)
        return not (beyond & space.free & ~space.schema.categorical).any()

    def _run(self, question: Question, work: int, search: Callable[[], Any]) -> Any:
        question.control[WORK_LEFT], question.control[STOP] = work, 0
        if work <= QUICK_WORK:
            return search()
        # Compiled code hears neither signals nor the clock, so this thread listens for it.
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(search)
            try:
                while not wait([running], WATCH_SECONDS).done and self.problem.seconds_left() > 0:
                    pass
            finally:
                question.control[STOP] = question.control[STOP] or not running.done()
            return running.result()


def _bars(unit: float) -> Iterator[float]:
    """Falling merits: any one change, then for each number of changes, longer and longer moves."""
    if unit < 1:
        yield merit_of(1.001 * unit, unit)
    changes = 2
    while changes * unit < 1 - 1e-9:
        yield from (merit_of(size * unit, changes * unit) - 1e-8 for size in MOVE_SIZES)
        changes += max(1, changes // 4)  # where costs are unequal, a unit is a small step
    yield -1.0


def _got_to_the_end(question: Question) -> bool:
    return bool(question.control[WORK_LEFT] >= 0 and not question.control[STOP])


def warm_up() -> None:
    """Loads or compiles the search on an empty question, off every query's clock."""
    whole, real = np.zeros(0, np.int64), np.zeros(0)
    forest = Forest(np.zeros(0, NODE), whole, real, whole, whole, real)
    table = np.zeros((1, 1))
    question = Question(
        real, np.zeros(1, DOMAIN), table, table.astype(np.int64), table, table, -np.ones(1), table,
        False, 1, np.zeros(0, STEP), table, real, np.zeros(3, np.int64),
    )  # fmt: skip
    sets.search_above(
        forest, question, 0.0, -np.ones(1), np.full((1, 1), np.nan), np.zeros(1, np.int64)
    )
    boxes.search_features(forest, question, whole, True, boxes.ANY, -1.0, np.zeros(1))
    boxes.miss_of(question, boxes.margins_of(forest, question, np.full(2, np.nan)))
