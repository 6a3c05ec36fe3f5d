"""Which rows that meet the target Frontier may give as answers."""

import numpy as np

from cfx.problem.problem import Problem

ALL_OUTLIERS = "every row that met the target was an outlier (plausible=false allows those)"
ALL_RECORDS = "every row that met the target would show a training row (robustness=0 allows those)"


class Screen:
    """Stops outliers if `plausible`, and training rows at least `least_shown` changes away."""

    def __init__(self, problem: Problem, plausible: bool, least_shown: float | None) -> None:
        self._problem, self._plausible = problem, plausible
        guarded = least_shown is not None and problem.training.records_stand_out()
        self._least_shown = least_shown if guarded else None
        self.passes_all = not plausible and not guarded
        self.obstacle = ""

    def passes(self, rows: np.ndarray) -> np.ndarray:
        problem, space = self._problem, self._problem.space
        passed = problem.plausible(rows) if self._plausible else np.ones(len(rows), bool)
        if not passed.all():
            self.obstacle = ALL_OUTLIERS
        if self._least_shown is not None:
            shown = problem.training.are_records(space.completed(rows))
            if shown.any():
                shown &= space.changed(rows).sum(axis=1) >= self._least_shown
                self.obstacle = self.obstacle or (ALL_RECORDS if shown.any() else "")
            passed = passed & ~shown
        return passed
