"""A PyTorch module, by watching a real call of it. Any step that is not listed here is refused.

To branch on its input, a `forward` must take a value out of a tensor, which is no listed step.
"""

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from cfx.blackbox.adapters import Torch
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.forms.ensemble import DOUBLE_PRECISION, SINGLE_PRECISION, Ensemble
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable
from cfx.blackbox.forms.wiring import Signal, combined
from cfx.errors import cause_of

ROWS = 251  # in the watched call; no layer is likely to be as wide
LAST_AXIS = (1, -1)
PRECISIONS = {"torch.float32": SINGLE_PRECISION, "torch.float64": DOUBLE_PRECISION}
# These tell nothing of a tensor's values.
QUESTIONS = {"shape", "size", "sym_size", "dim", "ndim", "__len__", "numel", "dtype", "device"}
QUESTIONS |= {"is_floating_point", "requires_grad", "is_cuda", "is_nested", "is_contiguous"}
QUESTIONS |= {"_assert_tensor_metadata"}
# These keep the numbers as they are, if their result still has a row for each row.
RESHAPES = ("view", "reshape", "flatten", "squeeze", "unsqueeze", "contiguous", "clone", "detach")
CASTS = ("float", "double", "to", "cpu", "as_tensor")


def _item(x: Signal, key: Any) -> Signal | None:
    if not (isinstance(key, tuple) and len(key) == 2 and key[0] in (slice(None), ...)):
        return None
    if x.link == "softmax" and len(x) == 2 and key[1] == 1:
        return Signal(x.terms, x.offsets).times([-1, 1]).ended("logistic")
    columns = key[1].astype(int) if isinstance(key[1], np.ndarray) else key[1]
    return x if len(x) == 1 else x.times(np.eye(len(x))[:, columns])


def _softmax(x: Signal, dim: Any = None, *others: Any, **named: Any) -> Signal | None:
    return x.ended("softmax") if dim in (*LAST_AXIS, None) and len(x) > 1 else None


def _batch_norm(
    x: Signal, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *others: Any
) -> Signal | None:
    _, eps, *_ = others
    return None if mean is None or training else x.normalised(mean, variance + eps, weight, bias)


# By the name of a function, a tensor's method, or an exported operator.
STEPS: dict[str, Callable[..., Signal | None]] = {
    "linear": lambda x, weight, bias=None: x.times(weight.T).plus(0.0 if bias is None else bias),
    **dict.fromkeys(("matmul", "mm"), lambda x, matrix: x.times(matrix)),
    "add": partial(combined, "+"),
    "sub": partial(combined, "-"),
    "rsub": lambda a, b: combined("-", b, a),
    "mul": partial(combined, "*"),
    "div": partial(combined, "/"),
    "neg": lambda x: x.scaled(-1),
    "relu": lambda x, inplace=False: x.rectified(),
    "leaky_relu": lambda x, negative_slope=0.01, inplace=False: x.rectified(negative_slope),
    "prelu": lambda x, leaks: x.rectified(leaks),
    "batch_norm": _batch_norm,
    "functional batch_norm": lambda x, mean, variance, weight, bias, training, momentum, eps: (
        _batch_norm(x, weight, bias, mean, variance, training, momentum, eps)
    ),
    **dict.fromkeys(
        ("dropout", "alpha_dropout"), lambda x, p, training, inplace=False: None if training else x
    ),
    "sigmoid": lambda x: x.ended("logistic"),
    "exp": lambda x: x.ended("exponential"),
    **dict.fromkeys(("softmax", "log_softmax"), _softmax),
    **dict.fromkeys(("cat", "concat"), lambda parts, dim=0: Signal.joined(parts)),
    **dict.fromkeys((*RESHAPES, *CASTS), lambda x, *others, **named: x),
    "getitem": _item,
}


def read(adapter: Torch, origins: list[Origin]) -> Ensemble:
    import torch

    if adapter.has_own_predict:
        raise Unreadable("it has a `predict` of its own, where cfx reads only `forward`")
    if any(isinstance(its, torch.jit.ScriptModule) for its in adapter.model.modules()):
        raise Unreadable("cfx does not read TorchScript. Give it the module, or its ONNX file")
    watcher, rows = _Watcher(), adapter.as_tensor(np.zeros((ROWS, len(origins))))

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Any, _: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return watcher.call(function, args, kwargs or {})

    watcher.note(rows, Signal.inputs(len(origins)), "its input")
    try:
        with adapter.evaluating(), Watching():
            output = adapter.model(rows)
    except Exception as error:
        raise Unreadable(watcher.refusal or f"it fails on zeros ({cause_of(error)})") from error
    end = None if watcher.refusal else watcher.value(output)
    if not isinstance(end, Signal):
        raise Unreadable(watcher.refusal or "its forward does not return one tensor")
    return end.ensemble(as_numbers, origins, watcher.precision)


class _Watcher:
    """Keeps a Signal for each tensor that depends on the input, until it meets an unknown step."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, int, Signal]] = {}  # with the tensor and its version
        self.refusal, self.precision = "", 0.0

    def note(self, tensor: Any, signal: Signal | None, name: str) -> None:
        shapes = [(ROWS, len(signal)), *[(ROWS,)] * (len(signal) == 1)] if signal else []
        if signal is None or getattr(tensor, "shape", None) not in shapes:
            self.refusal = f"its forward uses {name} in a way that cfx does not read"
        elif str(tensor.dtype) not in PRECISIONS:
            self.refusal = f"it works in {tensor.dtype}, where cfx reads float32 and float64"
        else:
            self._known[id(tensor)] = tensor, tensor._version, signal
            self.precision = max(self.precision, PRECISIONS[str(tensor.dtype)])

    def _depends(self, thing: Any) -> bool:
        if isinstance(thing, slice):
            thing = thing.start, thing.stop, thing.step
        if isinstance(thing, list | tuple):
            return any(map(self._depends, thing))
        return id(thing) in self._known

    def value(self, thing: Any) -> Any:
        """With a Signal or an array in place of each tensor."""
        if isinstance(thing, list | tuple):
            return (list if isinstance(thing, list) else tuple)(map(self.value, thing))
        if id(thing) not in self._known:
            return thing.detach().cpu().double().numpy() if hasattr(thing, "detach") else thing
        _, version, signal = self._known[id(thing)]
        if version != thing._version:
            raise Unreadable("its forward changes a tensor through a view of it")
        return signal

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """It raises nothing of its own, since the user's `forward` might catch that."""
        name = _name_of(function)
        if self.refusal or name in QUESTIONS or not self._depends([*args, *kwargs.values()]):
            return function(*args, **kwargs)
        signal, step = None, STEPS.get(name.strip("_"))
        try:
            if step:
                signal = step(*self.value(args), **{k: self.value(v) for k, v in kwargs.items()})
        except Unreadable as refusal:
            self.refusal = str(refusal)
        except (TypeError, AttributeError, ValueError, IndexError):
            pass  # options or operands that the step does not take, which `note` refuses
        if signal is None and not self.refusal:
            self.note(None, None, name.strip("_"))
        result = function(*args, **kwargs)
        if not self.refusal:
            self.note(result, signal, name.strip("_"))
        return result


def _name_of(function: Any) -> str:
    named = function.__self__ if function.__name__ == "__get__" else function  # a property
    name, home = named.__name__.partition(".")[0], getattr(function, "__module__", None) or "torch"
    if home.partition(".")[0] != "torch":
        return f"{home}.{name}"
    is_functional = name == "batch_norm" and isinstance(function, FunctionType)
    return f"functional {name}" if is_functional else name  # whose arguments have another order
