"""PyTorch modules and Keras models. cfx sees to tensors, precision and evaluation mode."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cfx.blackbox.adapters.base import Adapter, Method, as_numbers, as_outputs
from cfx.errors import CfxError

_switching = threading.RLock()


class Torch(Adapter):
    follows_outcomes = True

    @property
    def _example(self) -> Any:
        import torch

        tensors = (*self.model.parameters(), *self.model.buffers())
        return next((its for its in tensors if its.is_floating_point()), torch.zeros(0))

    @property
    def dtype(self) -> Any:
        return self._example.dtype

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Each of its modules gets its own mode back."""
        with _switching:
            training = [its for its in self.model.modules() if its.training]
            try:
                for module in training:
                    module.training = False
                yield
            finally:
                for module in training:
                    module.training = True

    @property
    def probabilities(self) -> Method | None:
        return None

    @property
    def predict(self) -> Method:
        return self._forward

    def _forward(self, rows: Any) -> np.ndarray:
        import torch

        with self.evaluating(), torch.no_grad():
            output = self.model(torch.tensor(as_numbers(rows)).to(self._example))
        if not isinstance(output, torch.Tensor):
            raise TypeError(f"its forward must return one tensor, not a {type(output).__name__}")
        output = output.cpu()
        return as_outputs(
            (output.double() if output.is_floating_point() else output).numpy(), len(rows)
        )


class Keras(Adapter):
    follows_outcomes = True

    @property
    def columns(self) -> list[str] | None:
        """Those of a model that has an input for each."""
        inputs = getattr(self.model, "inputs", None) or ()
        return [its.name for its in inputs] if len(inputs) > 1 else None

    @property
    def width(self) -> int | None:
        inputs = getattr(self.model, "inputs", None) or ()
        return next(iter(inputs)).shape[-1] if len(inputs) == 1 else None

    @property
    def predict(self) -> Method:
        return self._call

    def _call(self, rows: Any) -> np.ndarray:
        from keras import ops, tree

        given: Any = as_numbers(rows)
        if self.columns:
            given = tree.pack_sequence_as(self.model.input, list(given.T[:, :, None]))
        output = ops.convert_to_numpy(self.model(given, training=False))
        return as_outputs(output.astype(float), len(rows))


def load_torch_file(path: Path) -> Any:
    """Like any pickle, it runs code."""
    import torch

    if path.suffix == ".pt2":
        return torch.export.load(path).module()
    model = torch.load(path, map_location="cpu", weights_only=False)
    if not isinstance(model, torch.nn.Module):
        raise CfxError(
            f"{path.name} holds only weights or other data. Save the whole module, with "
            "torch.save(model, …), or export it to ONNX."
        )
    return model


def load_keras_file(path: Path) -> Any:
    import keras

    return keras.saving.load_model(path, compile=False)
