"""A PyTorch module, by tracing its `forward`. Any step that is not listed here is refused."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cfx.blackbox.adapters import Torch
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.forms.ensemble import DOUBLE_PRECISION, SINGLE_PRECISION, Ensemble
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable, library_class
from cfx.blackbox.forms.wiring import Signal
from cfx.errors import cause_of

ROWS = object()  # stands for the number of rows
LAST_AXIS = (1, -1)


def _same(x: Signal, *others: Any, **named: Any) -> Signal:
    return x


def _require(holds: Any, x: Signal) -> Signal:
    if not holds:
        raise Unreadable("its forward reshapes or mixes its rows, or is still in training")
    return x


def _reshaped(x: Signal, *shape: Any) -> Signal:
    sizes = tuple(shape[0]) if isinstance(shape[0], list | tuple) else shape
    as_it_was = sizes in ((-1, len(x)), (ROWS, -1), (ROWS, len(x)))
    return _require(as_it_was or (sizes in ((-1,), (ROWS,)) and len(x) == 1), x)


def _item(x: Any, key: Any) -> Any:
    if not isinstance(x, Signal):
        return x[key]
    _require(isinstance(key, tuple) and len(key) == 2 and key[0] in (slice(None), ...), x)
    if x.link == "softmax" and len(x) == 2 and key[1] == 1:
        return Signal(x.terms, x.offsets).times([-1, 1]).ended("logistic")
    return x if len(x) == 1 else x.times(np.eye(len(x))[:, key[1]])


def _linear(x: Signal, weight: Any, bias: Any = None) -> Signal:
    return x.times(weight.T).plus(0.0 if bias is None else bias)


def _softmax(x: Signal, dim: Any = None, *others: Any, **named: Any) -> Signal:
    return _require(dim in (*LAST_AXIS, None) and len(x) > 1, x).ended("softmax")


def _batch_norm(
    x: Signal,
    weight: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    training: bool,
    _: Any,
    eps: float,
    *others: Any,
) -> Signal:
    return _require(mean is not None and not training, x).normalised(
        mean, variance + eps, weight, bias
    )


# By the name of a function, a tensor's method, or an exported operator.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "matmul": lambda x, matrix: x.times(matrix),
    "add": lambda a, b: a.plus(b) if isinstance(a, Signal) else b.plus(a),
    "sub": lambda a, b: b.scaled(-1).plus(a) if isinstance(b, Signal) else a.plus(-b),
    "mul": lambda a, b: a.scaled(b) if isinstance(a, Signal) else b.scaled(a),
    **dict.fromkeys(("truediv", "div"), lambda x, divisor: x.scaled(1 / divisor)),
    "neg": lambda x: x.scaled(-1),
    "relu": lambda x, inplace=False: x.rectified(),
    "leaky_relu": lambda x, negative_slope=0.01, inplace=False: x.rectified(negative_slope),
    "batch_norm": _batch_norm,
    "dropout": lambda x, p=0.5, training=True, inplace=False: _require(not training or not p, x),
    "sigmoid": lambda x: x.ended("logistic"),
    "exp": lambda x: x.ended("exponential"),
    **dict.fromkeys(("softmax", "log_softmax"), _softmax),
    **dict.fromkeys(
        ("cat", "concat"), lambda parts, dim=0: _require(dim in LAST_AXIS, Signal.joined(parts))
    ),
    **dict.fromkeys(("view", "reshape"), _reshaped),
    "flatten": lambda x, start_dim=0: _require(start_dim == 1 or len(x) == 1, x),
    "squeeze": _same,
    **dict.fromkeys(("float", "double", "contiguous", "clone", "detach"), _same),
    "size": lambda x, dim=None: (ROWS, len(x)) if dim is None else (ROWS, len(x))[dim],
    "getattr": lambda x, name: {"shape": (ROWS, len(x))}[name],
    "getitem": _item,
}
MODULES: dict[str, Callable[[Signal, Any], Signal]] = {
    "Linear": lambda x, its: _linear(x, _numbers(its.weight), _numbers(its.bias)),
    "ReLU": lambda x, its: x.rectified(),
    "LeakyReLU": lambda x, its: x.rectified(its.negative_slope),
    "PReLU": lambda x, its: x.rectified(_numbers(its.weight)),
    "BatchNorm1d": lambda x, its: _batch_norm(
        x,
        *map(_numbers, (its.weight, its.bias, its.running_mean, its.running_var)),
        False,
        0,
        its.eps,
    ),
    "Sigmoid": lambda x, its: x.ended("logistic"),
    **dict.fromkeys(("Softmax", "LogSoftmax"), lambda x, its: _softmax(x, its.dim)),
    "Flatten": lambda x, its: FUNCTIONS["flatten"](x, its.start_dim),
    **dict.fromkeys(("Dropout", "AlphaDropout", "Identity"), _same),
}


def read(adapter: Torch, origins: list[Origin]) -> Ensemble:
    with adapter.evaluating():
        traced = _traced(adapter.model)
        values: dict[Any, Any] = {}
        for node in traced.graph.nodes:
            if node.op == "placeholder" and not values:
                values[node] = Signal.inputs(len(origins))
            else:
                values[node] = _follow(traced, node, values)
    if not isinstance(end := values[node], Signal):
        raise Unreadable("its forward does not return one tensor")
    precision = DOUBLE_PRECISION if adapter.dtype.itemsize == 8 else SINGLE_PRECISION
    return end.ensemble(as_numbers, origins, precision)


def _traced(module: Any) -> Any:
    import torch

    everywhere = torch.nn.modules.module
    hooks = everywhere._global_forward_hooks or everywhere._global_forward_pre_hooks
    if hooks or any(its._forward_hooks or its._forward_pre_hooks for its in module.modules()):
        raise Unreadable("it has forward hooks, which may change anything")
    if isinstance(module, torch.jit.ScriptModule):
        raise Unreadable(
            "cfx does not read TorchScript. Give it the module itself, or its ONNX file"
        )
    try:  # tracing notes constants on its root, which must not be the user's module
        return torch.fx.symbolic_trace(torch.nn.Sequential(module))
    except Exception as error:
        raise Unreadable(f"its forward cannot be traced ({cause_of(error)})") from error


def _follow(traced: Any, node: Any, values: dict[Any, Any]) -> Any:
    from torch.fx.node import map_arg

    arguments, named = map_arg((node.args, node.kwargs), values.__getitem__)
    if node.op == "output":
        return arguments[0]
    if node.op == "get_attr":
        owner, _, name = node.target.rpartition(".")
        return _numbers(getattr(traced.get_submodule(owner), name))
    if node.op == "call_module":
        module = traced.get_submodule(node.target)
        name, step = (
            type(module).__name__,
            MODULES.get(getattr(library_class(module, "torch"), "__name__", "")),
        )
        arguments, in_place = (*arguments, module), getattr(module, "inplace", False)
    else:
        name = getattr(node.target, "__name__", node.target)
        home = (getattr(node.target, "__module__", None) or "torch").partition(".")[0]
        step = FUNCTIONS.get(name) if home in ("torch", "_operator", "builtins") else None
        in_place = named.get("inplace", False)
    try:
        result = step(*arguments, **named) if step else None
    except (TypeError, AttributeError, KeyError):  # options or operands that the step does not take
        result = None
    if result is None:
        raise Unreadable(f"its forward uses {name} in a way that cfx does not read")
    if in_place:
        values.update({other: result for other, its in values.items() if its is arguments[0]})
    return result


def _numbers(tensor: Any) -> Any:
    return None if tensor is None else tensor.detach().cpu().double().numpy()
