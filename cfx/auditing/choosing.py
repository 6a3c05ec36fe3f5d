"""Chooses a few actions that help as many rows as possible, at the least effort.

Candidates are scored on every row and picked as in facility location. Then neighbours of the
picked ones join the candidates, and the choice is made again.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from cfx.auditing.applying import Population
from cfx.table.distance import differs, row_keys
from cfx.table.grid import round_step, to_multiple

FIRST_SHIFTS = (0.03, 0.1, 0.3, 1.0)  # of a feature's range, each way
SCALES = (0.4, 0.7, 0.85, 0.95, 1.1, 1.4, 2.5)
PART_SCALES = (0.5, 0.85, 1.5)
MOST_LEVELS, MOST_SINGLES = 20, 200
SEEDS, LATER_SEEDS = 12, 4  # rows whose own answers become candidates
ADDED_PARTS = 6
ROUNDS, ROUNDS_FOR_FEWER, PATIENCE, LEAST_GAIN = 10, 2, 2, 0.01
UNHELPED = 200  # a row left without help counts as this many of the dearest change
SHIFT_DIGITS = 40  # shifts are rounded to about this part of themselves

# The positions of some rows in; answers and the position of each one's row out.
Answers = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Chooser:
    def __init__(self, population: Population, answers: Answers, seed: int) -> None:
        self.population, self._answers = population, answers
        self._schema, self._limits = population.schema, population.batch.limits
        self._rng = np.random.default_rng(seed)
        self._penalty = UNHELPED * self._limits.costs.max()
        self._seen: set[bytes] = set()
        self._asked = np.zeros(len(population), bool)
        self._actions = np.empty((0, len(self._schema)))
        self._efforts = np.empty((0, len(population)))
        self._add(self._rng.permutation(self._singles())[:MOST_SINGLES])
        self._add(self._own_answers(self._rng.permutation(len(population)), SEEDS))

    def best_of_each_size(self, count: int) -> list[np.ndarray]:
        """Up to 1, 2, … `count` actions, those that help most rows first.

        A set need not be a part of the next, but it is never better.
        """
        found = [
            self._improved(size, ROUNDS if size == count else ROUNDS_FOR_FEWER)
            for size in range(count, 0, -1)
        ]
        sets, picked = [], list[int]()
        for size, own in enumerate(reversed(found), 1):
            picked = min(self._pick(size, own), self._pick(size, picked), key=self._total)
            helped = (self._efforts[picked] < self._penalty).sum(axis=1)
            sets.append(self._actions[picked][np.argsort(-helped, kind="stable")])
        return sets

    def _improved(self, count: int, rounds: int) -> list[int]:
        picked = self._pick(count, [])
        best, idle = np.inf, 0
        for _ in range(rounds):
            hardest = np.argsort(-self._cheapest(picked), kind="stable")[: 4 * LATER_SEEDS]
            own = self._own_answers(hardest, LATER_SEEDS)
            self._add(np.vstack([own, *self._neighbours(picked, own)]))
            picked = min(self._pick(count, picked), self._pick(count, []), key=self._total)
            idle = 0 if self._total(picked) < (1 - LEAST_GAIN) * best else idle + 1
            best = self._total(picked)
            if idle >= PATIENCE:
                break
        return picked

    def _cheapest(self, picked: list[int]) -> np.ndarray:
        return self._efforts[picked].min(axis=0, initial=self._penalty)

    def _total(self, picked: list[int]) -> float:
        return float(self._cheapest(picked).sum())

    def _pick(self, count: int, start: list[int]) -> list[int]:
        """Greedily, and then by swaps until none helps."""

        def with_best(others: list[int]) -> list[int]:
            totals = np.minimum(self._efforts, self._cheapest(others)).sum(axis=1)
            gains = totals.min(initial=np.inf) < self._total(others) - 1e-9
            return [*others, int(totals.argmin())] if gains else others

        picked, total = start, np.inf
        while self._total(picked) < total - 1e-9:
            total = self._total(picked)
            for _ in range(len(picked)):
                picked = with_best(picked[1:])
            for _ in range(count - len(picked)):
                picked = with_best(picked)
        return picked

    def _add(self, actions: np.ndarray) -> None:
        actions = self._rounded(actions)
        new = {key: i for i, key in enumerate(row_keys(actions)) if key not in self._seen}
        self._seen.update(new)
        actions = actions[list(new.values())]
        parts = (~np.isnan(actions)).sum(axis=1)
        actions = actions[(parts > 0) & (parts <= self._limits.max_changes)]
        efforts = np.fmin(self.population.efforts(actions, on_form=True), self._penalty)
        useful = (efforts < self._penalty).any(axis=1)
        self._actions = np.vstack([self._actions, actions[useful]])
        self._efforts = np.vstack([self._efforts, efforts[useful]])

    def _rounded(self, actions: np.ndarray) -> np.ndarray:
        """Shifts that a person could be told: round, on the feature's step, and never nothing."""
        actions = actions.copy()
        for i, j in zip(*np.nonzero(~np.isnan(actions) & ~self._schema.categorical), strict=True):
            size = min(abs(actions[i, j]), self._schema.span[j])
            step = self._limits.steps.get(j) or max(
                round_step(size / SHIFT_DIGITS), self._schema.features[j].resolution
            )
            actions[i, j] = np.sign(actions[i, j]) * max(to_multiple(size, step), step)
        return actions

    def _singles(self) -> np.ndarray:
        schema, parts = self._schema, list[tuple[int, float]]()
        for j in np.flatnonzero(self._limits.free).tolist():
            if schema.categorical[j]:
                values = self._rng.permutation(int(schema.high[j]) + 1)[:MOST_LEVELS]
            else:
                way = self._limits.direction[j] or self.population.spaces[0].trend[j]
                signs = [way] if way else [-1, 1]
                values = np.outer(signs, FIRST_SHIFTS).ravel() * schema.span[j]
            parts += [(j, value) for value in values]
        actions = np.full((len(parts), len(schema)), np.nan)
        for action, (j, value) in zip(actions, parts, strict=True):
            action[j] = value
        return actions

    def _own_answers(self, order: np.ndarray, count: int) -> np.ndarray:
        """The answers of rows not asked yet, read as actions, and with their shifts doubled."""
        chosen = order[~self._asked[order]][:count]
        if not len(chosen):
            return self._actions[:0]
        self._asked[chosen] = True
        rows, owners = self._answers(self.population.positions[chosen])
        starts, levels = self.population.rows[chosen][owners], self._schema.categorical
        actions = np.where(differs(rows, starts), np.where(levels, rows, rows - starts), np.nan)
        return np.vstack([actions, actions * np.where(levels, 1, 2)])

    def _neighbours(self, picked: list[int], own: np.ndarray) -> Iterator[np.ndarray]:
        """A part dropped or scaled, all shifts scaled, and another action joined to one."""
        actions, levels = self._actions[picked], self._schema.categorical
        singles = np.flatnonzero((~np.isnan(self._actions)).sum(axis=1) == 1)
        promise = np.minimum(self._efforts[singles], self._cheapest(picked)).sum(axis=1)
        strength = self._efforts[singles].sum(axis=1)
        ranked = np.union1d(
            *(singles[np.argsort(by)[: 2 * ADDED_PARTS]] for by in (promise, strength))
        )
        for action in actions:
            yield action * np.where(levels, 1, np.array(SCALES)[:, None])
            for j in np.flatnonzero(~np.isnan(action)):
                factors = [np.nan] if levels[j] else [np.nan, *PART_SCALES]
                yield action * np.where(np.arange(len(action)) == j, np.c_[factors], 1)
            added = self._actions[self._rng.permutation(ranked)[:ADDED_PARTS]]
            smaller = added * np.where(levels, 1, SCALES[0])
            yield np.where(np.isnan(action), np.vstack([smaller, own[:ADDED_PARTS:2]]), action)
        for first, second in combinations(actions, 2):
            yield np.where(np.isnan(first), second, first)[None]
