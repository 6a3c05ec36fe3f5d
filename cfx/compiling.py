"""Numba, as cfx uses it. It is slow to load, so import this only where it is about to run."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

from cfx.clock import clock

Function = TypeVar("Function", bound=Callable[..., Any])


OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
FROM_COMPILED_CODE: dict[str, Any] = {"no_cpython_wrapper": True}
SHARED_CODE = Path(__file__).parent / "blackbox/forms"


def compiled(function: Function) -> Function:
    """For Python to call, while other threads run.

    It is cached beside the code or, failing that, in the user's cache.
    """
    # Numba notices edits only to the function's own file, and names its cache after the function.
    function.__qualname__ += _digest(Path(function.__code__.co_filename).parent)
    try:
        return _once_for_all_constants(numba.njit(cache=True, nogil=True, **OPTIONS)(function))
    except RuntimeError:  # neither place can be written
        return _once_for_all_constants(numba.njit(nogil=True, **OPTIONS)(function))


def helper(function: Function) -> Function:
    """For compiled code alone to call, which spares much of the time to compile it."""
    return _once_for_all_constants(numba.njit(**OPTIONS | FROM_COMPILED_CODE)(function))


def lean(function: Function, **more: bool) -> Function:
    """A helper that allocates nothing, so it need not count references."""
    options: dict[str, Any] = OPTIONS | FROM_COMPILED_CODE | {"_nrt": False} | more
    return _once_for_all_constants(numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A lean helper of a hot loop."""
    return lean(function, forceinline=True)


def summing(function: Function) -> Function:
    """A lean helper that adds up finite numbers, in whichever order is quickest."""
    return lean(function, fastmath=True)


def _once_for_all_constants(dispatcher: Any) -> Any:
    """Numba would compile a function anew for each constant that other compiled code passes it."""
    if for_types := getattr(
        dispatcher, "get_call_template", None
    ):  # absent if Numba is switched off
        dispatcher.get_call_template = lambda types, named: for_types(
            tuple(map(numba.types.unliteral, types)), named
        )
    return dispatcher


@cache
def _digest(folder: Path) -> str:
    files = sorted({*folder.glob("*.py"), *SHARED_CODE.glob("*.py")})
    sources = (
        source
        for source in map(Path.read_bytes, files)
        if re.search(rb"compiling|NamedTuple", source)
    )
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


class _Announcer(event.Listener):
    """Numba tells it only of code that is not in the cache."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].__module__ or ""  # generated code has none
        if not self.announced and module.startswith("cfx."):
            self.announced = True
            print("cfx: compiling its search. This happens once.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


class _OffTheClock(event.Listener):
    """Numba holds its lock while it compiles code or loads it from the cache."""

    def on_start(self, locking: Any) -> None:
        clock.pause()

    def on_end(self, locking: Any) -> None:
        clock.resume()


event.register("numba:compile", _Announcer())
event.register("numba:compiler_lock", _OffTheClock())
