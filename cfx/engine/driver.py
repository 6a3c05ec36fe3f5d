"""Advances many searches in step, joining their candidates into one model call."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.errors import CfxError
from cfx.problem.problem import Problem, Search
from cfx.problem.target import Outcome

MAX_CONCURRENT = 256
CONCURRENT_CELLS = 16_000_000  # searches keep what they score, so this bounds their memory
_THREAD_POOLS = cache(ThreadpoolController)


def drive(
    batch: Batch,
    start: Callable[[Problem], Search],
    budget: Budget,
    *,
    together: bool,
    progress: Callable[[int, int], None] | None,
) -> None:
    waiting, active = deque(batch.problems), list[_Running]()
    try:
        while active or waiting:
            room = CONCURRENT_CELLS - sum(running.cells for running in active)
            with _one_thread():
                while waiting and room > 0 and len(active) < (MAX_CONCURRENT if together else 1):
                    i = waiting.popleft()
                    active.append(_Running(batch, i, start(batch.problems[i]), budget))
                    active[-1].advance(None)
                    room -= active[-1].cells
            _score([running for running in active if not running.done], batch)
            active = [running for running in active if not running.done]
            if progress:
                progress(len(batch.problems) - len(waiting) - len(active), len(batch.problems))
    finally:
        for running in active:
            running.search.close()


def _score(searches: list["_Running"], batch: Batch) -> None:
    if not searches:
        return
    began = time.perf_counter()
    sizes = [len(running.pending) for running in searches]
    owners = np.repeat([running.position for running in searches], sizes)
    rows = np.concatenate([running.pending for running in searches])
    outputs = batch.box.ask(batch.decoder.decode(rows, owners))
    seconds_per_row = (time.perf_counter() - began) / len(rows)
    with _one_thread():
        for running, size, end in zip(searches, sizes, np.cumsum(sizes), strict=True):
            running.account.charge(size, batch.box.calls_per_ask, size * seconds_per_row)
            running.advance(running.problem.goal.judge(outputs[end - size : end]))


def _one_thread() -> AbstractContextManager[object]:
    """Searches work on small arrays, where idle threads only spin. The model keeps its own."""
    return _THREAD_POOLS().limit(limits=1)


class _Running:
    def __init__(self, batch: Batch, position: int, search: Search, budget: Budget) -> None:
        self.box, self.position, self.search, self.budget = batch.box, position, search, budget
        self.problem, self.account = batch.problems[position], batch.accounts[position]
        self.pending = np.empty((0, len(self.problem.x)))
        self.unaffordable = 0
        self.done = False

    @property
    def cells(self) -> int:
        return (self.account.rows + len(self.pending)) * len(self.problem.x)

    def advance(self, outcome: Outcome | None) -> None:
        """Hand the search its outcome and take its next candidates, if the budget allows."""
        training = self.problem.training
        began = time.perf_counter() - training.setup_seconds
        try:
            if outcome is None:
                candidates = next(self.search)
            else:
                self.account.observe(self.problem, self.pending, outcome)
                candidates = self.search.send(_padded(outcome, self.unaffordable))
            while not len(candidates):
                candidates = self.search.send(_NOTHING)
            self._accept(np.asarray(candidates, float))
        except StopIteration:
            self.done = True
        if self.done:
            self.search.close()
            self.pending = self.pending[:0].copy()
            self.problem.space.release()
        self.account.seconds += time.perf_counter() - training.setup_seconds - began

    def _accept(self, candidates: np.ndarray) -> None:
        if candidates.shape[1:] != self.problem.x.shape:
            raise CfxError(
                f"The generator yielded shape {candidates.shape}; "
                f"candidates must be rows of {len(self.problem.x)} features."
            )
        size = int(min(len(candidates), self._affordable()))
        self.pending, self.unaffordable = candidates[:size], len(candidates) - size
        if self.unaffordable:
            self.account.stopped_by = f"the budget of {self.budget.rows} model rows ran out"
        late = self.account.seconds >= (self.budget.seconds or math.inf)
        if late:
            self.account.stopped_by = f"the budget of {self.budget.seconds} seconds ran out"
        self.done = late or size == 0

    def _affordable(self) -> float:
        """Candidates that fit in the budget once verification has its share."""
        if self.budget.rows is None:
            return math.inf
        answers = self.problem.k or max(len(self.problem.answers), self.budget.rows // 20, 1)
        reserve = min((1 + self.box.has_probabilities) * answers + 1, self.budget.rows // 2)
        return max(0, self.budget.rows - reserve - self.account.rows) // self.box.calls_per_ask


_NOTHING = Outcome(np.empty(0, bool), np.empty((0, 1)), np.empty(0), np.empty(0))


def _padded(outcome: Outcome, count: int) -> Outcome:
    """Candidates that the budget left unscored come back as the worst of misses."""
    if not count:
        return outcome
    worst = np.minimum(outcome.margins.min(axis=0), 0) - 1
    return Outcome(
        np.pad(outcome.met, (0, count)),
        np.vstack([outcome.margins, np.tile(worst, (count, 1))]),
        np.pad(outcome.s_y, (0, count)),
        np.pad(outcome.predictions, (0, count), mode="edge"),
    )
