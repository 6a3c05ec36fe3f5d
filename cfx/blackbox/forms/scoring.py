"""Compiled: many rows' sums over Ranked trees.

Rows go down a tree 64 at a time, as the bits of a word, and part only where a test divides them.
A query's candidates are much alike, so they share most of their way.
"""

from typing import Any

import numpy as np

from cfx.blackbox.forms.ranks import NO_TEST, Ranked
from cfx.blackbox.forms.walking import moves_left, stays_left
from cfx.compiling import compiled, inlined, lean, record_type, trailing_zeros

GROUP = 64
ABREAST = 16  # groups that go down a tree together
QUEUE = 2 * ABREAST * GROUP  # a power of two
# Some rows of one group, as the bits of a word, at one step of a tree or at one leaf.
PARTY = record_type(("rows", "u8"), ("at", "u4"), ("group", "u4"))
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
    going_right, roots = np.empty((groups, tests + 1), np.uint64), trees.tests.roots
    queue, arrived = np.empty(QUEUE, PARTY), np.empty(QUEUE, PARTY)
    runs = np.empty(GROUP, np.uint64)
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
                runs,
            )
        for tree, root in enumerate(roots):
            if len(starts) >= WORTH_FETCHING and tree + 1 < len(roots):
                runs[0] = _fetch(trees, root, roots[tree + 1])  # unused, it would be left out
            for group in range(0, len(starts), ABREAST):
                start = block + group * GROUP
                its_sums = sums[start : min(start + ABREAST * GROUP, starts.stop)]
                count = _walk(trees, root, going_right[group:], len(its_sums), queue, arrived)
                _add_leaves(trees.values, arrived[:count], its_sums)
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
    trees: Ranked, root: int, going_right: np.ndarray, rows: int,
    queue: np.ndarray, arrived: np.ndarray,
) -> int:  # fmt: skip
    """Lists the parties that arrive at leaves, and returns their number.

    The processor cannot guess which way rows go. So this goes breadth first, and has no `if`:
    each party is written to its list, and counted only if it belongs there.
    """
    head, tail, count = np.uint64(0), np.uint64(0), np.uint64(0)
    wrap, spare, one = np.uint64(QUEUE - 1), np.uint32(going_right.shape[1] - 1), np.uint64(1)
    for start in range(0, rows, GROUP):
        _set_party(
            queue[tail], ~np.uint64(0) >> np.uint64(max(start + GROUP - rows, 0)), root, tail
        )
        tail += one
    while head != tail:
        party, head = queue[head & wrap], head + one
        members, group, step = party.rows, party.group, trees.steps[party.at]
        is_leaf = np.uint64(step.test == NO_TEST)
        _set_party(arrived[count], members, step.right, group)
        count += is_leaf
        members *= one - is_leaf
        right = members & going_right[group, min(step.test, spare)]
        _set_party(queue[tail & wrap], members ^ right, step.left, group)
        tail += np.uint64(members != right)
        _set_party(queue[tail & wrap], right, step.right, group)
        tail += np.uint64(right != 0)
    return int(count)


@inlined
def _add_leaves(values: np.ndarray, arrived: np.ndarray, sums: np.ndarray) -> None:
    for party in arrived:
        members, leaf, first = party.rows, party.at, np.uint64(party.group) * np.uint64(GROUP)
        value = values[leaf, 0]
        while members:
            row = first + np.uint64(trailing_zeros(members))
            sums[row, 0] += value
            for output in range(1, sums.shape[1]):
                sums[row, output] += values[leaf, output]
            members &= members - np.uint64(1)


@inlined
def _set_party(party: Any, rows: Any, at: Any, group: Any) -> None:
    party.rows, party.at, party.group = rows, at, group
