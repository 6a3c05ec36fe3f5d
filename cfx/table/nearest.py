"""Compiled: a row's neighbours, by a k-d tree, and what they say of its outlier factor."""

import numpy as np

from cfx.compiling import compiled, helper, inlined, summing
from cfx.table.kdtree import KDTree

TIED_WITHIN = 1e-9  # squared distances this close may come out in either order
MOST_TIED = 256


@compiled
def factor_bounds(
    tree: KDTree, radius: np.ndarray, density: np.ndarray, points: np.ndarray, count: int
) -> np.ndarray:
    """Each point's least and greatest factor, whichever rows fill the places that are tied for.

    The factor is its `count` neighbours' mean density times their mean reach, each bounded alone.
    """
    bounds, room = np.empty((2, len(points))), count + MOST_TIED
    near, squares, parts = np.empty(room, np.int64), np.empty(room), np.empty(room)
    for i in range(len(points)):
        found = _neighbours(tree, points[i], count, near, squares)
        certain = 0
        while squares[certain] < squares[count - 1] - TIED_WITHIN:
            certain += 1
        bounds[0, i], bounds[1, i] = (1.0, 1.0) if found < room else (0.0, np.inf)
        for part in range(2):
            for at in range(found):
                value = max(np.sqrt(squares[at]), radius[near[at]]) if part else density[near[at]]
                while at > certain and parts[at - 1] > value:  # the tied ones, ascending
                    parts[at], at = parts[at - 1], at - 1
                parts[at] = value
            least = most = 0.0
            for at in range(count):
                least += parts[at]
                most += parts[at if at < certain else found - count + at]
            bounds[0, i] *= least / count
            bounds[1, i] *= most / count
    return bounds


@helper
def _neighbours(
    tree: KDTree, point: np.ndarray, count: int, near: np.ndarray, squares: np.ndarray
) -> int:
    """Fills in the `count` nearest rows and all that tie with them, in order. Returns how many."""
    waiting, gaps = np.empty(tree.depth + 2, np.int64), np.empty(tree.depth + 2)
    to_leaf = np.empty(tree.leaves.shape[2])
    waiting[0], gaps[0], left, found, bar = 0, 0.0, 1, 0, np.inf
    while left:
        left -= 1
        node = waiting[left]
        if gaps[left] > bar:
            continue
        child = tree.children[node]
        if child > 0:
            first, second = _gap(tree, child, point), _gap(tree, child + 1, point)
            waiting[left], gaps[left] = child + (first <= second), max(first, second)
            waiting[left + 1], gaps[left + 1] = child + (first > second), min(first, second)
            left += 2
            continue
        _squares_to(tree.leaves[-child], point, to_leaf)
        for place in range(len(to_leaf)):
            square, row = to_leaf[place], tree.members[-child, place]
            if square > bar or row < 0:
                continue
            if found == len(near) and square >= squares[found - 1]:
                continue
            at = min(found, len(near) - 1)
            found = at + 1
            while at and squares[at - 1] > square:
                squares[at], near[at], at = squares[at - 1], near[at - 1], at - 1
            squares[at], near[at] = square, row
            if found >= count:
                bar = squares[count - 1] + TIED_WITHIN
                while squares[found - 1] > bar:
                    found -= 1
    return found


@summing
def _gap(tree: KDTree, node: int, point: np.ndarray) -> float:
    """The squared distance to a node's box."""
    total = 0.0
    for j in range(len(point)):
        total += max(tree.lows[node, j] - point[j], point[j] - tree.highs[node, j], 0.0) ** 2
    return total


@inlined
def _squares_to(leaf: np.ndarray, point: np.ndarray, squares: np.ndarray) -> None:
    for place in range(len(squares)):
        squares[place] = 0.0
    for j in range(len(point)):
        value = point[j]
        for place in range(len(squares)):
            squares[place] += (leaf[j, place] - value) ** 2
