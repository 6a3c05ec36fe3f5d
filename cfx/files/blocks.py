"""Whether a file's blocks, each read on its own, give what the whole file gives."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from typing import Any

import pandas as pd

from cfx.files.terms import Habit
from cfx.table.columns import with_room_for_blanks


class Survey:
    """What the blocks so far have shown of each column."""

    def __init__(self) -> None:
        self._habits: set[Habit] = set()
        self._dtypes = defaultdict[Hashable, list[Any]](list)
        self._with_blanks = defaultdict[Hashable, list[Any]](list)  # of the blocks with values

    def add(self, rows: pd.DataFrame, habits: set[Habit], as_typed: Collection[Hashable]) -> None:
        self._habits |= habits
        for name, column in rows.items():
            self._dtypes[name].append(column.dtype)
            if column.notna().any():
                self._with_blanks[name].append(_dtype_with_blanks(column, name in as_typed))
                is_text = pd.api.types.infer_dtype(column) == "string"
                self._habits.add((name, "text", is_text))

    def dtypes(self) -> dict[Hashable, Any] | None:
        """Those of the whole file; None if the blocks disagree, so that only it can tell."""
        if len(self._habits) > len({habit[:2] for habit in self._habits}):
            return None
        dtypes = {name: self._dtype(name) for name in self._dtypes}
        return None if any(dtype is None for dtype in dtypes.values()) else dtypes

    def _dtype(self, name: Hashable) -> Any:
        seen = self._dtypes[name]
        if all(isinstance(dtype, pd.CategoricalDtype) for dtype in seen):
            levels = seen[0].categories.append([dtype.categories for dtype in seen[1:]])
            return pd.CategoricalDtype(levels.unique(), seen[0].ordered)
        for dtypes in (seen, self._with_blanks[name]):
            if len(set(dtypes)) == 1:
                return dtypes[0]
        return None


def _dtype_with_blanks(column: pd.Series, as_typed: bool) -> Any:
    if column.dtype.kind in "iu":
        return with_room_for_blanks(column, as_typed).dtype
    return pd.api.types.pandas_dtype(object) if column.dtype == bool else column.dtype


def with_dtypes(rows: pd.DataFrame, dtypes: dict[Hashable, Any]) -> pd.DataFrame:
    for name, dtype in dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):  # astype would keep another order of levels
            rows[name] = rows[name].cat.set_categories(dtype.categories)
        elif rows[name].dtype != dtype:
            rows[name] = rows[name].astype(object).astype(dtype)
    return rows
