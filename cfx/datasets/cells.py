"""A text file or a worksheet as a grid of text cells, indexed by the row numbers users see."""

import csv
import datetime
import io
import warnings
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from cfx.errors import CfxError, cause_of, unknown

HEAD_LINES, HEAD_CHARACTERS = 200, 2_000_000
USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def text_cells(path: Path, encoding: str | None) -> tuple[pd.DataFrame, str]:
    """The cells and the delimiter."""
    encodings = [encoding] if encoding else USUAL_ENCODINGS
    readings = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=np.inf)
    # Nearly any bytes can be read as Windows-1252, so it comes last.
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if decoded is None or "\0" in str(decoded):
        raise CfxError(f"{path.name} is not text in {', '.join(encodings)}. Set dataset.encoding.")
    head = list(islice(io.StringIO(str(decoded)[:HEAD_CHARACTERS], newline=None), HEAD_LINES))
    sample = "".join(head)[:100_000]
    if not sample.strip():
        raise CfxError(f"{path.name} is empty.")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=",;\t|")
    delimiter = (dialect and dialect.delimiter) or ","
    try:
        rows = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        # A spare column takes the surplus cell of a long row, which is then reported.
        width = max(map(len, rows)) + 1
        cells = pd.read_csv(
            io.BytesIO(str(decoded).encode()),
            sep=delimiter,
            header=None,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, csv.Error) as error:
        raise CfxError(f"{path.name} is not a regular table: {cause_of(error)}") from error
    return _tidy(cells), delimiter


def sheet_cells(path: Path, sheet: str | None, notes: list[str]) -> pd.DataFrame:
    with warnings.catch_warnings(), pd.ExcelFile(path, engine="openpyxl") as book:
        warnings.simplefilter("ignore")  # about styles, which play no part
        names = [name for name in book.sheet_names if book.book[name].sheet_state == "visible"]
        if sheet is not None and str(sheet) not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        sheets = book.parse(
            [str(sheet)] if sheet else names, header=None, dtype=object, na_filter=False
        )
    name = max(sheets, key=lambda name: sheets[name].size)
    if len(sheets) > 1:
        notes.append(f"Read the largest sheet, {name!r}, of {path.name}; `sheet` picks another.")
    return _tidy(sheets[name].map(_cell_text).astype(str))


def _cell_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    text = str(value)
    # Stored as a number, 1.234 is not ambiguous; a further zero keeps it so as text.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    for name in cells:
        cells[name] = cells[name].fillna("").str.strip(" \t\r\n\u00a0\u202f\u200b\ufeff")
    return cells.set_axis(cells.index + 1)
