"""A text file or a worksheet as a grid of text cells, indexed by the row numbers users see."""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import openpyxl
import pandas as pd
from charset_normalizer import from_bytes
from openpyxl.cell.read_only import EMPTY_CELL

from cfx.errors import CfxError, cause_of, unknown

HEAD_LINES, HEAD_CHARACTERS = 200, 50_000
USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def text_cells(path: Path, encoding: str | None) -> tuple[pd.DataFrame, str, pd.Series]:
    """The cells, the delimiter, and how many cells each row has."""
    encodings = [encoding] if encoding else USUAL_ENCODINGS
    readings = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=np.inf)
    # Nearly any bytes can be read as Windows-1252, so it comes last.
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if decoded is None or "\0" in str(decoded):
        raise CfxError(f"{path.name} is not text in {', '.join(encodings)}. Set dataset.encoding.")
    sample = "".join(islice(io.StringIO(str(decoded)[:HEAD_CHARACTERS], newline=None), HEAD_LINES))
    if not sample.strip():
        raise CfxError(f"{path.name} is empty.")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=",;\t|")
    delimiter = (dialect and dialect.delimiter) or ","
    try:
        content = str(decoded).encode()
        del readings, decoded
        lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
        counts = [len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
        cells = pd.read_csv(
            io.BytesIO(content),
            sep=delimiter,
            header=None,
            names=range(max(counts)),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, csv.Error) as error:
        raise CfxError(f"{path.name} is not a regular table: {cause_of(error)}") from error
    return _tidy(cells), delimiter, pd.Series(counts, range(1, len(counts) + 1))


def sheet_cells(path: Path, sheet: str | None, notes: list[str]) -> pd.DataFrame:
    """Through openpyxl, because pandas would turn errors such as #DIV/0! into blanks."""
    with _workbook(path, formulas=False) as book:
        if sheet is not None and str(sheet) not in book.sheetnames:
            raise unknown("sheet", sheet, book.sheetnames)
        visible = [page for page in book.worksheets if page.sheet_state == "visible"]
        grids, valueless = {}, dict[str, set[str]]()
        for page in visible if sheet is None else [book[str(sheet)]]:
            page.reset_dimensions()  # some programs state them wrongly
            rows, valueless[page.title] = [], set()
            for row in page.rows:
                rows.append([_cell_text(cell.value) for cell in row])
                valueless[page.title].update(_valueless(row))
            grids[page.title] = _tidy(pd.DataFrame(rows, dtype=str))
    name = max(grids, key=lambda name: (grids[name] != "").to_numpy().sum())
    if len(grids) > 1:
        notes.append(f"Read the largest sheet, {name!r}, of {path.name}; `sheet` picks another.")
    if valueless[name]:
        _refuse_uncomputed(path, name, valueless[name])
    return grids[name]


@contextmanager
def _workbook(path: Path, *, formulas: bool) -> Iterator[Any]:
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=not formulas)) as book,
    ):
        yield book


def _valueless(row: Any) -> Iterator[str]:
    """Cells that are stored without a value. A formula that gave "" is stored as text."""
    stored = (cell for cell in row if cell.value is None and cell is not EMPTY_CELL)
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


def _cell_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    text = str(value)
    # Stored as a number, 1.234 is not ambiguous; an exponent keeps it so as text.
    return text + "e0" if isinstance(value, float) and re.fullmatch(r"-?\d+\.\d{3}", text) else text


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    for name in cells:
        cells[name] = cells[name].fillna("").str.strip(" \t\r\n\u00a0\u202f\u200b\ufeff")
    return cells.set_axis(cells.index + 1)
