"""What every readable model comes to: sums over its own inputs, before any link function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cfx.errors import CfxError

LEAF = -1


class Unreadable(CfxError):
    """The message completes "The model cannot be read: …"."""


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
    """Trees, or else coefficients. Each output's offset is found from the model's own answers."""

    encode: Callable[[Any], np.ndarray]  # from what the model is given to what its sums read
    trees: Sequence[Tree] = ()
    coefficients: np.ndarray | None = None  # inputs by outputs
    offsets: np.ndarray | float = 0.0
    cutoff: tuple[int, float] | None = None  # a class, and the score from which it is chosen
    noise: float = 1e-11  # how far rounding may take the model's own sums from these, relatively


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
