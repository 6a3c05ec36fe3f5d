"""The rows of `queries.path`, whole or in chunks."""

from collections.abc import Container, Iterator
from pathlib import Path

import pandas as pd

from cfx.datasets.dataset import Dataset, fingerprint
from cfx.datasets.user_file import in_training_terms, read_queries
from cfx.files.digest import file_digest
from cfx.files.joining import JOINABLE
from cfx.files.reading import parquet_chunks, parquet_rows
from cfx.jobs.settings import Settings


class QueryFile:
    """Parquet is read a chunk at a time. Text and workbooks need all rows to be read right."""

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        queries, self._dataset = settings.queries, dataset
        self._path, self._size = Path(str(queries.path)).expanduser(), queries.chunk
        joinable = (
            Path(str(settings.out)).suffix.lower() in JOINABLE and settings.command == "explain"
        )
        count = parquet_rows(self._path)
        self.count = min(count, queries.n or count)
        self._whole = None
        if joinable and self.count > self._size:
            self.first = next(self.chunks({0}))[1]
            self.digest = file_digest(self._path)
        else:
            whole, notes = read_queries(
                self._path,
                dataset,
                sheet=queries.sheet,
                encoding=queries.encoding,
                decimal=queries.decimal,
            )
            dataset.notes.extend(notes)
            self._whole = whole.iloc[: queries.n]
            self.count, self.digest = len(self._whole), fingerprint(self._whole)
            self.first = self._whole.iloc[: self._size if joinable else None]
        self.chunk_count = -(-self.count // self._size) if joinable else 1

    def chunks(self, wanted: Container[int]) -> Iterator[tuple[int, pd.DataFrame]]:
        starts = range(0, self.count, self._size)
        if self._whole is not None:
            for number, start in enumerate(starts):
                if number in wanted:
                    yield number, self._whole.iloc[start : start + self._size]
            return
        for number, (start, table) in enumerate(
            zip(starts, parquet_chunks(self._path, self._size), strict=False)
        ):
            if number in wanted:
                rows, notes = in_training_terms(table, self._dataset)
                self._dataset.notes.extend(
                    () if number else (n for n in notes if n not in self._dataset.notes)
                )
                yield number, rows.iloc[: self.count - start]
