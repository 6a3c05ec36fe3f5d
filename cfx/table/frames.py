"""The edge between users' frames and the matrix: dtypes going in, exact cells coming out."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import narwhals
import numpy as np
import pandas as pd
import pyarrow
from narwhals.dependencies import is_into_dataframe
from pandas.api import types

from cfx.errors import CfxError, listing
from cfx.table.columns import Columns, cells_of, columns_of, frame_of, is_plain, stacked
from cfx.table.distance import differs
from cfx.table.labels import same_level
from cfx.table.schema import Schema


def as_frame(rows: Any, what: str, columns: list[Hashable] | None = None) -> pd.DataFrame:
    """A pandas frame from any frame, records, one row or an array. Arrays take `columns`."""
    records = isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows)
    if isinstance(rows, pd.DataFrame):
        frame = rows
    elif isinstance(rows, pd.Series):
        frame = rows.to_frame().T.infer_objects()
    elif isinstance(rows, Mapping):
        by_column = all(map(types.is_list_like, rows.values()))
        frame = pd.DataFrame(rows if by_column else [rows])
    elif records or getattr(getattr(rows, "dtype", None), "names", None):
        frame = pd.DataFrame(rows)
    elif is_into_dataframe(rows):
        frame = narwhals.from_native(rows, eager_only=True).to_pandas()
    elif isinstance(rows, np.ndarray | list) and np.ndim(rows) in (1, 2):
        frame = pd.DataFrame(rows if np.ndim(rows) == 2 else [rows]).infer_objects()
        if columns is not None:
            if frame.shape[1] != len(columns):
                raise CfxError(f"{what} has {frame.shape[1]} columns; expected {len(columns)}.")
            frame.columns = columns
    else:
        raise CfxError(
            f"{what} must be a pandas or Polars DataFrame, a list of records or an array, "
            f"got {type(rows).__name__}."
        )
    if frame.columns.has_duplicates:
        raise CfxError(f"{what} repeats {listing(frame.columns[frame.columns.duplicated()])}.")
    return frame


def library_of(example: Any, as_arrays: bool) -> str:
    """The kind of table that a model fitted on `example` takes, such as "numpy" or "polars"."""
    records = isinstance(example, list) and isinstance(example[0], Mapping)
    if as_arrays or (isinstance(example, np.ndarray | list) and not records):
        return "numpy"
    if isinstance(example, pd.DataFrame) or not is_into_dataframe(example):
        return "pandas"
    return narwhals.from_native(example, eager_only=True).implementation.name.lower()


def enums_of(example: Any) -> list[str]:
    """Columns whose levels are part of their type, as pandas' alone would not show."""
    if library_of(example, False) in ("numpy", "pandas"):
        return []
    dtypes = narwhals.from_native(example, eager_only=True).schema
    return [name for name, dtype in dtypes.items() if dtype == narwhals.Enum]


def handover_for(example: Any, as_arrays: bool) -> Callable[[pd.DataFrame], Any] | None:
    """Turns pandas frames into the kind of table that `example` is; None if it is one."""
    library = library_of(example, as_arrays)
    if library in ("numpy", "pandas"):
        return partial(pd.DataFrame.to_numpy, copy=True) if library == "numpy" else None
    return partial(
        _in_library, library, dict(narwhals.from_native(example, eager_only=True).schema)
    )


def _in_library(library: Any, dtypes: dict[str, Any], frame: pd.DataFrame) -> Any:
    arrow = pyarrow.Table.from_pandas(frame, preserve_index=False)
    table = narwhals.from_arrow(arrow, backend=library)
    return table.select(narwhals.col(name).cast(dtypes[name]) for name in frame).to_native()


def conform(frame: pd.DataFrame, schema: Schema, what: str) -> pd.DataFrame:
    """The model's columns in its order, with its dtypes wherever that loses nothing."""
    return frame_of(conformed_columns(frame, schema, what), frame.index)


def conformed_columns(frame: pd.DataFrame, schema: Schema, what: str) -> Columns:
    """Copies, which nothing that the user does to `frame` can change."""
    given = columns_of(frame)
    if missing := [name for name in schema.dtypes if name not in given]:
        raise CfxError(f"Columns missing from {what}: {listing(missing)}. Found: {listing(frame)}.")
    levels = {f.name: f.levels for f in schema.features if len(f.cells) == 1}
    levels |= {
        f.name: [0, 1] for f in schema.features if f.kind == "whole" and (f.low, f.high) == (0, 1)
    }

    def conformed(name: Hashable, dtype: Any) -> Any:
        if is_plain(dtype) and given[name].dtype == dtype:
            return given[name]
        return cells_of(_cast(_retyped(frame[name], levels.get(name, [])), dtype))

    return {name: conformed(name, dtype).copy() for name, dtype in schema.dtypes.items()}


def _retyped(column: pd.Series, levels: list[Any]) -> pd.Series:
    """Known levels that came as another type, such as "True" for True or 1.0 for "1"."""
    meant = {}
    for value in set(column.tolist()).difference(levels) if levels else ():
        if not pd.isna(value) and (level := same_level(value, levels)) is not value:
            meant[value] = level
    return column.astype(object).map(lambda value: meant.get(value, value)) if meant else column


def _cast(column: pd.Series, dtype: Any) -> pd.Series:
    if isinstance(dtype, pd.CategoricalDtype):
        unseen = [value for value in column.dropna().unique() if value not in dtype.categories]
        levels = dtype.categories.append(pd.Index(unseen)) if unseen else dtype.categories
        return column.astype(object).astype(pd.CategoricalDtype(levels, dtype.ordered))
    if column.dtype == dtype:
        return column
    if types.is_string_dtype(dtype):
        return column.astype(dtype).mask(column.isna())
    if dtype.kind == "M" and types.is_string_dtype(column):
        dates = pd.to_datetime(column, format="ISO8601", errors="coerce")
        column = _all_parsed(dates, column, "dates such as 2024-12-31")
    number = types.is_numeric_dtype(dtype) and not types.is_bool_dtype(dtype)
    if number and not types.is_numeric_dtype(column):
        column = _all_parsed(
            pd.to_numeric(column.astype(object), errors="coerce"), column, "numbers"
        )
    if dtype.kind == "f":  # a model of single precision sees no more than that
        return column.astype(float).astype(dtype)
    try:
        cast = column.astype(dtype)
        if cast.dropna().tolist() == column.dropna().tolist():
            return cast
    except (TypeError, ValueError):
        pass  # a blank or a fraction does not fit the training dtype
    if number:
        return column.astype("Int64" if types.is_integer_dtype(column) else float)
    return column.astype(object)


def _all_parsed(parsed: pd.Series, column: pd.Series, what: str) -> pd.Series:
    bad = column[parsed.isna().to_numpy() & column.notna().to_numpy()]
    if len(bad):
        raise CfxError(
            f"Column {column.name!r} holds {what}, but row {bad.index[0]} has {bad.iloc[0]!r}."
        )
    return parsed


def _followed_by(own: Any, cells: pd.Series) -> Any:
    dtype = own.dtype.numpy_dtype if isinstance(own, pd.arrays.NumpyExtensionArray) else own.dtype
    return stacked([own, cells_of(cells if cells.dtype == dtype else cells.astype(dtype))])


class Decoder:
    """Turns candidates into the model's frames. Unchanged cells are copied from the query."""

    def __init__(self, schema: Schema, queries: Columns, labels: pd.Index | None = None) -> None:
        """With `labels`, each decoded row has its query's as its index."""
        self.schema, self.queries, self._labels = schema, queries, labels
        self.matrix = schema.encode(queries)
        # The queries' own cells followed by the levels, so that one `take` decodes a column.
        self._pools = {
            name: _followed_by(queries[name], cells)
            for feature in schema.features
            for name, cells in feature.cells.items()
        }

    def decode(self, rows: np.ndarray, owners: np.ndarray) -> pd.DataFrame:
        return self.frame(self.columns(rows, owners), owners)

    def frame(self, columns: Columns, owners: np.ndarray) -> pd.DataFrame:
        return frame_of(columns, None if self._labels is None else self._labels.take(owners))

    def columns(self, rows: np.ndarray, owners: np.ndarray) -> Columns:
        changed = np.asfortranarray(differs(rows, self.matrix[owners]))
        columns = {name: self.queries[name].take(owners) for name in self.schema.carried}
        for j, feature in enumerate(self.schema.features):
            if feature.cells:
                source = np.where(changed[:, j], rows[:, j] + len(self.matrix), owners).astype(int)
                columns.update({name: self._pools[name].take(source) for name in feature.cells})
                continue
            column, moved = self.queries[feature.name].take(owners), changed[:, j].nonzero()[0]
            column[moved] = rows[moved, j]
            columns[feature.name] = column
        return {name: columns[name] for name in self.schema.dtypes}
