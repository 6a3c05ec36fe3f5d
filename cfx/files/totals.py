"""Rows that summarise a table or comment on it, and so are not records.

A row goes only on evidence, such as adding up. A level may be "Average" and a name "Total Care".
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from cfx.errors import CfxError
from cfx.files.numbers import is_number, numbers_in, readings
from cfx.table.labels import folded

SUM = r"(?:grand |sub-? ?)?(?:tota+l(?:e?s|e)?|sum|(?:gesamt)?(?:summe|ergebnis)|gesamt)"
STATISTICS = {"mean": "average|mean", "median": "median", "count": "count", "sum": SUM}
LABEL = rf"(?:{'|'.join(STATISTICS.values())})(?:\W.*)?|.+ {SUM}"
RULE = "[-–—=_]*"
SAMPLE_ROWS, COLUMNS_CHECKED = 200, 6
ROUNDED_WITHIN = 2e-3
FAR_BEYOND = 10  # times the rows above it, as a sum of thousands of rows would be
FEWEST_ADDED = 3  # rows, before an unlabelled sum can be told from chance


def totals_and_notes(body: pd.DataFrame, source: str, levels: Collection[str]) -> pd.Series:
    """Which rows are totals, subtotals or lines of text. `levels` are known to be data."""
    return _Finder(body, source, {folded(level) for level in levels}).find()


def may_hold_totals(part: pd.DataFrame) -> bool:
    """Whether a row of this part of a table could be a summary of rows in other parts."""
    finder = _Finder(part, "", set())
    if any(len(labels) for labels in finder.labels().values()):
        return True
    numbers = (readings(cells.tail(SAMPLE_ROWS))[0].abs() for _, cells in part.items())
    sums = sum(its.iloc[-1] > FAR_BEYOND * its.iloc[:-1].max() for its in numbers)
    return sums > 1 or (sums == 1 and part.iloc[-1, 0] == "")


class _Finder:
    def __init__(self, body: pd.DataFrame, source: str, levels: set[str]) -> None:
        self.body, self.source, self.levels = body, source, levels
        self.filled = body != ""
        sample = body.head(SAMPLE_ROWS)
        self.textual = numbers_in(sample).sum() < 0.5 * (sample != "").sum()
        self.dropped = pd.Series(False, body.index)
        self.summaries: list[int] = []

    def labels(self) -> dict[str, pd.Series]:
        columns = [*self.body.columns[:1], *self.body.columns[1:][self.textual.iloc[1:]]]
        return {name: self._labels(name) for name in columns}

    def find(self) -> pd.Series:
        self._drop_notes()
        labels = self.labels()
        self.summaries = [row for its in labels.values() for row in its.index]
        for name, its in labels.items():
            for _, rows in its[~self.dropped[its.index]].groupby(its):
                self._judge(name, rows)
        self._drop_unlabelled_sum()
        return self.dropped

    def _unclear(self, row: int, name: str, what: str) -> CfxError:
        return CfxError(
            f"In {self.source}, row {row} has {self.body.loc[row, name]!r} in column {name!r}, and "
            f"may be {what} or a record. Delete the row, or fill in its other cells."
        )

    def _drop_notes(self) -> None:
        """Text alone in the first column, under the table or behind a #."""
        body, first = self.body, self.body.iloc[:, 0]
        lone = (self.filled.sum(axis=1) == 1) & self.filled.iloc[:, 0] & (body.shape[1] > 2)
        if not lone.any():
            return
        lone &= ~is_number(first)
        others = first[~lone & (first != "")]
        longest = others.str.count(r"\s+").max() if len(others) else 0
        commented = lone & first.str.startswith("#") & ~others.str.startswith("#").any()
        under_a_note = False
        for row in body.index[lone[::-1].cummin()[::-1] | commented]:
            text, gaps = first[row], len(first[row].split()) - 1
            apart = row - 1 not in body.index  # an empty row lies between
            if folded(text) in self.levels or (others == text).any():
                continue
            numbered = not self.textual.iloc[0]
            if (
                commented[row]
                or numbered
                or (
                    gaps
                    and (gaps > longest + bool(longest) or apart or under_a_note or ": " in text)
                )
            ):
                self.dropped[row] = under_a_note = True
            elif gaps or apart:
                raise self._unclear(row, body.columns[0], "a note")

    def _other_text(self, name: str) -> pd.Index:
        return self.body.columns[self.textual & (self.filled.mean() > 0.5)].drop(
            name, errors="ignore"
        )

    def _labels(self, name: str) -> pd.Series:
        """Cells that read like a summary's label, unless some record has the same one."""
        cells = self.body[name]
        labels = cells[cells.str.fullmatch(LABEL, case=False) & ~self.dropped]
        if labels.empty:
            return labels
        worded = labels.map(folded).isin(self.levels)
        for other in self._other_text(name):
            worded |= ~self.body.loc[labels.index, other].str.fullmatch(RULE)
        return labels[~worded.groupby(labels).transform("any")]

    def _judge(self, name: str, labels: pd.Series) -> None:
        """All rows with one label are summaries, or none is."""
        statistic = next(
            key for key, words in STATISTICS.items()
            if re.search(rf"^(?:{words})\b|{SUM}$" if key == "sum" else rf"^(?:{words})\b",
                labels.iloc[0], re.IGNORECASE)
        )  # fmt: skip
        among_numbers = not self.textual[name]
        if among_numbers or all(self._summarises(row, statistic) for row in labels.index):
            self.dropped[labels.index] = True
            return
        closes = statistic == "sum" and labels.index.tolist() == [
            self.body.index[~self.dropped][-1]
        ]
        if closes or len(self._other_text(name)):
            raise self._unclear(labels.index[0], name, "a total that does not add up,")

    def _summarises(self, row: int, statistic: str) -> bool:
        """Whether it sums up all records, or those since the last summary."""
        records = self.body.index.difference(self.summaries).difference(
            self.body.index[self.dropped]
        )
        since = max((other for other in self.summaries if other < row), default=0)
        parts = (records[(records > since) & (records < row)], records[records < row], records)
        checks = (self._matches(row, part, statistic) for part in parts if len(part))
        return any(2 * sum(matches) >= len(matches) for matches in checks)

    def _matches(self, row: int, records: pd.Index, statistic: str) -> list[bool]:
        matches = []
        numeric = self.body.columns[~self.textual & is_number(self.body.loc[row])]
        for name in numeric[:COLUMNS_CHECKED]:
            both = readings(self.body.loc[[*records, row], name])
            matches.append(any(
                np.isclose(values.iloc[:-1].agg(statistic), values.iloc[-1], rtol=ROUNDED_WITHIN)
                for values in both
            ))  # fmt: skip
        return matches

    def _drop_unlabelled_sum(self) -> None:
        *records, last = self.body.index[~self.dropped].tolist() or [0]
        words = self.filled.loc[last, self.textual].sum() if last else 0
        if len(records) < FEWEST_ADDED or words > 1:
            return
        cells = self.body.loc[last]
        numeric = self.body.columns[~self.textual & is_number(cells)]
        # Zeros, and a lone 1 under a lone 1, add up by chance.
        telling = [
            n
            for n in numeric[:COLUMNS_CHECKED]
            if not (self.body.loc[records, n] == cells[n]).any()
        ]
        matches = dict(zip(numeric, self._matches(last, pd.Index(records), "sum"), strict=False))
        sums = sum(matches[name] for name in telling)
        nameless = not words and cells.iloc[0] == ""
        if 2 * sums > len(telling) and (sums > 1 or nameless):
            self.dropped[last] = True
