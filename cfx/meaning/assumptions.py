"""What default advice assumes of a table, as data and in sentences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cfx.meaning.codes import SINGLE_DIGITS, Codes, masked
from cfx.meaning.flags import one_hot_blocks
from cfx.meaning.levels import is_unknown
from cfx.meaning.orders import order_of_gains
from cfx.meaning.personal import Trait, personal_traits
from cfx.meaning.trends import trends_of
from cfx.table.labels import spoken
from cfx.table.schema import Schema


@dataclass(frozen=True, eq=False)
class Assumptions:
    """Features are given by their positions."""

    schema: Schema
    traits: list[Trait]  # which stay
    codes: dict[int, Codes]  # which nothing moves to, and which stay
    trends: np.ndarray  # for each outcome and feature, the way that leads to it, or 0
    outcomes: list[str]  # the classes; or none, for one row of trends towards a higher prediction
    rising: dict[int, list[int]]  # what cannot be undone; with its levels, lowest first
    unknowns: dict[int, list[int]]  # levels that stand for a blank, which nothing moves to

    @classmethod
    def of(
        cls,
        schema: Schema,
        rows: np.ndarray,
        levels: np.ndarray,
        codes: dict[int, Codes],
        ratings: np.ndarray,
        classes: Sequence[Any],
    ) -> "Assumptions":
        """From training rows, their categories as one-hot `levels`, and the model's `ratings` of
        them: for each of the classes, or its prediction."""
        numbers, trends = ~schema.categorical, np.zeros((ratings.shape[1], len(schema)), int)
        trends[:, numbers] = trends_of(masked(rows, codes)[:, numbers], levels, ratings)
        for block in one_hot_blocks(schema, rows):  # to gain one level is to lose another
            trends[:, block] = 0
        features = list(enumerate(schema.features))
        unknowns = {
            j: [c for c, its in enumerate(f.levels) if is_unknown(its)] for j, f in features
        }
        return cls(
            schema,
            personal_traits(schema, rows),
            codes,
            trends,
            list(map(spoken, classes)),
            {j: order for j, feature in features if (order := order_of_gains(feature)) is not None},
            {j: its for j, its in unknowns.items() if its},
        )

    @cached_property
    def personal(self) -> list[int]:
        return [j for trait in self.traits for j in trait.features]

    @cached_property
    def sentences(self) -> list[str]:
        return [*self._of_people(), *self._of_codes(), *self._of_trends()]

    def broken_by(self, query: np.ndarray, row: np.ndarray, trend: np.ndarray) -> Iterator[str]:
        """Each that a change from `query` to `row` goes against, to follow "that"."""
        for j in np.flatnonzero((query != row) & ~np.isnan(row)).tolist():
            name, before, after = self.schema.names[j], query[j], row[j]
            codes, order = self.codes.get(j), self.rising.get(j)
            if j in self.personal:
                yield f"{name} stays"
            elif codes and (codes.among(before) or codes.among(after)):
                yield f"{spoken(before if codes.among(before) else after)} in {name} is a code"
            elif codes and not codes.low <= after <= codes.high:
                yield f"{name} stops short of its codes"
            elif trend[j] * (after - before) < 0:
                yield f"{name} only {'rises' if trend[j] > 0 else 'falls'}"
            elif after in self.unknowns.get(j, ()):
                yield f"{name} does not become unknown"
            elif order is not None and not _rises(before, after, order):
                yield f"{name} only rises"

    def _names(self, features: Iterable[int]) -> str:
        return ", ".join(str(self.schema.names[j]) for j in features)

    def _of_people(self) -> Iterator[str]:
        by_kind = defaultdict[str, list[int]](list)
        for trait in self.traits:
            by_kind[trait.kind] += trait.features
        named = [
            names + f" ({kind})" * (names.lower().replace("_", " ") != kind)
            for kind, features in by_kind.items()
            for names in [self._names(features)]
        ]
        if named:
            yield f"These say who a person is or where they live, so they stay: {'; '.join(named)}."
        if names := self._names(self.rising):
            yield f"Education and time served cannot be undone, so they only rise: {names}."

    def _of_codes(self) -> Iterator[str]:
        by_codes = defaultdict[tuple[float, ...], list[int]](list)
        for j, its in self.codes.items():
            by_codes[its.values].append(j)
        if by_codes:
            named = (
                f"{', '.join(spoken(its, SINGLE_DIGITS) for its in values)} "
                f"in {self._names(features)}"
                for values, features in by_codes.items()
            )
            yield f"These look like codes, so nothing moves to or from them: {'; '.join(named)}."
        if self.unknowns:
            named = (
                f"{self.schema.features[j].levels[code]} in {self.schema.names[j]}"
                for j, codes in self.unknowns.items()
                for code in codes
            )
            yield f"These levels stand for a blank, so nothing moves to them: {'; '.join(named)}."

    def _of_trends(self) -> Iterator[str]:
        if not self.trends.any():
            return
        if len(self.outcomes) > 2:
            names = self._names(np.flatnonzero(self.trends.any(axis=0)))
            yield f"No number moves against a clear trend towards the wanted class: {names}."
            return
        ways = [
            f"{word} {self._names(np.flatnonzero(self.trends[-1] == sign))}"
            for word, sign in (("higher", 1), ("lower", -1))
            if sign in self.trends[-1]
        ]
        outcome = f"“{self.outcomes[-1]}”" if self.outcomes else "a higher prediction"
        trend = f"On the whole, {outcome} goes with {'; and with '.join(ways)}."
        yield f"{trend} No advice moves a number against that trend."


def _rises(before: float, after: float, order: list[int]) -> bool:
    if not order:
        return after >= before
    return before in order and after in order[order.index(int(before)) :]
