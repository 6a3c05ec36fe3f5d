"""What every readable model comes to: sums over its own inputs, and a link function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cfx.blackbox.forms.link import Link
from cfx.blackbox.forms.origins import Origin

LEAF = -1
SQUARE = 2.0  # in place of a leak, for a unit that squares its sum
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
class Layer:
    """Each unit adds its bias to what enters it, and passes on only its leak of a negative sum."""

    biases: np.ndarray
    leaks: np.ndarray  # 0 for a ReLU, 1 for a unit that changes nothing, or SQUARE
    weights: np.ndarray  # units by the next layer's units, or by outputs


@dataclass(frozen=True)
class Ensemble:
    """Trees, plus coefficients that lead to the outputs or into layers."""

    encode: Callable[[Any], np.ndarray]  # from what the model is given to what its sums read
    origins: list[Origin]  # of those inputs
    link: Link
    trees: Sequence[Tree] = ()
    coefficients: np.ndarray | None = None  # inputs by outputs, or by the first layer's units
    layers: Sequence[Layer] = ()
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


def table_tree(columns: Sequence[int], thresholds: Sequence[np.ndarray], table: np.ndarray) -> Tree:
    """For a table with an axis for each input, cut at its thresholds, and a last one of outputs."""

    def expand(block: tuple[slice, ...]) -> Any:
        cells = table[block]
        varying = (a for a in range(len(block)) if (cells != cells.take([0], a)).any())
        if (axis := next(varying, None)) is None:
            return cells[(0,) * len(block)]
        start, stop = block[axis].start, block[axis].stop
        halves = slice(start, (start + stop) // 2), slice((start + stop) // 2, stop)
        left, right = ((*block[:axis], half, *block[axis + 1 :]) for half in halves)
        return Fork(columns[axis], thresholds[axis][halves[0].stop - 1], True, left, right)

    return grown_tree(tuple(slice(0, size) for size in table.shape[:-1]), expand)


class Fork(NamedTuple):
    column: int
    test: Any  # a threshold, or the array of codes that go left
    blank_left: bool
    left: Any  # what `expand` takes
    right: Any


def grown_tree(root: Any, expand: Callable[[Any], Fork | np.ndarray]) -> Tree:
    """`expand` turns what stands for a node into its fork, or into a leaf's values."""
    waiting, forks, leaves, codes = [root], [], {}, {}
    for number, state in enumerate(waiting):
        node = expand(state)
        if not isinstance(node, Fork):
            leaves[number] = node
            forks.append((LEAF, 0, 0.0, False))
            continue
        if isinstance(node.test, np.ndarray):
            codes[number] = node.test
        forks.append(
            (len(waiting), node.column, 0.0 if number in codes else node.test, node.blank_left)
        )
        waiting += [node.left, node.right]
    left, column, threshold, blank_left = map(np.array, zip(*forks, strict=True))
    values = np.zeros((len(forks), len(next(iter(leaves.values())))))
    values[list(leaves)] = list(leaves.values())
    return Tree(left, left + 1, column, threshold, blank_left, values, codes)
