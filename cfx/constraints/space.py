"""The rows that one query is allowed to become."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.limits import Limits
from cfx.errors import CfxError, cause_of
from cfx.table.distance import differs
from cfx.table.gaps import in_gaps, out_of_gaps
from cfx.table.grid import GRID_STEPS, nearest_of, round_values


class Space:
    """A cell may always stay as it is. A cell that changes must meet its feature's limits."""

    def __init__(
        self,
        limits: Limits,
        x: np.ndarray,
        position: int,
        decode: Callable[[np.ndarray], pd.DataFrame],
    ) -> None:
        """`position` is the query's among those that the limits were read for."""
        self.position = position
        self.facts = np.concatenate([x, limits.constants[position]])  # the query as rules read it
        self.limits, self.schema, self.x, self._decode = limits, limits.schema, x, decode
        self.max_changes = limits.max_changes
        self.has_rules = bool(limits.rules or limits.functions or limits.consequences)
        schema, numeric = self.schema, ~self.schema.categorical
        start = np.where(numeric & np.isfinite(x), x, np.nan)
        # A side with no stated bound reaches as far as the training data, or the query, does.
        low = np.fmin(np.fmin(schema.low, start), limits.high)
        high = np.fmax(np.fmax(schema.high, start), limits.low)
        self.reach = (
            np.maximum(np.where(np.isnan(limits.low), low, limits.low), limits.floor),
            np.minimum(np.where(np.isnan(limits.high), high, limits.high), limits.ceiling),
        )
        low = np.where(limits.direction > 0, np.fmax(self.reach[0], start), self.reach[0])
        high = np.where(limits.direction < 0, np.fmin(self.reach[1], start), self.reach[1])
        self.low = np.where(schema.whole, np.ceil(low), low)
        self.high = np.where(schema.whole, np.floor(high), high)
        self.reaches_far = bool((np.maximum(high - start, start - low) > schema.span).any())
        self._origin = np.nan_to_num(start)
        self.choices = dict(limits.choices)
        for j in np.flatnonzero(schema.categorical & (limits.direction != 0)).tolist():
            order = limits.orders[j][:: limits.direction[j]]
            onward = order[order.index(int(x[j])) :] if x[j] in order else []
            self.choices[j] = np.intersect1d(onward, self.choices.get(j, onward)).astype(float)
        # Nobody can tell which way a move from a blank goes.
        self.free = limits.free & ~(np.isnan(x) & (limits.direction != 0))

    @cached_property
    def values(self) -> list[np.ndarray]:
        """For each feature, the levels or round numbers it may change to, ascending."""
        return [self.values_of(j) for j in range(len(self.x))]

    @cached_property
    def movable(self) -> np.ndarray:
        return np.flatnonzero([len(values) for values in self.values])

    @property
    def can_move(self) -> bool:
        return any(len(self.values_of(j)) for j in np.flatnonzero(self.free).tolist())

    def under(self, limits: Limits) -> "Space":
        """The same query's space under other limits."""
        return Space(limits, self.x, self.position, self._decode)

    def release(self) -> None:
        """Forget the value lists, which would add up over thousands of finished queries."""
        self.__dict__.pop("values", None)
        self.__dict__.pop("_room", None)

    def values_of(self, j: int) -> np.ndarray:
        low, high = self.low[j], self.high[j]
        if not self.free[j] or low > high:
            return np.empty(0)
        if j in self.choices:
            values = self.choices[j]
            values = values[self._on_step(j, values)] if j in self.limits.steps else values
        elif self.schema.categorical[j]:
            values = np.arange(high + 1)
        elif j in self.limits.steps:
            count = int(min(2 * (high - low) / self.limits.steps[j] + 2, 4 * GRID_STEPS))
            values = np.unique(self._to_step(j, np.linspace(low, high, count)))
        else:
            values = round_values(self.schema.features[j], self.reach[0][j], self.reach[1][j])
            values = np.union1d(values, self.limits.gaps[j]) if j in self.limits.gaps else values
        if self.limits.single_precision[j]:
            values = np.unique(values.astype(np.float32)).astype(float)
        if j in self.limits.gaps:
            values = values[~in_gaps(values, self.limits.gaps[j])]
        return values[(low <= values) & (values <= high) & (values != self.x[j])]

    def _to_step(self, j: int, values: np.ndarray) -> np.ndarray:
        step, origin = self.limits.steps[j], self._origin[j]
        fewest = np.ceil((self.low[j] - origin) / step - 1e-9)
        most = np.floor((self.high[j] - origin) / step + 1e-9)
        count = np.clip(np.round((values - origin) / step), fewest, most)
        moved = np.round(origin + count * step, 10 - int(np.log10(step)))
        return np.where(count == 0, origin, moved)

    def _on_step(self, j: int, values: np.ndarray) -> np.ndarray:
        count = (values - self._origin[j]) / self.limits.steps[j]
        return np.abs(count - np.round(count)) < 1e-4

    def changed(self, rows: np.ndarray) -> np.ndarray:
        return differs(rows, self.x)

    def completed(self, rows: np.ndarray) -> np.ndarray:
        """The rows with whatever follows from their changes."""
        return (
            self.limits.consequences.completed(rows, self.x) if self.limits.consequences else rows
        )

    def reachable(self, rows: np.ndarray) -> np.ndarray:
        """Cell by cell: may the feature change to this value?"""
        fine = self.free & (self.low <= rows) & (rows <= self.high)
        fine &= ~self.schema.whole | (rows == np.round(rows))
        for j in self.limits.steps:
            fine[:, j] &= self._on_step(j, rows[:, j])
        for j, choices in self.choices.items():
            at = np.searchsorted(choices, rows[:, j])
            fine[:, j] &= len(choices) > 0 and choices.take(at, mode="clip") == rows[:, j]
        for j, gaps in self.limits.gaps.items():
            fine[:, j] &= ~in_gaps(rows[:, j], gaps)
        return fine

    def allows(self, rows: np.ndarray) -> np.ndarray:
        """Row by row: does every constraint hold?"""
        changed = self.changed(rows)
        fine = (self.reachable(rows) | ~changed).all(axis=1)
        fine &= changed.sum(axis=1) <= self.max_changes
        if self.has_rules:
            fine[fine] = self.obeys_rules(rows[fine])
        return fine

    def obeys_rules(self, rows: np.ndarray) -> np.ndarray:
        rows, fine = self.completed(rows), np.ones(len(rows), bool)
        for j in self.limits.consequences.effects if self.limits.consequences else ():
            move, limits = np.nan_to_num(rows[:, j] - self.x[j]), self.limits
            outside = (rows[:, j] < limits.low[j]) | (rows[:, j] > limits.high[j])
            fine &= (move == 0) | (~outside & (move * limits.direction[j] >= 0))
        fine &= self.limits.program.holds(rows, self.facts)
        for function in self.limits.functions if len(rows) else ():
            try:
                fine &= np.asarray(function(self._decode(rows)), bool).reshape(len(rows))
            except Exception as error:
                raise CfxError(
                    f"The rule {getattr(function, '__name__', function)} must take a frame and "
                    f"return True or False for each row ({cause_of(error)})."
                ) from error
        return fine

    def stepped(self, rows: np.ndarray) -> np.ndarray:
        """Changed numbers moved to their nearest step or allowed value, and out of any gap."""
        moved = rows.copy()
        for j, gaps in self.limits.gaps.items():
            moved[:, j] = out_of_gaps(rows[:, j], gaps, self._origin[j])
        for j in self.limits.steps:
            moved[:, j] = self._to_step(j, moved[:, j])
        for j, choices in self.choices.items():
            if not self.schema.categorical[j]:
                moved[:, j] = nearest_of(choices, rows[:, j])
        return np.where(self.changed(rows) & ~np.isnan(rows), moved, rows)

    def snap(self, rows: np.ndarray) -> np.ndarray:
        """Each changed cell moved to the nearest value it may take, or back to the query's."""
        changed = self.changed(rows)
        moved = np.where(self.schema.categorical, rows, np.clip(rows, self.low, self.high))
        moved = np.where(self.schema.whole, np.round(moved), moved)
        if self.limits.steps or self.choices or self.limits.gaps:
            moved = self.stepped(moved)
        if self.limits.single_precision.any():
            moved = np.where(self.limits.single_precision, moved.astype(np.float32), moved)
        return np.where(changed & self.reachable(moved), moved, self.x) + 0.0

    def project(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The rows brought inside the constraints. One that cannot be becomes the query."""
        rows = self.snap(rows)
        if self.max_changes < len(self.x):
            lots = np.where(self.changed(rows), rng.random(rows.shape), 2.0)
            cut = np.partition(lots, self.max_changes, axis=1)[:, [self.max_changes]]
            rows = np.where(lots < cut, rows, self.x)
        if self.has_rules:
            rows = self.mend(rows)
            rows[~self.allows(rows)] = self.x
        return rows

    def mend(self, rows: np.ndarray) -> np.ndarray:
        """Rows that break a rule, with one more of its features moved so that it holds."""
        rows = np.array(rows, float, order="C")
        if self.limits.rules:
            from cfx.constraints.machine import mend  # Numba is slow to import

            mend(self.limits.program, self._room, rows, self.facts)
        return rows

    @cached_property
    def _room(self) -> Any:
        from cfx.constraints.machine import Room

        between = ~self.schema.categorical & ~self.limits.single_precision
        between[[*self.choices, *self.limits.steps]] = False
        starts = np.cumsum([0, *map(len, self.values)])
        bounds = self.schema.whole, self.low, self.high, self.schema.span
        return Room(np.concatenate(self.values), starts, between, *bounds, self.max_changes)
