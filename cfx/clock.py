"""The clock of a query's timings and budget. It stands still for work that is done only once."""

import threading
import time


class Clock(threading.local):
    def __init__(self) -> None:
        self._pauses, self._paused_at, self._paused_for = 0, 0.0, 0.0

    def now(self) -> float:
        return (self._paused_at if self._pauses else time.perf_counter()) - self._paused_for

    def pause(self) -> None:
        if not self._pauses:
            self._paused_at = time.perf_counter()
        self._pauses += 1

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self._paused_for += time.perf_counter() - self._paused_at


clock = Clock()
