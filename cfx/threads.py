"""Searches work on small arrays, where idle threads only spin. The model keeps its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_blas_before: list[Any] = []  # an entry for each search under way


@cache
def _pools(api: str) -> list[Any]:
    return ThreadpoolController().select(user_api=api).lib_controllers


def _set(api: str, counts: list[int]) -> list[int]:
    before = [pool.num_threads for pool in _pools(api)]
    for pool, old, new in zip(_pools(api), before, counts, strict=False):
        if old != new:
            pool.set_num_threads(new)
    return before


@contextmanager
def one_openmp_thread() -> Iterator[None]:
    """OpenMP's limit is each thread's own."""
    before = _set("openmp", [1] * len(_pools("openmp")))
    try:
        yield
    finally:
        _set("openmp", before)


@contextmanager
def one_thread() -> Iterator[None]:
    """BLAS has one limit for all threads, which the last to leave restores."""
    with _lock:
        _blas_before.append(_set("blas", [1] * len(_pools("blas"))))
    try:
        with one_openmp_thread():
            yield
    finally:
        with _lock:
            _set("blas", _blas_before.pop())
