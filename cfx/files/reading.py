"""Reads a user's CSV, TSV, Excel or Parquet file into a typed frame."""

import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from cfx.errors import CfxError, cause_of
from cfx.files.cells import Grid, text_grids
from cfx.files.columns import NEARLY_ALL, ColumnReader
from cfx.files.layout import check_rows_are_whole, find_table
from cfx.files.numbers import is_number, numbers_in, shown_marks
from cfx.files.sheets import read_sheet
from cfx.files.terms import SHEET, Conventions, Terms
from cfx.table.labels import folded

TEXT, EXCEL, PARQUET = (
    (".csv", ".tsv", ".txt", ".tab"),
    (".xlsx", ".xlsm", ".xls"),
    (".parquet", ".pq"),
)
SAMPLE_CELLS = 200


@dataclass
class Table:
    """A file's records, still as text unless the format has types. Rows keep their numbers."""

    source: str
    frame: pd.DataFrame
    delimiter: str | None  # None for a typed format
    notes: list[str]

    def spell_columns_as(self, names: Sequence[Any]) -> None:
        """Match names that differ from known ones only in case, spaces or underscores."""

        def key(name: Any) -> str:
            return folded(str(name).replace("_", " "))

        wanted = {key(name): name for name in names if name not in self.frame}
        self.frame = self.frame.rename(
            columns=lambda name: name if name in names else wanted.pop(key(name), name)
        )

    def decimal_mark(self) -> str | None:
        """The mark that the file's numbers show, if they agree on one."""
        if self.delimiter is None:
            return None
        head = self.frame.head(max(50, 100_000 // self.frame.shape[1]))
        numeric = 2 * numbers_in(head).sum() > (head != "").sum()
        marks = set(shown_marks(pd.Series(head.loc[:, numeric].to_numpy().ravel(), dtype=str)))
        if self.delimiter == SHEET:
            marks.discard(".")  # its stored numbers say nothing of those typed as text
        return marks.pop() if len(marks) == 1 else None

    def typed(self, terms: Mapping[Any, Terms], conventions: Conventions) -> pd.DataFrame:
        """Consumes the text column by column, so that a large file is not held twice."""
        reader = ColumnReader(self.source, conventions, self.delimiter, self.notes)
        if self.delimiter is None:
            for name in self.frame.columns.intersection(list(terms)):
                self.frame[name] = _in_terms(self.frame[name], terms[name], reader)
            return self.frame
        reader.na_marks_numbers = any(
            is_number(cells[~cells.isin(["", "NA"])].head(SAMPLE_CELLS)).mean() > NEARLY_ALL
            for _, cells in self.frame.items()
            if (cells == "NA").any()
        )
        columns = {
            name: reader.read(self.frame.pop(name), terms.get(name) or Terms())
            for name in list(self.frame)
        }
        return pd.DataFrame(columns, copy=False)


def _in_terms(column: pd.Series, terms: Terms, reader: ColumnReader) -> pd.Series:
    """A typed file's column stays as it is, unless it is to match levels or numbers."""
    text = pd.api.types.infer_dtype(column) == "string"
    if text and terms.numbers is not None:
        return reader.read(column.fillna("").str.strip(), terms)
    if text and terms.levels and isinstance(terms.levels[0], str):
        return reader.levels(column.fillna(""), terms)
    if terms.in_percent and terms.numbers is not None:
        return reader.in_unit(column.dropna(), column[:0], terms).reindex(column.index)
    return column


def read_table(file: str | Path, **options: Any) -> Table:
    """The whole file. It takes the options of `read_blocks`."""
    (table,) = read_blocks(file, None, **options)
    return table


def read_blocks(
    file: str | Path,
    size: int | None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    levels: Collection[str] = (),
    group: str = "dataset",
) -> Iterator[Table]:
    """The file in tables of about `size` rows; a workbook in one.

    `levels` are texts known to be data. `group` is the config's part that names the file.
    """
    path = Path(str(file)).expanduser()
    suffix, notes = Path(path.name.lower().removesuffix(".gz")).suffix, list[str]()
    if suffix not in TEXT and path.suffix.lower() not in EXCEL + PARQUET:
        raise CfxError(f"Cannot read {path.name}: save it as .csv, .csv.gz, .xlsx or .parquet.")
    try:
        if suffix in PARQUET:
            yield from _parquet_blocks(path, size)
        elif suffix in EXCEL:
            page = read_sheet(path, sheet, notes)
            grids = page.unmerged(sideways=False), page.unmerged(sideways=True)
            records = find_table(grids[0], path.name, notes, levels, grids[1])
            yield Table(path.name, records, SHEET, notes)
        else:
            blocks = text_grids(path, encoding or "utf-8", f"{group}.encoding", size)
            yield from _text_blocks(blocks, path.name, levels)
    except (OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile, zlib.error) as error:
        raise CfxError(f"Cannot read {path}: {cause_of(error)}") from error


def _text_blocks(grids: Iterator[Grid], source: str, levels: Collection[str]) -> Iterator[Table]:
    """Each block is read under the file's own header."""
    top = None
    for cells, counts, delimiter, encoding in grids:
        notes = [f"Read {source} as {encoding}."]
        cells = cells if top is None else pd.concat([top, cells]).fillna("")
        records = find_table(cells, source, notes, levels)
        check_rows_are_whole(records, counts, delimiter, source)
        top = cells.loc[: records.index[0] - 1].copy() if top is None else top
        del cells
        yield Table(source, records, delimiter, notes)


def _parquet_blocks(path: Path, size: int | None) -> Iterator[Table]:
    if size is None or path.is_dir() or parquet.read_metadata(path).num_rows <= size:
        yield Table(path.name, _numbered(pd.read_parquet(path), 1), None, [])
        return
    stored, first = parquet.ParquetFile(path), 0
    counted = pd.RangeIndex(0)
    for index in (stored.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"]:  # a named range is kept only as metadata
            counted = pd.RangeIndex(
                index["start"], index["stop"], index["step"], name=index["name"]
            )
    for batch in stored.iter_batches(size):
        frame = batch.to_pandas()
        frame = frame.set_axis(counted[first : first + len(frame)]) if len(counted) else frame
        yield Table(path.name, _numbered(frame, first + 1), None, [])
        first += len(frame)


def _numbered(frame: pd.DataFrame, first: int) -> pd.DataFrame:
    frame = frame.reset_index(drop=not any(frame.index.names))
    decimals = [name for name in frame if pd.api.types.infer_dtype(frame[name]) == "decimal"]
    return frame.astype(dict.fromkeys(decimals, float)).set_axis(frame.index + first)
