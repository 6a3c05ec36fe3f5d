"""A model that the user fitted and saved. Only the file they name is loaded."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from cfx.constraints.declared import as_list
from cfx.errors import CfxError, cause_of


@dataclass(frozen=True, kw_only=True)
class Saved:
    path: str
    trusted: Sequence[str] = ()  # types that a skops file may hold beyond skops' own safe list

    def __post_init__(self) -> None:
        if not isinstance(self.path, str):
            raise CfxError(f"model.path must be a file's name or a URI, got {self.path!r}.")

    @property
    def is_mlflow(self) -> bool:
        return ":/" in self.path[2:] or (Path(self.path).expanduser() / "MLmodel").is_file()

    def load(self) -> Any:
        """From a joblib, pickle or skops file. Loading a pickle runs the code in it."""
        path = Path(self.path).expanduser()
        try:
            return self._load_skops(path) if path.suffix == ".skops" else joblib.load(path)
        except CfxError:
            raise
        except Exception as error:
            raise CfxError(f"Cannot load the model {path}: {cause_of(error)}") from error

    def fingerprint(self) -> str:
        with Path(self.path).expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def _load_skops(self, path: Path) -> Any:
        from skops import io

        trusted = as_list(self.trusted)
        others = [name for name in io.get_untrusted_types(file=path) if name not in trusted]
        if others:
            raise CfxError(
                f"{path.name} holds types that skops does not trust by default. If you trust the "
                f"file, add 'model.trusted=[{','.join([*trusted, *others])}]'."
            )
        return io.load(path, trusted=trusted)
