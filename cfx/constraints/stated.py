"""What the user has said of single features, checked against the schema and held by position."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cfx.constraints.declared import Constraints, as_list
from cfx.errors import CfxError, check_number
from cfx.table.labels import find
from cfx.table.schema import Schema


class Stated:
    def __init__(self, constraints: Constraints, schema: Schema, unused: Sequence[Any]) -> None:
        """`unused` are the user's columns that the model does not take, which never change."""
        self.constraints, self.schema, self.unused = constraints, schema, unused
        self.max_changes = min(constraints.max_changes or len(schema), len(schema))
        self.orders = {
            j: list(range(len(f.levels))) for j, f in enumerate(schema.features) if f.ordered
        }
        for j, levels in self.each("order", categorical=True):
            self.orders[j] = self._codes(j, levels)
        self.free = self._read_free()
        self.direction = self._read_directions()
        self.low, self.high = self._read_ranges()  # NaN where the training range applies
        self.steps = dict(self._read_steps())
        self.listed = dict(self._read_allowed())
        self.clocks = dict(self.each("clocks", categorical=False))
        self.costs, self.single_precision = self._read_costs(), schema.single_precision
        # The data, cfx's assumptions and a request may narrow these further.
        self.choices = dict(self.listed)
        self.floor, self.ceiling = schema.dtype_bounds  # which not even a range lifts
        self.ends = schema.low, schema.high  # of the amounts that the training rows have

    def named(self, option: str) -> list[int]:
        names = getattr(self.constraints, option) or ()
        positions = (self.schema.position(name, option, self.unused) for name in names)
        return [j for j in positions if j is not None]

    def each(self, option: str, categorical: bool | None = None) -> Iterator[tuple[int, Any]]:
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
        both = set(self.named(first)) & set(self.named(second))
        if both:
            name = self.schema.names[min(both)]
            raise CfxError(f"Contradictory constraints: {name!r} is in {first} and in {second}.")

    def _read_free(self) -> np.ndarray:
        self._refuse_overlap("fixed", "changeable")
        free = np.full(len(self.schema), self.constraints.changeable is None)
        free[self.named("changeable")] = True
        if self.schema.wait is not None and self.constraints.clocks:
            free[self.schema.wait] = True
        free[self.named("fixed")] = False
        return free

    def _read_directions(self) -> np.ndarray:
        self._refuse_overlap("increase_only", "decrease_only")
        direction = np.zeros(len(self.schema), int)
        for option, sign in (("increase_only", 1), ("decrease_only", -1)):
            for j in self.named(option):
                if self.schema.categorical[j] and j not in self.orders:
                    raise CfxError(
                        f"{option} needs the order of the levels of {self.schema.names[j]!r}: "
                        "list them, lowest first, in `order`."
                    )
                direction[j] = sign
        return direction

    def _read_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        bounds = np.full((len(self.schema), 2), np.nan)
        for j, pair in self.each("ranges", categorical=False):
            bounds[j] = [np.nan if b is None or np.isinf(b) else b for b in pair]
            if self.schema.whole[j] and np.ceil(bounds[j, 0]) > np.floor(bounds[j, 1]):
                raise CfxError(f"The range of {self.schema.names[j]!r} holds no whole number.")
        with np.errstate(over="ignore"):  # as the column stores them, or 2.2 would exceed 2.2
            single = self.schema.single_precision
            bounds[single] = bounds[single].astype(np.float32)
        return bounds[:, 0], bounds[:, 1]

    def _read_steps(self) -> Iterator[tuple[int, float]]:
        for j, step in self.each("steps", categorical=False):
            if self.schema.whole[j] and step % 1:
                raise CfxError(f"{self.schema.names[j]!r} is whole; its step cannot be {step}.")
            yield j, float(step)

    def _read_allowed(self) -> Iterator[tuple[int, np.ndarray]]:
        for j, values in self.each("allowed"):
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

    def payer(self, j: int) -> int:
        """A clock's cost is that of waiting."""
        return self.schema.wait if j in self.clocks and self.schema.wait is not None else j

    def _read_costs(self) -> np.ndarray:
        costs = np.ones(len(self.schema))
        for j, cost in sorted(self.each("costs"), key=lambda pair: pair[1]):
            costs[self.payer(j)] = cost
        return costs
