"""Trees laid out for compiled code, each test stated for a feature that stays and one that moves.

A feature that stays is tested on the query's own inputs, as the model would test it. That serves
blanks, new levels and carried columns. One that moves is tested on `cuts` or `level_bits`.
"""

from typing import NamedTuple

import numpy as np

from cfx.blackbox.forms.boxes import as_words
from cfx.blackbox.forms.ensemble import LEAF, Tree
from cfx.blackbox.forms.origins import NO_FEATURE
from cfx.blackbox.forms.tracing import Tracer, goes_left
from cfx.blackbox.forms.trust import Unreadable
from cfx.compiling import record_type
from cfx.table.schema import Schema

MOST_TURNS = 10_000  # of one test, along its feature
MOST_VERDICTS = 50_000_000  # of one input's tests on its feature's values
TESTS = ("left", "right", "column", "threshold", "blank_left")
NODE = record_type(
    ("threshold", "f8"),  # for a test of codes, the number of its list
    ("left", "i4"),  # LEAF for a leaf
    ("right", "i4"),  # a leaf's row in `values`
    ("column", "i4"),
    ("first", "i4"),  # of its cuts, or of its words in `level_bits`
    ("cut_count", "i2"),  # the way turns after each cut
    ("feature", "i2"),
    ("blank_left", "?"),
    ("tests_codes", "?"),
    ("low_left", "?"),  # the way of values up to the first cut
    ("categorical", "?"),
)


class Forest(NamedTuple):
    nodes: np.ndarray
    roots: np.ndarray
    cuts: np.ndarray
    level_bits: np.ndarray  # set for the levels that go left
    code_starts: np.ndarray
    codes: np.ndarray


NO_TREES = Forest(
    np.zeros(0, NODE),
    np.zeros(0, int),
    np.zeros(0),
    np.zeros(0, int),
    np.zeros(1, int),
    np.zeros(0),
)


def arrays_of(forest: Forest) -> dict[str, np.ndarray]:
    """An untraced forest that tests only numbers, as plain arrays."""
    return {name: forest.nodes[name].copy() for name in TESTS} | {"roots": forest.roots}


def forest_of(arrays: dict[str, np.ndarray]) -> Forest:
    nodes = np.zeros(len(arrays["left"]), NODE)
    for name in TESTS:
        nodes[name] = arrays[name]
    nodes["feature"] = NO_FEATURE
    return NO_TREES._replace(nodes=nodes, roots=arrays["roots"])


def joined(trees: list[Tree]) -> tuple[Forest, np.ndarray]:
    """The trees as one forest whose tests are not yet traced, and its leaves' values."""
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    nodes = np.zeros(sum(sizes), NODE)
    for name in TESTS:
        nodes[name] = np.concatenate([getattr(tree, name) for tree in trees])
    leaves, starts = nodes["left"] == LEAF, np.repeat(roots, sizes)
    nodes["left"] = np.where(leaves, LEAF, nodes["left"] + starts)
    nodes["right"] = np.where(leaves, np.cumsum(leaves) - 1, nodes["right"] + starts)
    nodes["column"][leaves], nodes["feature"] = 0, NO_FEATURE
    lists = {
        root + i: codes
        for root, tree in zip(roots, trees, strict=True)
        for i, codes in tree.left_codes.items()
    }
    nodes["tests_codes"][list(lists)], nodes["threshold"][list(lists)] = True, np.arange(len(lists))
    code_starts = np.cumsum([0, *map(len, lists.values())])
    codes = np.concatenate([np.empty(0), *lists.values()])
    values = np.concatenate([tree.values[tree.left == LEAF] for tree in trees])
    return Forest(nodes, roots, np.empty(0), np.empty(0, np.int64), code_starts, codes), values


def depth_of(forest: Forest) -> int:
    depth, level = 0, forest.nodes[forest.roots]
    while len(level := level[level["left"] != LEAF]):
        depth, level = depth + 1, forest.nodes[np.append(level["left"], level["right"])]
    return depth


def traced(forest: Forest, schema: Schema, tracer: Tracer) -> Forest:
    """With each test also stated in terms of the feature behind its input."""
    nodes, inner = forest.nodes, np.flatnonzero(forest.nodes["left"] != LEAF)
    inner = inner[np.argsort(nodes["column"][inner], kind="stable")]
    columns, starts = np.unique(nodes["column"][inner], return_index=True)
    words, turns = [np.empty(0, np.int64)], [np.empty((0, 4))]
    word_count = cut_count = 0
    for column, group in zip(columns, np.split(inner, starts[1:]), strict=False):
        if (j := tracer.owners[column]) == NO_FEATURE:
            continue
        # One complex number holds both parts of a test, and sorts quickly.
        tests, which = np.unique(
            nodes["threshold"][group] + 1j * nodes["blank_left"][group], return_inverse=True
        )
        thresholds, blank_left = tests.real, tests.imag > 0
        landings = tracer.landings_of(column)
        if len(tests) * len(landings) > MOST_VERDICTS:
            raise Unreadable(f"it tests {schema.names[j]} in too many ways, on too many values")
        nodes["feature"][group], nodes["categorical"][group] = j, schema.categorical[j]
        if nodes["tests_codes"][group[0]]:
            if not schema.categorical[j]:
                raise Unreadable(f"it takes {schema.names[j]} for a category, and `kinds` does not")
            lists = (
                forest.codes[forest.code_starts[i] : forest.code_starts[i + 1]]
                for i in thresholds.astype(int)
            )
            left = np.array([np.isin(landings, codes) for codes in lists])
            left = np.where(np.isnan(landings), blank_left[:, None], left)
        else:
            left = goes_left(landings, thresholds[:, None], blank_left[:, None])
        if schema.categorical[j]:
            bits = as_words(left)
            nodes["first"][group] = word_count + which * bits.shape[1]
            words.append(bits.ravel())
            word_count += bits.size
            continue
        test, below = np.nonzero(left[:, 1:] != left[:, :-1])
        counts = np.bincount(test, minlength=len(tests))
        if counts.max() > MOST_TURNS:
            raise Unreadable(f"a step of its pipeline turns {schema.names[j]} to and fro too often")
        nodes["first"][group] = cut_count + (np.cumsum(counts) - counts)[which]
        nodes["cut_count"][group], nodes["low_left"][group] = counts[which], left[which, 0]
        turns.append(
            np.column_stack([np.full(len(test), column), thresholds[test], below, blank_left[test]])
        )
        cut_count += len(test)
    column, threshold, below, blank = np.concatenate(turns).T
    low, high = tracer.sharpened(column.astype(int), threshold, below.astype(int), blank > 0)
    cuts = np.where((low + high) / 2 < high, (low + high) / 2, low)
    return forest._replace(cuts=cuts, level_bits=np.concatenate(words))
