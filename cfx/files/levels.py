"""Which spellings of a text column are one level, and which of its words mean a blank."""

import re
import unicodedata
from collections import defaultdict

import pandas as pd

from cfx.errors import CfxError
from cfx.files.terms import Habit, Terms
from cfx.table.labels import TRUTH_WORDS, folded, same_level

# These mean "no value" wherever they stand. NA, None and Nan may be a region, an answer and a name.
NO_VALUE = ("n/a", "N/A", "N/a", "n.a.", "N.A.", "#N/A", "NaN", "nan", "null", "NULL", "<NA>")
BLANK_TO_PANDAS = ("NA", "None", "#NA")
LETTERS_OF_A_CODE = 3  # in AA and Aa, or mW and MW, the case can carry the meaning
SLIP_ROWS, SLIP_SHARE = 5, 0.2  # a spelling that is under either is a slip of the pen


class LevelReader:
    def __init__(
        self, cells: pd.Series, terms: Terms, source: str, notes: list[str], habits: set[Habit]
    ) -> None:
        self.cells, self.terms, self.notes, self.habits = cells, terms, notes, habits
        self.where = f"{cells.name} of {source}"
        self.counts = cells[cells != ""].value_counts()

    def read(self, na_marks_numbers: bool) -> pd.Series:
        """`na_marks_numbers` says that the file writes NA for a missing number."""
        blanks = self._blanks(na_marks_numbers)
        self.terms.blanks.update(blanks)
        if blanks:
            self.notes.append(f"In {self.where}, read {blanks[0]!r} as blank.")
        spellings = [spelling for spelling in self.counts.index if spelling not in blanks]
        meant = self._as_known(spellings) if self.terms.levels else self._merged(spellings)
        meant = {old: new for old, new in meant.items() if old != new}
        if meant:
            old, new = next(iter(meant.items()))
            more = f", and {len(meant) - 1} more like it" if len(meant) > 1 else ""
            self.notes.append(f"In {self.where}, read {old!r} as {new!r}{more}.")
        cells = self.cells.mask(self.cells.isin(["", *blanks]))
        return cells.replace(meant) if meant else cells

    def _unclear(self, spelling: str, doubt: str) -> CfxError:
        row = (self.cells == spelling).idxmax()
        return CfxError(f"In {self.where}, row {row} has {spelling!r}, which {doubt}")

    def _blanks(self, na_marks_numbers: bool) -> list[str]:
        terms = self.terms
        new = [spelling for spelling in self.counts.index if spelling not in terms.levels]
        if terms.modelled and terms.levels:  # the model was fitted on these rows, and saw blanks
            return [spelling for spelling in new if spelling in NO_VALUE + BLANK_TO_PANDAS]
        if terms.as_written:
            return []
        marks = [spelling for spelling in new if spelling in NO_VALUE]
        # Beside empty cells, N/A may well say "does not apply".
        unclear = marks if not terms.levels and (self.cells == "").any() else []
        if "NA" in new:
            self.habits.add((None, "NA is a blank", False))
        if unclear := unclear or (["NA"] if "NA" in new and na_marks_numbers else []):
            raise self._unclear(
                unclear[0],
                "may be a level or a blank. Add it to dataset.blanks, or name "
                f"{self.cells.name} in "
                "dataset.categorical to keep it.",
            )
        return marks

    def _as_known(self, spellings: list[str]) -> dict[str, str]:
        levels, meant = list(self.terms.levels), {}
        # Where every level is in capitals, say, that is the file's style and marks no new level.
        all_restyled = len(spellings) > 1 and not set(spellings) & set(levels)
        if set(spellings) & set(levels):
            self.habits.add((self.cells.name, "restyled", False))
        for spelling in (spelling for spelling in spellings if spelling not in levels):
            same = [level for level in levels if _tidied(level) == _tidied(spelling)]
            alike = same or [level for level in levels if _gist(level) == _gist(spelling)]
            if len(alike) > 1:
                raise self._unclear(spelling, f"may be {alike[0]!r} or {alike[1]!r}. Correct it.")
            if same or (alike and self.terms.any_case):
                meant[spelling] = alike[0]
            elif alike and not self.terms.as_written:
                if _is_code(spelling) and not all_restyled:
                    raise self._two_levels_or_one(spelling, alike[0])
                if _is_code(spelling):
                    self.habits.add((self.cells.name, "restyled", True))
                meant[spelling] = alike[0]
            else:
                meant[spelling] = same_level(spelling, levels)
        return meant

    def _merged(self, spellings: list[str]) -> dict[str, str]:
        """The commonest spelling stands for its slips. Spellings come commonest first."""
        terms = self.terms
        if (terms.as_written or terms.modelled) and not terms.any_case:
            return {}
        groups = defaultdict(list)
        for spelling in spellings:
            groups[_gist(spelling)].append(spelling)
        meant = {}
        for usual, *others in groups.values():
            rows = self.counts[[usual, *others]].sum() if others else 0
            for other in others:
                plain = (
                    terms.any_case
                    or _tidied(other) == _tidied(usual)
                    or _gist(other) in TRUTH_WORDS
                )
                slip = self.counts[other] < max(SLIP_ROWS, SLIP_SHARE * rows)
                if plain or (slip and not _is_code(other)):
                    meant[other] = usual
                elif _is_code(other) and self.counts[other] >= SLIP_ROWS:
                    self.notes.append(f"In {self.where}, {usual!r} and {other!r} are two levels.")
                else:
                    raise self._two_levels_or_one(other, usual)
        return meant

    def _two_levels_or_one(self, spelling: str, usual: str) -> CfxError:
        return self._unclear(
            spelling,
            f"may be {usual!r} or a level of its own. Name {self.cells.name} in dataset.any_case "
            "to join them, or in dataset.categorical to keep both.",
        )


def _tidied(level: str) -> str:
    """The same text, whatever its spacing and however its accents are composed."""
    return " ".join(unicodedata.normalize("NFC", level).split())


def _gist(level: str) -> str:
    """What is left without letter case, spacing, full-width forms and a closing full stop."""
    return folded(unicodedata.normalize("NFKC", level)).removesuffix(".") or level


def _is_code(level: str) -> bool:
    letters = len(re.findall(r"[^\W\d_]", level))
    return letters <= LETTERS_OF_A_CODE and _gist(level) not in TRUTH_WORDS
