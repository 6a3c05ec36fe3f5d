"""Reaching a Dask cluster."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from cfx.errors import CfxError, cause_of

CONNECT_SECONDS = 10


def connect(
    address: str, worker_timeout: float | None, say: Callable[[str], None] | None = None
) -> Any:
    """A client of a cluster that has a worker. `say` is told if one must be waited for."""
    if not find_spec("distributed"):
        raise CfxError("Dask is not installed. In cfx's folder, run: pip install '.[dask]'")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CfxError(
            f"Cannot reach the Dask scheduler at {address}: {cause_of(error)}"
        ) from error
    if say and not client.nthreads():
        say(f"The Dask cluster at {address} has no workers. Waiting for one.")
    try:
        client.wait_for_workers(1, timeout=worker_timeout)
    except TimeoutError as error:
        client.close()
        raise CfxError(
            f"The Dask cluster at {address} had no workers for {worker_timeout} seconds. "
            f"Start one: dask worker {address}"
        ) from error
    return client
