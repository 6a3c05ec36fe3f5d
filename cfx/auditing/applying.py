"""Actions, and what they do for a set of rows.

An action is a vector over the features: a number's shift, a category's level, or NaN.
"""

import numpy as np

from cfx.auditing.decisions import despite_failures, own_outputs
from cfx.engine.batch import Batch
from cfx.problem.target import Target
from cfx.table.distance import gower_terms

CELLS_AT_ONCE = 4_000_000


def effort_of(batch: Batch, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """1 for each level changed and for each whole range moved, times the feature's cost."""
    return gower_terms(batch.training.schema, rows, starts) @ batch.limits.costs


def meets_target(
    batch: Batch, target: Target, rows: np.ndarray, owners: np.ndarray, *, on_form: bool
) -> np.ndarray:
    """1 or 0 for rows sorted by owner, and blank where the model fails."""

    def decide(some: slice) -> np.ndarray:
        tried, whose = rows[some], owners[some]
        if on_form:
            outputs = batch.ask(tried, whose, on_form=True)
        else:
            frame = batch.decoder.decode(batch.completed(tried, whose), whose)
            outputs = own_outputs(batch.box, frame, target)
        if batch.box.regression:
            met = batch.accepted(batch.box, outputs, whose)
        else:
            met = batch.goals[whose[0]].judge(outputs).met
        if batch.training.others.challengers and met.any():
            frame = batch.decoder.decode(batch.completed(tried[met], whose[met]), whose[met])
            met[met] = batch.challengers_accept(frame, whose[met])
        return met

    if not len(rows):
        return np.zeros(0)
    # Candidates that only steer a choice are too many to find the failing ones one by one.
    return despite_failures(batch.box, decide, owners if on_form else np.arange(len(rows)))[0]


class Population:
    """Declined rows, each with its own constraints."""

    def __init__(self, batch: Batch, target: Target) -> None:
        self.batch, self.schema, self._target = batch, batch.training.schema, target
        self.positions = np.array(list(batch.problems), int)
        self.rows = batch.decoder.matrix[self.positions]
        self.spaces = [problem.space for problem in batch.problems.values()]
        free = np.array([space.free for space in self.spaces])  # a code stays, whatever the shift
        self._low = np.where(
            free, np.fmin([space.low for space in self.spaces], self.rows), self.rows
        )
        self._high = np.where(
            free, np.fmax([space.high for space in self.spaces], self.rows), self.rows
        )

    def __len__(self) -> int:
        return len(self.rows)

    def stops_short(self, j: int, shift: float) -> np.ndarray:
        """For each row, whether its range ends before the shift does."""
        after = np.round(self.rows[:, j] + shift, 10)
        return (after < self._low[:, j]) | (after > self._high[:, j])

    def efforts(self, actions: np.ndarray, *, on_form: bool) -> np.ndarray:
        """For each action and row.

        Infinite where it breaks a constraint or misses the target, and blank where the model fails.
        """
        size = max(1, CELLS_AT_ONCE // self.rows.size)
        parts = [
            self._efforts(actions[i : i + size], on_form) for i in range(0, len(actions), size)
        ]
        return np.vstack([np.empty((0, len(self))), *parts])

    def _efforts(self, actions: np.ndarray, on_form: bool) -> np.ndarray:
        after = np.repeat(self.rows[:, None], len(actions), axis=1)
        for j in np.flatnonzero(~np.isnan(actions).all(axis=0)).tolist():
            its = np.flatnonzero(~np.isnan(actions[:, j]))
            values = actions[its, j]
            if not self.schema.categorical[j]:  # a shift stops at the end of the row's range
                values = np.round(self.rows[:, [j]] + values, 10)
                values = values.clip(self._low[:, [j]], self._high[:, [j]])
            after[:, its, j] = values
        efforts = effort_of(self.batch, after, self.rows[:, None])
        row, action = np.nonzero(efforts > 0)
        met = np.zeros(efforts.shape)
        met[row, action] = meets_target(
            self.batch, self._target, after[row, action], self.positions[row], on_form=on_form
        )
        possible = met != 0
        for its, rows, space in zip(possible, after, self.spaces, strict=True):
            its[its] = space.allows(rows[its])
        return np.where(possible, efforts * met, np.inf).T


def cheapest_of(efforts: np.ndarray) -> np.ndarray:
    """Each row's least effort under any of the actions; infinite if none helps it."""
    return np.fmin.reduce(efforts, axis=0, initial=np.inf)


def coverage(efforts: np.ndarray) -> tuple[float, float]:
    """The share of rows that some action helps, and their mean effort under the cheapest."""
    cheapest = cheapest_of(efforts)
    helped = np.isfinite(cheapest)
    return float(helped.mean()), float(cheapest[helped].mean()) if helped.any() else np.nan
