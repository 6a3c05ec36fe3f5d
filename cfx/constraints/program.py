"""Rules compiled to steps on a stack. The machine runs them on rows, and the solver on boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfx.constraints.expressions import (
    SPARE_CODES,
    AsWritten,
    Binary,
    Cell,
    Comparison,
    Fact,
    Junction,
    Level,
    Node,
    Number,
    Rule,
)

READ_BITS = 63

# The steps. Those who run them rely on this order.
NUMBER, CELL, FACT, LEVEL, WRITTEN, NOT, AND, OR, ADD, SUBTRACT, MULTIPLY, DIVIDE = range(12)
LESS, AT_MOST, MORE, AT_LEAST, EQUAL, UNEQUAL = range(12, 18)
SIGNS = {
    sign: step
    for step, sign in enumerate(["+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!="], ADD)
}


class Program(NamedTuple):
    """Rules as steps on a stack, one rule after another."""

    steps: np.ndarray
    places: np.ndarray  # of what each step reads: a cell, a fact, or an entry of `numbers`
    numbers: np.ndarray
    starts: np.ndarray
    excuses: np.ndarray  # -1 for a rule without one
    aimed: np.ndarray  # whether the rule is one comparison of numbers
    features: np.ndarray  # those that may be moved to mend each rule
    feature_starts: np.ndarray
    reads: np.ndarray  # for each rule, a bit for each of its features; the bits are reused in turn

    @classmethod
    def of(cls, rules: Sequence[Rule], unmended: Sequence[int] = ()) -> "Program":
        """A rule that names a feature in `unmended` is only checked."""
        numbers = list[float]()
        steps = [[s for node in rule.tree.walk() for s in _steps(node, numbers)] for rule in rules]
        features = [[] if set(rule.features) & set(unmended) else rule.features for rule in rules]
        flat = np.array([step for its in steps for step in its], np.int64).reshape(-1, 2)
        return cls(
            flat[:, 0].copy(),
            flat[:, 1].copy(),
            np.array(numbers, float),
            np.cumsum([0, *map(len, steps)]),
            np.array([-1 if rule.excuse is None else rule.excuse for rule in rules], np.int64),
            np.array([_compares_numbers(rule.tree) for rule in rules], bool),
            np.array([j for its in features for j in its], np.int64),
            np.cumsum([0, *map(len, features)]),
            np.array([sum({1 << j % READ_BITS for j in its.features}) for its in rules], np.int64),
        )


def _compares_numbers(tree: Node) -> bool:
    return isinstance(tree, Comparison) and not any(isinstance(n, Level) for n in tree.children)


def _steps(node: Node, numbers: list[float]) -> list[tuple[int, int]]:
    """What follows the steps of a node's children. Its constants join `numbers`."""
    match node:
        case Number(number):
            numbers.append(number)
            return [(NUMBER, len(numbers) - 1)]
        case Level(table=table):
            numbers += [*table[-SPARE_CODES:], *table]
            return [(LEVEL, len(numbers) - len(table))]
        case AsWritten(scale=scale):
            numbers.append(scale)
            return [(WRITTEN, len(numbers) - 1)]
        case Cell(feature):
            return [(CELL, feature)]
        case Fact(place):
            return [(FACT, place)]
        case Junction(every, conditions):
            return [(AND if every else OR, 0)] * (len(conditions) - 1)
        case Binary(sign):
            return [(SIGNS[sign], 0)]
    return [(NOT, 0)]
