"""Which rows that meet the target Frontier may give as answers."""

import numpy as np

from cfx.problem.problem import Problem

ALL_OUTLIERS = "every row that met the target was an outlier, too unlike the real ones"
ALL_RECORDS = "every row that met the target would show a training row"
STEPS_ASIDE = 2


class Screen:
    """Stops outliers if `plausible`, and training rows at least `least_shown` changes away."""

    def __init__(self, problem: Problem, plausible: bool, least_shown: float | None) -> None:
        self._problem, self._plausible = problem, plausible
        guarded = least_shown is not None and problem.training.records_stand_out()
        self._least_shown = least_shown if guarded else None
        self.passes_all = not plausible and not guarded
        self.obstacle, self.stopped_records = "", False
        self.is_futile = False  # once it is proved that no row meets the target
        self._records: list[np.ndarray] = []  # stopped since `beside_records` was last asked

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
                self._records += list(rows[shown & passed])
                self.stopped_records |= bool(self._records)
            passed = passed & ~shown
        return passed

    def beside_records(self) -> list[np.ndarray]:
        """A record may be the only foothold, so try it with each change undone or moved a bit."""
        space, parts = self._problem.space, []
        for record in self._records:
            for j in np.flatnonzero(space.changed(record)).tolist():
                values = space.values_of(j)
                at = int(np.searchsorted(values, record[j]))
                near = [space.x[j], *values[max(at - STEPS_ASIDE, 0) : at + STEPS_ASIDE + 1]]
                parts.append(record[None].repeat(len(near), axis=0))
                parts[-1][:, j] = near
        self._records = []
        return parts
