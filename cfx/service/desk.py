"""Requests wait here for their turn with the model."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from fastapi import HTTPException, Request

MAX_WAITING = 64
LEAST_GRACE = 1.0  # seconds past its deadline before work counts as stuck; or half of the deadline
WATCH_SECONDS = 0.05
CLIENT_LEFT = 499  # nginx's code, which nobody receives
STUCK = "The model has stopped answering."

# Work gets a function to call now and then, which raises once nobody waits for the answer.
Work = Callable[[Callable[..., None]], Any]


class Desk:
    """One request at a time, so that none eats into another's deadline and changes its answer."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._waiting = seconds, 0
        self.stuck_after = seconds + max(LEAST_GRACE, seconds / 2)
        self._busy_since: float | None = None
        self._queue: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._worker: threading.Thread | None = None

    @property
    def is_busy(self) -> bool:
        return self._busy_since is not None

    @property
    def is_stuck(self) -> bool:
        since = self._busy_since
        return since is not None and time.monotonic() - since > self.stuck_after

    async def answer(self, work: Work, request: Request) -> Any:
        if self.is_stuck or self._waiting >= MAX_WAITING:
            raise self._unavailable()
        arrived, turn, left = time.monotonic(), Future[Any](), threading.Event()

        def check_wanted(*progress: int) -> None:
            if left.is_set():
                raise HTTPException(CLIENT_LEFT)

        self._submit(turn, lambda: work(check_wanted))
        answered = asyncio.wrap_future(turn)
        self._waiting += 1
        try:
            while not (await asyncio.wait([answered], timeout=WATCH_SECONDS))[0]:
                if await request.is_disconnected():
                    raise HTTPException(CLIENT_LEFT)
                if self.is_stuck or (time.monotonic() - arrived > self._seconds and turn.cancel()):
                    raise self._unavailable()
            return answered.result()
        finally:
            self._waiting -= 1
            left.set()
            turn.cancel()
            answered.cancel()

    def _unavailable(self) -> HTTPException:
        why = STUCK if self.is_stuck else "Too many requests are waiting."
        return HTTPException(503, why, {"Retry-After": "1"})

    def _submit(self, turn: Future[Any], work: Callable[[], Any]) -> None:
        # Python waits at exit for an executor's threads, and a stuck model would never end its own.
        if not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(target=self._serve, daemon=True)
            self._worker.start()
        self._queue.put((turn, work))

    def _serve(self) -> None:
        while True:
            turn, work = self._queue.get()
            if not turn.set_running_or_notify_cancel():
                continue
            self._busy_since = time.monotonic()
            try:
                turn.set_result(work())
            except Exception as error:
                turn.set_exception(error)
            finally:
                self._busy_since = None
