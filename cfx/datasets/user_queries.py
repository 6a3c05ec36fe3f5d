"""A user's rows to explain, read in the training table's terms."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.datasets.dataset import Dataset, FileTerms
from cfx.datasets.user_file import DECIMAL_MARKS, text_levels
from cfx.errors import CfxError
from cfx.files.reading import Table, read_blocks
from cfx.files.terms import Terms
from cfx.files.totals import may_hold_totals
from cfx.table.kinds import infer_kinds
from cfx.table.labels import same_level

Levels = Mapping[Hashable, Sequence[Any]]


def query_blocks(
    path: str | Path,
    dataset: Dataset,
    size: int | None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Iterator[tuple[pd.DataFrame, list[str]]]:
    """About `size` rows at a time, or all at once, with notes on the reading.

    Refuses to read in blocks what only all rows together can settle.
    """
    levels = {name: its.levels for name, its in _query_terms(dataset).items() if its.levels}
    encoding = encoding or dataset.file.encoding
    tables = read_blocks(
        path, size, sheet=sheet, encoding=encoding, levels=text_levels(levels), group="queries"
    )
    marks, kinds, new_na = set(), set[tuple[Hashable, bool]](), False
    for number, table in enumerate(tables):
        marks.add(table.decimal_mark())
        later_text = number > 0 and table.delimiter is not None
        totals = later_text and may_hold_totals(table.frame)
        rows, notes = _in_training_terms(table, dataset, levels, decimal)
        kinds |= {(name, its.dtype.kind == "O") for name, its in rows.items() if its.notna().any()}
        text_and_not = len(kinds) > len({name for name, _ in kinds})
        new_na |= _has_na_as_new_level(rows, levels)
        if totals or (later_text and (len(marks) > 1 or text_and_not or new_na)):
            raise CfxError(f"{table.source} must be read whole.")
        yield rows, notes


def _has_na_as_new_level(rows: pd.DataFrame, levels: Levels) -> bool:
    """It would not be one if some other row wrote NA for a missing number."""
    without = (name for name in levels if name in rows and "NA" not in levels[name])
    return any(rows[name].isin(["NA"]).any() for name in without)


def _in_training_terms(
    table: Table, dataset: Dataset, levels: Levels, decimal: str | None
) -> tuple[pd.DataFrame, list[str]]:
    terms, file = _query_terms(dataset), dataset.file
    outcome = [] if dataset.y is None else [dataset.y.name]
    table.spell_columns_as([*dataset.X.columns, *outcome])
    table.frame = table.frame.drop(columns=outcome, errors="ignore")
    terms = {name: terms.get(name) or Terms(kind="carried") for name in table.frame}
    mark = DECIMAL_MARKS[decimal] or table.decimal_mark() or _borrowed_mark(table, file, terms)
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
    return queries, table.notes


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
    unfit = mark and any(cells.str.contains(mark, regex=False).any() for cells in whole)
    return None if unfit else mark
