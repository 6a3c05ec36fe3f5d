"""A model that the user fitted and saved. Only the file they name is loaded."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
from sklearn.exceptions import InconsistentVersionWarning

from cfx.blackbox.adapters import Onnx, adapter_for, catboost, lightgbm, networks, xgboost
from cfx.constraints.declared import as_list
from cfx.errors import CfxError, cause_of
from cfx.files.digest import file_digest
from cfx.models.pickles import remedy_for, version_advice

HEAD_BYTES = 16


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

    def load(self) -> tuple[Any, str]:
        """The model, and what to do if it fails, where its versions are not this environment's.

        Loading a pickle runs the code in it.
        """
        path = Path(self.path).expanduser()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InconsistentVersionWarning)
            try:
                return self._load(path), version_advice(caught)
            except CfxError:
                raise
            except Exception as error:
                advice = remedy_for(error, path) or version_advice(caught)
                raise CfxError(
                    f"Cannot load the model {path}: {cause_of(error)}. {advice}"
                ) from error

    def fingerprint(self) -> str:
        path = Path(self.path).expanduser()
        weights = Path(f"{path}.data")  # where PyTorch's ONNX export puts them
        return file_digest(path) + (file_digest(weights) if weights.is_file() else "")

    def _load(self, path: Path) -> Any:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if path.suffix == ".skops":
            return self._load_skops(path)
        if path.suffix.lower() == ".onnx":
            return Onnx(path, adapter_for).session
        if path.suffix.lower() in (".keras", ".h5"):
            return networks.load_keras_file(path)
        if path.suffix.lower() in (".pt", ".pth", ".pt2"):
            return networks.load_torch_file(path)
        if head.startswith(b"tree"):
            return lightgbm.load_file(path)
        if head.startswith(b"CBM") or (
            path.suffix == ".json" and "model_info" in json.loads(path.read_bytes())
        ):
            return catboost.load_file(path)
        return xgboost.load_file(path) if head.startswith(b"{") else joblib.load(path)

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
