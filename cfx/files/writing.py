"""Tables as files that are safe to open in a spreadsheet."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.errors import CfxError, listing
from cfx.files.whole import whole_file
from cfx.table.labels import plain

EXCEL_ROWS = 1_048_575
# Text that a spreadsheet would compute. A signed number or a lone sign is harmless.
FORMULA = r"(?![+-][\d.,]*$)\s*[=+\-@]"


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise CfxError(f"Cannot write {path.name}: its name must end in {listing(_WRITERS)}.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_format(path)
    with whole_file(path) as draft:
        _WRITERS[path.suffix.lower()](table, draft)


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value


def _write_delimited(table: pd.DataFrame, path: Path) -> None:
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        safe[name] = pd.Series([_inert(v) for v in table[name]], table.index, dtype=object)
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    # Excel needs the mark to read UTF-8; quoting on \r needs it in the line ending.
    safe.rename(columns=_inert).to_csv(
        path, sep=separator, index=False, encoding="utf-8-sig", lineterminator="\r\n"
    )


def _write_excel(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(table) > EXCEL_ROWS:
        raise CfxError(
            f"Excel holds {EXCEL_ROWS:,} rows, not {len(table):,}. Write CSV or Parquet."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("counterfactuals")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        value = _json_value(value) if not isinstance(value, pd.Timestamp) or value.tz else value
        if not isinstance(value, str | float) and not (type(value) is int and abs(value) >= 10**15):
            return value
        # Typed by hand: text stays text, long integers keep their digits, floats their last one.
        typed = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
        typed.data_type = "n" if isinstance(value, float) else "s"
        return typed

    for row in (table.columns, *table.itertuples(index=False)):
        sheet.append([cell(value) for value in row])
    book.save(path)


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    mixed = [
        name
        for name, column in table.items()
        if pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")
        or (column.dtype == object and any(type(v) is int and abs(v) >= 2**63 for v in column))
        or isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex)
    ]
    table.astype(dict.fromkeys(mixed, str)).rename(columns=str).to_parquet(path, index=False)


def _write_json(table: pd.DataFrame, path: Path) -> None:
    # pandas' own writer stops at 15 decimals.
    names = [str(name) for name in table]
    rows = table.itertuples(index=False)
    records = [dict(zip(names, map(_json_value, row), strict=True)) for row in rows]
    path.write_text(json.dumps(records, ensure_ascii=False, indent=1), encoding="utf-8")


def _json_value(value: Any) -> Any:
    value = plain(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    simple = isinstance(value, int | str) or (isinstance(value, float) and np.isfinite(value))
    return value if simple else str(value)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".xlsx": _write_excel,
    ".parquet": _write_parquet,
    ".json": _write_json,
}
