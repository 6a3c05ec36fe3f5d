"""Trees restated for scoring many rows: their distinct tests, and nodes that only point to those.

The tests of one input form a scale, in the order of their thresholds. A row goes right at the first
few tests of a scale and left at the rest, so one search answers them all.
"""

from typing import NamedTuple

import numpy as np

from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.nodes import Forest
from cfx.compiling import record_type

STEP = record_type(("test", "u4"), ("left", "u4"), ("right", "u4"))
NO_TEST = 2**32 - 1  # of a leaf, whose `right` is its number


class Ranked(NamedTuple):
    tests: Forest  # its nodes are the distinct tests, one scale after another
    scale_starts: np.ndarray
    steps: np.ndarray  # one for each node
    values: np.ndarray  # leaves by outputs


def ranked(forest: Forest, values: np.ndarray) -> Ranked:
    """A test of codes is a scale of its own."""
    nodes, inner = forest.nodes, np.flatnonzero(forest.nodes["left"] != LEAF)
    alone = nodes["tests_codes"][inner]
    scales = np.where(alone, -1 - inner, 2 * nodes["column"][inner] + nodes["blank_left"][inner])
    order = np.lexsort((nodes["threshold"][inner], scales))
    inner, scales = inner[order], scales[order]
    thresholds = nodes["threshold"][inner]
    new_scale, new_test = np.ones((2, len(inner)), bool)
    new_scale[1:] = scales[1:] != scales[:-1]
    new_test[1:] = new_scale[1:] | (thresholds[1:] != thresholds[:-1])
    tests, steps = np.cumsum(new_test) - 1, np.empty(len(nodes), STEP)
    steps["test"], steps["left"], steps["right"] = NO_TEST, nodes["left"], nodes["right"]
    steps["test"][inner] = tests
    return Ranked(
        forest._replace(nodes=nodes[inner[new_test]]),
        np.append(tests[new_scale], new_test.sum()),
        steps,
        np.ascontiguousarray(values, float),
    )
