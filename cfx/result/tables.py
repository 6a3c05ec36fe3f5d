"""The tables that make up a result, and how their rows belong together."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cfx.table.labels import find, holds_containers

COPIES = "answers equal a training row in every feature, and so show someone else's record."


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
        details = self.details
        places = {
            key: i for i, key in enumerate(zip(details["row"], details["feature"], strict=True))
        }
        found = [places.get(key, -1) for key in zip(cells["row"], cells["feature"], strict=True)]
        # A changed level has no details, and takes the last entry.
        more = {"low": np.nan, "high": np.nan, "open": False, "consequence": False}
        columns = {
            name: np.append(details[name].to_numpy(type(its)), its)[found]
            for name, its in more.items()
        }
        return pd.concat([cells, pd.DataFrame(columns)], axis=1)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The results of a batch's parts, in order, as one."""

        def stacked(name: str, column: str = "", counted: str = "") -> pd.DataFrame:
            tables = [getattr(part, name) for part in parts]
            offsets = np.cumsum([0, *(len(getattr(part, counted or name)) for part in parts)])
            filled = [
                table.assign(**{column: table[column] + offset}) if column else table
                for table, offset in zip(tables, offsets, strict=False)
                if len(table)
            ]
            return pd.concat(filled or tables[:1], ignore_index=bool(column))

        numbered = {
            "trace": ("position", "summary"),
            "rounds": ("position", "summary"),
            "details": ("row", "scores"),
        }
        names = [field.name for field in fields(cls) if field.name != "about"]
        tables = {name: stacked(name, *numbered.get(name, ())) for name in names}
        notes = [
            note for part in parts for note in part.about["notes"] if not note.endswith(COPIES)
        ]
        about = parts[0].about | {
            "notes": list(dict.fromkeys(notes)) + copy_notes(tables["scores"]["copied"].to_numpy()),
            "model_seconds": sum(part.about["model_seconds"] for part in parts),
        }
        return cls(**tables, about=about)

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


def copy_notes(copied: np.ndarray) -> list[str]:
    return [f"{copied.sum()} of the {len(copied)} {COPIES}"] if copied.any() else []


def _renumbered(table: pd.DataFrame, column: str, chosen: np.ndarray) -> pd.DataFrame:
    if table.empty:
        return table
    kept = table[chosen[table[column]]]
    return kept.assign(**{column: np.cumsum(chosen)[kept[column]] - 1})


def changed_cells(queries: pd.DataFrame, rows: pd.DataFrame, owners: np.ndarray) -> pd.DataFrame:
    """The row's position, the feature, and both values, for each cell that differs."""
    cells = []
    for name, column in rows.items():
        if holds_containers(column):
            continue  # such a column is always carried
        own = queries[name].array
        before, after = own.take(owners).to_numpy(object), column.array.to_numpy(object)
        blanks = pd.isna(before), pd.isna(after)
        both, differ = ~(blanks[0] | blanks[1]), blanks[0] != blanks[1]
        differ[both] = before[both] != after[both]
        pairs = list(zip(before[differ], after[differ], strict=True))
        if own.dtype.name == "float32":  # widening would show 0.3 as 0.30000001
            pairs = [(float(str(np.float32(a))), float(str(np.float32(b)))) for a, b in pairs]
        cells += [
            (row, name, *pair) for row, pair in zip(np.flatnonzero(differ), pairs, strict=True)
        ]
    cells.sort(key=lambda cell: cell[0])
    table = pd.DataFrame(cells, columns=["row", "feature", "before", "after"], dtype=object)
    return table.astype({"row": int})
