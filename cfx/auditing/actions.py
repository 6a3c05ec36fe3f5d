"""A few actions for everyone, with their figures on the user's own model."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from cfx.auditing.applying import Population, coverage
from cfx.auditing.choosing import Chooser
from cfx.auditing.conditions import Conditions
from cfx.engine.batch import Batch
from cfx.result.wording import Wording
from cfx.table.labels import spoken

CHOSEN_ON, CHECKED_ON = 300, 2_000  # declined rows
FEWEST_HELD_OUT = 30
EFFORT_POINTS = 20

# Positions of rows in; their batch, or their closest answers and each one's owner, out.
Pose = Callable[[np.ndarray], Batch]
Closest = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class GroupActions:
    """`declined` holds the positions of the declined rows, shuffled."""

    def __init__(
        self,
        declined: np.ndarray,
        count: int,
        pose: Pose,
        closest: Closest,
        words: Wording,
        seed: int,
    ) -> None:
        self._declined, self.count, self._words = declined, count, words
        self._pose, self._closest, self._seed = pose, closest, seed
        self._chooser = self._chooser_for(declined[:CHOSEN_ON])
        self.population = self._chooser.population
        self._best = self._chooser.best(count)

    def _chooser_for(self, rows: np.ndarray) -> Chooser:
        return Chooser(
            Population(self._pose(rows)), lambda some: self._closest(rows[some]), self._seed
        )

    @cached_property
    def efforts(self) -> np.ndarray:
        return self.population.efforts(self._best, on_form=False)

    def parts(self) -> pd.DataFrame:
        features, records = self.population.schema.features, []
        for number, j in zip(*np.nonzero(~np.isnan(self._best)), strict=True):
            feature, value = features[j], self._best[number, j]
            part = (np.nan, feature.levels[int(value)]) if feature.levels else (value, None)
            records.append((number + 1, feature.name, *part))
        table = pd.DataFrame(records, columns=["action", "feature", "shift", "level"], dtype=object)
        return table.astype({"action": int, "shift": float})

    def summary(self) -> pd.DataFrame:
        conditions = Conditions.of(self.population.schema, self.population.rows, self._words)
        records = []
        for number, (action, efforts) in enumerate(zip(self._best, self.efforts, strict=True), 1):
            helped = np.isfinite(efforts)
            suits, suited = conditions.describing(helped)
            records.append(
                (
                    number,
                    self._sentence(action),
                    *coverage(efforts[None]),
                    suits,
                    helped[suited].mean(),
                )
            )
        return pd.DataFrame(
            records, columns=["action", "text", "covered", "effort", "suits", "covered_if_suited"]
        )

    def curve(self) -> pd.DataFrame:
        """The best set of each size, which need not be a part of the next."""
        others, chooser = self._held_out
        records = []
        for size in range(1, self.count + 1):
            best = self._best if size == self.count else self._chooser.best(size)
            tried = best if chooser is self._chooser else chooser.best(size)
            held_out = (
                coverage(others.efforts(tried, on_form=False)) if others else (np.nan, np.nan)
            )
            own = coverage(self.population.efforts(best, on_form=False))
            records.append((size, *own, *held_out, "; or ".join(map(self._sentence, best))))
        return pd.DataFrame(
            records,
            columns=["actions", "covered", "effort", "held_out_covered", "held_out_effort", "text"],
        )

    def by_effort(self) -> pd.DataFrame:
        cheapest = self.efforts.min(axis=0, initial=np.inf)
        most = cheapest[np.isfinite(cheapest)].max(initial=0)
        limits = np.linspace(0, most, EFFORT_POINTS + 1)
        return pd.DataFrame(
            {"effort": limits, "covered": (cheapest <= limits[:, None]).mean(axis=1)}
        )

    @cached_property
    def _held_out(self) -> tuple[Population | None, Chooser]:
        """Where few rows are left over, the choice is made again without a third of them."""
        rest, third = self._declined[CHOSEN_ON:][:CHECKED_ON], len(self._declined) // 3
        if len(rest) >= FEWEST_HELD_OUT:
            return Population(self._pose(rest)), self._chooser
        if not third:
            return None, self._chooser
        return Population(self._pose(self._declined[:third])), self._chooser_for(
            self._declined[third:]
        )

    def method(self) -> str:
        others, chooser = self._held_out
        chosen = (
            f"Actions were chosen on {len(self.population):,} of the {len(self._declined):,} "
            "declined rows"
        )
        if others is None:
            return f"{chosen}, too few to hold any out."
        if chooser is self._chooser:
            return f"{chosen}. The held-out figures are from {len(others):,} others."
        return (
            f"{chosen}. For the held-out figures they were chosen again without {len(others):,} "
            "of those, and tried on them."
        )

    def _sentence(self, action: np.ndarray) -> str:
        parts = []
        for j in np.flatnonzero(~np.isnan(action)):
            feature, value = self.population.schema.features[j], action[j]
            name = self._words.feature(feature.name)
            if feature.levels:
                level = self._words.value(feature.name, spoken(feature.levels[int(value)]))
                parts.append(f"set {name} to {level}")
            else:
                size = self._words.value(feature.name, spoken(abs(value)))
                parts.append(f"{'raise' if value > 0 else 'lower'} {name} by {size}")
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
