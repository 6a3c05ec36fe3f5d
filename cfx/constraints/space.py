"""The rows that one query is allowed to become."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from cfx.constraints.allowed import OFF_STEP, Allowed, after_grains, first_values, reachable, within
from cfx.constraints.limits import Limits
from cfx.constraints.machine import Room, all_hold, mend
from cfx.constraints.program import Program
from cfx.errors import CfxError, quoting
from cfx.table.distance import as_rows, differs
from cfx.table.gaps import in_gaps, out_of_gaps
from cfx.table.grid import GRID_STEPS, gap_edges, nearest_of, round_values


class Space:
    """A cell may always stay as it is. A cell that changes must meet its feature's limits."""

    def __init__(
        self,
        limits: Limits,
        x: np.ndarray,
        position: int,
        decode: Callable[[np.ndarray], pd.DataFrame],
        heading: tuple[int, int] = (0, 0),
    ) -> None:
        """`position` is the query's among those that the limits were read for. `heading` is the
        row of the assumed trends that its goal is about, and 1 to follow it or -1 to oppose it."""
        self.position, self._heading = position, heading
        self.facts = np.concatenate([x, limits.constants[position]])  # the query as rules read it
        self.limits, self.schema, self.x, self.decode = limits, limits.schema, x, decode
        self.max_changes = limits.max_changes
        self.has_rules = bool(limits.rules or limits.functions or limits.consequences)
        schema = self.schema
        # Nearly all queries lie within the training data, and so have the same reach.
        if ((schema.low <= x) & (x <= schema.high)).all():
            start, self._origin = np.where(schema.categorical, np.nan, x), x
            self.reach, self.free = limits.usual_reach, limits.free
        else:
            start = np.where(~schema.categorical & np.isfinite(x), x, np.nan)
            self.reach, self._origin = limits.reach_from(start), np.nan_to_num(start)
            # Nobody can tell which way a move from a blank goes.
            self.free = limits.free & ~(np.isnan(x) & (limits.direction != 0))
        low, high = self.reach
        if limits.direction.any():
            low = np.where(limits.direction > 0, np.fmax(low, start), low)
            high = np.where(limits.direction < 0, np.fmin(high, start), high)
        self.trend = np.zeros(len(x), int)  # the way that each number is assumed to go, or 0
        if assumed := limits.assumed:
            self.free = self.free & ~limits.holds_code[position]
            if heading[0] < len(assumed.trends):  # or else no training row showed the class
                self.trend = heading[1] * assumed.trends[heading[0]]
            low = np.where(self.trend > 0, np.fmax(low, start), low)
            high = np.where(self.trend < 0, np.fmin(high, start), high)
        self.low = np.where(schema.whole, np.ceil(low), low)
        self.high = np.where(schema.whole, np.floor(high), high)
        self.choices = dict(limits.choices) if limits.one_way_levels else limits.choices
        for j in limits.one_way_levels:
            order = limits.orders[j][:: limits.direction[j]]
            onward = order[order.index(int(x[j])) :] if x[j] in order else []
            self.choices[j] = np.intersect1d(onward, self.choices.get(j, onward)).astype(float)

    @cached_property
    def all_values(self) -> tuple[np.ndarray, np.ndarray]:
        """What each feature may change to, one feature after another; and where each one starts."""
        values, features = self._grids()
        kept = (self.low[features] <= values) & (values <= self.high[features])
        kept &= self.free[features] & (values != self.x[features])
        for j in self.limits.one_way_levels:
            kept[features == j] &= np.isin(values[features == j], self.choices[j])
        return values[kept], np.searchsorted(features[kept], np.arange(len(self.x) + 1))

    @cached_property
    def values(self) -> list[np.ndarray]:
        """For each feature, the levels or round numbers it may change to, ascending."""
        return [self.values_of(j) for j in range(len(self.x))]

    def values_of(self, j: int) -> np.ndarray:
        values, starts = self.all_values
        return values[starts[j] : starts[j + 1]]

    @cached_property
    def movable(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.all_values[1]))

    @cached_property
    def numbers(self) -> np.ndarray:
        """The movable features that are numbers, and not blank in the query."""
        return self.movable[(~self.schema.categorical & np.isfinite(self.x))[self.movable]]

    @property
    def can_move(self) -> bool:
        return len(self.all_values[0]) > 0

    def under(self, limits: Limits) -> "Space":
        """The same query's space under other limits."""
        return Space(limits, self.x, self.position, self.decode, self._heading)

    def capped(self, most_changes: int) -> "Space":
        space = self.under(self.limits)
        space.max_changes = min(most_changes, self.max_changes)
        return space

    def release(self) -> None:
        """Forget the value lists, which would add up over thousands of finished queries."""
        for name in ("all_values", "values", "_room", "allowed"):
            self.__dict__.pop(name, None)

    def _grids(self) -> tuple[np.ndarray, np.ndarray]:
        """All features' grids, and the feature of each value. Most queries have the same ones."""
        limits = self.limits
        is_usual = self.reach is limits.usual_reach and not limits.steps
        if is_usual and limits.usual_grids:
            return limits.usual_grids[0]
        grids = [self._grid_of(j) if limits.free[j] else np.empty(0) for j in range(len(self.x))]
        joined = (
            np.concatenate(grids),
            np.repeat(np.arange(len(grids)), [len(its) for its in grids]),
        )
        if is_usual:
            limits.usual_grids[:] = [joined]
        return joined

    def _grid_of(self, j: int) -> np.ndarray:
        low, high = self.reach[0][j], self.reach[1][j]
        if j in self.limits.choices:
            values = self.limits.choices[j]
            if j in self.limits.steps:
                values = values[self.reachable(values[:, None].repeat(len(self.x), axis=1))[:, j]]
        elif self.schema.categorical[j]:
            values = np.arange(high + 1)
        elif j in self.limits.steps:
            low, high = self.low[j], self.high[j]
            count = int(np.clip(2 * (high - low) / self.limits.steps[j] + 2, 0, 4 * GRID_STEPS))
            values = np.unique(self._to_step(j, np.linspace(low, high, count)))
        else:
            values = round_values(self.schema.features[j], low, high)
            if j in self.limits.gaps:
                values = np.union1d(values, gap_edges(self.schema.features[j], self.limits.gaps[j]))
        if self.limits.single_precision[j]:
            values = np.unique(values.astype(np.float32)).astype(float)
        return values[~in_gaps(values, self.limits.gaps[j])] if j in self.limits.gaps else values

    def _to_step(self, j: int, values: np.ndarray) -> np.ndarray:
        domain = self.allowed.domains[j]
        nearly = OFF_STEP if domain.single else 1e-9
        fewest = np.ceil((domain.low - domain.anchor) / domain.step - nearly)
        most = np.floor((domain.high - domain.anchor) / domain.step + nearly)
        count = np.clip(np.round((values - domain.anchor) / domain.step), fewest, most)
        return np.where(count == 0, self._origin[j], after_grains(domain, count))

    def changed(self, rows: np.ndarray) -> np.ndarray:
        return differs(rows, self.x)

    def completed(self, rows: np.ndarray) -> np.ndarray:
        """The rows with whatever follows from their changes."""
        return (
            self.limits.consequences.completed(rows, self.x) if self.limits.consequences else rows
        )

    def allows(self, rows: np.ndarray) -> np.ndarray:
        """Row by row: does every constraint hold?"""
        fine = within(self.allowed, as_rows(rows), int(self.max_changes))
        if self.has_rules:
            fine[fine] = self.obeys_rules(rows if fine.all() else rows[fine])
        return fine

    def reachable(self, rows: np.ndarray) -> np.ndarray:
        """Cell by cell: is it a change that the feature may make?"""
        return reachable(self.allowed, as_rows(rows))

    def every_value(self, most: int) -> list[np.ndarray]:
        """Like `values`, but down to the last digit, as a proof counts them. A feature that has
        more than `most` gives only one more than that."""
        return [first_values(self.allowed, j, most + 1) for j in range(len(self.x))]

    @cached_property
    def allowed(self) -> Allowed:
        limits, x = self.limits, self.x
        shared = (
            limits.allowed if self.choices is limits.choices else limits.allowed_with(self.choices)
        )
        domains = shared.domains.copy()
        domains["start"], domains["origin"] = x, np.where(np.isfinite(x), x, self.schema.median)
        domains["low"], domains["high"], domains["free"] = self.low, self.high, self.free
        for j in limits.steps:  # they count from the query's value, as a person would write it
            own = self._origin[j]
            domains["anchor"][j] = (
                float(str(np.float32(own))) if limits.single_precision[j] else own
            )
        return Allowed(domains, shared.pieces)

    def keeps(self, program: Program, rows: np.ndarray) -> np.ndarray:
        """Row by row: do these written rules hold?"""
        if not len(program.steps):
            return np.ones(len(rows), bool)
        return all_hold(program, as_rows(rows), self.facts)

    def obeys_rules(self, rows: np.ndarray) -> np.ndarray:
        rows = self.completed(rows)
        fine = self.keeps(self.limits.program, rows)
        for function in self.limits.functions if len(rows) else ():
            try:
                fine &= np.asarray(function(self.decode(rows)), bool).reshape(len(rows))
            except Exception as error:
                name = getattr(function, "__name__", type(function).__name__)
                wanted = f"The rule {name} must take a frame and return True or False for each row"
                raise CfxError(quoting(wanted, error)) from error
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
        moved = np.where(self.schema.categorical, rows, np.clip(rows, self.low, self.high))
        moved = np.where(self.schema.whole, np.round(moved), moved)
        if self.limits.steps or self.choices or self.limits.gaps:
            moved = self.stepped(moved)
        if self.limits.single_precision.any():
            moved = np.where(self.limits.single_precision, moved.astype(np.float32), moved)
        return np.where(self.changed(rows) & self.reachable(moved), moved, self.x) + 0.0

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
            if clocks := list(self.limits.clocks):  # the rules must see them as they will stand
                before, rows[:, clocks] = rows[:, clocks], self.completed(rows)[:, clocks]
            mend(self.limits.program, self._room, rows, self.facts)
            if clocks:
                rows[:, clocks] = before
        return rows

    @cached_property
    def _room(self) -> Room:
        between = ~self.schema.categorical & ~self.limits.single_precision
        between[[*self.choices, *self.limits.steps]] = False
        bounds = self.schema.whole, self.low, self.high, self.schema.span
        return Room(*self.all_values, between, *bounds, int(self.max_changes))
