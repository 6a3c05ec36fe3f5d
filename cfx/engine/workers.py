"""Spreads parts of a batch over processes or a Dask cluster. Results come back in order."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import cloudpickle
import joblib
import numpy as np

from cfx.dask import connect
from cfx.errors import CfxError, cause_of

PARTS_AHEAD = 2  # for each worker, so that memory does not grow with the batch
WORKER_WAIT_SECONDS = 60

T = TypeVar("T")
_unpacked: dict[str, Any] = {}  # in a worker: the last thing that it was sent to share


def check_jobs(n_jobs: Any) -> None:
    if not (isinstance(n_jobs, str) and ":" in n_jobs) and not (type(n_jobs) is int and n_jobs):
        raise CfxError(
            "n_jobs must be a number of processes, -1 for all cores, or a Dask address, got "
            f"{n_jobs!r}."
        )


def spread(
    work: Callable[[Any, Any], T], shared: Any, parts: Iterable[Any], n_jobs: int | str
) -> Iterator[T]:
    """`work(shared, part)` for each part. A worker unpacks `shared` only once."""
    if isinstance(n_jobs, int) and joblib.effective_n_jobs(n_jobs) == 1:
        yield from (work(shared, part) for part in parts)
        return
    try:
        packed = cloudpickle.dumps(shared)
    except Exception as error:
        raise CfxError(f"Workers need a model that can be pickled: {cause_of(error)}") from error
    key = hashlib.sha256(packed).hexdigest()
    if isinstance(n_jobs, str):
        yield from _on_cluster(n_jobs, work, key, packed, parts)
        return
    mapped = np.frombuffer(packed, np.uint8)  # joblib hands a large array over as one shared file
    calls = (joblib.delayed(_work_on)(work, key, mapped, part) for part in parts)
    yield from joblib.Parallel(n_jobs, return_as="generator", batch_size=1)(calls)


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


def _work_on(work: Callable[[Any, Any], T], key: str, packed: Any, part: Any) -> T:
    if (shared := _unpacked.get(key)) is None:
        _unpacked.clear()
        shared = _unpacked[key] = cloudpickle.loads(packed)
    return work(shared, part)
