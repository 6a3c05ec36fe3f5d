"""The rows of `queries.path`, whole or in chunks."""

import math
from collections import Counter
from collections.abc import Container, Hashable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.datasets.dataset import Dataset, fingerprint
from cfx.datasets.user_queries import QueryBlocks
from cfx.engine.refusals import FIRST_CHECKED
from cfx.files.joining import JOINABLE
from cfx.files.writing import finest_date_units
from cfx.jobs.settings import Settings

BLOCK_CELLS = 500_000  # read at a time: enough rows to show how a file is written
MOST_NOTES = 50


class QueryFile:
    """A long file is never held whole. Each pass over its rows takes a block at a time."""

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        queries, self.name = settings.queries, str(settings.queries.path)
        tables = [settings.out, *filter(None, [settings.reasons.out])]
        joinable = all(Path(str(its)).suffix.lower() in JOINABLE for its in tables)
        self._chunk = queries.chunk if joinable and settings.command == "explain" else None
        self._most, block = queries.n, None
        if self._chunk:  # a block is a whole number of chunks
            block = self._chunk * math.ceil(BLOCK_CELLS / (self._chunk * dataset.X.shape[1]))
        options: dict[str, Any] = {
            "sheet": queries.sheet,
            "encoding": queries.encoding,
            "decimal": queries.decimal,
        }
        self._blocks = QueryBlocks(Path(self.name).expanduser(), dataset, block, **options)
        self.count, self.chunk_sizes, self.with_blanks = 0, list[int](), set[Hashable]()
        self.date_units, self.not_whole = Counter[Hashable](), set[Hashable]()
        notes, heads, digests = dict[str, None](), list[pd.DataFrame](), list[str]()
        for rows, its_notes in self._read():
            if self.count < FIRST_CHECKED:
                heads.append(rows.iloc[: FIRST_CHECKED - self.count].copy())
            self.count += len(rows)
            self.chunk_sizes += map(len, self._split(rows))
            self.with_blanks.update(rows.columns[rows.isna().any()])
            floats = rows.select_dtypes(float)
            self.not_whole.update(floats.columns[(floats % 1 != 0).any()])
            self.date_units |= Counter(finest_date_units(rows))
            digests.append(fingerprint(rows, rows.index.to_series()))
            notes |= dict.fromkeys(its_notes if len(notes) < MOST_NOTES else ())
        self.head, self.digest = pd.concat(heads), fingerprint(pd.Series(digests))
        dataset.notes.extend(notes)

    @property
    def chunk_count(self) -> int:
        return len(self.chunk_sizes)

    @property
    def is_chunked(self) -> bool:
        return self.chunk_count > 1

    @property
    def rows_in_hand(self) -> pd.DataFrame:
        """All rows or, of a file that is explained in chunks, the first FIRST_CHECKED."""
        return self.head if self.is_chunked else pd.concat(self.blocks())

    def chunks(self, wanted: Container[int]) -> Iterator[tuple[int, pd.DataFrame]]:
        chunks = (chunk for rows in self.blocks() for chunk in self._split(rows))
        return ((number, chunk) for number, chunk in enumerate(chunks) if number in wanted)

    def blocks(self) -> Iterator[pd.DataFrame]:
        return (rows for rows, _ in self._read())

    def _read(self) -> Iterator[tuple[pd.DataFrame, list[str]]]:
        left = self._most
        for rows, notes in self._blocks:
            yield rows.iloc[:left], notes
            if left is not None and (left := left - len(rows)) <= 0:
                return

    def _split(self, rows: pd.DataFrame) -> list[pd.DataFrame]:
        size = self._chunk or max(len(rows), 1)
        return [rows.iloc[start : start + size] for start in range(0, len(rows), size)]
