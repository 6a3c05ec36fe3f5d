"""Every row a search has scored, and which of them lead."""

from itertools import chain

import numpy as np

from cfx.generators.base import places_within
from cfx.generators.frontier.committee import Margins
from cfx.problem.problem import Problem
from cfx.problem.target import Outcome, RangeGoal
from cfx.table.distance import merit_of, row_keys
from cfx.table.overshoot import overshot

UNCHECKED, INLIER, OUTLIER = 0, 1, 2
DEEPER = 4  # each time that leaders turn out outliers, this many times as many rows are checked


class Board:
    """Row 0 is the query. A row is `good` while nothing is known against it."""

    def __init__(self, problem: Problem, committee: Margins | None, plausible: bool) -> None:
        self.problem, self.committee, self._plausible = problem, committee, plausible
        # Sums of these tell sets of features apart; they stay exact in floating point.
        self.marks = np.random.default_rng(0).integers(1, 2**40, len(problem.x)).astype(float)
        # If the query breaks a rule that cannot be mended directly, obeying is one more margin.
        space = problem.space
        self.must_mend = not space.obeys_rules(space.mend(space.x[None]))[0]
        self._positions: dict[bytes, int] = {}
        self._undone_keys: dict[int, list[bytes]] = {}
        goal = problem.goal
        # Past a range's far side, doing more must fail.
        self._must_overshoot = committee is not None and not (
            isinstance(goal, RangeGoal) and goal.two_sided
        )
        self._overshot: set[int] = set()
        self._overshoot_owners = np.empty(0, int)
        self.rows = np.empty((0, len(problem.x)))
        self.margins = np.empty((0, 0))
        self.merit, self.sets, self.cost, self.size = np.empty((4, 0))
        self.met, self.good, self.needless = np.empty((3, 0), bool)
        self.density = np.empty(0, int)

    def fresh(self, rows: np.ndarray) -> np.ndarray:
        new = {key: i for i, key in enumerate(row_keys(rows)) if key not in self._positions}
        return rows[list(new.values())]

    def find(self, rows: np.ndarray) -> np.ndarray:
        """Each row's position, or -1."""
        return np.array([self._positions.get(key, -1) for key in row_keys(rows)], int)

    def add(self, rows: np.ndarray, outcome: Outcome) -> None:
        """The outcome is that of `rows`, and then of the last `overshoots`."""
        problem, start = self.problem, len(self.rows)
        if len(self._overshoot_owners):
            self.good[self._overshoot_owners[~outcome.met[len(rows) :]]] = False
            outcome, self._overshoot_owners = (
                Outcome(*(part[: len(rows)] for part in outcome)),
                np.empty(0, int),
            )
        if not len(rows):
            return
        self._positions.update(zip(row_keys(rows), range(start, start + len(rows)), strict=True))
        margins, good = outcome.margins, outcome.met
        if self.committee:
            margins = self.committee(problem.space.completed(rows), margins)
            good = good & (margins >= 0).all(axis=1)
        if self.must_mend:
            obeys = problem.space.allows(rows)
            margins, good = np.column_stack([margins, obeys - 1.0]), good & obeys
        terms = problem.terms(rows)
        changed = np.ceil(terms)
        size = changed.sum(axis=1)
        moved, touched = terms @ problem.weights, changed @ problem.weights
        columns = {
            "rows": rows,
            "margins": margins,
            "met": outcome.met,
            "good": good & (size > 0),
            "needless": np.zeros(len(rows), bool),
            "merit": merit_of(moved, touched),
            "cost": moved + touched,
            "sets": changed @ self.marks,
            "size": size,
            "density": np.full(len(rows), UNCHECKED if self._plausible else INLIER),
        }
        for name, values in columns.items():
            setattr(self, name, np.concatenate([getattr(self, name), values]) if start else values)

    def shortfall(self, margins: np.ndarray) -> np.ndarray:
        """What is still missing over all conditions; 0 where they are met."""
        return -np.minimum(margins, 0) @ np.ones(margins.shape[-1])

    def undone(self, position: int) -> np.ndarray:
        """The row with each of its changes undone in turn."""
        changes = np.flatnonzero(self.problem.space.changed(self.rows[position]))
        rows = np.tile(self.rows[position], (len(changes), 1))
        rows[np.arange(len(changes)), changes] = self.problem.x[changes]
        return rows

    def without_each(self, position: int) -> list[int]:
        """Where each of `undone`'s rows is on the board: -1 if unscored, 0 if against a rule."""
        if position not in self._undone_keys:
            rows = self.undone(position)
            rows[~self.problem.space.obeys_rules(rows)] = self.problem.x
            self._undone_keys[position] = row_keys(rows)
        return [self._positions.get(key, -1) for key in self._undone_keys[position]]

    def is_checked(self, position: int) -> bool:
        """Whether the row was tried without each of its changes and, if need be, with more."""
        if self._must_overshoot and position not in self._overshot:
            return False
        return self.size[position] == 1 or -1 not in self.without_each(position)

    def overshoots(self, positions: list[int]) -> np.ndarray:
        """These rows with their numbers moved further. One that then misses is no longer good."""
        new = np.array([i for i in positions if i not in self._overshot], int)
        if not self._must_overshoot or not len(new):
            return self.rows[:0]
        self._overshot.update(new.tolist())
        space = self.problem.space
        rows, owners = overshot(space.schema, self.rows[new], space.x, *space.reach)
        # The model may take only rows that keep the user's rules.
        possible = space.limits.own_program.holds(space.completed(rows), space.facts)
        self._overshoot_owners = new[owners[possible]]
        return rows[possible]

    def leaders(self, count: int) -> np.ndarray:
        """The best good row of each of the best sets of features, best first."""
        ranked = np.flatnonzero(self.good)
        ranked = ranked[np.argsort(-self.merit[ranked], kind="stable")]
        depth = 1
        while True:
            ranked = ranked[self.good[ranked] & ~self.needless[ranked]]
            places = places_within(self.sets[ranked])
            leaders = ranked[places == 0][:count].tolist()
            parts = {i: self.without_each(i) for i in leaders if self.size[i] > 1}
            shorter = {i: [p for p in parts[i] if p > 0 and self.good[p]] for i in parts}
            doubtful = [
                i for i in chain(leaders, *shorter.values()) if self.density[i] == UNCHECKED
            ]
            if doubtful:
                self._check_density(np.union1d(doubtful, ranked[places < depth][: depth * count]))
                depth *= DEEPER
            elif padded := [i for i in shorter if shorter[i]]:
                self.needless |= (self.sets[:, None] == self.sets[padded]).any(axis=1)
            else:
                return np.array(leaders, int)

    def _check_density(self, positions: np.ndarray) -> None:
        positions = positions[self.density[positions] == UNCHECKED]
        inliers = self.problem.plausible(self.rows[positions])
        self.density[positions] = np.where(inliers, INLIER, OUTLIER)
        self.good[positions] &= inliers
