"""The tables that make up a result, and how their rows belong together."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cfx.table.labels import find, holds_containers


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    queries: pd.DataFrame
    counterfactuals: pd.DataFrame
    scores: pd.DataFrame
    summary: pd.DataFrame
    targets: pd.DataFrame
    nearest_misses: pd.DataFrame
    miss_scores: pd.DataFrame
    trace: pd.DataFrame
    rounds: pd.DataFrame
    details: pd.DataFrame  # of each changed number; `changes` shows them
    about: dict[str, Any]

    @cached_property
    def owners(self) -> np.ndarray:
        """The position of each counterfactual's query; labels alone may repeat."""
        return np.repeat(np.arange(len(self.summary)), self.summary["found"])

    @cached_property
    def miss_owners(self) -> np.ndarray:
        return np.flatnonzero(self.summary["has_miss"])

    @cached_property
    def changes(self) -> pd.DataFrame:
        cells = changed_cells(self.queries, self.counterfactuals, self.owners)
        cells = self.with_details(cells).drop(columns="open")
        index = self.counterfactuals.index[cells.pop("row")].to_frame(index=False)
        return pd.concat([index, cells], axis=1)

    def with_details(self, cells: pd.DataFrame) -> pd.DataFrame:
        cells = cells.merge(
            self.details.astype({"row": int, "feature": object}), "left", ["row", "feature"]
        )
        return cells.assign(**{name: cells[name].eq(True) for name in ("open", "consequence")})

    def head(self, count: int) -> Self:
        """The first queries, with their answers."""
        return self.select(np.arange(len(self.summary)) < count)

    def select(self, chosen: np.ndarray) -> Self:
        """The queries that a mask chooses, with their answers."""
        rows, misses = chosen[self.owners], chosen[self.miss_owners]

        return replace(
            self,
            queries=self.queries[chosen],
            counterfactuals=self.counterfactuals[rows],
            scores=self.scores[rows],
            summary=self.summary[chosen],
            targets=self.targets[chosen],
            nearest_misses=self.nearest_misses[misses],
            miss_scores=self.miss_scores[misses],
            trace=_renumbered(self.trace, "position", chosen),
            rounds=_renumbered(self.rounds, "position", chosen),
            details=_renumbered(self.details, "row", rows),
        )

    def without_other_columns(self, keep: Iterable[Hashable] = ()) -> Self:
        """With only the model's columns of the queries, and those in `keep`."""
        columns = list(self.queries)
        named = [columns[find(name, columns, "column to keep:")] for name in keep]
        kept = [name for name in columns if name in self.counterfactuals or name in named]
        return replace(self, queries=self.queries[kept])


def _renumbered(table: pd.DataFrame, column: str, chosen: np.ndarray) -> pd.DataFrame:
    if table.empty:
        return table
    kept = table[chosen[table[column]]]
    return kept.assign(**{column: np.cumsum(chosen)[kept[column]] - 1})


def changed_cells(queries: pd.DataFrame, rows: pd.DataFrame, owners: np.ndarray) -> pd.DataFrame:
    """The row's position, the feature, and both values, for each cell that differs."""
    cells = []
    for name in rows:
        if holds_containers(rows[name]):
            continue  # such a column is always carried
        before, after = (pd.Series(a) for a in (queries[name].array.take(owners), rows[name].array))
        blanks = before.isna().to_numpy(), after.isna().to_numpy()
        both = ~(blanks[0] | blanks[1])
        differ = blanks[0] != blanks[1]
        differ[both] = before[both].to_numpy(object) != after[both].to_numpy(object)
        pairs = zip(before[differ].tolist(), after[differ].tolist(), strict=True)
        if before.dtype == np.float32:  # widening would show 0.3 as 0.30000001
            pairs = ((float(str(np.float32(a))), float(str(np.float32(b)))) for a, b in pairs)  # type: ignore[assignment]
        cells += [
            (row, name, *pair) for row, pair in zip(np.flatnonzero(differ), pairs, strict=True)
        ]
    cells.sort(key=lambda cell: cell[0])
    table = pd.DataFrame(cells, columns=["row", "feature", "before", "after"], dtype=object)
    return table.astype({"row": int})
