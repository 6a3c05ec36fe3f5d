"""Ctrl-C and SIGTERM end as a KeyboardInterrupt, whatever code they land in.

A library may turn the exception into one of its own, as Numba does, or swallow it.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

MOST_HELD = 2  # signals; one more ends even a step that is stuck


@dataclass
class _Signals:
    received: int = 0
    held: bool = False


_signals = _Signals()


@contextmanager
def watching_signals() -> Iterator[None]:
    """For a program's main thread: SIGTERM acts as Ctrl-C does, and neither can get lost."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        _signals.received += 1
        if not _signals.held or _signals.received > MOST_HELD:
            raise KeyboardInterrupt

    deaf = signal.getsignal(signal.SIGINT) is signal.SIG_IGN  # as a background job starts
    watched = [signal.SIGTERM] if deaf else [signal.SIGTERM, signal.SIGINT]
    before = {number: signal.signal(number, interrupt) for number in watched}
    try:
        yield
    finally:
        _signals.received = 0
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def signals_held() -> Iterator[None]:
    """For a short step that must not be cut in two. The signal waits for `raise_if_interrupted`."""
    _signals.held = True
    try:
        yield
    finally:
        _signals.held = False


def raise_if_interrupted(error: BaseException | None = None) -> None:
    """If a watched signal has come, or if an interrupt is what led to `error`."""
    causes = list[BaseException]()
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    if _signals.received or any(isinstance(cause, KeyboardInterrupt) for cause in causes):
        interrupt = KeyboardInterrupt()
        interrupt.result = getattr(causes[0], "result", None) if causes else None  # type: ignore[attr-defined]
        raise interrupt from None


@contextmanager
def interruptible() -> Iterator[None]:
    """An error that stands for an interrupt leaves the block as a KeyboardInterrupt."""
    try:
        yield
    except Exception as error:
        raise_if_interrupted(error)
        raise
