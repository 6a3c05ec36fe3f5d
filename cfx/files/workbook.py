"""A table as an Excel workbook, in which text stays text and numbers keep every digit.

openpyxl makes the workbook, and cfx writes the rows of its sheet, which is many times as fast.
"""

import io
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd

from cfx.errors import CfxError
from cfx.files.values import as_text, cells_in, json_value

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
EXCEL_DIGITS = 15
FIRST_TIME, LAST_TIME = datetime(1901, 1, 1), datetime(9999, 12, 31, 23, 59, 59)  # others are text
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Excel would read _x0041_ as A, unless it is cut in two. Not every reader knows its escape.
WITHIN_A_CODE = re.compile("(?<=_)(?=x[0-9A-Fa-f]{4}_)")
DAY_ZERO = datetime(1899, 12, 30)
SHEET = "xl/worksheets/sheet1.xml"


class _Unfit(Exception):
    """What Excel cannot hold of a text."""


def write_workbook(table: pd.DataFrame, path: Path) -> None:
    if len(table) > EXCEL_ROWS:
        raise CfxError(
            f"Excel holds {EXCEL_ROWS:,} rows, not {len(table):,}. Write CSV or Parquet."
        )
    if table.shape[1] > EXCEL_COLUMNS:
        raise CfxError(f"Excel holds {EXCEL_COLUMNS:,} columns. Write CSV or Parquet.")
    with (
        ZipFile(_empty_workbook(*table.shape)) as empty,
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for name in empty.namelist():
            if name != SHEET:
                book.writestr(name, empty.read(name))
        before, after = re.split(b"(?<=<sheetData>).*(?=</sheetData>)", empty.read(SHEET))
        rows = (row.encode() for row in _rows(table))
        book.writestr(SHEET, b"".join([before, *rows, after]))


def _empty_workbook(rows: int, columns: int) -> io.BytesIO:
    """Dates in the sheet's corners give it its size, and make style 1 that of a date."""
    from openpyxl import Workbook

    book, content = Workbook(), io.BytesIO()
    book.active.title, book.active.freeze_panes = "counterfactuals", "A2"
    for corner in ((1, 1), (rows + 1, max(columns, 1))):
        book.active.cell(*corner, datetime(2000, 1, 1))
    book.save(content)
    return content


def _rows(table: pd.DataFrame) -> Iterator[str]:
    from openpyxl.utils import get_column_letter

    letters = [get_column_letter(j + 1) for j in range(table.shape[1])]
    columns = ([name, *cells_in(column)] for name, column in table.items())
    for number, row in enumerate(zip(*columns, strict=True), 1):
        cells = list[str]()
        try:
            for letter, value in zip(letters, row, strict=True):
                cells.append(_cell(f"{letter}{number}", value))
        except _Unfit as flaw:
            raise CfxError(
                f"Excel cannot hold row {number} of column {table.columns[len(cells)]!r}: it has "
                f"{flaw}. Write CSV or Parquet."
            ) from None
        yield f'<row r="{number}">{"".join(cells)}</row>'


def _cell(place: str, value: Any) -> str:
    if isinstance(value, pd.Timestamp) and not value.tz and FIRST_TIME <= value <= LAST_TIME:
        days = (value.to_pydatetime(warn=False) - DAY_ZERO) / timedelta(days=1)
        return f'<c r="{place}" s="1"><v>{days!r}</v></c>'
    value = json_value(value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
    if isinstance(value, float) or (type(value) is int and abs(value) < 10**EXCEL_DIGITS):
        return f'<c r="{place}"><v>{value}</v></c>'
    return f'<c r="{place}" t="inlineStr"><is>{_inline(as_text(value))}</is></c>'


def _inline(text: str) -> str:
    if control := NOT_IN_XML.search(text):
        raise _Unfit(f"the control character {control[0]!r}")
    if (length := len(text.encode("utf-16-le")) // 2) > EXCEL_CHARACTERS:  # as Excel counts
        raise _Unfit(f"{length:,} characters, over the {EXCEL_CHARACTERS:,} of a cell")
    parts = WITHIN_A_CODE.split(escape(text, {"\r": "&#13;"}))
    runs = [f'<t xml:space="preserve">{part}</t>' for part in parts]
    return runs[0] if len(runs) == 1 else "".join(f"<r>{run}</r>" for run in runs)
