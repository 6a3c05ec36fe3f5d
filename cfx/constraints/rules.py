"""Reads the text of a rule into a tree. The text is never run as Python."""

import ast
import re
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cfx.constraints.expressions import (
    SPARE_CODES,
    UNDECIDED,
    Arithmetic,
    AsWritten,
    Cell,
    Comparison,
    Fact,
    Junction,
    Level,
    Node,
    Not,
    Number,
    Rule,
)
from cfx.errors import CfxError
from cfx.table.labels import find, folded, spoken, truth_of
from cfx.table.schema import NEW_LEVEL, Schema

FINEST_WRITTEN = 1e-9  # a column with more decimal places was never rounded
_ARITHMETIC: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_COMPARISONS: dict[type, str] = {
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip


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
    return [Rule(text, part) for part in _conjuncts(parser.condition(parser.parsed(text)))]


def _conjuncts(node: Node) -> list[Node]:
    if isinstance(node, Junction) and node.every:
        return [part for condition in node.conditions for part in _conjuncts(condition)]
    return [node]


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary = text, vocabulary
        self.schema, self.orders = vocabulary.schema, vocabulary.orders
        self.aliases: dict[str, str] = {}

    def error(self, problem: str) -> CfxError:
        return CfxError(f"Cannot use the rule {self.text!r}: {problem}.")

    def parsed(self, text: str) -> ast.expr:
        source = re.sub(r"`([^`]*)`", self.alias, text).strip()
        source = re.sub(r"^if\b(.+?)\bthen\b(.+)$", r"not (\1) or (\2)", source, flags=re.DOTALL)
        try:
            return ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.error("it is not a condition such as `a + b <= c`") from None

    def alias(self, match: re.Match[str]) -> str:
        name = f"_quoted_{len(self.aliases)}"
        self.aliases[name] = match[1]
        return name

    def condition(self, node: ast.expr) -> Node:
        match node:
            case ast.BoolOp(op=op, values=values):
                return _joined(isinstance(op, ast.And), [self.condition(v) for v in values])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Not(self.condition(operand))
            case ast.Compare(left=left, ops=ops, comparators=rights):
                pairs = zip([left, *rights], ops, rights, strict=False)
                return _joined(True, [self.comparison(*pair) for pair in pairs])
        raise self.error(f"`{ast.unparse(node)}` is not a comparison")

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Node:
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
            same = self.matches(carried, ast.literal_eval(right))
            return self.constant(
                np.where(carried.isna(), UNDECIDED, same == isinstance(op, ast.Eq))
            )
        columns = [j for j in map(self.column, (left, right)) if isinstance(j, int)]
        categorical = [j for j in columns if self.schema.categorical[j]]
        if categorical:
            ranked = not isinstance(op, ast.Eq | ast.NotEq)
            a, b = (self.level(side, categorical[0], ranked) for side in (left, right))
        else:
            a, b = self.number(left), self.number(right)
        return Comparison(_COMPARISONS[type(op)], a, b)

    def matches(self, cells: pd.Series, word: str | bool) -> np.ndarray:
        """A cell of a kind that could never match would escape the rule, so it is refused."""
        truth, same = truth_of(word), []
        for label, cell in zip(cells.index, cells.tolist(), strict=True):
            if not pd.api.types.is_scalar(cell):
                raise self.error(f"{cells.name} of query {label} is not a single value")
            flag = isinstance(word, bool) or isinstance(cell, bool)
            if flag and not pd.isna(cell) and None in (truth, truth_of(cell)):
                raise self.error(f"{cells.name} of query {label} is {cell!r}, unlike {word!r}")
            by_value = truth is not None and (flag or not isinstance(cell, str))
            as_text = folded(word) in (folded(cell), folded(spoken(cell)))
            same.append(truth is truth_of(cell) if by_value else as_text)
        return np.array(same, bool)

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

    def constant(self, by_query: np.ndarray) -> Node:
        place = len(self.schema) + len(self.vocabulary.constants)
        self.vocabulary.constants.append(by_query)
        return Fact(place)

    def cells(self, node: ast.expr, j: int) -> Cell | Fact:
        return Fact(j) if isinstance(node, ast.Call) else Cell(j)

    def level(self, node: ast.expr, j: int, ranked: bool) -> Node:
        feature = self.schema.features[j]
        if ranked and j not in self.orders:
            raise self.error(f"the levels of {feature.name} have no order; state it in `order`")
        codes = self.orders[j] if ranked else list(range(len(feature.levels)))
        rank = np.full(len(feature.levels) + SPARE_CODES, np.nan)
        rank[codes] = np.arange(len(codes))
        rank[[NEW_LEVEL, NEW_LEVEL - 1]] = np.nan if ranked else NEW_LEVEL
        if isinstance(node, ast.Constant):
            return Number(rank[find(node.value, feature.levels, f"level of {feature.name}:")])
        if not isinstance(column := self.column(node), int) or column != j:
            raise self.error(f"compare {feature.name} with a quoted level or its old() value")
        return Level(self.cells(node, j), tuple(rank), ranked)

    def number(self, node: ast.expr) -> Node:
        match node:
            case ast.Constant(value=int() | float() as value):
                return Number(float(value))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return Arithmetic("-", Number(0.0), self.number(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                return Arithmetic(_ARITHMETIC[type(op)], self.number(left), self.number(right))
        j = self.column(node)
        if isinstance(j, pd.Series):
            numbers = pd.to_numeric(j.astype(object), errors="coerce")
            if len(words := j[numbers.isna().to_numpy() & j.notna().to_numpy()]):
                raise self.error(f"{j.name} of query {words.index[0]} is {words.iloc[0]!r}")
            return self.constant(numbers.to_numpy(float))
        if j is None or self.schema.categorical[j]:
            raise self.error(f"`{ast.unparse(node)}` is not a number or a numeric column")
        cells, feature = self.cells(node, j), self.schema.features[j]
        is_decimal = feature.single_precision and FINEST_WRITTEN <= feature.resolution < 1
        return AsWritten(cells, round(1 / feature.resolution)) if is_decimal else cells


def _joined(every: bool, parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else Junction(every, tuple(parts))


def parse_formula(text: str, vocabulary: Vocabulary) -> tuple[int, Node]:
    """The feature on the left of `total = tenure * monthly`, and the tree on its right."""
    parser = _Parser(text, vocabulary)
    match parser.parsed(re.sub(r"(?<![=<>!])=(?!=)", "==", text)):
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
            effect = parser.number(left)
            effect = effect.stored if isinstance(effect, AsWritten) else effect
            if isinstance(effect, Cell):
                return effect.feature, parser.number(right)
    raise parser.error("a formula is written `feature = a * b`")


def further_columns(text: str, schema: Schema) -> dict[Hashable, bool]:
    """The names in a rule that are not the model's, and whether it takes each for a number."""
    parser, found = _Parser(text, Vocabulary(schema, {}, pd.DataFrame())), dict[Hashable, bool]()
    for comparison in (
        its for its in ast.walk(parser.parsed(text)) if isinstance(its, ast.Compare)
    ):
        nodes = list(ast.walk(comparison))
        worded = any(
            isinstance(its, ast.Constant) and isinstance(its.value, str | bool) for its in nodes
        )
        called = [its.func for its in nodes if isinstance(its, ast.Call)]
        for node in (its for its in nodes if isinstance(its, ast.Name) and its not in called):
            name = parser.aliases.get(node.id, node.id)
            try:
                schema.position(name, "a rule")
            except CfxError:
                found[name] = not worded
    return found
