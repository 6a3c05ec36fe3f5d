"""A text file as a grid of text cells, indexed by the row numbers that users see."""

import codecs
import csv
import gzip
import io
from itertools import islice
from pathlib import Path

import clevercsv
import pandas as pd
import webencodings

from cfx.errors import CfxError, cause_of

HEAD_LINES, HEAD_CHARACTERS = 200, 50_000
PADDING = " \t\r\n\u00a0\u202f\u200b\ufeff"


def decoded(path: Path, encoding: str, option: str) -> tuple[str, str]:
    """The text, and the encoding read: that of a byte-order mark, or else the one given."""
    content = (
        gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    )
    remedy = f"Set {option} to the file's encoding, such as cp1252 for Excel's plain CSV."
    try:
        text, used = webencodings.decode(
            content, webencodings.Encoding(encoding, codecs.lookup(encoding)), errors="strict"
        )
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CfxError(
            f"Line {line} of {path.name} has the byte 0x{error.object[error.start]:02X}, which is "
            f"not {encoding} text. Correct that line, or save the file as UTF-8. Or: {remedy}"
        ) from error
    if "\0" in text:
        raise CfxError(f"{path.name} is not {encoding} text. {remedy}")
    return text, used.name


def text_cells(text: str, source: str) -> tuple[pd.DataFrame, str, pd.Series]:
    """The cells, the delimiter, and how many cells each row has."""
    sample = "".join(islice(io.StringIO(text[:HEAD_CHARACTERS], newline=None), HEAD_LINES))
    if not sample.strip():
        raise CfxError(f"{source} is empty.")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=",;\t|")
    delimiter = (dialect and dialect.delimiter) or ","
    try:
        content = text.encode()  # a quarter of the memory that StringIO would take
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
        raise CfxError(f"{source} is not a regular table: {cause_of(error)}") from error
    return tidy(cells), delimiter, pd.Series(counts, range(1, len(counts) + 1))


def tidy(cells: pd.DataFrame) -> pd.DataFrame:
    for name in cells:
        cells[name] = cells[name].fillna("").str.strip(PADDING)
    return cells.set_axis(cells.index + 1)
