"""Giving the model its training dtypes, although other rows of a batch could not keep them.

One blank turns a whole column of integers into floats, and one new level changes a column's
categories. The model may refuse that or read it differently, and no other row should suffer for it.
"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cfx.table.columns import is_plain


def in_training_dtypes(
    frame: pd.DataFrame, dtypes: Mapping[Hashable, Any]
) -> list[tuple[np.ndarray, pd.DataFrame]]:
    """The rows that fit those dtypes and the rows that do not, each with their positions."""
    fits = {
        name: _fits(frame[name], dtypes[name])
        for name, dtype in frame.dtypes.items()
        if dtype != dtypes[name]
    }
    usual = np.all([np.ones(len(frame), bool), *fits.values()], axis=0)
    groups = []
    for positions in filter(len, (np.flatnonzero(usual), np.flatnonzero(~usual))):
        rows = frame.iloc[positions].copy()
        for name in (name for name, fit in fits.items() if fit[positions].all()):
            rows[name] = rows[name].astype(object).astype(dtypes[name]).array
        groups.append((positions, rows))
    return groups


def _fits(column: pd.Series, dtype: Any) -> np.ndarray:
    if isinstance(dtype, pd.CategoricalDtype):
        return np.asarray(column.isna() | column.isin(dtype.categories))
    if pd.api.types.is_bool_dtype(dtype):
        return np.asarray(column.isin([True, False]) | (column.isna() & (not is_plain(dtype))))
    if dtype.kind not in "iu" or column.dtype.kind not in "fiu":
        return np.full(len(column), isinstance(column.dtype, pd.SparseDtype))
    values = column.to_numpy(float, na_value=np.nan)
    bounds = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
    whole = (values == np.floor(values)) & (bounds.min <= values) & (values < bounds.max + 1.0)
    return whole | (np.isnan(values) & (not is_plain(dtype)))
