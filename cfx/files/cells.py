"""A text file as a grid of text cells, indexed by the row numbers that users see."""

import codecs
import csv
import gzip
import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import webencodings

from cfx.errors import CfxError, cause_of

HEAD_LINES, HEAD_CHARACTERS = 200, 50_000
PADDING = " \t\r\n\u00a0\u202f\u200b\ufeff"
UNMARKED = {"utf-16": "utf-16-le"}  # as Windows writes it
LONGEST_MARK = 3  # bytes of a byte-order mark

Row = tuple[bytes, int]  # its text in UTF-8, and its number of cells


class Grid(NamedTuple):
    cells: pd.DataFrame
    counts: pd.Series  # of each row's cells
    delimiter: str
    encoding: str  # that of a byte-order mark, or else the one given


def text_grids(path: Path, encoding: str, option: str, size: int | None) -> Iterator[Grid]:
    """The file in grids of `size` rows, the last of which takes in the remainder; or as one."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as content:
        given = webencodings.Encoding(encoding, _text_codec(encoding, option))
        used = webencodings.decode(content.read(LONGEST_MARK), given)[1]
        content.seek(0)
        lines = _lines(io.TextIOWrapper(content, used.codec_info.name, newline=""), path, option)
        head = list(islice(lines, HEAD_LINES))
        delimiter = _delimiter_of("".join(head)[:HEAD_CHARACTERS], path.name)
        first_row = 1
        try:
            for rows in _in_blocks(_rows(chain(head, lines), delimiter), size):
                index = pd.RangeIndex(first_row, first_row + len(rows))
                counts = pd.Series([count for _, count in rows], index)
                cells = pd.read_csv(
                    io.BytesIO(b"".join(text for text, _ in rows)),
                    sep=delimiter,
                    header=None,
                    names=range(max(counts.max(), 1)),
                    dtype=str,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                )
                rows.clear()
                yield Grid(tidy(cells).set_axis(index[: len(cells)]), counts, delimiter, used.name)
                first_row = index.stop
        except (pd.errors.ParserError, csv.Error) as error:
            raise CfxError(f"{path.name} is not a regular table: {cause_of(error)}") from error


def _text_codec(encoding: str, option: str) -> codecs.CodecInfo:
    try:
        "".encode(encoding)  # which also refuses codecs that give no text, such as hex
    except (LookupError, UnicodeError) as error:
        raise CfxError(
            f"{option} must name a text encoding, such as utf-8 or cp1252, got {encoding!r}."
        ) from error
    return codecs.lookup(UNMARKED.get(encoding, encoding))


def _lines(text: io.TextIOWrapper, path: Path, option: str) -> Iterator[str]:
    remedy = f"Set {option} to the file's encoding, such as cp1252 for Excel's plain CSV."
    count = 0
    try:
        for count, line in enumerate(text, 1):
            if "\0" in line:
                raise CfxError(f"{path.name} is not {text.encoding} text. {remedy}")
            yield line if count > 1 else line.removeprefix("\ufeff")
    except UnicodeDecodeError as error:  # its `object` holds the bytes after the lines read
        number = count + error.object.count(b"\n", 0, error.start) + 1
        raise CfxError(
            f"Line {number} of {path.name} has the byte 0x{error.object[error.start]:02X}, which "
            f"is not {text.encoding} text. Correct that line, or save the file as UTF-8. "
            f"Or: {remedy}"
        ) from error


def _delimiter_of(head: str, source: str) -> str:
    if not head.strip():
        raise CfxError(f"{source} is empty.")
    import clevercsv  # slow to import, and most runs read no such file

    dialect = clevercsv.Sniffer().sniff(io.StringIO(head, newline=None).read(), delimiters=",;\t|")
    return (dialect and dialect.delimiter) or ","


def _rows(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    """A quoted cell may span lines, so only a reader can tell where a row ends."""
    taken = list[str]()

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    for cells in csv.reader(noted(), delimiter=delimiter, skipinitialspace=True):
        yield "".join(taken).encode(), len(cells)
        taken.clear()


def _in_blocks(rows: Iterator[Row], size: int | None) -> Iterator[list[Row]]:
    block = list(islice(rows, size))
    while len(following := list(islice(rows, size))) == size:
        yield block
        block = following
    block += following
    yield block


def tidy(cells: pd.DataFrame) -> pd.DataFrame:
    for name in cells:
        cells[name] = cells[name].fillna("").str.strip(PADDING)
    return cells.set_axis(cells.index + 1)
