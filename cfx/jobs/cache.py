"""Fitted black boxes and judges, kept between jobs."""

import functools
import hashlib
import platform
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
from filelock import FileLock

from cfx.errors import CfxError
from cfx.files.whole import whole_file
from cfx.seeding import GlobalSeeds
from cfx.version import __version__

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "mlflow", "hydra-core")


@functools.cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {"cfx": __version__, "python": platform.python_version(), **libraries}


@functools.cache
def _source_digest() -> str:
    """An edit to the code that fits things must not meet what the old code fitted."""
    package = Path(__file__).parent.parent
    files = [
        file
        for part in ("models/*", "metrics/*", "engine/refits")
        for file in sorted(package.glob(f"{part}.py"))
    ]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Cache:
    def __init__(self, folder: Path, data: Any, model: Any, seed: int) -> None:
        """`seed` is the model's."""
        self.folder, self._model, self._seed = folder, model, seed
        # With its own place in the key, a store copied from elsewhere never has its pickles loaded.
        self._scope = (data, versions(), _source_digest(), platform.node(), str(folder.resolve()))

    def __call__(self, key: Any, fit: Callable[[], Any], *, of_model: bool = False) -> Any:
        """`of_model` marks what depends on the black box as well as on the data.

        A cache that cannot be read or written costs time and nothing else.
        """
        path = self.folder / f"{joblib.hash((self._scope, key, of_model and self._model))}.joblib"
        with ExitStack() as held:
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(path.with_suffix(".lock")))
            with suppress(Exception):
                return joblib.load(path)
            with GlobalSeeds(self._seed if of_model else 0).applied():
                fitted = fit()
            with suppress(CfxError), whole_file(path) as draft:
                joblib.dump(fitted, draft)
            return fitted
