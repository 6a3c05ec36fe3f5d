"""A written rule as a tree.

It reads a candidate's features and the query's facts: its features, and then the constants that
rules take from its other columns. Truth is 1, 0, or UNDECIDED where a blank is compared.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

UNDECIDED = 0.5
SPARE_CODES = 3  # entries at the end of a table of levels, which serve the negative codes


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
class AsWritten(Node):
    """A number of single precision as the decimal that it stands for: 2.2, not 2.20000005."""

    stored: Cell | Fact
    scale: float  # 10 to the power of its column's decimal places

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.stored,)


@dataclass(frozen=True)
class Binary(Node):
    sign: str
    left: Node
    right: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return self.left, self.right


class Arithmetic(Binary):
    pass


class Comparison(Binary):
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
