"""A frame as bare columns. With few rows, pandas' own steps would cost more than a search."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

# NumPy's own numbers and flags are NumPy arrays, and all else is a pandas array.
Columns = dict[Any, Any]

TEXT = pd.Series([""]).dtype
EXACT_IN_FLOAT = 2**53  # a float holds every whole number up to here


def is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def dense(dtype: Any) -> Any:
    return dtype.subtype if isinstance(dtype, pd.SparseDtype) else dtype


def is_arrow_decimal(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and pyarrow.types.is_decimal(dtype.pyarrow_dtype)


def too_long_for_floats(numbers: pd.Series) -> bool:
    filled = numbers.dropna()
    return len(filled) > 0 and max(int(filled.max()), -int(filled.min())) > EXACT_IN_FLOAT


def with_room_for_blanks(whole: pd.Series, exact: bool) -> pd.Series:
    """Whole numbers as floats, as in pandas, unless they are to stay `exact` or are too long."""
    if exact or too_long_for_floats(whole):
        return whole.convert_dtypes()
    return pd.Series(as_floats(whole), whole.index, name=whole.name)


def cells_of(column: pd.Series | pd.Index) -> Any:
    """A sparse column comes out dense, since files cannot hold it."""
    return column.to_numpy() if is_plain(dense(column.dtype)) else column.array


def columns_of(frame: pd.DataFrame) -> Columns:
    """They may share the frame's memory, so they must not be written to."""
    if _one_plain_type(frame.dtypes.tolist()):
        return dict(zip(frame.columns.tolist(), frame.to_numpy().T, strict=True))
    return {name: cells_of(column) for name, column in frame.items()}


def frame_of(columns: Columns, index: pd.Index | None = None) -> pd.DataFrame:
    """It may share the columns' memory."""
    if _one_plain_type([cells.dtype for cells in columns.values()]):
        names = _index_of(*columns).view()
        return pd.DataFrame(np.array(list(columns.values())).T, index, names, copy=False)
    # Left to itself, pandas would turn object columns into its string dtype.
    kept = {
        name: pd.Series(cells, index, dtype=object) if _holds_objects(cells) else cells
        for name, cells in columns.items()
    }
    return pd.DataFrame(kept, index, copy=False)


@lru_cache(maxsize=64, typed=True)
def _index_of(*names: Any) -> pd.Index:
    return pd.Index(list(names))  # which makes a MultiIndex of tuples


def rows_at(columns: Columns, positions: np.ndarray) -> Columns:
    return {name: cells.take(positions) for name, cells in columns.items()}


def stacked(parts: Sequence[Any]) -> Any:
    """Several stretches of one column, as one."""
    if any(part.dtype != parts[0].dtype for part in parts):
        return cells_of(pd.concat([frame_of({0: part})[0] for part in parts]))
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return parts[0]._concat_same_type(parts)  # a documented part of pandas' array interface


def stacked_rows(parts: Sequence[Columns]) -> Columns:
    return {name: stacked([part[name] for part in parts]) for name in parts[0]}


def texts(values: list[str]) -> Any:
    """A column in the dtype that this version of pandas gives text."""
    return pd.array(values, TEXT) if TEXT.name == "str" else np.array(values, object)


def as_floats(cells: Any) -> np.ndarray:
    if isinstance(cells, np.ndarray):
        return np.asarray(cells, float)
    if is_arrow_decimal(cells.dtype):  # Arrow's own cast can miss the nearest float
        digits = pyarrow.array(cells).cast(pyarrow.string())
        return digits.cast(pyarrow.float64()).to_numpy(zero_copy_only=False).copy()
    return np.asarray(cells.to_numpy(float, na_value=np.nan))


def _holds_objects(cells: Any) -> bool:
    return cells.dtype.kind == "O" and cells.dtype.name == "object"


def _one_plain_type(dtypes: list[Any]) -> bool:
    return bool(dtypes) and all(is_plain(its) and its == dtypes[0] for its in dtypes)
