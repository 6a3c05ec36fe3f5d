"""Compiled walks down a Forest."""

from typing import Any

import numpy as np

from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.nodes import LEVELS_PER_WORD, Forest
from cfx.compiling import compiled, inlined

DEEPEST = 256  # of a path, the part that is shared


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
    """`changes` has each changed feature's new value, and NaN for the rest and at its end."""
    node = forest.nodes[root]
    while node.left != LEAF:
        value = changes[node.feature]
        left = (
            stays_left(forest, node, inputs) if value != value else moves_left(forest, node, value)
        )
        node = forest.nodes[node.left if left else node.right]
    return node.right


@compiled
def sums_of(
    forest: Forest, values: np.ndarray, inputs: np.ndarray, changes: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Each row's sums over the trees. A query's rows come together, and share its own path."""
    sums = np.zeros((len(changes), values.shape[1]))
    # A row keeps to its query's path down to the first test that one of its changes turns.
    starts, changed = np.zeros(len(changes) + 1, np.int64), np.empty(changes.size, np.int16)
    for i in range(len(changes)):
        starts[i + 1] = starts[i]
        for j in range(changes.shape[1]):
            if changes[i, j] == changes[i, j]:
                changed[starts[i + 1]] = j
                starts[i + 1] += 1
    path, earlier = np.empty(DEEPEST, np.int64), np.empty(DEEPEST, np.int64)
    last_test = np.full(changes.shape[1], -1)
    own, depth = inputs[0], 0
    for root in forest.roots:  # tree by tree, so that a deep one stays in the cache
        for i in range(len(changes)):
            if i == 0 or owners[i] != owners[i - 1]:
                own, depth, at = inputs[owners[i]], 0, root
                for j in range(len(last_test)):
                    last_test[j] = -1
                while forest.nodes[at].left != LEAF and depth < DEEPEST - 1:
                    node = forest.nodes[at]
                    path[depth], earlier[depth] = at, last_test[node.feature]
                    last_test[node.feature], depth = depth, depth + 1
                    at = node.left if stays_left(forest, node, own) else node.right
                path[depth] = at
            turn = depth
            for place in range(starts[i], starts[i + 1]):
                step, value = last_test[changed[place]], changes[i, changed[place]]
                while step >= 0:
                    node = forest.nodes[path[step]]
                    if step < turn and moves_left(forest, node, value) != (
                        path[step + 1] == node.left
                    ):
                        turn = step
                    step = earlier[step]
            leaf = leaf_of(forest, path[turn], own, changes[i])
            for output in range(values.shape[1]):
                sums[i, output] += values[leaf, output]
    return sums


@compiled
def sums_at(forest: Forest, values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Each row's sum over trees of one output, for rows that are given as the trees' own inputs."""
    sums = np.zeros(len(inputs))
    for root in forest.roots:
        for i in range(len(inputs)):
            node = forest.nodes[root]
            while node.left != LEAF:
                node = forest.nodes[
                    node.left if stays_left(forest, node, inputs[i]) else node.right
                ]
            sums[i] += values[node.right, 0]
    return sums
