"""Exact Shapley values of a form that adds up trees and per-feature effects.

A mix of a query and a reference row reaches a leaf if it takes from the query each feature in which
the reference fails the leaf's tests, and from the reference each one in which the query does. So
only those two patterns of failures matter, and a leaf sees few distinct ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import comb

from cfx.blackbox.forms.ensemble import LEAF
from cfx.blackbox.forms.form import Form
from cfx.blackbox.forms.nodes import Forest
from cfx.blackbox.forms.walking import stays_left
from cfx.compiling import compiled, inlined, lean, record_type, trailing_zeros

MOST_DEPTH = 62  # a pattern has a bit for each feature on the way to its leaf
MOST_LEAVES, MOST_VISITS = 100_000, 1_000_000_000  # beyond these, sampling is quicker
HASH_FACTOR = 0x2545F491
WAITING = record_type(("node", "i8"), ("parent", "i8"), ("depth", "i8"), ("features", "i8"))


def is_within_reach(form: Form, references: int) -> bool:
    has_layers, leaves = form.part is not None and len(form.part.layers) > 0, len(form.values)
    few_leaves = leaves <= MOST_LEAVES and leaves * references <= MOST_VISITS
    return not has_layers and few_leaves and form.depth <= MOST_DEPTH


def exact_values(
    form: Form, weights: np.ndarray, queries: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """Queries by features. Both kinds of row are given as the form's inputs."""
    features = len(form.matters)
    values = np.zeros((len(queries), features))
    if form.part is not None:
        shifts = (queries - references.mean(axis=0))[:, : features * len(weights)]
        values += shifts.reshape(len(queries), features, -1) @ weights
    if len(form.forest.roots):
        own, other = np.ogrid[: form.depth + 1, : form.depth + 1]
        chances = 1 / (np.maximum(own, 1) * comb(own + other, own))
        inputs, leaves = np.vstack([queries, references]), form.values @ weights / len(references)
        fails = np.zeros((form.depth + 1, len(inputs)), np.int64)
        rooms = _Patterns.room(len(queries)), _Patterns.room(len(references))
        _add_trees(form.forest, leaves, inputs, chances, fails, *rooms, values)
    return values


class _Patterns(NamedTuple):
    """The distinct patterns of some rows at one leaf."""

    bits: np.ndarray
    counts: np.ndarray
    of_row: np.ndarray  # each row's place among them
    table: np.ndarray  # for hashing: a place, or -1
    cells: np.ndarray  # where in the table each one stands

    @classmethod
    def room(cls, rows: int) -> "_Patterns":
        bits, counts, of_row, cells = np.zeros((4, rows), np.int64)
        return cls(bits, counts, of_row, np.full(2 << rows.bit_length(), -1), cells)


@compiled
def _add_trees(
    forest: Forest, leaves: np.ndarray, inputs: np.ndarray, chances: np.ndarray,
    fails: np.ndarray, queries: _Patterns, references: _Patterns, values: np.ndarray,
) -> None:  # fmt: skip
    """`fails` is room for each row's pattern at each depth; the queries come first."""
    waiting, path = np.empty(len(fails) + 1, WAITING), np.empty(len(fails), np.int64)
    shares = np.empty((len(values), len(fails)))
    for root in forest.roots:
        first = waiting[0]
        first.node, first.depth, first.features, count = root, 0, 0, 1
        while count:
            count -= 1
            its = waiting[count]
            at, depth, features = its.node, its.depth, its.features
            if depth:
                parent, bit = forest.nodes[its.parent], 0
                while bit < features and path[bit] != parent.feature:
                    bit += 1
                path[bit], features = parent.feature, max(features, bit + 1)
                for row in range(len(inputs)):
                    strays = stays_left(forest, parent, inputs[row]) != (at == parent.left)
                    fails[depth, row] = fails[depth - 1, row] | strays << bit
            node = forest.nodes[at]
            if node.left == LEAF:
                _share_out(fails[depth], features, chances, queries, references, shares)
                for row in range(len(values)):
                    for bit in range(features):
                        values[row, path[bit]] += (
                            leaves[node.right] * shares[queries.of_row[row], bit]
                        )
                continue
            for child in (node.left, node.right):
                its, count = waiting[count], count + 1
                its.node, its.parent, its.depth, its.features = child, at, depth + 1, features


@lean
def _share_out(
    fails: np.ndarray, features: int, chances: np.ndarray,
    queries: _Patterns, references: _Patterns, shares: np.ndarray,
) -> None:  # fmt: skip
    """For each of the queries' patterns, what each feature gets of a leaf worth 1 a reference.

    `chances[a, b]` is that of an order in which one given feature of a is the last of them, and
    b others all come after it.
    """
    kinds = _tell_apart(fails[len(queries.bits) :], references)
    for place in range(_tell_apart(fails[: len(queries.bits)], queries)):
        own, loss = queries.bits[place], 0.0
        own_count = _bits_in(own)
        for bit in range(features):
            shares[place, bit] = 0.0
        for kind in range(kinds):
            other = references.bits[kind]
            if own & other:
                continue
            other_count, rows = _bits_in(other), references.counts[kind]
            loss += rows * chances[own_count, other_count]
            while other:
                shares[place, trailing_zeros(np.uint64(other))] += (
                    rows * chances[other_count, own_count]
                )
                other &= other - 1
        for bit in range(features):
            shares[place, bit] -= loss * (own >> bit & 1)


@lean
def _tell_apart(fails: np.ndarray, patterns: _Patterns) -> int:
    """Returns how many distinct ones there are."""
    count, last = 0, len(patterns.table) - 1
    for row in range(len(fails)):
        bits = fails[row]
        cell = ((bits ^ bits >> 31) & 0x7FFFFFFF) * HASH_FACTOR >> 24 & last
        while patterns.table[cell] >= 0 and patterns.bits[patterns.table[cell]] != bits:
            cell = cell + 1 & last
        if patterns.table[cell] < 0:
            patterns.table[cell], patterns.cells[count] = count, cell
            patterns.bits[count], patterns.counts[count], count = bits, 0, count + 1
        patterns.of_row[row] = patterns.table[cell]
        patterns.counts[patterns.table[cell]] += 1
    for place in range(count):
        patterns.table[patterns.cells[place]] = -1
    return count


@inlined
def _bits_in(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & bits - 1, count + 1
    return count
