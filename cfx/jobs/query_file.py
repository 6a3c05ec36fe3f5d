"""The rows of `queries.path`, whole or in chunks."""

import math
from collections.abc import Container, Iterator
from pathlib import Path

import pandas as pd

from cfx.datasets.dataset import Dataset, fingerprint
from cfx.datasets.user_queries import query_blocks
from cfx.errors import CfxError
from cfx.files.digest import file_digest
from cfx.files.joining import JOINABLE
from cfx.jobs.settings import Settings

BLOCK_CELLS = 500_000  # read at a time: enough rows to show how a file is written
MOST_NOTES = 50


class QueryFile:
    """A long file is read twice, a block at a time: to check and count it, and to explain it."""

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        self._queries, self._dataset = settings.queries, dataset
        self._path = Path(str(settings.queries.path)).expanduser()
        joinable = Path(str(settings.out)).suffix.lower() in JOINABLE
        self._chunk = self._queries.chunk if joinable and settings.command == "explain" else None
        self._block: int | None = None
        if self._chunk:  # a block is a whole number of chunks
            chunk_cells = self._chunk * dataset.X.shape[1]
            self._block = self._chunk * math.ceil(BLOCK_CELLS / chunk_cells)
        try:
            self._survey()
        except CfxError:
            if not self._block:
                raise
            self._block = None  # a total, or a cell in doubt, may depend on any other row
            self._survey()

    def chunks(self, wanted: Container[int]) -> Iterator[tuple[int, pd.DataFrame]]:
        blocks = (rows for rows, _ in self._blocks()) if self._whole is None else [self._whole]
        chunks = (chunk for rows in blocks for chunk in self._split(rows))
        return ((number, chunk) for number, chunk in enumerate(chunks) if number in wanted)

    def _survey(self) -> None:
        self.count = self.chunk_count = 0
        notes = dict[str, None]()
        for rows, its_notes in self._blocks():
            if not self.count:
                self.first = rows.iloc[: self._chunk].copy()
            self._whole = None if self.count else rows
            self.count += len(rows)
            self.chunk_count += len(self._split(rows))
            notes |= dict.fromkeys(its_notes if len(notes) < MOST_NOTES else ())
        self.digest = file_digest(self._path) if self._whole is None else fingerprint(self._whole)
        self._dataset.notes.extend(notes)

    def _blocks(self) -> Iterator[tuple[pd.DataFrame, list[str]]]:
        queries, left = self._queries, self._queries.n
        options = {"sheet": queries.sheet, "encoding": queries.encoding, "decimal": queries.decimal}
        for rows, notes in query_blocks(self._path, self._dataset, self._block, **options):
            yield rows.iloc[:left], notes
            if left is not None and (left := left - len(rows)) <= 0:
                return

    def _split(self, rows: pd.DataFrame) -> list[pd.DataFrame]:
        size = self._chunk or max(len(rows), 1)
        return [rows.iloc[start : start + size] for start in range(0, len(rows), size)]
