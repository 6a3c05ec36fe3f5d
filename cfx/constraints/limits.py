"""Constraints checked against the schema and turned into arrays, once for all queries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.allowed import DOMAIN, Allowed
from cfx.constraints.consequences import Consequences, Mechanism
from cfx.constraints.declared import Constraints, Narrowed, as_list
from cfx.constraints.expressions import Cell, Comparison, Fact, Junction, Node, Number, Rule
from cfx.constraints.machine import all_hold
from cfx.constraints.program import Program
from cfx.constraints.rules import Vocabulary, parse_formula, parse_rule
from cfx.errors import CfxError, check_number
from cfx.table.distance import as_rows
from cfx.table.gaps import in_gaps
from cfx.table.grid import finest_step
from cfx.table.labels import find
from cfx.table.schema import Schema

EVERYTHING = np.array([[-np.inf, np.inf]])
STEP_DIGITS = 10  # to which the multiples of a user's step are rounded


@dataclass(frozen=True)
class Context:
    """What constraints are read against."""

    schema: Schema
    unused: Sequence[Any]  # the user's columns that the model does not take, which never change
    queries: pd.DataFrame
    matrix: np.ndarray  # the queries, encoded
    training_rows: np.ndarray
    relations: Sequence[str]
    mechanism: Callable[..., Mechanism]  # fits an effect to its causes
    keep_to_data: bool  # if not, a number may take values that it has never had


class Limits:
    def __init__(self, constraints: Constraints, table: Context) -> None:
        schema, keep_to_data = table.schema, table.keep_to_data
        self.constraints, self.schema, self.unused = constraints, schema, table.unused
        self._table = table
        d = len(schema)
        self.max_changes = min(constraints.max_changes or d, d)
        self.orders = {
            j: list(range(len(f.levels))) for j, f in enumerate(schema.features) if f.ordered
        }
        for j, levels in self._each("order", categorical=True):
            self.orders[j] = self._codes(j, levels)
        self.free = self._read_free()
        self.direction = self._read_directions()
        self.low, self.high = self._read_ranges()  # NaN where the training range applies
        self.steps = dict(self._read_steps())
        self.choices = dict(self._read_allowed())
        self.gaps = dict(self._read_gaps(keep_to_data))
        if keep_to_data:
            self.choices = dict(self._values_had()) | self.choices
        costs = np.ones(d)
        for j, cost in self._each("costs"):
            costs[j] = cost
        self.costs, self.single_precision = costs, schema.single_precision
        self.floor, self.ceiling = schema.dtype_bounds  # which not even a range lifts
        bounded = ~np.isnan(self.low) | ~np.isnan(self.high) | ~self.free | (self.direction != 0)
        self._read_rules()
        self.consequences = self._read_consequences()
        # The numbers that the user has bounded in some way, if there are any.
        bounded = (bounded | ~self.free) & ~schema.categorical
        self.excused = bounded if bounded.any() else None
        self.pinned = np.zeros(d, bool)  # features that may not even follow from others
        if isinstance(constraints, Narrowed):
            self._narrow(constraints.by)
        self.weights, self.has_costs = self.costs / self.costs.sum(), bool(np.ptp(self.costs))
        self.rules += self._rules_of_effects()
        self.program = Program.of(
            self.rules, self.consequences.effects if self.consequences else ()
        )
        self.own_program = Program.of(self.own_rules)
        self.grids: dict[bytes, Any] = {}  # the values of all features, by how far a query reaches

    @cached_property
    def loosened(self) -> list[tuple[str, "Limits"]]:
        """Each single constraint in words, with the limits that would hold without it."""
        return [
            (words, Limits(rest, self._table)) for words, rest in self.constraints.without_each()
        ]

    def reach_from(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A side with no stated bound reaches as far as the training data, or the query, does."""
        low = np.fmin(np.fmin(self.schema.low, start), self.high)
        high = np.fmax(np.fmax(self.schema.high, start), self.low)
        return (
            np.maximum(np.where(np.isnan(self.low), low, self.low), self.floor),
            np.minimum(np.where(np.isnan(self.high), high, self.high), self.ceiling),
        )

    @cached_property
    def usual_reach(self) -> tuple[np.ndarray, np.ndarray]:
        return self.reach_from(self.schema.low)

    @cached_property
    def one_way_levels(self) -> list[int]:
        return np.flatnonzero(self.schema.categorical & (self.direction != 0)).tolist()

    @cached_property
    def allowed(self) -> Allowed:
        """As far as it is the same for all queries."""
        return self.allowed_with(self.choices)

    def allowed_with(self, choices: dict[int, np.ndarray]) -> Allowed:
        schema, pieces = self.schema, [EVERYTHING] * len(self.schema)
        for j, gaps in self.gaps.items():
            pieces[j] = np.reshape([-np.inf, *gaps.flat, np.inf], (-1, 2))
        for j, listed in choices.items():
            listed = listed[~in_gaps(listed, self.gaps[j])] if j in self.gaps else listed
            pieces[j] = listed[:, None].repeat(2, axis=1)
        grains = np.array([finest_step(feature) for feature in schema.features])
        digits, domains = np.round(-np.log10(grains)), np.zeros(len(schema), DOMAIN)
        grains[list(choices)] = 0
        for j, step in self.steps.items():
            domains["step"][j], grains[j], digits[j] = step, step, STEP_DIGITS - int(np.log10(step))
        for mechanism in (its for its in self._mechanisms if its.formula):
            digits[mechanism.effect] = mechanism.digits
        domains["grain"], domains["scale"] = grains, 10.0**digits
        domains["end_piece"] = ends = np.cumsum([len(its) for its in pieces])
        domains["first_piece"][1:] = ends[:-1]
        domains["span"], domains["weight"] = schema.span, self.weights
        domains["categorical"], domains["whole"] = schema.categorical, schema.whole
        domains["single"] = schema.single_precision
        return Allowed(domains, np.concatenate(pieces))

    @cached_property
    def has_fitted_effects(self) -> bool:
        return any(its.fitted for its in self._mechanisms)

    @cached_property
    def formulas(self) -> Program:
        return Program.of([Rule("", its.formula) for its in self._mechanisms if its.formula])

    @cached_property
    def formula_effects(self) -> np.ndarray:
        return np.array([its.effect for its in self._mechanisms if its.formula], np.int64)

    @cached_property
    def in_rules(self) -> np.ndarray:
        """Which features a written rule or a formula reads."""
        read = [j for rule in self.rules for j in rule.features]
        return np.isin(np.arange(len(self.schema)), [*read, *self.formulas.features])

    @property
    def _mechanisms(self) -> list[Mechanism]:
        return self.consequences.mechanisms if self.consequences else []

    @cached_property
    def without_relations(self) -> "Limits":
        return Limits(self.constraints, replace(self._table, relations=()))

    def _narrow(self, by: Constraints) -> None:
        """Whatever is allowed afterwards was allowed before. With no room left, a feature stays."""
        alone = replace(by, order=self.constraints.order, rules=None)
        other = Limits(alone, replace(self._table, relations=(), keep_to_data=False))
        other._refuse_lists_for_formulas(self._mechanisms)
        pinned = self.direction * other.direction < 0
        pinned[other._named("fixed")] = True
        self.free &= other.free & ~pinned
        self.direction = np.where(self.direction, self.direction, other.direction)
        self.floor, self.ceiling = np.fmax(self.floor, other.low), np.fmin(self.ceiling, other.high)
        self.pinned = pinned
        self.max_changes = min(self.max_changes, other.max_changes)
        for j, cost in other._each("costs"):
            self.costs[j] = max(cost, dict(self._each("costs")).get(j, 0))
        for j, values in other.choices.items():
            self.choices[j] = np.intersect1d(values, self.choices.get(j, values))
        for j, step in other.steps.items():
            own = self.steps.get(j, step)
            if not np.isclose(step / own, max(round(step / own), 1), rtol=1e-12):
                raise CfxError(f"The step of {self.schema.names[j]!r} must be a multiple of {own}.")
            self.steps[j] = step

    def _read_consequences(self) -> Consequences | None:
        vocabulary = Vocabulary(self.schema, self.orders, self._table.queries)
        formulas = (
            parse_formula(str(text), vocabulary) for text in self.constraints.formulas or ()
        )
        mechanisms = [
            Mechanism.of_formula(*formula, self.schema, self._table.training_rows)
            for formula in formulas
        ]
        self.free[[mechanism.effect for mechanism in mechanisms]] = False
        self._refuse_lists_for_formulas(mechanisms)
        for j, names in self._each("causes", categorical=False):
            causes = [self.schema.position(name, "causes") for name in as_list(names)]
            if None in causes or not causes:
                raise CfxError(
                    f"The causes of {self.schema.names[j]!r} must be features that can change."
                )
            mechanisms.append(self._table.mechanism(j, tuple(causes)))
        if both := set(self._named("fixed")) & {mechanism.effect for mechanism in mechanisms}:
            raise CfxError(
                f"Contradictory constraints: {self.schema.names[min(both)]!r} is fixed, but "
                "follows "
                "from other features. To rule out acting on it, leave it out of `changeable`."
            )
        return Consequences(self.schema, mechanisms) if mechanisms else None

    def _rules_of_effects(self) -> Iterator[Rule]:
        """A feature that follows from others stays, or else keeps to its range and direction."""
        for j in self.consequences.effects if self.consequences else ():
            low, high = np.fmax(self.low[j], self.floor[j]), np.fmin(self.high[j], self.ceiling[j])
            bounds: list[tuple[str, Node]] = [(">=", Number(low)), ("<=", Number(high))]
            bounds += [(">=" if self.direction[j] > 0 else "<=", Fact(j))] * abs(self.direction[j])
            inside = Junction(True, tuple(Comparison(sign, Cell(j), its) for sign, its in bounds))
            stays = Comparison("==", Cell(j), Fact(j))
            yield Rule("", stays if self.pinned[j] else Junction(False, (stays, inside)))

    def _refuse_lists_for_formulas(self, mechanisms: list[Mechanism]) -> None:
        """Nobody chooses the value of a formula's feature."""
        effects = {its.effect for its in mechanisms if not its.fitted}
        for option in ("allowed", "steps"):
            if both := effects & {j for j, _ in self._each(option)}:
                raise CfxError(
                    f"{option} does not apply to {self.schema.names[min(both)]!r}, which a "
                    "formula sets. Give it a range, or write a rule."
                )

    def _read_relations(self, vocabulary: Vocabulary) -> Iterator[Rule]:
        """A query that breaks a relation is not held to it."""
        dropped = [str(its) for its in self.constraints.drop_relations or ()]
        found = self._table.relations
        if not found or "all" in dropped:
            return
        columns = {
            self.schema.position(its, "drop_relations", self.unused)
            for its in dropped
            if its not in found
        }
        for text in (text for text in found if text not in dropped):
            try:
                rules = parse_rule(text, vocabulary)
            except CfxError:  # such as a level with a backtick in it
                continue
            if not columns & {j for rule in rules for j in rule.features}:
                kept = all_hold(Program.of(rules), as_rows(self._table.matrix), np.empty(0))
                excuse = len(self.schema) + len(vocabulary.constants)
                vocabulary.constants.append(1.0 - kept)
                yield from (replace(rule, excuse=excuse) for rule in rules)

    def _read_rules(self) -> None:
        sources, queries = list(self.constraints.rules or ()), self._table.queries
        if isinstance(self.constraints, Narrowed):
            sources += self.constraints.by.rules or ()
        self.functions = [source for source in sources if callable(source)]
        texts = [str(source) for source in sources if not callable(source)]
        vocabulary = Vocabulary(self.schema, self.orders, queries)
        self.own_rules = [rule for text in texts for rule in parse_rule(text, vocabulary)]
        self.rules = [*self.own_rules, *self._read_relations(vocabulary)]
        self.relations = list(
            dict.fromkeys(rule.text for rule in self.rules[len(self.own_rules) :])
        )
        self.constants = np.column_stack([np.empty((len(queries), 0)), *vocabulary.constants])
        # A level outside the order would leave a rule undecided, and so escape it.
        for j in {j for rule in self.rules for j in rule.ranked}:
            order = np.array(self.orders[j], float)
            self.choices[j] = np.intersect1d(order, self.choices.get(j, order))

    def _named(self, option: str) -> list[int]:
        names = getattr(self.constraints, option) or ()
        positions = (self.schema.position(name, option, self.unused) for name in names)
        return [j for j in positions if j is not None]

    def _each(self, option: str, categorical: bool | None = None) -> Iterator[tuple[int, Any]]:
        for name, value in self.constraints.each(option):
            j = self.schema.position(name, option, self.unused)
            if j is None:
                raise CfxError(f"{option} names {name!r}, which is carried and never changes.")
            if categorical not in (None, self.schema.categorical[j]):
                kind = self.schema.features[j].kind
                raise CfxError(f"{option} does not apply to {name!r}, which is {kind}.")
            yield j, value

    def _codes(self, j: int, levels: Any) -> list[int]:
        feature = self.schema.features[j]
        return [find(v, feature.levels, f"level of {feature.name}:") for v in as_list(levels)]

    def _refuse_overlap(self, first: str, second: str) -> None:
        both = set(self._named(first)) & set(self._named(second))
        if both:
            name = self.schema.names[min(both)]
            raise CfxError(f"Contradictory constraints: {name!r} is in {first} and in {second}.")

    def _read_free(self) -> np.ndarray:
        self._refuse_overlap("fixed", "changeable")
        free = np.full(len(self.schema), self.constraints.changeable is None)
        free[self._named("changeable")] = True
        free[self._named("fixed")] = False
        return free

    def _read_directions(self) -> np.ndarray:
        self._refuse_overlap("increase_only", "decrease_only")
        direction = np.zeros(len(self.schema), int)
        for option, sign in (("increase_only", 1), ("decrease_only", -1)):
            for j in self._named(option):
                if self.schema.categorical[j] and j not in self.orders:
                    raise CfxError(
                        f"{option} needs the order of the levels of {self.schema.names[j]!r}: "
                        "list them, lowest first, in `order`."
                    )
                direction[j] = sign
        return direction

    def _read_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        bounds = np.full((len(self.schema), 2), np.nan)
        for j, pair in self._each("ranges", categorical=False):
            bounds[j] = [np.nan if b is None or np.isinf(b) else b for b in pair]
            if self.schema.whole[j] and np.ceil(bounds[j, 0]) > np.floor(bounds[j, 1]):
                raise CfxError(f"The range of {self.schema.names[j]!r} holds no whole number.")
        with np.errstate(over="ignore"):  # as the column stores them, or 2.2 would exceed 2.2
            single = self.schema.single_precision
            bounds[single] = bounds[single].astype(np.float32)
        return bounds[:, 0], bounds[:, 1]

    def _read_steps(self) -> Iterator[tuple[int, float]]:
        for j, step in self._each("steps", categorical=False):
            if self.schema.whole[j] and step % 1:
                raise CfxError(f"{self.schema.names[j]!r} is whole; its step cannot be {step}.")
            yield j, float(step)

    def _values_had(self) -> Iterator[tuple[int, np.ndarray]]:
        """A number with few values keeps to them, unless a step or a range asks for others."""
        for j, feature in enumerate(self.schema.features):
            values, low, high = feature.few_values, self.low[j], self.high[j]
            if values is None or j in self.steps or low < feature.low or high > feature.high:
                continue
            if not ((values < low) | (values > high)).all():
                yield j, values

    def _read_gaps(self, keep_to_data: bool) -> Iterator[tuple[int, np.ndarray]]:
        """Open stretches that no number moves into. A special code is a very narrow one."""
        list(self._each("special_codes", categorical=False))  # refuses a category's
        for j, feature in enumerate(self.schema.features):
            if not len(feature.gaps) and not feature.special_codes:
                continue
            gaps = feature.gaps if keep_to_data and j not in self.choices else feature.gaps[:0]
            gaps = gaps[~((gaps[:, 0] < self.low[j]) & (self.high[j] < gaps[:, 1]))]
            codes = np.array(feature.special_codes, float)
            codes = codes[~in_gaps(codes, gaps)] if len(gaps) else codes
            step = np.maximum(feature.resolution, 2 * np.spacing(np.abs(codes)))
            gaps = np.vstack([gaps, np.column_stack([codes - step, codes + step])])
            if len(gaps):
                yield j, gaps[np.argsort(gaps[:, 0])]

    def _read_allowed(self) -> Iterator[tuple[int, np.ndarray]]:
        for j, values in self._each("allowed"):
            name = self.schema.names[j]
            if self.schema.categorical[j]:
                yield j, np.unique(self._codes(j, values)).astype(float)
                continue
            for value in as_list(values):
                check_number(f"Each allowed value of {name!r}", value)
            stored = np.float32 if self.schema.single_precision[j] else float
            numbers = np.unique(np.array(as_list(values), stored)).astype(float)
            if ((numbers < self.low[j]) | (numbers > self.high[j])).all():
                raise CfxError(
                    f"Contradictory constraints: {name!r} has no allowed value in range."
                )
            if np.isnan(self.low[j]):
                self.low[j] = numbers[0]
            if np.isnan(self.high[j]):
                self.high[j] = numbers[-1]
            yield j, numbers
