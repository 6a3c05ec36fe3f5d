"""A sequential or functional Keras model. Any layer that is not listed here is refused."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cfx.blackbox.adapters import Keras
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.forms.ensemble import SINGLE_PRECISION, Ensemble
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable
from cfx.blackbox.forms.wiring import Signal, combined

USUAL_LEAK = 0.2
ACTIVATIONS: dict[str, Callable[[Signal], Signal]] = {
    "linear": lambda x: x,
    "relu": Signal.rectified,
    "leaky_relu": lambda x: x.rectified(USUAL_LEAK),
    "sigmoid": lambda x: x.ended("logistic"),
    "exponential": lambda x: x.ended("exponential"),
    **dict.fromkeys(("softmax", "log_softmax"), lambda x: x.ended("softmax")),
}
ARITHMETIC = {"Add": "+", "Subtract": "-", "Multiply": "*", "Divide": "/", "TrueDivide": "/"}
ONLY_IN_TRAINING = ("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise")


def read(adapter: Keras, origins: list[Origin]) -> Ensemble:
    if adapter.has_own_predict:
        raise Unreadable("it replaces Keras' `predict`")
    inputs = Signal.inputs(len(origins))
    parts = [inputs.times(its) for its in np.eye(len(origins))] if adapter.columns else [inputs]
    return _through(adapter.model, parts).ensemble(as_numbers, origins, SINGLE_PRECISION)


def _through(model: Any, inputs: list[Signal]) -> Signal:
    """Each of Keras' symbolic tensors knows the layer that made it, and from what."""
    import keras

    if _name(model) not in ("Sequential", "Functional") or len(getattr(model, "outputs", ())) != 1:
        raise Unreadable("cfx reads sequential and functional Keras models with one output")
    known = dict(zip(map(id, model.inputs), inputs, strict=True))

    def signal(tensor: Any) -> Signal:
        if id(tensor) not in known:
            layer, number, _ = tensor._keras_history
            node = layer._inbound_nodes[number]
            if node.arguments.kwargs.get("training") or len(tensor.shape) != 2:
                raise Unreadable(f"its layer {layer.name} is always in training, or is not dense")
            parts = list(map(signal, node.input_tensors))
            is_model = isinstance(layer, keras.Model)
            if not isinstance(layer, keras.Layer):
                operands = [
                    signal(its) if hasattr(its, "_keras_history") else its
                    for its in node.arguments.args
                ]
                known[id(tensor)] = _operated(layer, *operands)
            else:
                known[id(tensor)] = _through(layer, parts) if is_model else _follow(layer, parts)
        return known[id(tensor)]

    return signal(model.outputs[0])


def _name(thing: Any) -> str:
    """Empty for a layer that is not Keras' own, or that has been tampered with."""
    hooked = any(getattr(thing, its, None) for its in ("_forward_hooks", "_forward_pre_hooks"))
    replaced = not getattr(thing.call, "__module__", "").startswith("keras.")
    own = type(thing).__module__.startswith("keras.") and not hooked and not replaced
    return type(thing).__name__ if own else ""


def _activation(function: Any) -> Callable[[Signal], Signal] | None:
    from keras import activations

    return next(
        (its for name, its in ACTIVATIONS.items() if function is activations.get(name)), None
    )


def _operated(operation: Any, *operands: Any) -> Signal:
    """As `a + b` and `x / 10` are written."""
    kind = _name(operation)
    if kind not in ARITHMETIC or len(operands) != 2:
        raise Unreadable(f"cfx does not read its operation {operation.name}")
    return combined(ARITHMETIC[kind], *operands)


def _follow(layer: Any, parts: list[Signal]) -> Signal:
    from keras.ops import convert_to_numpy

    def numbers(name: str) -> Any:
        values = getattr(layer, name, None)
        return None if values is None else convert_to_numpy(values).astype(float)

    kind, (x, *others) = _name(layer), parts
    if getattr(layer, "compute_dtype", "") not in ("float32", "float64") or layer.quantization_mode:
        kind = ""
    if kind in ("Dense", "Activation") and (activate := _activation(layer.activation)):
        if kind == "Dense":
            x = x.times(numbers("kernel")).plus(numbers("bias") if layer.use_bias else 0.0)
        return activate(x)
    if kind == "BatchNormalization":
        variance = numbers("moving_variance") + layer.epsilon
        return x.normalised(numbers("moving_mean"), variance, numbers("gamma"), numbers("beta"))
    if kind == "Normalization" and not layer.invert:
        return x.normalised(numbers("mean"), np.maximum(numbers("variance"), 1e-14))
    if kind == "Rescaling":
        return x.scaled(layer.scale).plus(layer.offset)
    if kind == "LeakyReLU" or (kind == "ReLU" and layer.max_value is None and not layer.threshold):
        return x.rectified(layer.negative_slope)
    if kind == "PReLU":
        return x.rectified(numbers("alpha"))
    if kind in ("Softmax", "Concatenate") and layer.axis in (1, -1):
        return x.ended("softmax") if kind == "Softmax" else Signal.joined(parts)
    if kind == "Add":
        for other in others:
            x = x.plus(other)
        return x
    if kind in (*ONLY_IN_TRAINING, "Flatten", "Identity"):
        return x
    raise Unreadable(f"cfx does not read its layer {layer.name}, or that layer's activation")
