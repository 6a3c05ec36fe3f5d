"""A worksheet as a grid of text cells.

pandas would turn errors such as #DIV/0! into blanks, and hide percent formats and merged cells.
"""

import datetime
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.errors import CfxError, unknown
from cfx.files.cells import tidy

Span = tuple[slice, slice]  # the rows and columns of a merged cell


@dataclass
class Sheet:
    cells: pd.DataFrame
    spans: list[Span]
    valueless: set[str] = field(default_factory=set)  # perhaps formulas that were never computed

    def unmerged(self, sideways: bool) -> pd.DataFrame:
        """A merged cell's value in each row that it spans, and on request in each column."""
        grid = self.cells.to_numpy(object, copy=True) if self.spans else None
        if grid is None:
            return self.cells
        for rows, columns in self.spans:
            if rows.start < grid.shape[0] and columns.start < grid.shape[1]:
                grid[rows, columns if sideways else columns.start] = grid[rows.start, columns.start]
        return pd.DataFrame(grid, self.cells.index, dtype=str)


def read_sheet(path: Path, wanted: str | None, notes: list[str]) -> Sheet:
    sheets = (_old_sheets if path.suffix.lower() == ".xls" else _sheets)(path, wanted)
    name = max(sheets, key=lambda name: (sheets[name].cells != "").to_numpy().sum())
    if len(sheets) > 1:
        notes.append(f"Read the largest sheet, {name!r}, of {path.name}; `sheet` picks another.")
    if sheets[name].valueless:
        _refuse_uncomputed(path, name, sheets[name].valueless)
    if sheets[name].spans:
        notes.append(f"In {path.name}, a merged cell's value counts for each cell that it spans.")
    return sheets[name]


def _chosen(visible: dict[str, bool], wanted: str | None) -> list[str]:
    if wanted is not None and str(wanted) not in visible:
        raise unknown("sheet", wanted, visible)
    return [name for name in visible if visible[name]] if wanted is None else [str(wanted)]


def _sheets(path: Path, wanted: str | None) -> dict[str, Sheet]:
    from python_calamine import CalamineWorkbook  # openpyxl's streaming reader skips merges

    sheets = {}
    with _workbook(path, formulas=False) as book, CalamineWorkbook.from_path(path) as merges:
        for name in _chosen({p.title: p.sheet_state == "visible" for p in book.worksheets}, wanted):
            book[name].reset_dimensions()  # some programs state them wrongly
            rows, valueless = [], set[str]()
            for row in book[name].rows:
                rows.append([_cell_text(cell.value, cell.number_format) for cell in row])
                valueless.update(_valueless(row))
            spans = [
                (slice(top, bottom + 1), slice(left, right + 1))
                for (top, left), (bottom, right) in merges.get_sheet_by_name(
                    name
                ).merged_cell_ranges
                or ()
            ]
            sheets[name] = Sheet(tidy(pd.DataFrame(rows, dtype=str)), spans, valueless)
    return sheets


def _old_sheets(path: Path, wanted: str | None) -> dict[str, Sheet]:
    import xlrd

    def text(cell: Any) -> str:
        value = cell.value
        if cell.ctype == xlrd.XL_CELL_DATE:
            value = xlrd.xldate_as_datetime(value, book.datemode)
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code[value]
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_NUMBER and str(value).endswith(".0"):
            value = int(value)  # this format has only floats
        return _cell_text(value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str)

    try:
        book = xlrd.open_workbook(path, formatting_info=True)
    except xlrd.XLRDError as error:
        raise CfxError(f"Cannot read {path.name} as an Excel 97-2003 workbook: {error}") from error
    pages = _chosen({page.name: not page.visibility for page in book.sheets()}, wanted)
    return {
        page.name: Sheet(
            tidy(pd.DataFrame([list(map(text, row)) for row in page.get_rows()], dtype=str)),
            [(slice(top, end), slice(left, edge)) for top, end, left, edge in page.merged_cells],
        )
        for page in map(book.sheet_by_name, pages)
    }


@contextmanager
def _workbook(path: Path, *, formulas: bool) -> Iterator[Any]:
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=not formulas)) as book,
    ):
        yield book


def _valueless(row: Any) -> Iterator[str]:
    """Cells that are stored without a value. A formula that gave "" is stored as text."""
    stored = (cell for cell in row if cell.value is None and hasattr(cell, "coordinate"))
    return (cell.coordinate for cell in stored if cell.data_type == "n")


def _refuse_uncomputed(path: Path, sheet: str, valueless: set[str]) -> None:
    with _workbook(path, formulas=True) as book:
        book[sheet].reset_dimensions()
        for cell in chain.from_iterable(book[sheet].rows):
            if cell.data_type == "f" and cell.coordinate in valueless:
                raise CfxError(
                    f"In {path.name}, the formula in {cell.coordinate} was never computed. "
                    "Open the file in a spreadsheet program and save it."
                )


def _cell_text(value: Any, number_format: str | None) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if type(value) not in (int, float):
        return str(value)
    # A percent sign in quotes or after a backslash is only shown, and scales nothing.
    percent = (
        number_format and "%" in number_format and "%" in re.sub(r'"[^"]*"|\\.', "", number_format)
    )
    text = f"{Decimal(str(value)).scaleb(2):f}" if percent else str(value)
    # Stored as a number, 1.234 is not ambiguous; an exponent keeps it so as text.
    return text + ("e0" if re.fullmatch(r"-?\d+\.\d{3}", text) else "") + ("%" if percent else "")
