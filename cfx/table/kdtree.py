"""A k-d tree that splits at the mean, which keeps the rows of a one-hot level together."""

from typing import NamedTuple

import numpy as np

LEAF_ROWS = 32
SAMPLED_ROWS = 256  # on these a node's widest column is chosen
EVEN_FROM = 40  # from this depth on nodes are halved, which bounds the depth


class KDTree(NamedTuple):
    lows: np.ndarray  # of each node's box
    highs: np.ndarray
    children: np.ndarray  # the first of its two, or else minus the number of its leaf
    members: np.ndarray  # each leaf's rows, and then -1
    leaves: np.ndarray  # their values, column by column
    depth: int

    @classmethod
    def of(cls, points: np.ndarray) -> "KDTree":
        nodes, children, members = [(np.arange(len(points)), 0)], list[int](), list[np.ndarray]()
        for rows, depth in nodes:
            if len(rows) <= LEAF_ROWS:
                children.append(-len(members))
                members.append(np.append(rows, np.full(LEAF_ROWS - len(rows), -1)))
                continue
            column = points[rows[:: len(rows) // SAMPLED_ROWS + 1]].var(axis=0).argmax()
            values = points[rows, column]
            lower = values < values.mean()
            if depth >= EVEN_FROM or lower.all() or not lower.any():
                lower = np.argsort(np.argsort(values)) < len(rows) // 2
            children.append(len(nodes))
            nodes += [(rows[lower], depth + 1), (rows[~lower], depth + 1)]
        lows, highs = np.empty((2, len(nodes), points.shape[1]))
        for node, child in reversed(list(enumerate(children))):
            below = slice(child, child + 2)
            low, high = (lows[below], highs[below]) if child > 0 else (points[nodes[node][0]],) * 2
            lows[node], highs[node] = low.min(axis=0), high.max(axis=0)
        leaves = np.ascontiguousarray(points[np.array(members)].swapaxes(1, 2))
        return cls(lows, highs, np.array(children), np.array(members), leaves, nodes[-1][1])
