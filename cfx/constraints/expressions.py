"""A written rule as a tree, which the engine evaluates on arrays and a solver can read.

It is run as a `Program` on candidates and the query's facts (its features, then the constants that
rules read from its other columns). Truth is 1, 0, or UNDECIDED where a blank is compared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cfx.table.distance import as_rows

UNDECIDED = 0.5
EQUAL_WITHIN = 1e-12  # of a number's size, so that 0.1 + 0.2 == 0.3
READ_BITS = 63
SPARE_CODES = 3  # entries at the end of a table of levels, which serve the negative codes


class Step(IntEnum):
    """The machine relies on this order."""

    NUMBER, CELL, FACT, LEVEL, NOT, AND, OR, ADD, SUBTRACT, MULTIPLY, DIVIDE = range(11)
    LESS, AT_MOST, MORE, AT_LEAST, EQUAL, UNEQUAL = range(11, 17)


SIGNS = dict(
    zip(("+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!="), list(Step)[Step.ADD :], strict=True)
)


@dataclass(frozen=True)
class Node:
    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    def walk(self) -> Iterator["Node"]:
        """Every node of the tree, each after its children."""
        for child in self.children:
            yield from child.walk()
        yield self


@dataclass(frozen=True)
class Number(Node):
    number: float


@dataclass(frozen=True)
class Cell(Node):
    """A feature of the candidate."""

    feature: int


@dataclass(frozen=True)
class Fact(Node):
    """Something about the query, which no candidate changes."""

    place: int


@dataclass(frozen=True)
class Level(Node):
    """A category's code as a number to compare. Negative codes count from the table's end."""

    code: Cell | Fact
    table: tuple[float, ...]
    by_order: bool

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.code,)


@dataclass(frozen=True)
class _Binary(Node):
    sign: str
    left: Node
    right: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return self.left, self.right


class Arithmetic(_Binary):
    pass


class Comparison(_Binary):
    pass


@dataclass(frozen=True)
class Not(Node):
    condition: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.condition,)


@dataclass(frozen=True)
class Junction(Node):
    """`and` if `every` is set, and otherwise `or`."""

    every: bool
    conditions: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.conditions


@dataclass(frozen=True)
class Rule:
    text: str
    tree: Node
    excuse: int | None = None  # the place of a fact that, where it is 1, lifts the rule

    @cached_property
    def features(self) -> list[int]:
        return sorted({node.feature for node in self.tree.walk() if isinstance(node, Cell)})

    @cached_property
    def ranked(self) -> list[int]:
        """The features whose levels it compares by their order."""
        levels = (node for node in self.tree.walk() if isinstance(node, Level) and node.by_order)
        return sorted({level.code.feature for level in levels if isinstance(level.code, Cell)})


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

    def holds(self, rows: np.ndarray, facts: np.ndarray) -> np.ndarray:
        if not len(self.steps):
            return np.ones(len(rows), bool)
        from cfx.constraints.machine import all_hold  # Numba is slow to import

        return all_hold(self, as_rows(rows), facts)

    def value(self, rows: np.ndarray) -> np.ndarray:
        from cfx.constraints.machine import values_of

        return values_of(self, as_rows(rows), np.empty(0))


def _compares_numbers(tree: Node) -> bool:
    return isinstance(tree, Comparison) and not any(isinstance(n, Level) for n in tree.children)


def _steps(node: Node, numbers: list[float]) -> list[tuple[Step, int]]:
    """What follows the steps of a node's children. Its constants join `numbers`."""
    match node:
        case Number(number):
            numbers.append(number)
            return [(Step.NUMBER, len(numbers) - 1)]
        case Level(table=table):
            numbers += [*table[-SPARE_CODES:], *table]
            return [(Step.LEVEL, len(numbers) - len(table))]
        case Cell(feature):
            return [(Step.CELL, feature)]
        case Fact(place):
            return [(Step.FACT, place)]
        case Junction(every, conditions):
            return [(Step.AND if every else Step.OR, 0)] * (len(conditions) - 1)
        case _Binary(sign):
            return [(SIGNS[sign], 0)]
    return [(Step.NOT, 0)]
