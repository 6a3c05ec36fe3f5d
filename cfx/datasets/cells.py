"""A text file or a worksheet as a grid of text cells, indexed by the row numbers users see."""

import csv
import datetime
import io
import re
import warnings
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import openpyxl
import pandas as pd
from charset_normalizer import from_bytes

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
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        if sheet is not None and str(sheet) not in book.sheetnames:
            raise unknown("sheet", sheet, book.sheetnames)
        visible = [page for page in book.worksheets if page.sheet_state == "visible"]
        grids = {}
        for page in visible if sheet is None else [book[str(sheet)]]:
            page.reset_dimensions()  # some programs state them wrongly
            rows = [[_cell_text(value) for value in row] for row in page.values]
            grids[page.title] = _tidy(pd.DataFrame(rows, dtype=str))
    name = max(grids, key=lambda name: (grids[name] != "").to_numpy().sum())
    if len(grids) > 1:
        notes.append(f"Read the largest sheet, {name!r}, of {path.name}; `sheet` picks another.")
    return grids[name]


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
