"""Runs code that calls the model itself in a thread that takes turns with the engine."""

import ctypes
import io
import math
import threading
import warnings
from collections import abc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from cfx.problem.problem import Problem
from cfx.problem.target import Outcome
from cfx.seeding import GlobalSeeds
from cfx.threads import one_openmp_thread

STOP_ATTEMPTS, STOP_WAIT_SECONDS = 20, 0.01

Ask = Callable[[np.ndarray], Outcome]


class _Stopped(BaseException):
    """No `except Exception` catches it."""


class _Parked(BaseException):
    """For code that catches everything. Python builds it in the thread that gets it, for ever."""

    def __init__(self) -> None:
        threading.Event().wait()


def supervised(
    problem: Problem, work: Callable[[Ask], Any], most_calls: float
) -> abc.Generator[np.ndarray, Outcome, Any]:
    """Yields the rows that `work` asks about. Gives its result, or None if it had to be stopped.

    Its global seeds are its own, and what it prints is dropped.
    """
    worker, seeds, calls = _Worker(work), GlobalSeeds(int(problem.rng.integers(2**31))), 0
    resume: Callable[[], None] = worker.start
    try:
        while calls <= most_calls:
            with seeds.applied(), silenced():
                resume()
                left = problem.seconds_left()
                try:
                    rows = worker.questions.get(timeout=max(left, 0) if left < math.inf else None)
                except Empty:
                    problem.out_of_time = True
                    worker.stop()
                    return None
            if rows is None:
                return worker.result()
            outcome, calls = (yield rows), calls + 1
            resume = partial(worker.replies.put, outcome)
        problem.obstacle = f"it was stopped after {most_calls} model calls"
    finally:
        with seeds.applied(), silenced():
            worker.stop()
    return None


class _Worker(threading.Thread):
    def __init__(self, work: Callable[[Ask], Any]) -> None:
        super().__init__(daemon=True)
        self.questions: SimpleQueue[np.ndarray | None] = SimpleQueue()  # None once it has ended
        self.replies: SimpleQueue[Outcome | None] = SimpleQueue()  # None to make it end
        self._work, self._asking = work, threading.Lock()
        self._attempts_left = STOP_ATTEMPTS
        self._returned: Any = None
        self._error: BaseException | None = None

    def run(self) -> None:
        with suppress(_Stopped):
            try:
                with one_openmp_thread():
                    self._returned = self._work(self._ask)
            except BaseException as error:
                self._error = error
            self.questions.put(None)

    def _ask(self, rows: np.ndarray) -> Outcome:
        with self._asking:  # the code may have threads of its own
            self.questions.put(rows)
            if (outcome := self.replies.get()) is None:
                self.replies.put(None)
                raise _Stopped
            return outcome

    def result(self) -> Any:
        self.join()
        if self._error:
            raise self._error
        return self._returned

    def stop(self) -> None:
        """Python code ends at once. A call into C is left to end, and nothing runs after it."""
        self.replies.put(None)
        while self._attempts_left:
            self._attempts_left -= 1
            if self.is_alive():
                self.join(STOP_WAIT_SECONDS)
            if not self.is_alive():
                return
            interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
            interrupt(
                ctypes.c_ulong(self.ident or 0),
                ctypes.py_object(_Stopped if self._attempts_left else _Parked),
            )


@contextmanager
def silenced() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
