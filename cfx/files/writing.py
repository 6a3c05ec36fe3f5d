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
from cfx.files.whole import whole_file
from cfx.table.labels import holds_containers, plain

EXCEL_ROWS, EXCEL_CHARACTERS, EXCEL_DIGITS, EXCEL_FIRST_YEAR = 1_048_575, 32_767, 15, 1900
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
EXCEL_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read _x0041_ as A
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


def _as_text(value: Any) -> str:
    if isinstance(value, list | dict | np.ndarray):  # NumPy would print a long one cut short
        return json.dumps(json_value(value), ensure_ascii=False)
    if isinstance(value, bytes):
        return value.hex()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _inert(value: Any) -> Any:
    if isinstance(value, list | dict | np.ndarray | Decimal | bytes):
        return _as_text(value)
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


def _write_excel(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(table) > EXCEL_ROWS:
        raise CfxError(
            f"Excel holds {EXCEL_ROWS:,} rows, not {len(table):,}. Write CSV or Parquet."
        )
    rows = [list(map(_excel_value, row)) for row in (table.columns, *table.itertuples(index=False))]
    for number, row in enumerate(rows, 1):
        for name, value in zip(table.columns, row, strict=True):
            if isinstance(value, str) and (flaw := _excel_flaw(value)):
                raise CfxError(
                    f"Excel cannot hold row {number} of column {name!r}: it has {flaw}. "
                    "Write CSV or Parquet."
                )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("counterfactuals")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if not isinstance(value, str | float):
            return value
        # Typed by hand: text stays text, and floats keep their last digit.
        typed = WriteOnlyCell(sheet, EXCEL_ESCAPE.sub("_x005F_", str(value)))
        typed.data_type = "n" if isinstance(value, float) else "s"
        return typed

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(path)


def _excel_value(value: Any) -> Any:
    if isinstance(value, pd.Timestamp) and not value.tz and value.year > EXCEL_FIRST_YEAR:
        return value
    value = json_value(value)
    if isinstance(value, list | dict):
        return _as_text(value)
    return str(value) if type(value) is int and abs(value) >= 10**EXCEL_DIGITS else value


def _excel_flaw(text: str) -> str:
    if len(text) > EXCEL_CHARACTERS:
        return f"{len(text):,} characters, over the {EXCEL_CHARACTERS:,} of a cell"
    control = NOT_IN_XML.search(text)
    return f"the control character {control[0]!r}" if control else ""


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    texts = {
        name: column.astype(object).map(_as_text, na_action="ignore")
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
    rows = zip(*(_cells(column) for _, column in table.items()), strict=True)
    return [dict(zip(names, map(json_value, row), strict=True)) for row in rows]


def _cells(column: pd.Series) -> list[Any]:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.tolist()
    levels = [*column.cat.categories, None]  # beside a blank, pandas would write 1 as 1.0
    return [levels[code] for code in column.cat.codes]


def json_value(value: Any) -> Any:
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): json_value(item) for key, item in value.items()}
    value = plain(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    simple = isinstance(value, int | str) or (isinstance(value, float) and np.isfinite(value))
    return value if simple else _as_text(value)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".xlsx": _write_excel,
    ".parquet": _write_parquet,
    ".json": _write_json,
}
