"""Every row a search has scored, and which of them lead."""

import numpy as np

from cfx.generators.frontier import keeping
from cfx.generators.frontier.committee import committees_opinion
from cfx.generators.frontier.holding import refits_opinion
from cfx.generators.frontier.layout import (
    FEATURE,
    INLIER,
    NOTE,
    NOWHERE,
    OUTLIER,
    ROW_COUNT,
    UNASKED,
    Sheet,
)
from cfx.generators.frontier.opinions import Opinion, Standard
from cfx.generators.frontier.screen import Screen
from cfx.problem.others import rated
from cfx.problem.problem import Problem
from cfx.problem.target import Outcome, RangeGoal
from cfx.table.overshoot import overshot

FIRST_ROOM = 512  # rows
DEEPER = 4  # each time that leaders turn out outliers, this many times as many rows are checked
NONE = np.empty(0, np.int64)


class Board:
    """Keeps a Sheet, and does for it what compiled code cannot: rules, outliers, the committee."""

    def __init__(self, problem: Problem, standard: Standard, screen: Screen) -> None:
        self.problem, self.standard, self.screen = problem, standard, screen
        self._as_robust_as_asked = bool(problem.robust)
        self.opinion = _opinion(problem, standard)
        space, goal = problem.space, problem.goal
        # If the query breaks a rule that cannot be mended directly, obeying is one more margin.
        self._must_mend = space.has_rules and not space.obeys_rules(space.mend(space.x[None]))[0]
        # Past a range's far side, doing more must fail.
        self._must_overshoot = standard.robustness > 0 and not (
            isinstance(goal, RangeGoal) and goal.two_sided
        )
        self._waiting = self._overshoot_owners = NONE
        self._own_margins: set[float] = set()
        self.has_met = False  # whether any row has met the target, however weakly
        self.sheet = _empty_sheet(problem)

    @property
    def blind(self) -> bool:
        """Whether the model tells no more than hit or miss."""
        return len(self._own_margins) <= 2

    @property
    def scored(self) -> np.ndarray:
        return np.flatnonzero(self.sheet.notes["scored"])

    def admit(self, parts: list[np.ndarray], moves: np.ndarray, undone: np.ndarray) -> np.ndarray:
        """The proposed rows that are worth scoring. The first ones make these `moves`.

        The `undone` rows are entered as they are, and also mended like the rest.
        """
        space, rows = self.problem.space, np.concatenate([*parts, undone])
        if space.has_rules:
            rows = np.concatenate([space.mend(rows), undone])
        checked = space.has_rules and not self._must_mend
        allowed = space.allows(rows) if checked else np.ones(len(rows), bool)
        indexed = self._make_room(len(rows))
        fresh = keeping.enter(self.sheet, rows, allowed, moves, indexed)
        self._waiting = np.concatenate([self._waiting, fresh]) if len(self._waiting) else fresh
        return self.sheet.rows[self._waiting]

    def for_scoring(self, rows: np.ndarray) -> np.ndarray:
        return rated(rows, self.opinion.panel if self.opinion else None)

    def strict_margins(self, outcome: Outcome) -> np.ndarray:
        ratings = outcome.margins if outcome.ratings is None else outcome.ratings  # then unused
        return self.opinion.margins(ratings, outcome.margins) if self.opinion else outcome.margins

    def admit_query(self) -> None:
        """As row 0, whether or not it keeps the rules."""
        query, indexed = self.problem.x[None].copy(), self._make_room(1)
        self._waiting = keeping.enter(self.sheet, query, np.ones(1, bool), NONE, indexed)

    def _make_room(self, more: int) -> int:
        """Returns how many rows the hash table knows."""
        sheet = self.sheet
        count = int(sheet.counters[ROW_COUNT])
        if count + more <= len(sheet.rows):
            return count
        room = max(FIRST_ROOM, 1 << (count + more).bit_length())
        rows = np.empty((room, len(sheet.features)))
        margins = np.empty((room, sheet.margins.shape[1]))
        notes = np.zeros(room, NOTE)
        notes["overshot"] = not self._must_overshoot
        if self.screen.passes_all:
            notes["density"] = INLIER
        if count:
            rows[:count], margins[:count] = sheet.rows[:count], sheet.margins[:count]
            notes[:count] = sheet.notes[:count]
        slots = np.full(2 * room, NOWHERE)
        self.sheet = sheet._replace(rows=rows, margins=margins, notes=notes, slots=slots)
        return 0

    def add(self, rows: np.ndarray, outcome: Outcome) -> None:
        """The outcome is that of the admitted `rows`, and then of the last `overshoots`."""
        space, margins, good = self.problem.space, outcome.margins, outcome.met
        if len(self._overshoot_owners):
            self.sheet.notes["good"][self._overshoot_owners[~good[len(rows) :]]] = False
            margins, good, self._overshoot_owners = margins[: len(rows)], good[: len(rows)], NONE
        if not len(rows):
            return
        if self.blind:
            self._own_margins.update(margins[:, 0].tolist())
        self.has_met = self.has_met or bool(good.any())
        if self.opinion:
            margins = self.strict_margins(outcome)[: len(rows)]
            good = good & (margins >= 0).all(axis=1)
        if self._must_mend:
            obeys = space.allows(rows)
            margins, good = np.column_stack([margins, obeys - 1.0]), good & obeys
        if self.sheet.margins.shape[1] != margins.shape[1]:  # the first outcome shows how many
            room = len(self.sheet.rows), margins.shape[1]
            self.sheet = self.sheet._replace(margins=np.empty(room))
        keeping.record(self.sheet, self._waiting, good, np.ascontiguousarray(margins))
        self._waiting = NONE

    def overshoots(self, positions: np.ndarray) -> np.ndarray:
        """These rows with their numbers moved further. One that then misses is no longer good."""
        rows, notes, space = self.sheet.rows, self.sheet.notes, self.problem.space
        new = positions[~notes["overshot"][positions]] if self._must_overshoot else NONE
        if not len(new):
            return rows[:0]
        notes["overshot"][new] = True
        rows, owners = overshot(space.schema, rows[new], space.x, *space.reach)
        # The model may take only rows that keep the user's rules.
        possible = space.keeps(space.limits.own_program, space.completed(rows))
        self._overshoot_owners = new[owners[possible]]
        return rows[possible]

    def leaders(self, count: int) -> np.ndarray:
        """The best good row of each of the best sets of features, best first."""
        sheet, depth = self.sheet, 1
        while True:
            positions, settled = keeping.find_leaders(sheet, count, depth)
            if settled:
                return positions
            inliers = self.screen.passes(sheet.rows[positions])
            sheet.notes["density"][positions] = INLIER
            if not inliers.all():
                outliers = positions[~inliers]
                sheet.notes["density"][outliers], sheet.notes["good"][outliers] = OUTLIER, False
                depth = min(depth * DEEPER, len(sheet.rows))

    def state(self, leaders: np.ndarray) -> None:
        """The checked leaders are the answer so far, and the best one even before its checks."""
        shown = self.sheet.notes["checked"][leaders]
        shown[:1] = True
        self.problem.answer(self.sheet.rows[leaders[shown]])
        if self.problem.robust is not None:  # a budget may end the search before the best is tried
            tried = self.sheet.notes["overshot"][leaders[:1]].all()
            self.problem.robust = self._as_robust_as_asked and bool(tried)


def _opinion(problem: Problem, standard: Standard) -> Opinion | None:
    if standard.deviations is not None:
        return refits_opinion(problem, standard.deviations)
    return committees_opinion(problem, standard.robustness) if standard.robustness else None


def _empty_sheet(problem: Problem) -> Sheet:
    space, schema = problem.space, problem.space.schema
    values, starts = space.all_values
    features = np.zeros(len(schema), FEATURE)
    features["start"], features["origin"] = space.x, schema.filled(space.x)
    space.limits.objective.describe_in(features)
    features["first"], features["end"] = starts[:-1], starts[1:]
    features["categorical"] = schema.categorical
    return Sheet(
        features,
        values,
        move_rows=np.full(len(values), UNASKED, np.int32),
        rows=np.empty((0, len(schema))),
        margins=np.empty((0, 1)),
        notes=np.empty(0, NOTE),
        slots=NONE,
        counters=np.array([0, int(problem.rng.random() * 2**52)]),
        most_changes=int(space.max_changes),
    )
