"""A user's rows to explain, read in the training table's terms."""

import pickle
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import pandas as pd

from cfx.datasets.dataset import Dataset, FileTerms
from cfx.datasets.user_file import DECIMAL_MARKS, text_levels
from cfx.errors import CfxError
from cfx.files.blocks import Survey, with_dtypes
from cfx.files.columns import stays_as_typed
from cfx.files.reading import Table, read_blocks
from cfx.files.terms import Terms
from cfx.files.totals import may_hold_totals
from cfx.table.kinds import holds_text, infer_kinds
from cfx.table.labels import same_level

Levels = Mapping[Hashable, Sequence[Any]]
Block = tuple[pd.DataFrame, list[str]]  # rows, and notes on their reading


class QueryBlocks:
    """About `size` rows at a time, or all at once: the same rows, dtypes and refusals either way.

    The file is read once. One in which only all rows together can settle something is one block.
    """

    def __init__(
        self,
        path: str | Path,
        dataset: Dataset,
        size: int | None,
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> None:
        levels = {name: its.levels for name, its in _query_terms(dataset).items() if its.levels}
        encoding, words = encoding or dataset.file.encoding, text_levels(levels)
        read = partial(
            read_blocks, path, sheet=sheet, encoding=encoding, levels=words, group="queries"
        )
        typed = partial(_in_training_terms, dataset=dataset, levels=levels, decimal=decimal)
        self._dtypes = None
        if size is not None:
            # A late block can change an early one's dtypes, so all wait in a file without a name.
            self._waiting = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._waiting.close)
            self._dtypes = _set_aside(read(size), typed, self._waiting)
        if self._dtypes is None:
            (table,) = read(None)
            self._whole = typed(table)[0], table.notes

    def __iter__(self) -> Iterator[Block]:
        """One pass at a time."""
        if self._dtypes is None:
            yield self._whole
            return
        self._waiting.seek(0)
        while self._waiting.peek(1):
            rows, notes = pickle.load(self._waiting)
            yield with_dtypes(rows, self._dtypes), notes


def _set_aside(
    tables: Iterator[Table],
    typed: Callable[[Table], tuple[pd.DataFrame, list[Hashable]]],
    waiting: IO[bytes],
) -> dict[Hashable, Any] | None:
    """Writes the blocks to `waiting`. Gives the file's dtypes, or None if it must be read whole."""
    survey, doubt = Survey(), False
    try:
        for number, table in enumerate(tables):
            # What a total or a note is, only the rows of all blocks can tell.
            doubt |= table.had_totals or (bool(table.delimiter) and may_hold_totals(table.frame))
            if doubt and number:
                return None
            rows, as_typed = typed(table)
            survey.add(rows, table.habits, as_typed)
            pickle.dump((rows, table.notes), waiting)
    except CfxError:
        return None  # other rows may settle what is in doubt here, or hold an earlier fault
    return survey.dtypes()


def _in_training_terms(
    table: Table, dataset: Dataset, levels: Levels, decimal: str | None
) -> tuple[pd.DataFrame, list[Hashable]]:
    """The rows, and which of their columns stay as they were typed."""
    terms, file = _query_terms(dataset), dataset.file
    outcome = [] if dataset.y is None else [dataset.y.name]
    table.spell_columns_as([*dataset.X.columns, *outcome])
    table.frame = table.frame.drop(columns=outcome, errors="ignore")
    terms = {name: terms.get(name) or Terms(kind="carried") for name in table.frame}
    mark = DECIMAL_MARKS[decimal] or table.decimal_mark() or _borrowed_mark(table, file, terms)
    table.habits.add((None, "decimal mark", mark))
    queries = table.typed(terms, replace(file.conventions, decimal=mark))
    for name in queries.columns.intersection(list(levels)):
        cells = queries[name].dropna()
        new = cells[~cells.isin(levels[name])].drop_duplicates()
        new = new[[same_level(cell, levels[name]) not in levels[name] for cell in new]]
        if len(new):
            table.notes.append(
                f"In {name} of {table.source}, row {new.index[0]} has {new.tolist()[0]!r}, "
                "which the training table never has."
            )
    return queries, [name for name, its in queries.items() if stays_as_typed(its, terms[name])]


def _query_terms(dataset: Dataset) -> dict[Hashable, Terms]:
    terms = {}
    for name, kind in infer_kinds(dataset.X, dataset.kinds).items():
        column, read = dataset.X[name], dataset.file.columns.get(name) or Terms()
        terms[name] = replace(
            read,
            kind=kind,
            modelled=kind == "carried" and (read.modelled or column.dtype.kind in "fb"),
            levels=column.dropna().unique().tolist() if kind == "categorical" else (),
            numbers=column if kind in ("numeric", "whole") else None,
            blanks=set(read.blanks),
            zeros=set(read.zeros),
        )
    return terms


def _borrowed_mark(table: Table, training: FileTerms, terms: dict[Hashable, Terms]) -> str | None:
    """The training file's decimal mark, unless it would make 20 of a whole column's 20.000."""
    mark = training.conventions.decimal if table.delimiter == training.delimiter else None
    whole = (table.frame[name] for name in terms if terms[name].kind == "whole")
    unfit = mark and any(
        holds_text(cells) and cells.str.contains(mark, regex=False).any() for cells in whole
    )
    return None if unfit else mark
