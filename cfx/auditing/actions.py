"""A few actions for everyone, with their figures on the user's own model."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from cfx.auditing.applying import Population, cheapest_of, coverage
from cfx.auditing.choosing import Chooser
from cfx.auditing.conditions import Conditions
from cfx.auditing.subject import Subject
from cfx.engine.budget import Budget
from cfx.engine.refusals import MostRowsFailed
from cfx.explainer import with_generator
from cfx.generators import Frontier
from cfx.report.figures import counted
from cfx.table.distance import row_keys
from cfx.table.labels import joined

CHOSEN_ON, MEASURED_ON, POSED_AT_ONCE = 300, 10_000, 2_000  # declined rows
FEWEST_HELD_OUT = 30
EFFORT_POINTS = 20
SEED_BUDGET = Budget(rows=3_000)


class GroupActions:
    """Chosen on a few of the declined rows, and measured on all, up to MEASURED_ON."""

    def __init__(self, subject: Subject, count: int) -> None:
        self._subject, self._count, self._schema = subject, count, subject.schema
        order = np.random.default_rng(subject.seed).permutation(len(subject.rows))
        self._declined = order[subject.declined[order]]
        self._measured = self._declined[:MEASURED_ON]
        self._chooser = self._chooser_for(self._declined[:CHOSEN_ON])
        self._sets = self._chooser.best_of_each_size(count)
        self._best = self._sets[-1]

    @property
    def rows_measured(self) -> int:
        return len(self._measured)

    def _population(self, rows: np.ndarray) -> Population:
        return Population(self._subject.pose(rows), self._subject.target)

    def _chooser_for(self, rows: np.ndarray) -> Chooser:
        return Chooser(
            self._population(rows), lambda some: self._closest(rows[some]), self._subject.seed
        )

    def _closest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some rows' closest answers, and each one's owner."""
        subject, quick = self._subject, Frontier(robustness=0, plausible=False, ask_exact=False)
        try:
            result = with_generator(subject.explainer, quick).explain(
                subject.rows.iloc[rows],
                subject.target,
                k=2,
                constraints=replace(subject.constraints, sensible=subject.is_sensible),
                ranges=False,
                budget=SEED_BUDGET,
            )
        except MostRowsFailed:  # the hardest few rows may be just those that the model fails on
            return np.empty((0, len(self._schema))), np.empty(0, int)
        return result.actions(subject.schema), result.owners

    @cached_property
    def _efforts(self) -> list[np.ndarray]:
        return self._measure(self._sets, self._measured)

    def _measure(self, sets: list[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
        """For each set, the efforts of its actions for each row, by the model's own decision."""
        actions = np.vstack(sets)
        _, firsts, places = np.unique(row_keys(actions), return_index=True, return_inverse=True)
        efforts = np.full((len(firsts), len(rows)), np.nan)
        for start in range(0, len(rows), POSED_AT_ONCE):
            some = self._population(rows[start : start + POSED_AT_ONCE])
            efforts[:, start + some.positions] = some.efforts(actions[firsts], on_form=False)
        return np.split(efforts[places], np.cumsum([len(its) for its in sets])[:-1])

    def parts(self) -> pd.DataFrame:
        features, records = self._schema.features, []
        for number, j in zip(*np.nonzero(~np.isnan(self._best)), strict=True):
            feature, value = features[j], self._best[number, j]
            part = (np.nan, feature.levels[int(value)]) if feature.levels else (value, None)
            records.append((number + 1, feature.name, *part))
        table = pd.DataFrame(records, columns=["action", "feature", "shift", "level"], dtype=object)
        return table.astype({"action": int, "shift": float})

    def summary(self) -> pd.DataFrame:
        rows = self._schema.encode(self._subject.inputs.iloc[self._measured])
        conditions = Conditions.of(self._schema, rows, self._subject.words)
        records = []
        for number, (action, efforts) in enumerate(
            zip(self._best, self._efforts[-1], strict=True), 1
        ):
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
        records = [
            (size, *coverage(efforts), *held_out, "; or ".join(map(self._sentence, best)))
            for size, (best, efforts, held_out) in enumerate(
                zip(self._sets, self._efforts, self._held_out_coverage(), strict=True), 1
            )
        ]
        return pd.DataFrame(
            records,
            columns=["actions", "covered", "effort", "held_out_covered", "held_out_effort", "text"],
        )

    def by_effort(self) -> pd.DataFrame:
        cheapest = cheapest_of(self._efforts[-1])
        most = cheapest[np.isfinite(cheapest)].max(initial=0)
        limits = np.linspace(0, most, EFFORT_POINTS + 1)
        return pd.DataFrame(
            {"effort": limits, "covered": (cheapest <= limits[:, None]).mean(axis=1)}
        )

    @property
    def _left_over(self) -> int:
        return len(self._measured[CHOSEN_ON:])

    def _held_out_coverage(self) -> list[tuple[float, float]]:
        """Where few rows are left over, the choice is made again without a third of them."""
        if self._left_over >= FEWEST_HELD_OUT:
            return [coverage(efforts[:, CHOSEN_ON:]) for efforts in self._efforts]
        if not (third := len(self._declined) // 3):
            return [(np.nan, np.nan)] * self._count
        sets = self._chooser_for(self._declined[third:]).best_of_each_size(self._count)
        return [coverage(efforts) for efforts in self._measure(sets, self._declined[:third])]

    def base(self) -> str:
        """The rows that the figures describe."""
        if len(self._measured) == len(self._declined):
            return "the declined"
        return f"a random {len(self._measured):,} of the declined"

    def notes(self) -> list[str]:
        declined, third = len(self._declined), len(self._declined) // 3
        measured = "all" if self.rows_measured == declined else f"a random {self.rows_measured:,}"
        if self._left_over >= FEWEST_HELD_OUT:
            held_out = f"The held-out figures are from the other {self._left_over:,}."
        elif third:
            held_out = (
                f"For the held-out figures they were chosen again without {third:,} of those, "
                "and tried on them."
            )
        else:
            held_out = "There are too few to hold any out."
        notes = [
            f"Actions were chosen on {min(declined, CHOSEN_ON):,} of "
            f"{counted(declined, 'declined row')}, and measured on {measured}. {held_out}"
        ]
        if failed := np.isnan(self._efforts[-1]).any(axis=0).sum():
            notes.append(
                f"The model failed on {counted(failed, 'row')} after an action, which then does "
                "not count as helping."
            )
        return notes

    def _sentence(self, action: np.ndarray) -> str:
        parts = list[str]()
        for j in np.flatnonzero(~np.isnan(action)).tolist():
            feature, value = self._schema.features[j], action[j]
            name = self._subject.words.feature(feature.name)
            if feature.is_wait:
                parts.insert(0, f"wait {self._subject.words.wait(min(value, feature.high))}")
            elif feature.levels:
                level = self._subject.words.level(feature, feature.levels[int(value)])
                parts.append(f"set {name} to “{level}”")
            else:
                size = self._subject.words.size(feature.name, abs(value))
                shift = f"{'raise' if value > 0 else 'lower'} {name}"
                stopped = self._chooser.population.stops_short(j, value)
                if stopped.all():
                    parts.append(f"{shift} as far as allowed")
                else:
                    parts.append(
                        f"{shift} by {size}{' (or as far as allowed)' * bool(stopped.any())}"
                    )
        return joined(parts)
