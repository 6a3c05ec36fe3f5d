"""The rows of `queries.path`, whole or in chunks."""

import math
from collections.abc import Container, Hashable, Iterator
from pathlib import Path

import pandas as pd

from cfx.datasets.dataset import Dataset, fingerprint
from cfx.datasets.user_queries import query_blocks
from cfx.engine.refusals import FIRST_CHECKED
from cfx.errors import CfxError
from cfx.files.digest import file_digest
from cfx.files.joining import JOINABLE
from cfx.jobs.settings import Settings

BLOCK_CELLS = 500_000  # read at a time: enough rows to show how a file is written
MOST_NOTES = 50


class QueryFile:
    """A long file is never held whole. Each pass over it reads a block at a time."""

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        self._queries, self._dataset = settings.queries, dataset
        self._path = Path(str(settings.queries.path)).expanduser()
        self.name = str(settings.queries.path)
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

    @property
    def is_chunked(self) -> bool:
        return len(self.chunk_sizes) > 1

    @property
    def rows_in_hand(self) -> pd.DataFrame:
        """All rows or, of a file that is explained in chunks, the first FIRST_CHECKED."""
        return self.head if self.is_chunked else next(self.blocks())

    def chunks(self, wanted: Container[int]) -> Iterator[tuple[int, pd.DataFrame]]:
        chunks = (chunk for rows in self.blocks() for chunk in self._split(rows))
        return ((number, chunk) for number, chunk in enumerate(chunks) if number in wanted)

    def blocks(self) -> Iterator[pd.DataFrame]:
        if self._whole is not None:
            yield self._whole
            return
        yield from (rows for rows, _ in self._read())
        if file_digest(self._path) != self.digest:
            raise CfxError(f"{self._path.name} was changed while cfx read it. Run the job again.")

    def _survey(self) -> None:
        self.count, self.chunk_sizes, self.with_blanks = 0, list[int](), set[Hashable]()
        notes, heads = dict[str, None](), list[pd.DataFrame]()
        for rows, its_notes in self._read():
            if self.count < FIRST_CHECKED:
                heads.append(rows.iloc[: FIRST_CHECKED - self.count].copy())
            self._whole = None if self.count else rows
            self.count += len(rows)
            self.chunk_sizes += map(len, self._split(rows))
            self.with_blanks.update(rows.columns[rows.isna().any()])
            notes |= dict.fromkeys(its_notes if len(notes) < MOST_NOTES else ())
        self.head = pd.concat(heads)
        self.digest = file_digest(self._path) if self._whole is None else fingerprint(self._whole)
        self._dataset.notes.extend(notes)

    def _read(self) -> Iterator[tuple[pd.DataFrame, list[str]]]:
        queries, left = self._queries, self._queries.n
        options = {"sheet": queries.sheet, "encoding": queries.encoding, "decimal": queries.decimal}
        for rows, notes in query_blocks(self._path, self._dataset, self._block, **options):
            yield rows.iloc[:left], notes
            if left is not None and (left := left - len(rows)) <= 0:
                return

    def _split(self, rows: pd.DataFrame) -> list[pd.DataFrame]:
        size = self._chunk or max(len(rows), 1)
        return [rows.iloc[start : start + size] for start in range(0, len(rows), size)]
