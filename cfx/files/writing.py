"""Tables as files that are safe to open in a spreadsheet."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import parquet

from cfx.errors import CfxError, listing
from cfx.files.values import as_text, cells_in, json_value
from cfx.files.whole import whole_file
from cfx.files.workbook import write_workbook
from cfx.table.labels import holds_containers

DATE_UNITS = ("D", "s", "ms", "us", "ns")
# Text that a spreadsheet would compute. A signed number or a lone sign is harmless.
FORMULA = r"(?![+-][\d.,]*$)\s*[=+\-@]"


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise CfxError(f"Cannot write {path.name}: its name must end in {listing(_WRITERS)}.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_format(path)
    with whole_file(path) as draft:
        _WRITERS[path.suffix.lower()](table, draft)


def finest_date_units(table: pd.DataFrame) -> dict[Any, int]:
    """For each column of dates, the place in DATE_UNITS that writes all of it exactly."""
    dates = {name: its.dropna().to_numpy() for name, its in table.select_dtypes("datetime").items()}
    return {
        name: [(its.astype(f"M8[{unit}]") == its).all() for unit in DATE_UNITS].index(True)
        for name, its in dates.items()
    }


def with_dates_as_text(table: pd.DataFrame, units: dict[Any, int]) -> pd.DataFrame:
    """For a part of a text file, whose dates must be written like those of the other parts."""
    table = table.copy()
    for name, own in finest_date_units(table).items():
        unit: Any = DATE_UNITS[max(own, units.get(name, 0))]
        texts = np.char.replace(np.datetime_as_string(table[name].to_numpy(), unit), "T", " ")
        table[name] = np.where(table[name].isna(), "", texts)
    return table


def _inert(value: Any) -> Any:
    if isinstance(value, list | dict | np.ndarray | Decimal | bytes):
        return as_text(value)
    return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value


def _write_delimited(table: pd.DataFrame, path: Path) -> None:
    safe = table.copy()
    for name in (name for name, dtype in table.dtypes.items() if dtype.kind not in "fiubM"):
        safe[name] = pd.Series([_inert(v) for v in table[name]], table.index, dtype=object)
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    # Excel needs the mark to read UTF-8; quoting on \r needs it in the line ending.
    safe.rename(columns=_inert).to_csv(
        path, sep=separator, index=False, encoding="utf-8-sig", lineterminator="\r\n"
    )


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    texts = {
        name: column.astype(object).map(as_text, na_action="ignore")
        for name, column in table.items()
        if not _fits_arrow(column)
    }
    stored = to_arrow(pd.DataFrame(dict(table.items()) | texts).rename(columns=str))
    parquet.write_table(stored, path)


def _fits_arrow(column: pd.Series) -> bool:
    """Whether one of Parquet's types holds all the cells as they are."""
    if isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex):
        return False
    if column.dtype != object:
        return True
    if not holds_containers(column):
        too_long = any(type(v) is int and not -(2**63) <= v < 2**63 for v in column)
        return not too_long and pd.api.types.infer_dtype(column) not in ("mixed", "mixed-integer")
    try:
        parquet.write_table(pyarrow.table({"": column}), pyarrow.BufferOutputStream())
    except (pyarrow.ArrowException, OverflowError):  # such as a list of numbers and text
        return False
    return True


def to_arrow(table: pd.DataFrame) -> pyarrow.Table:
    """pandas names Arrow's decimals and lists in a way that it cannot read back."""
    stored = pyarrow.Table.from_pandas(table, preserve_index=False)
    about = stored.schema.pandas_metadata
    for entry, (_, column) in zip(about["columns"], table.items(), strict=True):
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "OS":
            entry["numpy_type"] = "object"
    return stored.replace_schema_metadata({"pandas": json.dumps(about)})


def _write_json(table: pd.DataFrame, path: Path) -> None:
    path.write_text(json.dumps(records_of(table), ensure_ascii=False, indent=1), encoding="utf-8")


def records_of(table: pd.DataFrame) -> list[dict[str, Any]]:
    """As JSON can hold them. pandas' own writer stops at 15 decimals."""
    names = [str(name) for name in table]
    rows = zip(*(cells_in(column) for _, column in table.items()), strict=True)
    return [dict(zip(names, map(json_value, row), strict=True)) for row in rows]


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".xlsx": write_workbook,
    ".parquet": _write_parquet,
    ".json": _write_json,
}
