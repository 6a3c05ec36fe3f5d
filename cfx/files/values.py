"""Cells as the plain values that JSON and spreadsheets can hold."""

import json
import math
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from cfx.table.labels import plain


def as_text(value: Any) -> str:
    if isinstance(value, list | dict | np.ndarray):  # NumPy would print a long one cut short
        return json.dumps(json_value(value), ensure_ascii=False)
    if isinstance(value, bytes):
        return value.hex()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def cells_in(column: pd.Series) -> list[Any]:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.tolist()
    levels = [*column.cat.categories, None]  # beside a blank, pandas would write 1 as 1.0
    return [levels[code] for code in column.cat.codes]


def json_value(value: Any) -> Any:
    if type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): json_value(item) for key, item in value.items()}
    value = plain(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    simple = isinstance(value, int | str) or (isinstance(value, float) and np.isfinite(value))
    return value if simple else as_text(value)
