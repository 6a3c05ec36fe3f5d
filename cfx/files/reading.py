"""Reads a user's CSV, TSV, Excel or Parquet file into a typed frame."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.errors import CfxError, cause_of, listing
from cfx.files.cells import sheet_cells, text_cells
from cfx.files.columns import SHEET, ColumnReader
from cfx.files.layout import check_rows_are_whole, find_table
from cfx.files.numbers import numbers_in, shown_marks
from cfx.table.labels import folded

TEXT, EXCEL, PARQUET = (".csv", ".tsv", ".txt", ".tab"), (".xlsx", ".xlsm"), (".parquet", ".pq")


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

    def typed(
        self, kinds: Mapping[Any, str], levels: Mapping[Any, Sequence[Any]], decimal: str | None
    ) -> pd.DataFrame:
        """Consumes the text column by column, so that a large file is not held twice."""
        reader = ColumnReader(self.source, decimal, self.delimiter, self.notes)
        if self.delimiter is None:
            for name in self.frame.select_dtypes("str").columns.intersection(levels):
                if all(isinstance(level, str) for level in levels[name]):
                    self.frame[name] = reader.spelled(self.frame[name], levels[name])
            return self.frame
        columns = {
            name: reader.read(self.frame.pop(name), kinds.get(name), levels.get(name, ()))
            for name in list(self.frame)
        }
        return pd.DataFrame(columns, copy=False)


def read_table(file: str | Path, *, sheet: str | None = None, encoding: str | None = None) -> Table:
    path = Path(str(file)).expanduser()
    suffix, notes = path.suffix.lower(), list[str]()
    if suffix not in TEXT + EXCEL + PARQUET:
        raise CfxError(
            f"Cannot read {path.name}: save it as {listing(TEXT[:2] + EXCEL[:1] + PARQUET[:1])}."
        )
    try:
        if suffix in PARQUET:
            frame = pd.read_parquet(path)
            frame = frame.reset_index(drop=not any(frame.index.names))
            decimals = [n for n in frame if pd.api.types.infer_dtype(frame[n]) == "decimal"]
            frame = frame.astype(dict.fromkeys(decimals, float))
            return Table(path.name, frame.set_axis(frame.index + 1), None, notes)
        if suffix in EXCEL:
            records = find_table(sheet_cells(path, sheet, notes), path.name, notes)
            return Table(path.name, records, SHEET, notes)
        cells, delimiter, counts = text_cells(path, encoding)
    except (OSError, ValueError, LookupError, zipfile.BadZipFile) as error:
        raise CfxError(f"Cannot read {path}: {cause_of(error)}") from error
    records = find_table(cells, path.name, notes)
    check_rows_are_whole(records, counts, delimiter, path.name)
    return Table(path.name, records, delimiter, notes)
