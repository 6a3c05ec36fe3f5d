"""Compiled: the best few of many, drawn from a heap so that the rest are never sorted."""

import numpy as np

from cfx.compiling import helper, inlined


@inlined
def _before(keys: np.ndarray, ties: np.ndarray, a: int, b: int) -> bool:
    if keys[a] != keys[b]:
        return keys[a] < keys[b]
    return ties[a] < ties[b] if ties[a] != ties[b] else a < b


@inlined
def _sink(keys: np.ndarray, ties: np.ndarray, heap: np.ndarray, size: int, at: int) -> None:
    item = heap[at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and _before(keys, ties, heap[child + 1], heap[child])
        if not _before(keys, ties, heap[child], item):
            break
        heap[at], at = heap[child], child
    heap[at] = item


@helper
def ranked(
    keys: np.ndarray, ties: np.ndarray, groups: np.ndarray, per_group: int, count: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Positions by ascending key and tie, and for each how many of its group came before.

    It stops after `most`, or once `count` are among the first `per_group` of their groups.
    """
    size, most = len(keys), min(most, len(keys))
    heap, order = np.empty(size, np.int64), np.empty(most, np.int64)
    places = np.empty(most, np.int64)
    seen, members = np.empty(most, np.int64), np.empty(most, np.int64)
    for at in range(size):
        heap[at] = at
    for at in range(size // 2 - 1, -1, -1):
        _sink(keys, ties, heap, size, at)
    taken = known = 0
    while taken < most and count > 0:
        item, size = heap[0], size - 1
        heap[0] = heap[size]
        _sink(keys, ties, heap, size, 0)
        at, group = 0, groups[item]
        while at < known and seen[at] != group:
            at += 1
        if at == known:
            seen[at], members[at], known = group, 0, known + 1
        order[taken], places[taken] = item, members[at]
        count -= members[at] < per_group
        members[at] += 1
        taken += 1
    return order[:taken], places[:taken]


@helper
def lowest(keys: np.ndarray, ties: np.ndarray, count: int) -> np.ndarray:
    return ranked(keys, ties, np.zeros(len(keys), np.int64), count, count, count)[0]


@helper
def spread(
    keys: np.ndarray, groups: np.ndarray, per_group: int, count: int, most: int
) -> np.ndarray:
    """The lowest keys, with every group having a turn of `per_group` before any has another."""
    order, places = ranked(keys, keys, groups, per_group, count, most)
    picked, size, turn = np.empty(min(count, len(order)), np.int64), 0, 0
    while size < len(picked):
        for at in range(len(order)):
            if size < len(picked) and turn <= places[at] < turn + per_group:
                picked[size] = order[at]
                size += 1
        turn += per_group
    return picked
