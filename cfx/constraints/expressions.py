"""A written rule as a tree, which the engine evaluates on arrays and a solver can read.

Each node's `value` takes candidates and the query's facts (its features, then the constants that
rules read from its other columns). Truth is 1, 0, or UNDECIDED where a blank is compared.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

UNDECIDED = 0.5
EQUAL_WITHIN = 1e-12  # of a number's size, so that 0.1 + 0.2 == 0.3
ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


@dataclass(frozen=True)
class Node:
    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        raise NotImplementedError

    def walk(self) -> Iterator["Node"]:
        """Every node of the tree, each after its children."""
        for child in self.children:
            yield from child.walk()
        yield self


@dataclass(frozen=True)
class Number(Node):
    number: float

    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        return self.number


@dataclass(frozen=True)
class Cell(Node):
    """A feature of the candidate."""

    feature: int

    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        return rows[:, self.feature]


@dataclass(frozen=True)
class Fact(Node):
    """Something about the query, which no candidate changes."""

    place: int

    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        return facts[self.place]


@dataclass(frozen=True)
class Level(Node):
    """A category's code as a number to compare. Negative codes count from the table's end."""

    code: Cell | Fact
    table: tuple[float, ...]
    by_order: bool

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.code,)

    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        return np.array(self.table)[np.asarray(self.code.value(rows, facts), int)]


@dataclass(frozen=True)
class _Binary(Node):
    sign: str
    left: Node
    right: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return self.left, self.right


class Arithmetic(_Binary):
    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        return ARITHMETIC[self.sign](self.left.value(rows, facts), self.right.value(rows, facts))


class Comparison(_Binary):
    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        left, right = self.left.value(rows, facts), self.right.value(rows, facts)
        close = (np.abs(left - right) <= EQUAL_WITHIN * np.abs(right)) & np.isfinite(right)
        holds = COMPARISONS[self.sign](np.where(close, right, left), right)
        return np.where(np.isnan(left) | np.isnan(right), UNDECIDED, holds)


@dataclass(frozen=True)
class Not(Node):
    condition: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.condition,)

    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        return 1 - self.condition.value(rows, facts)


@dataclass(frozen=True)
class Junction(Node):
    """`and` if `every` is set, and otherwise `or`."""

    every: bool
    conditions: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.conditions

    def value(self, rows: np.ndarray, facts: np.ndarray) -> Any:
        join = np.minimum if self.every else np.maximum
        return reduce(join, [condition.value(rows, facts) for condition in self.conditions])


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

    @cached_property
    def slack(self) -> Node | None:
        """Left minus right, for a rule that is one comparison of numbers."""
        tree = self.tree
        if not isinstance(tree, Comparison) or any(isinstance(n, Level) for n in tree.children):
            return None
        return Arithmetic("-", tree.left, tree.right)

    def holds(self, rows: np.ndarray, facts: np.ndarray) -> np.ndarray:
        """A rule that a blank leaves undecided is not broken."""
        if self.excuse is not None and facts[self.excuse]:
            return np.ones(len(rows), bool)
        with np.errstate(all="ignore"):
            return np.broadcast_to(self.tree.value(rows, facts) > 0, len(rows))
