"""MLflow's `pyfunc` models, whose signature names their columns and enforces their types."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters.base import Adapter, Coding, Converter, Method

NATIVE_FLAVOURS = {"sklearn", "xgboost", "lightgbm", "catboost"}


class PyFunc(Adapter):
    """A model of a library that cfx knows answers through that library, probabilities and all."""

    @cached_property
    def _signature(self) -> Any:
        return self.model.metadata.get_input_schema()

    @cached_property
    def native(self) -> Adapter | None:
        known = NATIVE_FLAVOURS & set(self.model.metadata.flavors)
        return self.adapt(self.model.get_raw_model()) if known else None

    @property
    def _takes_tensor(self) -> bool:
        return self._signature is not None and self._signature.is_tensor_spec()

    @property
    def columns(self) -> list[str] | None:
        signature = self._signature
        signed = signature is not None and not self._takes_tensor and signature.has_input_names()
        names = [str(name) for name in signature.input_names()] if signed else None
        return (self.native and self.native.columns) or names

    @property
    def optional_columns(self) -> list[str]:
        signed = self.columns and not (self.native and self.native.columns)
        return [str(name) for name in self._signature.optional_input_names()] if signed else []

    @property
    def width(self) -> int | None:
        if self._takes_tensor:
            return self._signature.inputs[0].shape[-1]
        return self.native.width if self.native else None

    @property
    def classes(self) -> list[Any] | None:
        return self.native.classes if self.native else None

    @property
    def task(self) -> str | None:
        return self.native.task if self.native else None

    @property
    def predict(self) -> Method:
        return self.native.predict if self.native else self.model.predict

    @property
    def probabilities(self) -> Method | None:
        return self.native.probabilities if self.native else None

    @property
    def decision_values(self) -> Method | None:
        return self.native.decision_values if self.native else None

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        return self.native.codings(columns) if self.native else {}

    def unfitted(self) -> tuple[Any, dict[str, Any]]:
        return self.native.unfitted() if self.native else super().unfitted()

    def converter(self, table: pd.DataFrame) -> Converter | None:
        if self.native:
            return self.native.converter(table)
        if self._signature is None:
            return None
        specs = self._signature.inputs * (table.shape[1] if self._takes_tensor else 1)
        if self.columns:  # the table may lack optional ones
            specs = [spec for spec in specs if str(spec.name) in map(str, table)]
        dtypes = {name: _dtype_of(spec) for name, spec in zip(table, specs, strict=False)}
        numbers = {name: dtype for name, dtype in dtypes.items() if dtype.kind in "fiu"}

        def convert(frame: pd.DataFrame) -> pd.DataFrame:
            """A fraction in a column of integers is left for the signature to refuse."""
            fitting = {
                name: dtype
                for name, dtype in numbers.items()
                if dtype.kind == "f" or np.all(frame[name].astype(float) % 1 == 0)
            }
            return frame.astype(fitting)

        return convert


def _dtype_of(spec: Any) -> np.dtype:
    """Lists, maps and objects have no NumPy type."""
    if isinstance(spec.type, np.dtype):
        return spec.type
    return spec.type.to_numpy() if hasattr(spec.type, "to_numpy") else np.dtype(object)
