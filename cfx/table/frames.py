"""The edge between users' frames and the matrix: dtypes going in, exact cells coming out."""

import json
import uuid
from collections.abc import Callable, Hashable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

import narwhals
import numpy as np
import pandas as pd
import pyarrow
from narwhals.dependencies import is_into_dataframe
from pandas.api import types

from cfx.errors import CfxError, listing
from cfx.table.columns import (
    TEXT,
    Columns,
    as_floats,
    cells_of,
    columns_of,
    frame_of,
    is_arrow_decimal,
    is_plain,
    stacked,
    too_long_for_floats,
    with_room_for_blanks,
)
from cfx.table.distance import differs
from cfx.table.kinds import holds_decimals, looks_like_id
from cfx.table.labels import same_level
from cfx.table.schema import Schema

ONLY_HELD = ("string_view", "binary_view", "halffloat", "dictionary", "extension<arrow.uuid>")


def as_frame(rows: Any, what: str, columns: list[Hashable] | None = None) -> pd.DataFrame:
    """A pandas frame from any frame, records, one row or an array. Arrays take `columns`."""
    records = isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows)
    if isinstance(rows, pd.DataFrame):
        frame = _with_usable_dtypes(rows)
    elif isinstance(rows, pd.Series):
        frame = rows.to_frame().T.infer_objects()
    elif isinstance(rows, Mapping):
        by_column = all(map(types.is_list_like, rows.values()))
        frame = _from_cells(rows if by_column else [rows], columns)
    elif records or getattr(getattr(rows, "dtype", None), "names", None):
        frame = _from_cells(rows, columns)
    elif is_into_dataframe(rows):
        frame = _from_library(narwhals.from_native(rows, eager_only=True), columns)
    elif hasattr(rows, "detach"):  # a PyTorch tensor
        frame = as_frame(rows.detach().cpu().numpy(), what, columns)
    elif isinstance(rows, np.ndarray | list) and np.ndim(rows) in (1, 2):
        frame = _from_cells(rows if np.ndim(rows) == 2 else [rows], None).infer_objects()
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


def _from_library(table: narwhals.DataFrame[Any], columns: list[Hashable] | None) -> pd.DataFrame:
    # Arrow has neither 128-bit integers nor Python's objects.
    dtypes, native = table.schema, table.to_native()
    if wide := [name for name in dtypes if dtypes[name] in (narwhals.Int128, narwhals.UInt128)]:
        polars = narwhals.get_native_namespace(table)  # no other library has them
        table = narwhals.from_native(native.cast(dict.fromkeys(wide, polars.Decimal(scale=0))))
    frame = from_arrow(table.to_arrow())
    for name, column in frame.items():
        if dtypes.get(name) == narwhals.Object:
            frame[name] = pd.Series(table[name].to_list(), dtype=object)
        elif column.dtype.kind in "iu" and column.hasnans:
            frame[name] = _whole_with_blanks(column, columns)
    return frame


def _from_cells(rows: Any, columns: list[Hashable] | None) -> pd.DataFrame:
    """Left to itself, pandas would round whole numbers that stand beside a None."""
    frame = pd.DataFrame(rows)
    if len(frame) > 1 and (gaps := frame.select_dtypes(float).isna().any()).any():
        for name, cells in pd.DataFrame(rows, dtype=object)[gaps.index[gaps]].items():
            if types.infer_dtype(cells) == "integer":
                dtype = "UInt64" if cells.dropna().max() >= 2**63 else "Int64"
                whole = pd.Series(cells.tolist(), frame.index, dtype, name)
                frame[name] = _whole_with_blanks(whole, columns)
    return frame


def _whole_with_blanks(column: pd.Series, columns: list[Hashable] | None) -> pd.Series:
    further = columns is not None and column.name not in columns
    return with_room_for_blanks(column, further or looks_like_id(column))


def from_arrow(table: pyarrow.Table) -> pd.DataFrame:
    """Every cell exactly. A stored index comes as columns, and whole numbers may have blanks."""
    own = {i: cells for i, its in enumerate(table.columns) if (cells := _exact(its)) is not None}
    for i in own:
        table = table.set_column(i, table.column_names[i], pyarrow.nulls(len(table)))
    if about := table.schema.pandas_metadata:  # the dtypes of the frame that it was made from
        replaced = {table.column_names[i] for i in own}
        kept = [its for its in about["columns"] if its.get("field_name") not in replaced]
        about |= {"columns": kept, "index_columns": []}
        table = table.replace_schema_metadata({"pandas": json.dumps(about)})
    frame = table.to_pandas()
    for i, (column, dtype) in enumerate(zip(table.columns, frame.dtypes, strict=True)):
        if pyarrow.types.is_integer(column.type) and dtype.kind == "f":
            nullable = pd.array(np.empty(0, column.type.to_pandas_dtype())).dtype
            own[i] = nullable.__from_arrow__(column)
    for i, cells in own.items():
        frame.isetitem(i, cells)
    return frame


def _exact(column: pyarrow.ChunkedArray) -> Any:
    """The cells of a type that `to_pandas` would damage or refuse; None for other types."""
    kind = column.type
    if pyarrow.types.is_decimal(kind) or pyarrow.types.is_nested(kind):
        return pd.arrays.ArrowExtensionArray(column)
    if kind == pyarrow.uuid():
        raw = column.cast(kind.storage_type).to_pylist()
        return pd.Series([cell and str(uuid.UUID(bytes=cell)) for cell in raw], dtype=TEXT).array
    if pyarrow.types.is_dictionary(kind) and pyarrow.types.is_unsigned_integer(kind.index_type):
        signed = pyarrow.dictionary(pyarrow.int32(), kind.value_type, kind.ordered)
        return column.cast(signed).to_pandas().array  # Polars' categories, which pyarrow 18 refuses
    if pyarrow.types.is_float16(kind):
        return column.to_numpy().astype(np.float32)
    return None


def _with_usable_dtypes(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas can hold some of Arrow's types, but cannot compute with them."""
    for position, dtype in enumerate(frame.dtypes.tolist()):
        if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith(ONLY_HELD):
            column = pyarrow.table({"": pyarrow.array(frame.iloc[:, position].array)})
            frame = frame.copy(deep=False)
            frame.isetitem(position, from_arrow(column)[""].array)
    return frame


def library_of(example: Any, as_arrays: bool) -> str:
    """The kind of table that a model fitted on `example` takes, such as "numpy" or "polars"."""
    records = isinstance(example, list) and isinstance(example[0], Mapping)
    if (
        as_arrays
        or hasattr(example, "detach")
        or (isinstance(example, np.ndarray | list) and not records)
    ):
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
    uncast = (narwhals.Unknown, narwhals.Object)
    other = [name for name, now in table.schema.items() if dtypes[name] not in (now, *uncast)]
    casts = [narwhals.col(name).cast(dtypes[name]) for name in other]
    return (table.with_columns(casts) if casts else table).to_native()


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
        if dtype.kind == "f" and name in schema.carried and _is_long_code(frame[name]):
            return given[name]
        return cells_of(_cast(_retyped(frame[name], levels.get(name, [])), dtype))

    return {name: conformed(name, dtype).copy() for name, dtype in schema.dtypes.items()}


def _is_long_code(column: pd.Series) -> bool:
    return (column.dtype.kind in "iu" or holds_decimals(column)) and too_long_for_floats(column)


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
    if is_arrow_decimal(column.dtype) and dtype.kind == "f":
        return pd.Series(as_floats(column), column.index).astype(dtype)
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
        if is_arrow_decimal(dtype):  # by its digits, since no float is exactly 0.1
            digits = [None if pd.isna(cell) else Decimal(str(cell)) for cell in column.tolist()]
            return pd.Series(digits, column.index, dtype)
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


def _with_decimals(column: Any, positions: np.ndarray, values: np.ndarray) -> Any:
    """A column of decimals takes new values as decimals, with the places that its type has."""
    cells = column.tolist()
    typed = is_arrow_decimal(column.dtype)
    for position, value in zip(positions.tolist(), values.tolist(), strict=True):
        digits = repr(round(value, column.dtype.pyarrow_dtype.scale) if typed else value)
        cells[position] = Decimal(digits) if value == value else None
    return pd.array(cells, column.dtype)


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
        for j, feature in enumerate(self.schema.features[: self.schema.wait]):
            if feature.cells:
                source = np.where(changed[:, j], rows[:, j] + len(self.matrix), owners).astype(int)
                columns.update({name: self._pools[name].take(source) for name in feature.cells})
                continue
            column, moved = self.queries[feature.name].take(owners), changed[:, j].nonzero()[0]
            if feature.decimal and column.dtype.kind == "O":
                column = _with_decimals(column, moved, rows[moved, j])
            else:
                column[moved] = rows[moved, j]
            columns[feature.name] = column
        return {name: columns[name] for name in self.schema.dtypes}
