"""Marks the functions that Numba compiles. Numba is slow to load, so it waits for the first call.

With NUMBA_DISABLE_JIT=1 they all run as plain Python, and a debugger can step through them.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial, update_wrapper
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

AS_PYTHON = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"
ENTRY_POINTS: list["Kernel"] = []
_spared = ContextVar("spared", default=False)


def _backend() -> ModuleType:
    from cfx.compiling import backend

    return backend


class Kernel:
    """Stands in for a compiled function until Python calls it or Numba meets it in another one."""

    def __init__(self, function: Callable[..., Any], maker: str, **options: bool) -> None:
        """`maker` names the function of the backend that compiles it."""
        update_wrapper(self, function)
        self._function, self._maker, self._options = function, maker, options

    @cached_property
    def machine_code(self) -> Any:
        return getattr(_backend(), self._maker)(self._function, **self._options)

    @property
    def _numba_type_(self) -> Any:
        return _backend().typeof(self.machine_code)

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)


class _EntryPoint(Kernel):
    def __call__(self, *arguments: Any) -> Any:
        if not AS_PYTHON and not is_spared():
            return self.machine_code(*arguments)
        with np.errstate(all="ignore"):  # compiled code overflows and divides by zero in silence
            return self._function(*arguments)


@contextmanager
def spared(sparing: bool) -> Iterator[None]:
    """For a job so small that plain Python finishes it sooner than Numba would compile."""
    token = _spared.set(sparing)
    try:
        yield
    finally:
        _spared.reset(token)


def is_spared() -> bool:
    return _spared.get()


def compiled(function: Function) -> Function:
    """For Python to call, while other threads run. Its machine code is kept on disk."""
    ENTRY_POINTS.append(_EntryPoint(function, "cached"))
    return cast(Function, ENTRY_POINTS[-1])


def helper(function: Function, **options: bool) -> Function:
    """Compiled into the functions that call it. A call from Python runs it as Python."""
    return cast(Function, Kernel(function, "inner", **options))


def allocating(function: Function) -> Function:
    """A helper that makes arrays for its own use, even where its caller is lean."""
    return helper(function, _nrt=True)


def lean(function: Function, **options: bool) -> Function:
    """A helper that neither allocates nor returns an array, so it need not count references."""
    return helper(function, _nrt=False, **options)


def inlined(function: Function) -> Function:
    """A lean helper of a hot loop."""
    return lean(function, forceinline=True)


def summing(function: Function) -> Function:
    """A lean helper that adds up finite numbers, in whichever order is quickest."""
    return lean(function, fastmath=True)


def method(function: Function) -> Function:
    """A helper that runs the method of the same name of its first argument, a NamedTuple."""
    return cast(Function, Kernel(function, "by_class"))


@partial(Kernel, maker="trailing_zeros")
def trailing_zeros(word: Any) -> int:
    return (int(word) & -int(word)).bit_length() - 1


def record_type(*fields: tuple[str, str]) -> np.dtype:
    """For arrays whose items have attributes, in compiled code and in Python alike."""
    return np.dtype((np.record, np.dtype(list(fields), align=True)))
