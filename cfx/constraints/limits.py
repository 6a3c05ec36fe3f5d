"""Constraints checked against the schema and turned into arrays, once for all queries."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.allowed import DOMAIN, Allowed
from cfx.constraints.assuming import assume, codes_held
from cfx.constraints.clocks import clock_of
from cfx.constraints.consequences import Consequences, Mechanism
from cfx.constraints.declared import Constraints, Narrowed, as_list
from cfx.constraints.expressions import Cell, Comparison, Fact, Junction, Node, Number, Rule
from cfx.constraints.machine import all_hold
from cfx.constraints.program import Program
from cfx.constraints.rules import Vocabulary, parse_formula, parse_rule
from cfx.constraints.stated import Stated
from cfx.errors import CfxError
from cfx.meaning.assumptions import Assumptions
from cfx.meaning.codes import Codes
from cfx.table.distance import as_rows
from cfx.table.gaps import in_gaps
from cfx.table.grid import finest_step
from cfx.table.objective import Objective
from cfx.table.schema import Schema

EVERYTHING = np.array([[-np.inf, np.inf]])
STEP_DIGITS = 10  # to which the multiples of a user's step are rounded


@dataclass(frozen=True)
class Context:
    """What constraints are read against."""

    schema: Schema
    unused: Sequence[Any]
    queries: pd.DataFrame
    matrix: np.ndarray  # the queries, encoded
    training_rows: np.ndarray
    relations: Sequence[str]
    mechanism: Callable[..., Mechanism]  # fits an effect to its causes
    keep_to_data: bool  # if not, a number may take values that it has never had
    assumptions: Assumptions | None
    codes: Mapping[int, Codes]  # those that cfx sees, at which clocks stop even with no assumptions
    deviations: Callable[[], np.ndarray]


class Limits(Stated):
    def __init__(self, constraints: Constraints, table: Context) -> None:
        schema, keep_to_data = table.schema, table.keep_to_data
        super().__init__(constraints, schema, table.unused)
        self._table = table
        if keep_to_data:
            self.choices = dict(self._values_had()) | self.choices
        self.holds_code = codes_held(self, table.codes, table.matrix, table.queries)
        vocabulary = Vocabulary(schema, self.orders, table.queries)
        self._relation_checks: list[tuple[Program, list[int]]] = []  # and the features of each
        self._read_rules(vocabulary)
        self.consequences = self._read_consequences(vocabulary)
        self.constants = np.column_stack([np.empty((len(table.queries), 0)), *vocabulary.constants])
        effects = [its.effect for its in self._mechanisms]
        self.assumed = table.assumptions and assume(
            self, table.assumptions, self.own_rules, effects
        )
        self.gaps = dict(self._read_gaps(keep_to_data))
        # The numbers that are bounded in some way, if there are any.
        bounded = ~np.isnan(self.low) | ~np.isnan(self.high) | ~self.free | (self.direction != 0)
        bounded &= ~schema.categorical
        self.excused = bounded if bounded.any() else None
        self.pinned = np.zeros(len(schema), bool)  # features that may not even follow from others
        if isinstance(constraints, Narrowed):
            self._narrow(constraints.by)
        self.weights, self.has_costs = self.costs / self.costs.sum(), bool(np.ptp(self.costs))
        self.objective = Objective(constraints.distance, schema, self.costs, table.deviations)
        self.rules += self._rules_of_effects()
        unmended = [its.effect for its in self._mechanisms if its.effect not in self.clocks]
        self.program = Program.of(self.rules, unmended)
        self.own_program = Program.of(self.own_rules)
        self.usual_grids: list[Any] = []  # once a query has made them; copies share the list

    @property
    def serves_any_queries(self) -> bool:
        """False where a rule or a clock has read something of these particular queries."""
        return self.constants.shape[1] == len(self._relation_checks) and not self.clocks

    def without_queries(self) -> "Limits":
        """A copy to keep, with all that the queries share worked out."""
        for name in (
            "allowed",
            "usual_reach",
            "one_way_levels",
            "in_rules",
            "formula_effects",
            "has_fitted_effects",
        ):
            getattr(self, name)
        nobody = replace(
            self._table,
            queries=pd.DataFrame(),  # even an empty slice would keep its categories and labels
            matrix=self._table.matrix[:0].copy(),
        )
        kept = copy.copy(self)
        kept._table, kept.holds_code, kept.constants = (
            nobody,
            self.holds_code[:0].copy(),
            self.constants[:0].copy(),
        )
        return kept

    def for_queries(self, constraints: Constraints, table: Context) -> "Limits":
        """The same as reading them anew."""
        other = copy.copy(self)
        other.constraints, other._table = constraints, table
        other.holds_code = codes_held(other, table.codes, table.matrix, table.queries)
        excuses = [other._excused_from(*its) for its in self._relation_checks]
        other.constants = np.column_stack([np.empty((len(table.matrix), 0)), *excuses])
        return other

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
        self.objective.describe_in(domains)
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
    def formula_bounds(self) -> np.ndarray:
        return np.array([its.bounds for its in self._mechanisms if its.formula]).T

    @cached_property
    def in_rules(self) -> np.ndarray:
        """Which features a written rule or a formula reads."""
        read = [j for rule in self.rules for j in rule.features]
        return np.isin(np.arange(len(self.schema)), [*read, *self.formulas.features])

    @property
    def _mechanisms(self) -> list[Mechanism]:
        return self.consequences.mechanisms if self.consequences else []

    @cached_property
    def unassuming(self) -> "Limits":
        """With neither cfx's assumptions nor the data's relations."""
        return Limits(self.constraints, replace(self._table, relations=(), assumptions=None))

    def _narrow(self, by: Constraints) -> None:
        """Whatever is allowed afterwards was allowed before. With no room left, a feature stays."""
        alone = replace(by, order=self.constraints.order, rules=None)
        other = Limits(
            alone, replace(self._table, relations=(), keep_to_data=False, assumptions=None)
        )
        other._refuse_lists_for_formulas(self._mechanisms)
        pinned = self.direction * other.direction < 0
        pinned[other.named("fixed")] = True
        self.free &= other.free & ~pinned
        self.direction = np.where(self.direction, self.direction, other.direction)
        self.floor, self.ceiling = np.fmax(self.floor, other.low), np.fmin(self.ceiling, other.high)
        self.pinned = pinned
        self.max_changes = min(self.max_changes, other.max_changes)
        own_costs = dict(self.each("costs"))
        for j, cost in other.each("costs"):
            j = self.payer(j)
            self.costs[j] = max(cost, self.costs[j] if j in map(self.payer, own_costs) else 0)
        for j, values in other.choices.items():
            self.choices[j] = np.intersect1d(values, self.choices.get(j, values))
        for j, step in other.steps.items():
            own = self.steps.get(j, step)
            if not np.isclose(step / own, max(round(step / own), 1), rtol=1e-12):
                raise CfxError(f"The step of {self.schema.names[j]!r} must be a multiple of {own}.")
            self.steps[j] = step

    def _read_clocks(self, vocabulary: Vocabulary) -> Iterator[Mechanism]:
        self.free[list(self.clocks)] = False
        for j, rate in self.clocks.items() if self.schema.wait is not None else ():
            codes = self.guessed_codes(j) or self.schema.features[j].special_codes
            yield clock_of(j, rate, codes, vocabulary, self._table.matrix)

    def guessed_codes(self, j: int) -> tuple[float, ...]:
        seen = j in self._table.codes and j not in self.named("special_codes")
        return self._table.codes[j].values if seen else ()

    def _read_consequences(self, vocabulary: Vocabulary) -> Consequences | None:
        formulas = (
            parse_formula(str(text), vocabulary) for text in self.constraints.formulas or ()
        )
        mechanisms = [
            Mechanism.of_formula(*formula, self.schema, self._table.training_rows)
            for formula in formulas
        ]
        self.free[[mechanism.effect for mechanism in mechanisms]] = False
        mechanisms += self._read_clocks(vocabulary)
        self._refuse_lists_for_formulas(mechanisms)
        for j, names in self.each("causes", categorical=False):
            causes = [self.schema.position(name, "causes") for name in as_list(names)]
            if None in causes or not causes:
                raise CfxError(
                    f"The causes of {self.schema.names[j]!r} must be features that can change."
                )
            mechanisms.append(self._table.mechanism(j, tuple(causes)))
        if both := set(self.named("fixed")) & {mechanism.effect for mechanism in mechanisms}:
            raise CfxError(
                f"Contradictory constraints: {self.schema.names[min(both)]!r} is fixed, but "
                "follows from time or from other features. Take it out of `fixed`, since nobody "
                "acts on a clock or a formula's result, or out of `clocks`, `formulas` or "
                "`causes`. To rule out acting on an effect of causes, leave it out of `changeable`."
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
            if both := effects & {j for j, _ in self.each(option)}:
                raise CfxError(
                    f"{option} does not apply to {self.schema.names[min(both)]!r}, which a "
                    "formula sets, or time does. Give it a range, or write a rule."
                )

    def _read_relations(self, vocabulary: Vocabulary) -> Iterator[Rule]:
        """A query that breaks a relation, or has a code in its columns, is not held to it."""
        dropped = [str(its) for its in self.constraints.drop_relations or ()]
        found = self._table.relations
        if not found or "all" in dropped:
            return
        columns, sets = set[int | None](), list[set[int]]()
        for text in (its for its in dropped if its not in found):
            if re.search(" (<=|==) ", text):  # such as the same relation without its offset
                sets.append({j for rule in parse_rule(text, vocabulary) for j in rule.features})
            else:
                columns.add(self.schema.position(text, "drop_relations", self.unused))
        for text in (text for text in found if text not in dropped):
            try:
                rules = parse_rule(text, vocabulary)
            except CfxError:  # such as a level with a backtick in it
                continue
            features = {j for rule in rules for j in rule.features}
            if not columns & features and features not in sets:
                self._relation_checks.append((Program.of(rules), list(features)))
                excuse = len(self.schema) + len(vocabulary.constants)
                vocabulary.constants.append(self._excused_from(*self._relation_checks[-1]))
                yield from (replace(rule, excuse=excuse) for rule in rules)

    def _excused_from(self, relation: Program, features: list[int]) -> np.ndarray:
        kept = all_hold(relation, as_rows(self._table.matrix), np.empty(0))
        return 1.0 - (kept & ~self.holds_code[:, features].any(axis=1))

    def _read_rules(self, vocabulary: Vocabulary) -> None:
        sources = list(self.constraints.rules or ())
        if isinstance(self.constraints, Narrowed):
            sources += self.constraints.by.rules or ()
        self.functions = [source for source in sources if callable(source)]
        texts = [str(source) for source in sources if not callable(source)]
        self.own_rules = [rule for text in texts for rule in parse_rule(text, vocabulary)]
        self.rules = [*self.own_rules, *self._read_relations(vocabulary)]
        self.relations = list(
            dict.fromkeys(rule.text for rule in self.rules[len(self.own_rules) :])
        )
        # A level outside the order would leave a rule undecided, and so escape it.
        for j in {j for rule in self.rules for j in rule.ranked}:
            order = np.array(self.orders[j], float)
            self.choices[j] = np.intersect1d(order, self.choices.get(j, order))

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
        for j, feature in enumerate(self.schema.features):
            assumed = self.assumed and self.assumed.codes.get(j)
            codes = np.array(assumed.values if assumed else feature.special_codes, float)
            if not len(feature.gaps) and not len(codes):
                continue
            gaps = feature.gaps if keep_to_data and j not in self.listed else feature.gaps[:0]
            gaps = gaps[~((gaps[:, 0] < self.low[j]) & (self.high[j] < gaps[:, 1]))]
            codes = codes[~in_gaps(codes, gaps)] if len(gaps) else codes
            step = np.maximum(feature.resolution, 2 * np.spacing(np.abs(codes)))
            gaps = np.vstack([gaps, np.column_stack([codes - step, codes + step])])
            if len(gaps):
                yield j, gaps[np.argsort(gaps[:, 0])]
