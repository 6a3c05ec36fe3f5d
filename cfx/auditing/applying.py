"""Actions, and what they do for a set of rows.

An action is a vector over the features: a number's shift, a category's level, or NaN.
"""

import numpy as np

from cfx.blackbox.box import Outputs
from cfx.engine.batch import Batch
from cfx.problem.target import ClassGoal
from cfx.table.distance import differs, gower_terms

CELLS_AT_ONCE = 4_000_000


def effort_of(batch: Batch, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """1 for each level changed and for each whole range moved, times the feature's cost."""
    return gower_terms(batch.training.schema, rows, starts) @ batch.limits.costs


def meets_target(
    batch: Batch, rows: np.ndarray, owners: np.ndarray, *, on_form: bool
) -> np.ndarray:
    """For rows sorted by owner."""
    if not len(rows):
        return np.zeros(0, bool)
    if on_form:
        outputs = batch.ask(rows, owners, on_form=True)
    else:  # the model's own decision, never one read from its scores
        frame = batch.decoder.decode(batch.completed(rows, owners), owners)
        by_chance = any(isinstance(g, ClassGoal) and g.probability for g in batch.goals.values())
        outputs = Outputs(batch.box.predict(frame), batch.box.score(frame) if by_chance else None)
    if not batch.box.regression:
        return batch.goals[owners[0]].judge(outputs).met
    parts = zip(*np.unique(owners, return_index=True, return_counts=True), strict=True)
    return np.concatenate([batch.goals[i].judge(outputs[at : at + n]).met for i, at, n in parts])


class Population:
    """Declined rows, each with its own constraints."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.schema = batch, batch.training.schema
        self.positions = np.array(list(batch.problems), int)
        self.rows = batch.decoder.matrix[self.positions]
        self.spaces = [problem.space for problem in batch.problems.values()]
        self._low = np.fmin([space.low for space in self.spaces], self.rows)
        self._high = np.fmax([space.high for space in self.spaces], self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def efforts(self, actions: np.ndarray, *, on_form: bool) -> np.ndarray:
        """For each action and row; infinite where it breaks a constraint or misses the target."""
        size = max(1, CELLS_AT_ONCE // self.rows.size)
        parts = [
            self._efforts(actions[i : i + size], on_form) for i in range(0, len(actions), size)
        ]
        return np.vstack([np.empty((0, len(self))), *parts])

    def _efforts(self, actions: np.ndarray, on_form: bool) -> np.ndarray:
        after = np.repeat(self.rows[:, None], len(actions), axis=1)
        efforts = np.zeros(after.shape[:2])
        for j in np.flatnonzero(~np.isnan(actions).all(axis=0)).tolist():
            its = np.flatnonzero(~np.isnan(actions[:, j]))
            feature, start, values = self.schema.features[j], self.rows[:, [j]], actions[its, j]
            if feature.cells:
                term = differs(values, start)
            else:  # a shift stops at the end of the row's range
                values = np.round(start + values, 10).clip(self._low[:, [j]], self._high[:, [j]])
                term = np.nan_to_num(np.abs(values - start) / self.schema.span[j])
            after[:, its, j] = values
            efforts[:, its] += term * self.batch.limits.costs[j]
        row, action = np.nonzero(efforts > 0)
        met = meets_target(self.batch, after[row, action], self.positions[row], on_form=on_form)
        helped = np.zeros(efforts.shape, bool)
        helped[row[met], action[met]] = True
        for its, rows, space in zip(helped, after, self.spaces, strict=True):
            its[its] = space.allows(rows[its])
        return np.where(helped, efforts, np.inf).T


def coverage(efforts: np.ndarray) -> tuple[float, float]:
    """The share of rows that some action helps, and their mean effort under the cheapest."""
    cheapest = efforts.min(axis=0, initial=np.inf)
    helped = np.isfinite(cheapest)
    return float(helped.mean()), float(cheapest[helped].mean()) if helped.any() else np.nan
