"""Compiled: many rows' sums over Ranked trees.

Rows go down a tree 64 at a time, as the bits of a word, and part only where a test divides them.
A query's candidates are much alike, so they share most of their way.
"""

from typing import Any

import numpy as np

from cfx.blackbox.forms.ranks import NO_TEST, Ranked
from cfx.blackbox.forms.walking import moves_left, stays_left
from cfx.compiling import compiled, inlined, lean, trailing_zeros

GROUP = 64
WORTH_FETCHING = 16  # groups
STEPS_A_LINE, LEAVES_A_LINE = 5, 4  # of the cache
BLOCK_WORDS = (
    131_072  # of the groups that go through one tree after another, while it is in the cache
)


def sums_at(trees: Ranked, inputs: np.ndarray) -> np.ndarray:
    """For rows that are given as the trees' own inputs."""
    nothing = np.empty((len(inputs), 0))
    return sums_of(trees, inputs, nothing, nothing.astype(bool), np.arange(len(inputs)))


@compiled
def sums_of(
    trees: Ranked, inputs: np.ndarray, rows: np.ndarray, changed: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """For rows that differ, where `changed` says, from the queries with these `inputs`.

    It is quickest where each query's rows come together.
    """
    tests, sums = len(trees.tests.nodes), np.zeros((len(rows), trees.values.shape[1]))
    groups = min(BLOCK_WORDS // (tests + 1), len(rows) // GROUP) + 1
    going_right, roots = np.empty((groups, tests), np.uint64), trees.tests.roots
    places, parties = np.empty(GROUP, np.uint32), np.empty(GROUP, np.uint64)
    movers = np.empty(rows.shape[1] + 1, np.uint64)  # the spare one serves scales without a feature
    for block in range(0, len(rows), groups * GROUP):
        starts = range(block, min(block + groups * GROUP, len(rows)), GROUP)
        for group, start in enumerate(starts):
            its = slice(start, start + GROUP)
            _answer_tests(
                trees,
                inputs,
                rows[its],
                changed[its],
                owners[its],
                going_right[group],
                movers,
                parties,
            )
        for tree, root in enumerate(roots):
            if len(starts) >= WORTH_FETCHING and tree + 1 < len(roots):
                places[0] = _fetch(trees, root, roots[tree + 1])  # unused, it would be left out
            for group, start in enumerate(starts):
                _walk(trees, root, going_right[group], sums[start : start + GROUP], places, parties)
    return sums


@inlined
def _fetch(trees: Ranked, root: int, end: int) -> bool:
    """Reads a tree from end to end, which brings it into the cache far sooner than walks do."""
    total, last_leaf = 0.0, 0
    for at in range(root, end, STEPS_A_LINE):
        step = trees.steps[at]
        last_leaf = step.right if step.test == NO_TEST else last_leaf
    for leaf in range(max(last_leaf - (end - root) // 2, 0), last_leaf, LEAVES_A_LINE):
        total += trees.values[leaf, 0]
    return total > 0


@lean
def _answer_tests(
    trees: Ranked, inputs: np.ndarray, rows: np.ndarray, changed: np.ndarray, owners: np.ndarray,
    going_right: np.ndarray, movers: np.ndarray, runs: np.ndarray,
) -> None:  # fmt: skip
    """For each test, the word of the rows that go right. `movers` and `runs` are room to work."""
    for j in range(len(movers)):
        movers[j] = 0
    count = 0
    for row in range(len(rows)):
        for j in range(rows.shape[1]):
            movers[j] |= np.uint64(changed[row, j]) << np.uint64(row)
        if row == 0 or owners[row] != owners[row - 1]:
            runs[count], count = 0, count + 1
        runs[count - 1] |= np.uint64(1) << np.uint64(row)
    for test in range(len(going_right)):
        going_right[test] = 0
    for scale in range(len(trees.scale_starts) - 1):
        first, end = trees.scale_starts[scale], trees.scale_starts[scale + 1]
        j = trees.tests.nodes[first].feature
        # Each row is noted at the last test where it goes right, and then at all before that.
        for run in range(count):
            past = _first_left(trees, first, end, inputs[owners[trailing_zeros(runs[run])]], np.nan)
            if past > first:
                going_right[past - 1] |= runs[run] & ~movers[j]
        left, value, past = movers[j], np.nan, first
        while left:
            row = trailing_zeros(left)
            left &= left - np.uint64(1)
            if rows[row, j] != value:
                value = rows[row, j]
                past = _first_left(trees, first, end, inputs[owners[row]], value)
            if past > first:
                going_right[past - 1] |= np.uint64(1) << row
        word = np.uint64(0)
        for test in range(end - 1, first - 1, -1):
            word |= going_right[test]
            going_right[test] = word


@inlined
def _first_left(trees: Ranked, low: int, high: int, inputs: np.ndarray, value: float) -> int:
    """On a scale whose feature has changed to `value` or, if that is NaN, for the query itself."""
    while low < high:
        middle, tests = (low + high) // 2, trees.tests
        test = tests.nodes[middle]
        left = moves_left(tests, test, value) if value == value else stays_left(tests, test, inputs)
        low, high = (low, middle) if left else (middle + 1, high)
    return low


@inlined
def _walk(
    trees: Ranked, root: int, going_right: np.ndarray, sums: np.ndarray,
    places: np.ndarray, parties: np.ndarray,
) -> None:  # fmt: skip
    """`places` and `parties` are room for the rows that wait at a right branch."""
    party: Any = ~np.uint64(0) >> np.uint64(GROUP - len(sums))
    at, waiting = np.uint32(root), 0
    while True:
        step = trees.steps[at]
        if step.test != NO_TEST:
            right = party & going_right[step.test]
            at = step.right if right == party else step.left
            if right and right != party:
                places[waiting], parties[waiting] = step.right, right
                party, waiting = party ^ right, waiting + 1
            continue
        for output in range(sums.shape[1]):
            value, left = trees.values[step.right, output], party
            while left:
                sums[trailing_zeros(left), output] += value
                left &= left - np.uint64(1)
        if not waiting:
            return
        waiting -= 1
        at, party = places[waiting], parties[waiting]
