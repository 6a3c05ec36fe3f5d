"""Searches a batch to its end, verifying as it goes, so that a late failure loses little."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import numpy as np

from cfx.engine.assemble import assemble
from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.engine.driver import drive
from cfx.engine.verify import Graded, verify
from cfx.interrupts import raise_if_interrupted
from cfx.problem.problem import Problem, Search
from cfx.result import Result

# Finished searches are verified once there are this many, or they have waited this long.
WAVE_QUERIES = 128
WAVE_SECONDS = 5.0


def run(
    batch: Batch,
    start: Callable[[Problem], Search],
    budget: Budget,
    about: Callable[[], dict[str, Any]],
    *,
    together: bool,
    progress: Callable[[int, int], None] | None,
) -> Result:
    waves, ended = _Waves(batch, budget), 0
    try:
        with closing(drive(batch, start, budget, together=together)) as rounds:
            for finished in rounds:
                raise_if_interrupted()
                waves.add(finished)
                ended += len(finished)
                if progress:
                    progress(ended, len(batch.problems))
        waves.verify()
    except (Exception, KeyboardInterrupt) as error:
        with suppress(Exception):  # the model may be the very thing that failed
            if ended:
                waves.verify()
        kept = waves.result(about()) if waves.verified[list(batch.problems)].any() else None
        error.result = kept  # type: ignore[union-attr]
        if kept is not None:
            error.add_note(
                f"This exception's `result` holds the {len(kept.summary)} finished queries."
            )
        raise
    return waves.result(about())


class _Waves:
    def __init__(self, batch: Batch, budget: Budget) -> None:
        self.batch, self.budget = batch, budget
        self.verified = np.zeros(len(batch.accounts), bool)
        self._graded: list[Graded] = []
        self._waiting = [i for i in range(len(batch.accounts)) if i not in batch.problems]
        self._since = time.perf_counter()

    def add(self, finished: list[int]) -> None:
        self._waiting += finished
        due = len(self._waiting) >= WAVE_QUERIES or time.perf_counter() - self._since > WAVE_SECONDS
        if finished and due:
            self.verify()

    def verify(self) -> None:
        if self._waiting:
            self._graded.append(verify(self.batch, sorted(self._waiting), self.budget))
            self.verified[self._waiting] = True
        self._waiting, self._since = [], time.perf_counter()

    def result(self, about: dict[str, Any]) -> Result:
        result = assemble(self.batch, Graded.joined(self._graded), about)
        if self.verified.all():
            return result
        about["part_of"] = {"queries": len(self.verified)}
        return result.select(self.verified)
