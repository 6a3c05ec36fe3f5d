"""Spreads parts of a batch over processes or a Dask cluster. Results come back in order."""

import functools
import math
import multiprocessing
import os
import tempfile
import threading
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import cloudpickle
import joblib
import xxhash

from cfx.dask import connect
from cfx.errors import CfxError, cause_of

WORTHWHILE_PART = 250  # queries
MOST_PARTS_EACH = 8
CLUSTER_PARTS = 16
PARTS_AHEAD = 2  # for each worker, so that memory does not grow with the batch
WORKER_WAIT_SECONDS = 60
PARENT_CHECK_SECONDS = 0.5

T = TypeVar("T")
_last_packed = weakref.WeakKeyDictionary[Any, "_Packed"]()  # which a next call need not write again
_unpacked: dict[str, Any] = {}  # in a worker: the last thing that it was sent to share


class Unpicklable(CfxError):
    """Raised before any work is done."""


def check_jobs(n_jobs: Any) -> None:
    if not (isinstance(n_jobs, str) and ":" in n_jobs) and not (type(n_jobs) is int and n_jobs):
        raise CfxError(
            "n_jobs must be a number of processes, -1 for all cores, or a Dask address, got "
            f"{n_jobs!r}."
        )


def part_size(count: int, n_jobs: int | str) -> int:
    """More parts even out the workers' loads, but each part has its own calls of the model."""
    if isinstance(n_jobs, str):
        return math.ceil(count / CLUSTER_PARTS)
    workers = joblib.effective_n_jobs(n_jobs)
    each = min(max(count // (workers * WORTHWHILE_PART), 1), MOST_PARTS_EACH)
    return math.ceil(count / (workers * each))


def spread(
    work: Callable[[Any, Any], T], shared: tuple[Any, ...], parts: Iterable[Any], n_jobs: int | str
) -> Iterator[T]:
    """`work(shared, part)` for each part. A worker unpacks `shared` only once.

    Its packed form is kept for as long as its first item lives.
    """
    if isinstance(n_jobs, int) and joblib.effective_n_jobs(n_jobs) == 1:
        yield from (work(shared, part) for part in parts)
        return
    packed = _pack(shared)
    if isinstance(n_jobs, str):
        yield from _on_cluster(n_jobs, work, packed.key, packed.file.read_bytes(), parts)
        return
    pool = joblib.Parallel(
        n_jobs,
        "loky",
        return_as="generator",
        batch_size=1,
        max_nbytes=None,
        initializer=end_with_parent,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\d+ tasks")  # that a failure left unfinished
        warnings.filterwarnings("ignore", "A worker stopped")  # joblib renews one that grew
        yield from pool(
            joblib.delayed(_work_on)(work, packed.key, packed.file, part) for part in parts
        )


@functools.cache
def end_with_parent() -> None:
    """In a worker of joblib's, which would otherwise outlive a parent that was killed."""
    parent = multiprocessing.parent_process()
    if parent is None or not multiprocessing.current_process().name.startswith("Loky"):
        return

    def watch() -> None:
        while os.getppid() == parent.pid:
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class _Packed:
    """What the workers share, pickled into a file that lasts as long as this object.

    It holds the training rows. On Linux it is in no folder, so no kill leaves it behind.
    """

    def __init__(self, shared: Any, key: str) -> None:
        descriptor, name = tempfile.mkstemp(prefix="cfx-")
        self.key, self.file = key, Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        if self.file.exists():
            Path(name).unlink()
        else:
            self.file = Path(name)
            weakref.finalize(self, self.file.unlink, missing_ok=True)
        weakref.finalize(self, os.close, descriptor)
        with self.file.open("wb") as file:
            cloudpickle.dump(shared, file)


def _pack(shared: tuple[Any, ...]) -> _Packed:
    """A model may be refitted in place between calls, so only a digest tells if it changed."""
    digest = xxhash.xxh3_128()
    try:
        cloudpickle.dump(shared, SimpleNamespace(write=digest.update))
    except Exception as error:
        raise Unpicklable(f"Workers need a model that can be pickled: {cause_of(error)}") from error
    key = f"{os.getpid()}-{digest.hexdigest()}"  # a forked child needs a file of its own
    if (packed := _last_packed.get(shared[0])) is None or packed.key != key:
        packed = _last_packed[shared[0]] = _Packed(shared, key)
    return packed


def _on_cluster(
    address: str, work: Callable[[Any, Any], T], key: str, packed: bytes, parts: Iterable[Any]
) -> Iterator[T]:
    with connect(address, WORKER_WAIT_SECONDS) as client:
        # A task, unlike scattered data, is made again if the worker that held it dies.
        sent = client.submit(bytes, packed, key=f"cfx-{key}")
        pending, ahead = deque[Any](), PARTS_AHEAD * sum(client.nthreads().values())
        for part in parts:
            pending.append(client.submit(_work_on, work, key, sent, part, pure=False))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _work_on(work: Callable[[Any, Any], T], key: str, packed: bytes | Path, part: Any) -> T:
    if (shared := _unpacked.get(key)) is None:
        _unpacked.clear()
        content = packed.read_bytes() if isinstance(packed, Path) else packed
        shared = _unpacked[key] = cloudpickle.loads(content)
    return work(shared, part)
