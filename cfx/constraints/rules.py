"""Rules across features. Their text is parsed and interpreted here, and never run as Python."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cfx.errors import CfxError
from cfx.table.labels import find, folded
from cfx.table.schema import NEW_LEVEL, Schema

# Candidates and the query (then its constants) in, a value for each candidate out.
# Truth is 1, 0, or 0.5 for unknown.
Term = Callable[[np.ndarray, np.ndarray], Any]

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
}  # fmt: skip
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip


@dataclass(frozen=True)
class Rule:
    text: str
    features: list[int]
    ranked: list[int]  # those of them whose levels it compares by their order
    truth: Term
    slack: Term | None = None  # left minus right, for a rule that is one comparison

    def holds(self, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
        """A rule that a blank leaves undecided is not broken."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(self.truth(rows, query) > 0, len(rows))


@dataclass
class Vocabulary:
    """What rules may name. Parsing fills `constants`, each with a number for every query."""

    schema: Schema
    orders: dict[int, list[int]]
    queries: pd.DataFrame
    constants: list[np.ndarray] = field(default_factory=list)


def parse_rule(text: str, vocabulary: Vocabulary) -> list[Rule]:
    """One rule for each part that must hold, since each can be mended on its own."""
    parser = _Parser(text, vocabulary)
    source = re.sub(r"`([^`]*)`", parser.alias, text).strip()
    source = re.sub(r"^if\b(.+?)\bthen\b(.+)$", r"not (\1) or (\2)", source, flags=re.DOTALL)
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError):
        raise parser.error("it is not a condition such as `a + b <= c`") from None
    rules = []
    for part in _conjuncts(tree):
        parser.features, parser.ranked, parser.slacks = set(), set(), []
        truth = parser.condition(part)
        slack = (
            parser.slacks[0] if isinstance(part, ast.Compare) and len(parser.slacks) == 1 else None
        )
        rules.append(Rule(text, sorted(parser.features), sorted(parser.ranked), truth, slack))
    return rules


def _conjuncts(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BoolOp(op=ast.And(), values=values):
            return [part for value in values for part in _conjuncts(value)]
        case ast.Compare(left=left, ops=ops, comparators=rights):
            links = zip([left, *rights], ops, rights, strict=False)
            return [ast.Compare(a, [op], [b]) for a, op, b in links]
    return [node]


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary = text, vocabulary
        self.schema, self.orders = vocabulary.schema, vocabulary.orders
        self.ranked: set[int] = set()
        self.aliases: dict[str, str] = {}
        self.features: set[int] = set()
        self.slacks: list[Term] = []

    def error(self, problem: str) -> CfxError:
        return CfxError(f"Cannot use the rule {self.text!r}: {problem}.")

    def alias(self, match: re.Match[str]) -> str:
        name = f"_quoted_{len(self.aliases)}"
        self.aliases[name] = match[1]
        return name

    def condition(self, node: ast.expr) -> Term:
        match node:
            case ast.BoolOp(op=op, values=values):
                return _joined(isinstance(op, ast.And), [self.condition(v) for v in values])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                inner = self.condition(operand)
                return lambda rows, x: 1 - inner(rows, x)
            case ast.Compare(left=left, ops=ops, comparators=rights):
                pairs = zip([left, *rights], ops, rights, strict=False)
                return _joined(True, [self.comparison(*pair) for pair in pairs])
        raise self.error(f"`{ast.unparse(node)}` is not a comparison")

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Term:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple):
            each = ast.Eq() if isinstance(op, ast.In) else ast.NotEq()
            parts = [self.comparison(left, each, option) for option in right.elts]
            if parts:
                return _joined(isinstance(op, ast.NotIn), parts)
        if type(op) not in _COMPARISONS:
            raise self.error("compare with <, <=, >, >=, ==, != or in [...]")
        carried = self.column(left)
        worded = isinstance(right, ast.Constant) and isinstance(right.value, str | bool)
        if isinstance(carried, pd.Series) and worded and isinstance(op, ast.Eq | ast.NotEq):
            same = carried.astype(object).map(folded) == folded(ast.literal_eval(right))
            return self.constant(np.where(carried.isna(), 0.5, same == isinstance(op, ast.Eq)))
        columns = [j for j in map(self.column, (left, right)) if isinstance(j, int)]
        categorical = [j for j in columns if self.schema.categorical[j]]
        if categorical:
            ranked = not isinstance(op, ast.Eq | ast.NotEq)
            a, b = (self.level(side, categorical[0], ranked) for side in (left, right))
        else:
            a, b = self.number(left), self.number(right)
            self.slacks.append(lambda rows, x: a(rows, x) - b(rows, x))
        compare = _COMPARISONS[type(op)]

        def truth(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
            first, second = a(rows, x), b(rows, x)
            first = np.where(np.isclose(first, second, rtol=1e-12, atol=0), second, first)
            return np.where(np.isnan(first) | np.isnan(second), 0.5, compare(first, second))

        return truth

    def column(self, node: ast.expr) -> int | pd.Series | None:
        """The feature in `name` or `old(name)`, or the queries' cells if it is not a feature."""
        match node:
            case (
                ast.Name(id=name)
                | ast.Call(func=ast.Name(id="old"), args=[ast.Name(id=name)], keywords=[])
            ):
                name = self.aliases.get(name, name)
                queries, where = self.vocabulary.queries, f"the rule {self.text!r}"
                j = self.schema.position(name, where, list(queries))
                if j is None:
                    return queries.iloc[:, find(name, list(queries), f"column in {where}:")]
                return j
        return None

    def constant(self, by_query: np.ndarray) -> Term:
        place = len(self.schema) + len(self.vocabulary.constants)
        self.vocabulary.constants.append(by_query)
        return lambda rows, x: x[place]

    def cells(self, node: ast.expr, j: int) -> Term:
        if isinstance(node, ast.Call):
            return lambda rows, x: x[j]
        self.features.add(j)
        return lambda rows, x: rows[:, j]

    def level(self, node: ast.expr, j: int, ranked: bool) -> Term:
        feature = self.schema.features[j]
        if ranked and j not in self.orders:
            raise self.error(f"the levels of {feature.name} have no order; state it in `order`")
        codes = self.orders[j] if ranked else list(range(len(feature.levels)))
        rank = np.full(len(feature.levels) + 3, np.nan)  # the spare entries serve negative codes
        rank[codes] = np.arange(len(codes))
        rank[[NEW_LEVEL, NEW_LEVEL - 1]] = np.nan if ranked else NEW_LEVEL
        if isinstance(node, ast.Constant):
            constant = rank[find(node.value, feature.levels, f"level of {feature.name}:")]
            return lambda rows, x: constant
        if not isinstance(column := self.column(node), int) or column != j:
            raise self.error(f"compare {feature.name} with a quoted level or its old() value")
        if ranked and isinstance(node, ast.Name):
            self.ranked.add(j)
        cells = self.cells(node, j)
        return lambda rows, x: rank[np.asarray(cells(rows, x), int)]

    def number(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(value=int() | float() as value):
                return lambda rows, x: float(value)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                inner = self.number(operand)
                return lambda rows, x: -inner(rows, x)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                a, b, apply = self.number(left), self.number(right), _ARITHMETIC[type(op)]
                return lambda rows, x: apply(a(rows, x), b(rows, x))
        j = self.column(node)
        if isinstance(j, pd.Series):
            numbers = pd.to_numeric(j.astype(object), errors="coerce")
            if len(words := j[numbers.isna().to_numpy() & j.notna().to_numpy()]):
                raise self.error(f"{j.name} of query {words.index[0]} is {words.iloc[0]!r}")
            return self.constant(numbers.to_numpy(float))
        if j is None or self.schema.categorical[j]:
            raise self.error(f"`{ast.unparse(node)}` is not a number or a numeric column")
        return self.cells(node, j)


def _joined(every: bool, parts: list[Term]) -> Term:
    join = np.minimum if every else np.maximum
    return lambda rows, x: reduce(join, [part(rows, x) for part in parts])
