"""An ONNX graph of dense layers. Any operator that is not listed here is refused."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters import Onnx
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.forms.ensemble import SINGLE_PRECISION, Ensemble
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable
from cfx.blackbox.forms.wiring import Signal, combined

FLOATS = (1, 11)  # ONNX's numbers for float and double
LAST_AXIS = (1, -1)
HANDING_ON = ("Identity", "Dropout", "Squeeze", "ZipMap")
ENDS = {"Sigmoid": "logistic", "Softmax": "softmax", "LogSoftmax": "softmax", "Exp": "exponential"}
ARITHMETIC = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
AFTER_ARGMAX = ("Identity", "Cast", "Reshape", "ArrayFeatureExtractor")
TRANSFORMS = {b"NONE": "identity", b"LOGISTIC": "logistic", b"SOFTMAX": "softmax"}


def read(adapter: Onnx, origins: list[Origin]) -> Ensemble:
    graph = _Graph(adapter, origins)
    end = graph.value(adapter.scores_output)
    if adapter.labels_output:
        graph.check_labels(adapter.labels_output, end)
    if not isinstance(end, Signal):
        raise Unreadable("its output is not a function of its inputs")
    behind = [origins[j] if level is None else origins[j].mapped() for j, level in graph.inputs]
    return end.ensemble(partial(_encode, graph.inputs, graph.fills), behind, SINGLE_PRECISION)


def _encode(inputs: list[tuple[int, Any]], fills: dict[int, float], rows: Any) -> np.ndarray:
    table = pd.DataFrame(as_numbers(rows) if hasattr(rows, "toarray") else rows)
    table = table.set_axis(range(table.shape[1]), axis=1).fillna(fills)

    def encoded(column: pd.Series, level: Any) -> np.ndarray:
        column = column.map(str) if isinstance(level, str) else column
        return as_numbers(column if level is None else column == level)

    return np.column_stack([encoded(table.iloc[:, j], level) for j, level in inputs])


class _Columns(tuple[int, ...]):
    """The model's own columns, as long as they have only been picked out or put side by side."""

    __slots__ = ()


class _Graph:
    """`inputs` has a column and None for each number, and a column and a level for each one-hot."""

    def __init__(self, adapter: Onnx, origins: list[Origin]) -> None:
        try:
            import onnx
        except ImportError:
            raise Unreadable("reading its graph needs the package onnx") from None
        graph, self._onnx = onnx.load_from_string(adapter.content).graph, onnx
        self.fills: dict[int, float] = {}  # what an imputer puts in each column's blanks
        self._makers = {name: node for node in graph.node for name in node.output}
        self._values: dict[str, Any] = {
            its.name: onnx.numpy_helper.to_array(its) for its in graph.initializer
        }
        names = [its.name for its in adapter.session.get_inputs()]
        columns = (
            [[j] for j in range(len(names))] if len(names) > 1 else [list(range(len(origins)))]
        )
        self._values |= dict(zip(names, map(_Columns, columns), strict=True))
        levels = [
            its
            for node in graph.node
            if node.op_type == "OneHotEncoder"
            for its in self._levels(node)
        ]
        coded = {j for j, _ in levels}
        self.inputs = [(j, None) for j in range(len(origins)) if j not in coded] + levels
        self._all = Signal.inputs(len(self.inputs))

    def _options(self, node: Any) -> dict[str, Any]:
        return {its.name: self._onnx.helper.get_attribute_value(its) for its in node.attribute}

    def _levels(self, node: Any) -> list[tuple[int, Any]]:
        columns, options = self.value(node.input[0]), self._options(node)
        if not isinstance(columns, _Columns) or len(columns) != 1:
            raise Unreadable("it one-hot encodes something other than a column")
        levels = [its.decode() for its in options.get("cats_strings", ())] or options["cats_int64s"]
        return [(columns[0], level) for level in levels]

    def _picked(self, wanted: list[tuple[int, Any]]) -> Signal:
        if not hasattr(self, "_all") or not set(wanted) <= set(self.inputs):
            raise Unreadable("it uses a column both as a number and as a category")
        return self._all.times(np.eye(len(self.inputs))[:, list(map(self.inputs.index, wanted))])

    def value(self, name: str) -> Any:
        if name not in self._values:
            node = self._makers[name]
            given = [self.value(its) for its in node.input if its]
            known = node.domain in ("", "ai.onnx", "ai.onnx.ml")
            result = self._follow(node, given, self._options(node)) if known else None
            if result is None:
                raise Unreadable(f"its graph uses {node.op_type} in a way that cfx does not read")
            self._values[name] = result
        return self._values[name]

    def _follow(self, node: Any, given: list[Any], options: dict[str, Any]) -> Any:
        kind, along_rows = node.op_type, options.get("axis", -1) in LAST_AXIS
        if kind == "Constant" and "value" in options:
            return self._onnx.numpy_helper.to_array(options["value"])
        if kind == "OneHotEncoder":
            return self._picked(self._levels(node))
        if (kind in HANDING_ON and len(given) < 3) or (kind == "Cast" and options["to"] in FLOATS):
            return given[0]
        if given and isinstance(given[0], _Columns):
            if kind == "Imputer" and np.isnan(options.get("replaced_value_float", 0)):
                fills = np.broadcast_to(options["imputed_value_floats"], len(given[0])).tolist()
                pairs = zip(given[0], fills, strict=True)
                agree = all(self.fills.setdefault(j, its) == its for j, its in pairs)
                return given[0] if agree else None
            if kind == "Concat" and along_rows and all(isinstance(its, _Columns) for its in given):
                return _Columns(j for its in given for j in its)
            if kind == "ArrayFeatureExtractor" or (
                kind == "Gather" and options.get("axis") in LAST_AXIS
            ):
                return _Columns(given[0][i] for i in np.ravel(given[1]))
        given = [
            self._picked([(j, None) for j in its]) if isinstance(its, _Columns) else its
            for its in given
        ]
        if not any(isinstance(its, Signal) for its in given):
            return None
        if kind == "Concat" and along_rows:
            return _joined(given)
        if kind in ARITHMETIC:
            return _arithmetic(kind, *given)
        x, *constants = given
        if any(isinstance(its, Signal) for its in constants) or not along_rows:
            return None
        return _applied(kind, x, constants, options)

    def check_labels(self, name: str, scores: Any) -> None:
        """They must be the classes with the top score."""
        node = self._makers[name]
        while node.op_type in AFTER_ARGMAX:
            node = self._makers[node.input[node.op_type == "ArrayFeatureExtractor"]]
        is_top = node.op_type == "ArgMax" and self.value(node.input[0]) is scores
        if not is_top and node.op_type != "LinearClassifier":
            raise Unreadable("cfx cannot tell that its labels follow its scores")


def _joined(parts: list[Any]) -> Signal | None:
    if not all(isinstance(its, Signal) for its in parts):
        return None
    if [its.link for its in parts] == ["complement", "logistic"] and parts[0].terms is parts[
        1
    ].terms:
        return parts[1]
    return Signal.joined(parts)


def _arithmetic(kind: str, a: Any, b: Any) -> Signal | None:
    is_from_one = kind == "Sub" and not isinstance(a, Signal) and np.all(a == 1)
    if is_from_one and b.link == "logistic":
        return Signal(b.terms, b.offsets, "complement")
    return combined(ARITHMETIC[kind], a, b)


def _applied(kind: str, x: Signal, constants: list[Any], options: dict[str, Any]) -> Signal | None:
    if kind in ENDS:
        return x.ended(ENDS[kind])
    if kind in ("MatMul", "Gemm") and not options.get("transA"):
        matrix = constants[0].T if options.get("transB") else constants[0]
        shift = options.get("beta", 1.0) * constants[1] if len(constants) > 1 else 0.0
        return x.times(options.get("alpha", 1.0) * matrix).plus(shift)
    if kind in ("Relu", "LeakyRelu", "PRelu"):
        return x.rectified(
            constants[0] if constants else options.get("alpha", 0.01 * (kind != "Relu"))
        )
    if kind == "BatchNormalization" and not options.get("training_mode"):
        scale, shift, mean, variance = constants
        return x.normalised(
            mean, variance.astype(float) + options.get("epsilon", 1e-5), scale, shift
        )
    if kind == "Scaler":
        return x.plus(-np.array(options["offset"])).scaled(options["scale"])
    if kind in ("LinearClassifier", "LinearRegressor"):
        sums = x.times(np.reshape(options["coefficients"], (-1, len(x))).T).plus(
            options.get("intercepts", 0.0)
        )
        link = TRANSFORMS.get(options.get("post_transform", b"NONE"))
        return link and sums.ended(link)  # type: ignore[return-value]
    if kind == "Normalizer" and options["norm"] == b"L1":  # of what adds up to 1 already
        opposed = (
            x.link == "logistic"
            and len(x) == 2
            and not any(its.sum(axis=1).any() for its in x.terms.values())
        )
        return x if x.link == "softmax" or (opposed and not x.offsets.sum()) else None
    as_it_was = kind == "Reshape" and constants[0].tolist() in (
        [-1, len(x)],
        [0, -1],
        [-1] * (len(x) == 1),
    )
    return x if as_it_was or kind == "Flatten" else None
