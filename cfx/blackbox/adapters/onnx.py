"""ONNX models: a file's name, a parsed model, or a session of ONNX Runtime."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters.base import Adapter, Coding, Method, as_numbers, as_outputs
from cfx.errors import CfxError, cause_of

DTYPES = {"float": np.float32, "double": np.float64, "string": object}


class Onnx(Adapter):
    follows_outcomes = True

    @cached_property
    def content(self) -> bytes:
        model = self.model
        if hasattr(model, "SerializeToString"):
            return model.SerializeToString()
        if getattr(model, "_model_bytes", None):
            return model._model_bytes
        import onnx  # which also finds weights that lie beside the file

        return onnx.load(self._path or model._model_path).SerializeToString()

    @property
    def _path(self) -> Path | None:
        return Path(self.model).expanduser() if isinstance(self.model, str | PathLike) else None

    @cached_property
    def session(self) -> Any:
        if hasattr(self.model, "run"):
            return self.model
        try:
            import onnxruntime

            return onnxruntime.InferenceSession(self._path or self.content)
        except Exception as error:
            raise CfxError(f"Cannot open the ONNX model: {cause_of(error)}") from error

    def __getstate__(self) -> dict[str, Any]:
        import onnx  # a session cannot be sent to a worker

        return {"model": onnx.load_from_string(self.content), "adapt": self.adapt}

    @cached_property
    def _inputs(self) -> list[Any]:
        return self.session.get_inputs()

    @property
    def columns(self) -> list[str] | None:
        return [its.name for its in self._inputs] if len(self._inputs) > 1 else None

    @property
    def width(self) -> int | None:
        width = self._inputs[0].shape[-1] if len(self._inputs) == 1 else None
        return width if isinstance(width, int) else None

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        pairs = zip(columns, self._inputs, strict=True) if self.columns else ()
        return {name: Coding() for name, its in pairs if "string" in its.type}

    @cached_property
    def scores_output(self) -> str:
        outputs = self.session.get_outputs()
        return next(
            (its for its in outputs if "float" in its.type or "double" in its.type), outputs[0]
        ).name

    @cached_property
    def labels_output(self) -> str | None:
        """That of a classifier which gives its decision beside its scores."""
        first = self.session.get_outputs()[0].name
        return None if first == self.scores_output else first

    @cached_property
    def classes(self) -> list[Any] | None:
        if not self.labels_output:
            return None
        import onnx

        graph = onnx.load_from_string(self.content).graph
        for attribute in (its for node in graph.node for its in node.attribute):
            if attribute.name.startswith("classlabels"):
                return [its.decode() for its in attribute.strings] or list(attribute.ints)
        listed = (
            onnx.numpy_helper.to_array(its)
            for its in graph.initializer
            if its.name.endswith("classes")
        )
        return next((its.tolist() for its in listed), None)

    @property
    def predict(self) -> Method:
        return self._labels if self.labels_output else self._scores

    @property
    def probabilities(self) -> Method | None:
        return self._scores if self.labels_output else None

    def _labels(self, rows: Any) -> np.ndarray:
        return np.ravel(self._run(self.labels_output, rows))

    def _scores(self, rows: Any) -> np.ndarray:
        scores = self._run(self.scores_output, rows)
        if isinstance(scores[0], dict):
            scores = np.array([[its[label] for label in self.classes or its] for its in scores])
        return as_outputs(scores.astype(float) if scores.dtype.kind == "f" else scores, len(rows))

    def _run(self, output: str | None, rows: Any) -> np.ndarray:
        """A graph that was exported for a fixed number of rows gets them so many at a time."""
        table, fixed = pd.DataFrame(rows) if self.columns else None, self._inputs[0].shape[0]
        feeds = {}
        for j, spec in enumerate(self._inputs):
            kind = spec.type.removeprefix("tensor(").removesuffix(")")
            cells = as_numbers(rows) if table is None else table.iloc[:, j].to_numpy()
            cells = cells.astype(str) if kind == "string" else cells
            shape = (len(cells), -1)[: len(spec.shape)]
            feeds[spec.name] = cells.astype(DTYPES.get(kind, kind)).reshape(shape)
        count = len(cells)
        size = fixed if isinstance(fixed, int) and fixed > 0 else count
        parts = []
        for start in range(0, count, size):
            some = np.arange(start, start + size).clip(max=count - 1)
            (part,) = self.session.run([output], {name: its[some] for name, its in feeds.items()})
            parts.append(np.atleast_1d(part))
        return np.concatenate(parts)[:count]
