"""Compiled: which way a row goes in a Forest."""

from typing import Any

import numpy as np

from cfx.blackbox.forms.boxes import LEVELS_PER_WORD
from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.nodes import Forest
from cfx.compiling import inlined


@inlined
def stays_left(forest: Forest, node: Any, inputs: np.ndarray) -> bool:
    """The way that the query itself goes."""
    value = inputs[node.column]
    if value != value:
        return node.blank_left
    if not node.tests_codes:
        return value <= node.threshold
    number = int(node.threshold)
    for i in range(forest.code_starts[number], forest.code_starts[number + 1]):
        if forest.codes[i] == value:
            return True
    return False


@inlined
def moves_left(forest: Forest, node: Any, value: float) -> bool:
    """The way that the node's feature goes once it has changed to `value`."""
    if node.categorical:
        word, bit = divmod(int(value), LEVELS_PER_WORD)
        return (forest.level_bits[node.first + word] >> (bit + 1)) & 1 == 1
    left = node.low_left
    for i in range(node.first, node.first + node.cut_count):
        left ^= value > forest.cuts[i]
    return left


@inlined
def leaf_of(forest: Forest, root: int, inputs: np.ndarray, changes: np.ndarray) -> int:
    """`changes` has NaN for each feature that stays, and a spare NaN at its end."""
    node = forest.nodes[root]
    while node.left != LEAF:
        value = changes[node.feature]
        left = (
            moves_left(forest, node, value) if value == value else stays_left(forest, node, inputs)
        )
        node = forest.nodes[node.left if left else node.right]
    return node.right
