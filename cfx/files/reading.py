"""Reads a user's CSV, TSV, Excel or Parquet file into a typed frame."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.errors import CfxError, cause_of
from cfx.files.cells import Grid, text_grids
from cfx.files.columns import ColumnReader
from cfx.files.layout import check_rows_are_whole, find_table
from cfx.files.numbers import is_number, numbers_in, shown_marks
from cfx.files.parquet import Stored, parquet_blocks
from cfx.files.sheets import read_sheet
from cfx.files.terms import SHEET, Conventions, Habit, Terms
from cfx.files.typed import in_terms
from cfx.table.kinds import NEARLY_ALL
from cfx.table.labels import folded

TEXT, EXCEL = (".csv", ".tsv", ".txt", ".tab"), (".xlsx", ".xlsm", ".xls")
PARQUET = (".parquet", ".pq")
SAMPLE_CELLS = 200


@dataclass
class Table:
    """A file's records, still as text unless the format has types. Rows keep their numbers."""

    source: str
    frame: pd.DataFrame
    delimiter: str | None  # None for a typed format
    notes: list[str]
    had_totals: bool = False  # or notes, which were left out
    by_pandas: bool = False  # so its dtypes are the user's own choice
    partitions: list[Any] = field(default_factory=list)  # a typed format's columns of untyped text
    habits: set[Habit] = field(default_factory=set)  # filled in by `typed`

    def spell_columns_as(self, names: Sequence[Any]) -> None:
        """Match names that differ from known ones only in case, spaces or underscores."""

        def key(name: Any) -> str:
            return folded(str(name).replace("_", " "))

        wanted = {key(name): name for name in names if name not in self.frame}
        spelt = {old: old if old in names else wanted.pop(key(old), old) for old in self.frame}
        self.frame = self.frame.rename(columns=spelt)
        self.partitions = [spelt[name] for name in self.partitions]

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
        reader = ColumnReader(self.source, conventions, self.delimiter, self.notes, self.habits)
        if self.delimiter is None:
            for name in self.frame.columns.intersection(list(terms)):
                column = self.frame[name]
                if name in self.partitions:
                    self.frame[name] = reader.read(column, terms[name])
                else:
                    self.frame[name] = in_terms(column, terms[name], reader, self.by_pandas)
            return self.frame
        reader.na_marks_numbers = any(
            is_number(cells[~cells.isin(["", "NA"])].head(SAMPLE_CELLS)).mean() > NEARLY_ALL
            for _, cells in self.frame.items()
            if (cells == "NA").any()
        )
        if reader.na_marks_numbers:
            self.habits.add((None, "NA is a blank", True))
        columns = {
            name: reader.read(self.frame.pop(name), terms.get(name) or Terms())
            for name in list(self.frame)
        }
        return pd.DataFrame(columns, copy=False)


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
    if suffix not in TEXT and path.suffix.lower() not in EXCEL + PARQUET and not path.is_dir():
        raise CfxError(f"Cannot read {path.name}: save it as .csv, .csv.gz, .xlsx or .parquet.")
    try:
        if suffix in PARQUET or path.is_dir():
            yield from (_typed_table(block, path.name) for block in parquet_blocks(path, size))
        elif suffix in EXCEL:
            page = read_sheet(path, sheet, notes)
            grids = page.unmerged(sideways=False), page.unmerged(sideways=True)
            records, _ = find_table(grids[0], path.name, notes, levels, grids[1])
            yield Table(path.name, records, SHEET, notes)
        else:
            blocks = text_grids(path, str(encoding or "utf-8"), f"{group}.encoding", size)
            yield from _text_blocks(blocks, path.name, levels)
    except (CfxError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise CfxError(f"Cannot read {path}: {cause_of(error)}") from error


def _text_blocks(grids: Iterator[Grid], source: str, levels: Collection[str]) -> Iterator[Table]:
    """Each block is read under the file's own header."""
    top = None
    for cells, counts, delimiter, encoding in grids:
        notes = [f"Read {source} as {encoding}."]
        cells = cells if top is None else pd.concat([top, cells]).fillna("")
        records, had_totals = find_table(cells, source, notes, levels)
        check_rows_are_whole(records, counts, delimiter, source)
        top = cells.loc[: records.index[0] - 1].copy() if top is None else top
        del cells
        yield Table(source, records, delimiter, notes, had_totals)


def _typed_table(stored: Stored, source: str) -> Table:
    frame = stored.frame.assign(**stored.partitions)
    partitions = list(stored.partitions)
    return Table(source, frame, None, [], by_pandas=stored.by_pandas, partitions=partitions)
