"""From a column of text cells to numbers, booleans or levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cfx.datasets.numbers import is_number, parse_numbers
from cfx.errors import CfxError
from cfx.problem.labels import folded
from cfx.problem.schema import MAX_LEVELS, looks_like_id
from cfx.result.export import FORMULA

BLANKS = ("", "n/a", "n.a.", "na", "#n/a", "nan", "null", "<na>")
BLANK_NUMBERS = ("-", "--", "–", "—", "?", ".", "none", "missing")  # these may be real levels
BOOLEANS = {"true": True, "false": False, "wahr": True, "falsch": False}
YES_NO = {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
NEARLY_ALL = 0.6


@dataclass
class ColumnReader:
    source: str
    decimal: str | None
    delimiter: str
    notes: list[str]

    def read(self, cells: pd.Series, kind: str | None, levels: Sequence[Any] = ()) -> pd.Series:
        """`levels` are the spellings that the model or the training file already uses."""
        lowered = cells.str.lower()
        known = {folded(level) for level in levels}
        filled = ~lowered.isin([blank for blank in BLANKS if blank not in known or not blank])
        if levels and all(isinstance(level, str) for level in levels):
            return self._levels(cells[filled], levels).reindex(cells.index)
        flags = {**BOOLEANS, **YES_NO} if levels and isinstance(levels[0], bool) else BOOLEANS
        if filled.any() and lowered[filled].isin(list(flags)).all():
            return lowered[filled].map(flags).astype(bool).reindex(cells.index)
        candidates = cells[filled & ~lowered.isin(BLANK_NUMBERS)]
        if self._holds_numbers(candidates, "numeric" if levels else kind):
            numbers = parse_numbers(candidates, self.decimal, self.delimiter, self.source)
            if (
                len(numbers) < len(cells)
                and numbers.dtype.kind == "i"
                and (numbers.abs() > 2**53).any()
            ):
                numbers = numbers.astype("Int64")  # floats would lose their last digits
            return numbers.reindex(cells.index)
        text = cells[filled].str.replace(f"^'({FORMULA})", r"\1", regex=True)  # as cfx writes it
        as_is = kind == "carried" or looks_like_id(text) or text.nunique() > MAX_LEVELS
        return (text if as_is else self._levels(text, ())).reindex(cells.index)

    def _holds_numbers(self, cells: pd.Series, kind: str | None) -> bool:
        numeric, stated = is_number(cells), kind in ("numeric", "whole")
        # Leading zeros and very long digit strings are codes, which a number would damage.
        if not stated and cells.str.fullmatch(r"0\d+|\d{19,}").any() and numeric.all():
            return False
        if numeric.all():
            return bool(len(cells)) or stated
        if stated or (kind is None and numeric.mean() >= NEARLY_ALL and not looks_like_id(cells)):
            row = numeric.idxmin()
            raise CfxError(
                f"Column {cells.name!r} of {self.source} holds numbers, but row {row} has "
                f"{cells[row]!r}. Correct that cell, or name the column in dataset.categorical."
            )
        return False

    def _levels(self, cells: pd.Series, known: Sequence[str]) -> pd.Series:
        """One spelling for each level: the known one, else the commonest."""
        spellings = cells.value_counts().index.tolist()
        usual = {folded(level): level for level in reversed([*known, *spellings])}
        renamed = {
            s: usual[folded(s)] for s in spellings if s not in known and s != usual[folded(s)]
        }
        if renamed:
            old, new = next(iter(renamed.items()))
            more = f", and {len(renamed) - 1} more like it" if len(renamed) > 1 else ""
            self.notes.append(f"In {cells.name} of {self.source}, read {old!r} as {new!r}{more}.")
        return cells.replace(renamed) if renamed else cells
