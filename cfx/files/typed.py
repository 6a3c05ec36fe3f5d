"""A Parquet column in the terms of its table, so that it gives what the same CSV would."""

from contextlib import suppress

import pandas as pd
import pyarrow

from cfx.files.cells import PADDING
from cfx.files.columns import ColumnReader, stays_as_typed
from cfx.files.numbers import is_number
from cfx.files.terms import Terms
from cfx.table.columns import as_floats, is_arrow_decimal, with_room_for_blanks
from cfx.table.kinds import NEARLY_ALL, has_trailing_minus, holds_text, infer_kind, looks_like_id


def in_terms(column: pd.Series, terms: Terms, reader: ColumnReader, by_pandas: bool) -> pd.Series:
    """It stays as it is, unless it is to match levels or numbers."""
    as_typed = stays_as_typed(column, terms)
    if holds_text(column):
        return column if as_typed else _from_text(column, terms, reader)
    if is_arrow_decimal(column.dtype):
        column, by_pandas = _from_decimals(column, as_typed), False
    if column.dtype.kind in "iu" and column.hasnans and not by_pandas:
        column = with_room_for_blanks(column, as_typed)
    if terms.in_percent and terms.numbers is not None:
        return reader.in_unit(column.dropna(), column[:0], terms).reindex(column.index)
    return column


def _from_decimals(column: pd.Series, as_typed: bool) -> pd.Series:
    """Databases export IDs, counts and money alike as decimals."""
    digits = pyarrow.array(column)
    if digits.type.scale == 0 or looks_like_id(column):
        with suppress(pyarrow.ArrowInvalid):  # it has a fraction, or too many digits
            whole = pd.Int64Dtype().__from_arrow__(digits.cast(pyarrow.int64()))
            dtype = None if column.hasnans else "int64"
            return pd.Series(whole, column.index, dtype, column.name)
        return column
    return column if as_typed else pd.Series(as_floats(column), column.index, name=column.name)


def _from_text(column: pd.Series, terms: Terms, reader: ColumnReader) -> pd.Series:
    cells = column.astype(object).fillna("").astype(str)
    if terms.levels:
        spelt = isinstance(terms.levels[0], str) and not isinstance(
            column.dtype, pd.CategoricalDtype
        )
        return reader.levels(cells, terms) if spelt else column
    cells = cells.str.strip(PADDING)
    if terms.kind in ("numeric", "whole"):
        return reader.read(cells, terms)
    filled = cells[cells != ""]
    if terms.kind is None and _spells_amounts(filled, terms):
        numbers = reader.read(cells, terms)
        return numbers if numbers.dtype.kind in "if" else column
    reader.refuse_marked_amounts(filled, terms)
    return column


def _spells_amounts(filled: pd.Series, terms: Terms) -> bool:
    """A few numbers stored as text are levels. Many would pass for free text, and never change."""
    if has_trailing_minus(filled):
        return True
    if infer_kind(filled) != "carried" or not is_number(filled).mean() >= NEARLY_ALL:
        return False
    return not (terms.modelled and filled.str.isdigit().all())  # codes that a model takes as text
