"""PyTorch modules and Keras models. cfx sees to tensors, precision and evaluation mode."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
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

    def as_tensor(self, rows: Any) -> Any:
        import torch

        return torch.tensor(as_numbers(rows)).to(self._example)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """With no gradients. Afterwards each of its modules gets its own mode back."""
        import torch

        with _switching, torch.no_grad():
            modes = [(its, its.training) for its in self.model.modules()]
            try:
                if any(was_training for _, was_training in modes):
                    with suppress(NotImplementedError):  # an exported program has only one mode
                        self.model.eval()
                yield
            finally:
                for module, was_training in modes:  # each comes before its children
                    if module.training != was_training:
                        module.train(was_training)

    @property
    def has_own_predict(self) -> bool:
        return hasattr(self.model, "predict") or hasattr(self.model, "predict_proba")

    @property
    def probabilities(self) -> Method | None:
        return partial(self._own, "predict_proba") if hasattr(self.model, "predict_proba") else None

    @property
    def predict(self) -> Method:
        if hasattr(self.model, "predict"):
            return partial(self._own, "predict")
        return self.probabilities or self._forward

    def _own(self, method: str, rows: Any) -> Any:
        """Such a method may be written for tables or for tensors."""
        with self.evaluating():
            try:
                output = getattr(self.model, method)(rows)
            except Exception:  # if it fails on a tensor too, both errors are shown
                output = getattr(self.model, method)(self.as_tensor(rows))
        return _from_tensor(output) if hasattr(output, "detach") else output

    def _forward(self, rows: Any) -> np.ndarray:
        with self.evaluating():
            output = self.model(self.as_tensor(rows))
        if not hasattr(output, "detach"):
            raise TypeError(f"its forward must return one tensor, not a {type(output).__name__}")
        return as_outputs(_from_tensor(output), len(rows))


def _from_tensor(tensor: Any) -> np.ndarray:
    return (tensor.double() if tensor.is_floating_point() else tensor).detach().cpu().numpy()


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
    def has_own_predict(self) -> bool:
        methods = self.model.predict, self.model.predict_step
        return not all(getattr(its, "__module__", "").startswith("keras.") for its in methods)

    @property
    def predict(self) -> Method:
        return self._call

    def _call(self, rows: Any) -> np.ndarray:
        from keras import ops, tree

        given: Any = as_numbers(rows)
        if self.columns:
            given = tree.pack_sequence_as(self.model.input, list(given.T[:, :, None]))
        # Keras' own `predict` gives what a call does, but takes a tenth of a second to start.
        output = (
            self.model.predict(given) if self.has_own_predict else self.model(given, training=False)
        )
        return as_outputs(ops.convert_to_numpy(output).astype(float), len(rows))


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
