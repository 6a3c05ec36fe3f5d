"""From a column of text cells to numbers, booleans or levels."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cfx.errors import CfxError
from cfx.files.numbers import is_number, parse_numbers, plain_numbers
from cfx.table.labels import folded
from cfx.table.schema import MAX_LEVELS, looks_like_id

BLANKS = ("", "n/a", "n.a.", "na", "#n/a", "nan", "null", "<na>")
BLANK_NUMBERS = ("-", "--", "–", "—", "?", ".", "none", "missing")  # these may be real levels
BOOLEANS = {"true": True, "false": False, "wahr": True, "falsch": False}
YES_NO = {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
NEARLY_ALL = 0.6
WHOLE = r"-?(?:0|[1-9]\d{0,17})"
FRACTION = WHOLE + r"(?:\.\d+)?"
DATE = r"\d{4}-\d\d-\d\d(?: [\d:.]+)?"
SHEET = ""  # the delimiter of a worksheet


@dataclass
class ColumnReader:
    source: str
    decimal: str | None
    delimiter: str | None
    notes: list[str]

    def read(self, cells: pd.Series, kind: str | None, levels: Sequence[Any] = ()) -> pd.Series:
        """`levels` are the spellings that the model or the training file already uses.

        Besides the schema's kinds, "modelled" marks a column that a saved model takes.
        """
        as_typed = kind == "carried" or (kind is None and looks_like_id(cells[cells != ""]))
        if levels and all(isinstance(level, str) for level in levels):
            known = {folded(level) for level in levels} - {""}
            blank = cells.str.lower().isin([b for b in (*BLANKS, "none") if b not in known])
            return self.spelled(_text(cells[~blank]), levels).reindex(cells.index)
        filled = cells[cells != ""]
        plain = FRACTION if self.decimal == "." and not as_typed else WHOLE
        if len(filled) and filled.str.fullmatch(plain).all():
            return _spread(plain_numbers(filled), cells.index, as_typed)
        if self.delimiter == SHEET and len(filled) and filled.str.fullmatch(DATE).all():
            with suppress(ValueError):  # text that only resembles a date
                return pd.to_datetime(filled, format="ISO8601").reindex(cells.index)
        if as_typed:
            return _text(filled).reindex(cells.index)
        filled = filled[~filled.str.lower().isin(BLANKS)]
        lowered = filled.str.lower()
        flags = BOOLEANS | YES_NO if levels and isinstance(levels[0], bool) else BOOLEANS
        if len(filled) and lowered.isin(list(flags)).all():
            return lowered.map(flags).astype(bool).reindex(cells.index)
        candidates = filled[~lowered.isin(BLANK_NUMBERS)]
        if self._holds_numbers(candidates, "numeric" if levels else kind):
            points = self.delimiter == "," and kind != "whole"
            numbers = parse_numbers(candidates, self.decimal, self.source, points=points)
            return _spread(numbers, cells.index, False)
        text = _text(filled)
        return (text if text.nunique() > MAX_LEVELS else self.spelled(text, ())).reindex(
            cells.index
        )

    def _holds_numbers(self, cells: pd.Series, kind: str | None) -> bool:
        numeric, stated = is_number(cells), kind in ("numeric", "whole")
        if numeric.all():
            # Leading zeros and very long digit strings are codes, which a number would damage.
            codes = cells.str.fullmatch(r"0\d+|\d{19,}").any()
            return stated or (len(cells) > 0 and (kind == "modelled" or not codes))
        if stated or (kind != "categorical" and numeric.mean() >= NEARLY_ALL):
            row = numeric.idxmin()
            raise CfxError(
                f"Column {cells.name!r} of {self.source} holds numbers, but row {row} has "
                f"{cells[row]!r}. Correct that cell, or name the column in dataset.categorical."
            )
        return False

    def spelled(self, cells: pd.Series, known: Sequence[str]) -> pd.Series:
        """One spelling for each level: the known one, else the commonest."""
        spellings = cells.value_counts().index.tolist()
        usual = {_gist(level): level for level in reversed([*known, *spellings])}
        renamed = {s: usual[_gist(s)] for s in spellings if s not in known and s != usual[_gist(s)]}
        if renamed:
            old, new = next(iter(renamed.items()))
            more = f", and {len(renamed) - 1} more like it" if len(renamed) > 1 else ""
            self.notes.append(f"In {cells.name} of {self.source}, read {old!r} as {new!r}{more}.")
        return cells.replace(renamed) if renamed else cells


def _gist(level: str) -> str:
    """What is left without letter case, spacing, full-width forms and a closing full stop."""
    return folded(unicodedata.normalize("NFKC", level)).removesuffix(".") or level


def _text(cells: pd.Series) -> pd.Series:
    """Undoes the guard that cfx writes before formulas, and the mark on a sheet's numbers."""
    return cells.str.replace(r"^'(\s*[=+\-@].*)$|^(-?\d+\.\d{3})e0$", r"\1\2", regex=True)


def _spread(numbers: pd.Series, rows: pd.Index, exact: bool) -> pd.Series:
    """Blanks turn integers into floats, as in pandas, unless that would damage them."""
    gaps = len(numbers) < len(rows) and numbers.dtype.kind == "i"
    if gaps and (exact or (numbers.abs() > 2**53).any()):
        numbers = numbers.astype("Int64")
    return numbers.reindex(rows)
