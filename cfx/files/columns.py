"""From a column of text cells to numbers, booleans or levels. Where it cannot tell, it stops."""

from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from cfx.errors import CfxError
from cfx.files.levels import NO_VALUE, LevelReader
from cfx.files.numbers import (
    CURRENCIES,
    currencies_in,
    is_marked_amount,
    is_number,
    parse_numbers,
    plain_numbers,
    shifted,
    shown_marks,
)
from cfx.files.terms import SHEET, Conventions, Habit, Terms
from cfx.table.columns import with_room_for_blanks
from cfx.table.kinds import MAX_LEVELS, NEARLY_ALL, infer_kind, looks_like_id
from cfx.table.labels import truth_of

NO_NUMBER = {*map(str.lower, NO_VALUE), "na", "?", ".", "missing"}
NOTHING_OR_ZERO = {"-", "--", "–", "—", "none", "nil"}
ACCOUNTING_ZERO = rf"[{CURRENCIES}]\s*[-–—]|[-–—]\s*[{CURRENCIES}]"
BOOLEANS = {"true", "false", "wahr", "falsch"}
USUAL_VALUES = (0.05, 0.95)  # quantiles of the training column
WHOLE = r"-?(?:0|[1-9]\d{0,17})"
FRACTION = WHOLE + r"(?:\.\d+)?"
ROUNDED_BY_EXCEL = r"\d(?:\.\d+)?e\+\d\d"
DATE = r"\d{4}-\d\d-\d\d(?: [\d:.]+)?"


@dataclass
class ColumnReader:
    source: str
    conventions: Conventions
    delimiter: str | None
    notes: list[str]
    habits: set[Habit] = field(default_factory=set)
    na_marks_numbers: bool = False

    def read(self, cells: pd.Series, terms: Terms) -> pd.Series:
        if blanks := [*self.conventions.blanks, *terms.blanks]:
            cells = cells.mask(cells.isin(blanks), "")
        if terms.levels and all(isinstance(level, str) for level in terms.levels):
            return self.levels(_text(cells), terms)
        filled = cells[cells != ""]
        as_typed = stays_as_typed(filled, terms)
        if self.delimiter == SHEET and looks_like_id(filled):
            self._refuse_rounded_ids(filled)
        plain = FRACTION if self.conventions.decimal == "." and not as_typed else WHOLE
        if len(filled) and filled.str.fullmatch(plain).all():
            return _spread(
                self.in_unit(plain_numbers(filled), filled[:0], terms), cells.index, as_typed
            )
        if self.delimiter == SHEET and len(filled) and filled.str.fullmatch(DATE).all():
            with suppress(ValueError):  # text that only resembles a date
                return pd.to_datetime(filled, format="ISO8601").reindex(cells.index)
        if as_typed:
            return _text(filled).reindex(cells.index)
        if not terms.as_written or terms.levels:
            filled = filled[~filled.str.lower().isin(NO_NUMBER)]
        if (flags := _flags(filled, terms)) is not None:
            return flags.reindex(cells.index)
        if self._holds_numbers(filled[~self._may_be_zero(filled)], terms):
            if skipped := (cells != "").sum() - len(filled):
                self._note(
                    cells,
                    f"read {skipped:,} cells such as {cells.drop(filled.index).max()!r} as blank",
                )
            return _spread(self._numbers(filled, terms), cells.index, False)
        text = _text(cells)
        self.refuse_marked_amounts(text[text != ""], terms)
        many = text[text != ""].nunique() > MAX_LEVELS
        return text.mask(text == "") if many else self.levels(text, terms)

    def levels(self, cells: pd.Series, terms: Terms) -> pd.Series:
        reader = LevelReader(cells, terms, self.source, self.notes, self.habits)
        return reader.read(self.na_marks_numbers)

    def refuse_marked_amounts(self, filled: pd.Series, terms: Terms) -> None:
        """They would pass for free text, and so never change."""
        if terms.kind or terms.modelled or infer_kind(filled) != "carried":
            return
        marked = is_marked_amount(filled)
        if marked.any() and (marked | is_number(filled)).mean() >= NEARLY_ALL:
            row = marked.idxmax()
            raise CfxError(
                f"Column {filled.name!r} of {self.source} holds amounts, but row {row} has "
                f"{filled[row]!r}. Write them as numbers, or name the column in dataset.ignore."
            )

    def _refuse_rounded_ids(self, filled: pd.Series) -> None:
        if (rounded := filled.str.fullmatch(ROUNDED_BY_EXCEL)).any():
            row = rounded.idxmax()
            raise CfxError(
                f"Column {filled.name!r} of {self.source} has {filled[row]} in row {row}: Excel "
                "keeps only 15 digits of a number. Export the IDs again, as text."
            )

    def _note(self, cells: pd.Series, what: str) -> None:
        self.notes.append(f"In {cells.name} of {self.source}, {what}.")

    def _may_be_zero(self, cells: pd.Series) -> pd.Series:
        listed = cells.str.lower().isin(NOTHING_OR_ZERO) | cells.isin(self.conventions.zeros)
        return listed | cells.str.fullmatch(ACCOUNTING_ZERO)

    def _holds_numbers(self, cells: pd.Series, terms: Terms) -> bool:
        numeric = is_number(cells)
        stated = terms.kind in ("numeric", "whole") or bool(terms.levels)
        if numeric.all():
            # Leading zeros and very long digit strings are codes, which a number would damage.
            codes = cells.str.fullmatch(r"0\d+|\d{19,}").any()
            codes = codes and not cells.str.contains(r"^-|-$|[.,]").any()
            return stated or (len(cells) > 0 and (terms.modelled or not codes))
        if stated or (terms.kind != "categorical" and numeric.mean() >= NEARLY_ALL):
            row = numeric.idxmin()
            raise CfxError(
                f"Column {cells.name!r} of {self.source} holds numbers, but row {row} has "
                f"{cells[row]!r}. Correct that cell, or name the column in dataset.categorical."
            )
        return False

    def _numbers(self, filled: pd.Series, terms: Terms) -> pd.Series:
        marks = self._may_be_zero(filled)
        written = filled[~marks]
        points = self.delimiter == "," and terms.kind != "whole"
        numbers = parse_numbers(written, self.conventions.decimal, self.source, points=points)
        self.habits |= {(filled.name, "currency", sign) for sign in currencies_in(written)}
        self.habits |= {(filled.name, "decimal mark", mark) for mark in shown_marks(written)}
        numbers = self.in_unit(numbers, written[written.str.contains("%", regex=False)], terms)
        for row, mark in filled[marks].drop_duplicates().items():
            if mark in (*self.conventions.zeros, *terms.zeros) or set(mark) & set(CURRENCIES):
                terms.zeros.add(mark)
            elif (numbers == 0).any() and mark.lower() not in ("none", "nil"):
                terms.blanks.add(mark)  # this column has another way to write a zero
            else:
                raise CfxError(
                    f"Column {filled.name!r} of {self.source} has {mark!r} in row {row}, which may "
                    "be a zero or a blank. Add it to dataset.zeros or to dataset.blanks, as in "
                    f"\"dataset.zeros=['{mark}']\"."
                )
            self._note(filled, f"read {mark!r} as {'0' if mark in terms.zeros else 'blank'}")
        zeros = filled.index[filled.isin(terms.zeros)]
        return numbers.reindex(numbers.index.union(zeros), fill_value=0)

    def in_unit(self, numbers: pd.Series, signed: pd.Series, terms: Terms) -> pd.Series:
        """`signed` are the cells that have a percent sign."""
        if len(numbers):
            self.habits.add((numbers.name, "percent sign", bool(len(signed))))
        if terms.numbers is not None and terms.in_percent != bool(len(signed)):
            return self._in_training_unit(numbers, terms.numbers, bool(len(signed)))
        if not len(signed):
            return numbers
        unit = self.conventions.percent
        if unit is None and terms.modelled and terms.numbers is None and self.delimiter != SHEET:
            raise CfxError(
                f"Column {signed.name!r} of {self.source} has {signed.iloc[0]!r} in row "
                f"{signed.index[0]}. Say whether the model takes 12% as 12 or as 0.12: set "
                "dataset.percent to points or fraction."
            )
        terms.in_percent = True
        self._note(
            numbers,
            "read percentages as "
            + ("points: 12% is 12" if unit == "points" else "fractions: 12% is 0.12"),
        )
        return numbers if unit == "points" else shifted(numbers, -2)

    def _in_training_unit(self, numbers: pd.Series, training: pd.Series, signed: bool) -> pd.Series:
        """Only one of the two files has percent signs, so their values must settle the unit."""
        sizes = numbers.abs()[numbers != 0]
        if sizes.empty:
            return numbers
        unit = self.conventions.percent
        if unit == "points" or (signed and unit == "fraction"):
            places = [0 if unit == "points" else -2]
        else:
            low, high = training.abs()[training != 0].quantile(USUAL_VALUES)
            places = [p for p in (0, -2) if low / 2 <= sizes.median() * 10.0**p <= high * 2]
        if len(places) != 1:
            row = sizes.index[0]
            raise CfxError(
                f"Column {numbers.name!r} of {self.source} has "
                f"{numbers[row]:g}{'%' * signed} in row "
                f"{row}, but the training table writes it with{'out' * signed} a percent sign. "
                "Write it the same way in both files."
            )
        self.habits.add((numbers.name, "unit", places[0]))
        numbers, row = shifted(numbers, places[0]), sizes.index[0]
        self._note(numbers, f"read row {row} as {numbers[row]:g}, in the training table's unit")
        return numbers


def stays_as_typed(filled: pd.Series, terms: Terms) -> bool:
    """Whether the column is only carried through, and no model takes it."""
    return not terms.modelled and (
        terms.kind == "carried" or (terms.kind is None and looks_like_id(filled))
    )


def _flags(filled: pd.Series, terms: Terms) -> pd.Series | None:
    """True and false; also Yes and No, where the training table has booleans or 0 and 1."""
    words = filled.unique() if len(filled) else ()
    if not 0 < len(words) <= MAX_LEVELS:
        return None
    known = terms.levels or (() if terms.numbers is None else terms.numbers.dropna().unique())
    two_valued = len(known) > 0 and set(known) <= {0, 1}
    truths = {word: truth_of(word) for word in words if two_valued or word.lower() in BOOLEANS}
    if len(truths) < len(words) or None in truths.values():
        return None
    return filled.map(truths).astype(int if two_valued and not isinstance(known[0], bool) else bool)


def _text(cells: pd.Series) -> pd.Series:
    """Undoes the guard that cfx writes before formulas, and the mark on a sheet's numbers."""
    return cells.str.replace(r"^'(\s*[=+\-@].*)$|^(-?\d+\.\d{3})e0(%?)$", r"\1\2\3", regex=True)


def _spread(numbers: pd.Series, rows: pd.Index, exact: bool) -> pd.Series:
    gaps = len(numbers) < len(rows) and numbers.dtype.kind == "i"
    return (with_room_for_blanks(numbers, exact) if gaps else numbers).reindex(rows)
