"""What every readable model comes to: sums over its own inputs, and a link function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cfx.blackbox.forms.link import Link
from cfx.blackbox.forms.origins import Origin

LEAF = -1
# How far rounding may take a library's own sums from ours, as a share of their terms' sizes.
SINGLE_PRECISION, DOUBLE_PRECISION = 1e-6, 1e-12


@dataclass(frozen=True)
class Tree:
    """An entry for each node, the root first. An input at or under its threshold goes left."""

    left: np.ndarray  # LEAF for a leaf
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    blank_left: np.ndarray
    values: np.ndarray  # of each node, for each output
    left_codes: dict[int, np.ndarray] = field(default_factory=dict)  # nodes that test a category


@dataclass(frozen=True)
class Ensemble:
    """Trees, or else coefficients."""

    encode: Callable[[Any], np.ndarray]  # from what the model is given to what its sums read
    origins: list[Origin]  # of those inputs
    link: Link
    trees: Sequence[Tree] = ()
    coefficients: np.ndarray | None = None  # inputs by outputs
    precision: float = DOUBLE_PRECISION
    takes_new_levels: bool = True  # False where it is not known what the library makes of one


def in_double_precision(thresholds: np.ndarray, *, strict: bool = False) -> np.ndarray:
    """For a library that rounds inputs to single precision: the greatest input that goes left."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = thresholds.astype(np.float32)
        too_high = single >= thresholds if strict else single > thresholds
        last = np.where(too_high, np.nextafter(single, np.float32(-np.inf)), single)
        halfway = (last.astype(float) + np.nextafter(last, np.float32(np.inf))) / 2
        edge = np.where(halfway.astype(np.float32) > last, np.nextafter(halfway, -np.inf), halfway)
    return np.where(np.isfinite(edge), edge, thresholds)


def one_output(values: np.ndarray, output: int, outputs: int) -> np.ndarray:
    """A booster's tree adds to the sum of one class."""
    return np.outer(values, np.arange(outputs) == output)


def as_matrix(inputs: Any) -> np.ndarray:
    if hasattr(inputs, "toarray"):
        return inputs.toarray().astype(float)
    if hasattr(inputs, "iloc"):
        return inputs.to_numpy(float, na_value=np.nan)
    return np.asarray(inputs, float)
