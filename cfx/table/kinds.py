"""What a column is taken for: a number, a category, or something that is only carried along."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
from pandas.api import types

from cfx.errors import CfxError, check_choice
from cfx.table.columns import as_floats, is_arrow_decimal
from cfx.table.labels import find, holds_containers, words_of

KINDS = ("numeric", "whole", "categorical", "carried")
MAX_LEVELS = 1_000
MOST_CODES = 25  # a `region_id` with no more values is a category, not someone's ID
NEARLY_DISTINCT = 0.9
FREE_TEXT_LEVELS = 20
DATES_TRIED = 100
NEARLY_ALL = 0.6  # a column with this share of numbers is one of numbers

# Names are matched as lower-case words, so customerID is "customer id".
_ENTITY = (
    "customer|cust|client|user|loan|account|acct|applica[a-z]+|member|patient|row|case|person"
    "|employee|policy|order|contract|record|borrower|transaction|subscriber|student|invoice"
)
_IDENTIFIES = re.compile(
    rf"^(id|uuid|guid|unnamed 0)$|\b({_ENTITY}) ?(id|no|nr|num|number|key|ref)$"
)
_HAS_ID = re.compile(r"\b(id|uuid|guid)\b")
_MAY_NUMBER_ROWS = re.compile(r"\b(no|nr|number|key|ref)$|^(index|idx|(index )?level 0|row|obs|)$")

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY, _GAP = r"\d\d?(?:st|nd|rd|th)?", r"[-/., ]*"
_COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_DATE = "|".join([
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b",
    r"(?:19|20)\d\d[-/](?:0?[1-9]|1[0-2])$|(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d$",
    rf"(?:[a-z]+,? )?(?:\d{{4}}|{_DAY})?{_GAP}{_MONTH}{_GAP}\d",
    rf"(?:\d{{4}}|{_DAY}){_GAP}{_MONTH}$",
    rf"{_COMPACT_DATE}(?:t|$)",
    r"\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?$",
])  # fmt: skip


def infer_kinds(table: pd.DataFrame, stated: Mapping[Any, str]) -> dict[Hashable, str]:
    columns = list(table.columns)
    kinds = {columns[find(name, columns, "column in kinds:")]: stated[name] for name in stated}
    for name, kind in kinds.items():
        check_choice(f"kind of {name!r}:", kind, KINDS)
    return {name: kinds.get(name) or _unstated_kind(table[name]) for name in columns}


def _unstated_kind(column: pd.Series) -> str:
    kind = infer_kind(column)
    if kind == "carried" and has_trailing_minus(column) and not looks_like_id(column):
        raise CfxError(
            f"Column {column.name!r} holds numbers as text, with minus signs at the end, so it "
            "could never change. Turn it into numbers, or give it the kind 'carried'."
        )
    return kind


def holds_text(column: pd.Series) -> bool:
    coded = isinstance(column.dtype, pd.CategoricalDtype)
    return types.infer_dtype(column.dtype.categories if coded else column) == "string"


def has_trailing_minus(column: pd.Series) -> bool:
    """Whether it is text that writes negative amounts as 1234.50-, as SAP does."""
    if not holds_text(column):
        return False
    cells = column.dropna().astype(str).str.strip()
    amounts = cells[cells.str.fullmatch(r"\d[\d.,' ]*-?")]
    return amounts.str.endswith("-").any() and len(amounts) >= NEARLY_ALL * (cells != "").sum()


def looks_like_id(column: pd.Series) -> bool:
    """Whether it names people or rows. One customer may have several rows."""
    words = words_of(column.name)
    if _IDENTIFIES.search(words):
        return True
    has_id = _HAS_ID.search(words)
    if not has_id and not _MAY_NUMBER_ROWS.search(words):
        return False
    filled = column.dropna()
    if holds_containers(filled):
        return False
    distinct = filled.nunique()
    amounts = not has_id and _first_as_text(filled).str.fullmatch(r"-?\d*\.\d*[1-9]\d*").any()
    many_codes = bool(has_id) and distinct > MOST_CODES
    return many_codes or (distinct > NEARLY_DISTINCT * len(filled) and not amounts)


def holds_numbers(filled: pd.Series) -> bool:
    return types.is_numeric_dtype(filled) or holds_decimals(filled)


def holds_decimals(column: pd.Series) -> bool:
    return is_arrow_decimal(column.dtype) or (
        column.dtype == object and types.infer_dtype(column) == "decimal"
    )


def _all_match(filled: pd.Series, pattern: str) -> bool:
    return bool(_first_as_text(filled).str.match(pattern, case=False).all())


def _first_as_text(filled: pd.Series) -> pd.Series:
    return pd.Series(map(str, filled.head(DATES_TRIED)), dtype=str)  # astype would decode bytes


def infer_kind(column: pd.Series) -> str:
    filled = column.dropna().infer_objects()
    if filled.empty or filled.dtype.kind in "mM" or holds_containers(filled):
        return "carried"
    # Arrow's dtypes do not all say what they hold, but their cells do.
    cells = filled.head(1).tolist() if isinstance(filled.dtype, pd.ArrowDtype) else filled
    if types.infer_dtype(cells) in ("date", "datetime", "time", "period") or looks_like_id(column):
        return "carried"
    if types.is_bool_dtype(filled) or isinstance(filled.dtype, pd.CategoricalDtype):
        return "categorical" if filled.nunique() <= MAX_LEVELS else "carried"
    if holds_numbers(filled):
        values = as_floats(filled)
        if (values != values.round()).any():
            return "numeric"
        dates = values.min() > 19e6 and _all_match(filled, rf"{_COMPACT_DATE}(?:\.0)?$")
        return "carried" if dates else "whole"
    distinct = filled.nunique()
    free_text = distinct > MAX_LEVELS or distinct > max(FREE_TEXT_LEVELS, len(filled) / 2)
    return "carried" if free_text or _all_match(filled, f"(?:{_DATE})") else "categorical"
