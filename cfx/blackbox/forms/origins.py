"""What a pipeline does to each column, read from its steps.

Trying values can show that a step mixes columns or bends a number. It cannot show that it never
does. So this comes only from steps that cfx knows, and the rest must have one feature to work on.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from numbers import Real
from typing import Any

import numpy as np
from sklearn import compose, feature_selection, impute, pipeline, preprocessing

from cfx.blackbox.adapters.sklearn import parts_of, steps_of
from cfx.blackbox.forms.trust import Unreadable, library_class

NO_FEATURE = -1  # behind an input that comes from carried columns


class Shape(Enum):
    """How an input depends on its feature, if that is a number."""

    LINE = auto()
    STEPS = auto()  # constant between the marks
    MONOTONE = auto()  # between the marks
    ANY = auto()


@dataclass(frozen=True)
class Origin:
    """Of one input of a step. Marks and bounds are in the feature's own units."""

    feature: int
    shape: Shape = Shape.LINE
    scale: float = 1.0  # of a line
    shift: float = 0.0
    marks: tuple[float, ...] = ()
    low: float = -np.inf  # between these, the steps so far are defined
    high: float = np.inf
    may_be_sparse: bool = False
    levels: tuple[Any, ...] = ()  # of a category that no step has touched

    @property
    def _is_constant_in_pieces(self) -> bool:
        return self.shape is Shape.STEPS or (self.shape is Shape.LINE and not self.scale)

    def _before(self, values: Any) -> list[float]:
        return sorted((np.asarray(values, float) - self.shift) / self.scale)

    def scaled(self, scale: float, shift: float) -> "Origin":
        return replace(self, scale=scale * self.scale, shift=scale * self.shift + shift)

    def mapped(self) -> "Origin":
        """After any function of its value."""
        return replace(self, shape=Shape.STEPS if self._is_constant_in_pieces else Shape.ANY)

    def bent(self, low: float = -np.inf, high: float = np.inf) -> "Origin":
        """After a monotone function, which is defined from `low` to `high`."""
        if self.shape is Shape.MONOTONE and (low, high) == (-np.inf, np.inf):
            return self
        if self.shape is not Shape.LINE or not self.scale:
            return self.mapped()
        low, high = self._before([low, high])
        return replace(self, shape=Shape.MONOTONE, low=low, high=high)

    def broken_at(self, values: Any, shape: Shape) -> "Origin":
        """After a function that has this shape between these values of its argument."""
        if self.shape is not Shape.LINE or not self.scale:
            return self.mapped()
        return replace(self, shape=shape, marks=tuple(self._before(values)))


# NumPy's monotone functions, and where each gives a finite number.
MONOTONE: dict[Any, tuple[float, float]] = {
    **dict.fromkeys((np.log, np.log2, np.log10, np.sqrt), (1e-9, np.inf)),
    **dict.fromkeys((np.exp, np.expm1), (-np.inf, 80.0)),
    **dict.fromkeys(
        (np.tanh, np.arctan, np.arcsinh, np.cbrt, np.floor, np.ceil), (-np.inf, np.inf)
    ),
    np.log1p: (-1 + 1e-9, np.inf),
}
# These code each of their `cols` by its own value alone, and keep the columns' order.
ENCODERS_OF_COLUMNS = ("WOEEncoder", "TargetEncoder", "OrdinalEncoder")


def origins_after(step: Any, inputs: list[Origin], names: list[Any]) -> list[Origin]:
    """Those of a step's outputs. A list of one stands for however many it has."""
    if step is None or isinstance(step, str):
        return [] if step == "drop" else inputs
    inputs = spread(inputs, getattr(step, "n_features_in_", len(inputs)))
    inputs = [replace(origin, levels=()) for origin in inputs]
    outputs = _read(step, inputs, names)
    if outputs is not None:
        is_union = isinstance(step, pipeline.FeatureUnion)
        sparse = getattr(step, "sparse_output_", is_union)
        return [replace(origin, may_be_sparse=True) for origin in outputs] if sparse else outputs
    features = sorted({origin.feature for origin in inputs})
    if len(features) > 1:
        first, second = (names[j] if j != NO_FEATURE else "a carried column" for j in features[:2])
        raise Unreadable(
            f"its pipeline's {type(step).__name__} gets {first} and {second}, and cfx cannot tell "
            "that it treats each alone"
        )
    if all(origin.mapped().shape is Shape.STEPS for origin in inputs):
        marks = tuple(sorted({mark for origin in inputs for mark in origin.marks}))
        return [Origin(features[0], Shape.STEPS, marks=marks)]
    return [Origin(features[0], Shape.ANY)]


def spread(origins: list[Origin], width: int) -> list[Origin]:
    if len(origins) not in (1, width):
        raise Unreadable("cfx cannot tell which of its pipeline's outputs come from which column")
    return origins * (width // len(origins))


def _read(step: Any, inputs: list[Origin], names: list[Any]) -> list[Origin] | None:
    """None for a step that cfx does not know."""
    kind = library_class(step, "sklearn", "imblearn", "category_encoders", "optbinning")
    if kind is None or getattr(step, "transformer_weights", None):
        return None
    if issubclass(kind, pipeline.Pipeline):
        for inner in steps_of(step):
            inputs = origins_after(inner, inputs, names)
        return inputs
    if kind is pipeline.FeatureUnion:
        return [
            its for _, part in step.transformer_list for its in origins_after(part, inputs, names)
        ]
    if kind is compose.ColumnTransformer:
        outputs = list[Origin]()
        for name, part, chosen in parts_of(step, inputs):
            if width := step.output_indices_[name].stop - step.output_indices_[name].start:
                outputs += spread(origins_after(part, list(chosen), names), width)
        return outputs
    if issubclass(kind, feature_selection.SelectorMixin):
        return [inputs[i] for i in step.get_support(indices=True)]
    if kind.__name__ == "BinningProcess":
        binned = ((inputs[i], step.variable_names[i]) for i in step.get_support(indices=True))
        return [_binned(origin, step.get_binned_variable(name)) for origin, name in binned]
    if kind is impute.SimpleImputer:
        return _imputed(step, inputs)
    by_column = _by_column(kind, step, inputs)
    return None if by_column is None else [origin for its in by_column for origin in its]


def _binned(origin: Origin, binning: Any) -> Origin:
    """After one of optbinning's binnings. Its piecewise ones are no steps."""
    if "PW" in type(binning).__name__ or getattr(binning, "dtype", "numerical") != "numerical":
        return origin.mapped()
    codes = binning.special_codes
    codes = codes.values() if isinstance(codes, dict) else () if codes is None else codes
    return origin.broken_at(np.hstack([binning.splits, *codes]), Shape.STEPS)


def _imputed(step: Any, inputs: list[Origin]) -> list[Origin]:
    blank, flagged = step.missing_values, step.indicator_.features_ if step.add_indicator else []
    if isinstance(blank, Real) and blank == blank:  # a code, to which a number could move
        flags = [inputs[i].broken_at([blank], Shape.STEPS) for i in flagged]
        inputs = [origin.broken_at([blank], Shape.MONOTONE) for origin in inputs]
    else:
        flags = [inputs[i].scaled(0, 0) for i in flagged]
    kept = (its == its or step.keep_empty_features for its in step.statistics_)
    return [origin for origin, keep in zip(inputs, kept, strict=True) if keep] + flags


def _by_column(kind: type, step: Any, inputs: list[Origin]) -> list[list[Origin]] | None:
    """For a step that treats each column alone, the outputs of each."""
    if (line := line_of(step)) is not None:
        scaled = (origin.scaled(a, b) for origin, a, b in np.broadcast(np.array(inputs), *line))
        return [[origin] for origin in scaled]
    if kind in (
        preprocessing.MinMaxScaler,
        preprocessing.MaxAbsScaler,
        preprocessing.QuantileTransformer,
    ):
        return [[origin.bent()] for origin in inputs]
    if kind is preprocessing.PowerTransformer:
        return [[origin.bent(1e-9 if step.method == "box-cox" else -np.inf)] for origin in inputs]
    if kind is preprocessing.FunctionTransformer and isinstance(step.func, np.ufunc):
        if step.kw_args or step.func.signature:
            return None
        domain = MONOTONE.get(step.func)
        return [[origin.bent(*domain) if domain else origin.mapped()] for origin in inputs]
    if kind is preprocessing.Binarizer:
        return [[origin.broken_at([step.threshold], Shape.STEPS)] for origin in inputs]
    if kind is preprocessing.KBinsDiscretizer:
        return [
            [origin.broken_at(edges[1:-1], Shape.STEPS)] * (1 if step.encode == "ordinal" else bins)
            for origin, edges, bins in zip(inputs, step.bin_edges_, step.n_bins_, strict=True)
        ]
    if kind.__module__.startswith("category_encoders") and kind.__name__ in ENCODERS_OF_COLUMNS:
        columns = zip(inputs, step.feature_names_in_, strict=True)
        coded = [[origin.mapped() if name in step.cols else origin] for origin, name in columns]
        return None if step.drop_invariant else coded
    widths = _widths(kind, step, len(inputs))
    if widths is None:
        return None
    return [[its.mapped()] * n for its, n in zip(inputs, widths, strict=True)]


def _widths(kind: type, step: Any, count: int) -> list[int] | None:
    """The number of outputs of each column, for steps that may give any function of it."""
    if kind is preprocessing.OneHotEncoder:
        return list(step._n_features_outs)
    if kind is preprocessing.OrdinalEncoder:
        return [1] * count
    if kind is preprocessing.TargetEncoder:
        return [len(step.encodings_) // count] * count
    if kind is preprocessing.SplineTransformer:
        return [step.n_features_out_ // count] * count
    return None


def line_of(step: Any) -> tuple[Any, Any] | None:
    """The factors and the shifts of a step that only rescales; None for any other."""
    kind = library_class(step, "sklearn")
    if getattr(step, "clip", False):
        return None
    if kind is preprocessing.FunctionTransformer and step.func is None:
        return 1.0, 0.0
    if kind is preprocessing.MinMaxScaler:
        return step.scale_, step.min_
    if kind is preprocessing.StandardScaler:
        centre = step.mean_ if step.with_mean else None
    elif kind in (preprocessing.RobustScaler, preprocessing.MaxAbsScaler):
        centre = getattr(step, "center_", None)
    else:
        return None
    factor = 1.0 if step.scale_ is None else 1 / np.asarray(step.scale_, float)
    return factor, 0.0 if centre is None else -centre * factor
