"""Everything that cfx asks of Numba. Some is private, so pyproject.toml bounds its version."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import codegen, compiler, event
from numba.core.registry import cpu_target
from numba.cpython.unsafe import numbers
from numba.extending import overload

from cfx.clock import clock
from cfx.compiling.cache import Cache

OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}


def typeof(function: Any) -> Any:
    """It may have been made a moment ago, while Numba was compiling its caller."""
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(function)


def cached(function: Callable[..., Any]) -> Any:
    dispatcher = _dispatcher(function, nogil=True)
    dispatcher._cache = Cache(function)
    return dispatcher


def inner(function: Callable[..., Any], **options: bool) -> Any:
    """It gets no wrapper for Python and no machine code of its own, which both take long."""
    return _dispatcher(function, no_cpython_wrapper=True, pipeline_class=_ForLinking, **options)


class _Unbuilt(codegen.JITCodeLibrary):
    """Code that is built only as a part of the entry points that link it in."""

    def _optimize_final_module(self) -> None:
        """Each entry point optimises all that it links, so doing it here would be twice."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _ForLinking(compiler.Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        context = self.state.targetctx  # this compilation's own copy
        self.state.library = _Unbuilt(context.codegen(), "helper")
        # Numba files a function under a built-in that calls it. Nothing ever calls this one.
        context.get_executable = lambda *_: [].append


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    every: Any = OPTIONS | options
    dispatcher: Any = numba.njit(**every)(function)
    # Numba would compile a function anew for each constant that other compiled code passes it.
    for_types = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, named: for_types(
        tuple(map(numba.types.unliteral, types)), named
    )
    return dispatcher


def by_class(function: Callable[..., Any]) -> Any:
    def implementation(record: Any, *others: Any) -> Any:
        return getattr(record.instance_class, function.__name__)

    overload(function, jit_options=OPTIONS | {"_nrt": False}, strict=False)(implementation)
    return function


def trailing_zeros(in_python: Callable[..., Any]) -> Any:
    return numbers.trailing_zeros


class _Announcer(event.Listener):
    """Numba tells it only of code that is not in the cache."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].__module__ or ""  # generated code has none
        if not self.announced and module.startswith("cfx."):
            self.announced = True
            print(
                "cfx: compiling a part of its search, which later runs will reuse.",
                file=sys.stderr,
                flush=True,
            )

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
