"""Finding the table in a grid of cells: its header, and the rows that are not records."""

import re

import numpy as np
import pandas as pd

from cfx.datasets.numbers import is_number, numbers_in
from cfx.errors import CfxError, listing
from cfx.problem.labels import folded

TOTAL = r"(?i)(?:grand |sub-? ?)?(?:tota+l(?:e?s|e)?|sum|(?:gesamt)?summe|gesamt|average)"
RULE = "[-–—=_]*"  # a row of nothing else is a line, not a record
SEARCHED_ROWS = 50


def find_table(cells: pd.DataFrame, source: str, notes: list[str]) -> pd.DataFrame:
    """The records under their header's names."""
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any()]
    if cells.empty:
        raise CfxError(f"{source} is empty.")
    top = _header_position(cells)
    if top:
        notes.append(f"Skipped the title above the header in row {cells.index[top]} of {source}.")
    header, body = cells.iloc[top], cells.iloc[top + 1 :]
    used = (header != "") | (body != "").any()
    header, body = header[used], body.loc[:, used]
    names = _names(header, body, source)
    if body.empty:
        raise CfxError(f"{source} has a header but no rows.")
    again = body.iloc[:, -1] == header.iloc[-1]
    again[again] = (body[again] == header).all(axis=1)
    ruled = body.iloc[:, -1].str.fullmatch(RULE)
    ruled[ruled] = body[ruled].apply(lambda cells: cells.str.fullmatch(RULE)).all(axis=1)
    return _without_footer(body[~again & ~ruled].set_axis(names, axis=1), source, notes)


def _header_position(cells: pd.DataFrame) -> int:
    """The first row about as wide as the table; of two rows of names, the fuller."""
    head = cells.head(SEARCHED_ROWS)
    widths = (head != "").sum(axis=1).to_numpy()
    numbers = numbers_in(head).sum(axis=1).to_numpy()
    top = int(np.argmax(widths > 0.6 * widths.max()))
    fuller = top + 1 < len(head) and widths[top + 1] > widths[top]
    return top + int(fuller and not numbers[top + 1] and numbers.any())


def _names(header: pd.Series, body: pd.DataFrame, source: str) -> list[str]:
    names = [" ".join(name.split()) for name in header]
    if (
        is_number(header).any()
        and (is_number(header) == numbers_in(body.head(SEARCHED_ROWS)).any()).all()
        and not is_number(header).all()
    ):
        raise CfxError(f"{source} has no header: row {header.name} holds {listing(names, 4)}.")
    if not names[0]:
        names[0] = "row_id"  # pandas and R write their row labels without a name
    for position, name in enumerate(names):
        if not name:
            stray = body.iloc[:, position][lambda column: column != ""]
            raise CfxError(
                f"In {source}, row {stray.index[0]} has {stray.iloc[0]!r} in column "
                f"{position + 1}, which has no name. Name it, or quote cells with delimiters."
            )
    repeated = pd.Index(names)[pd.Index(map(folded, names)).duplicated()]
    if len(repeated):
        raise CfxError(f"In {source}, row {header.name} names {repeated[0]!r} twice.")
    return names


def _without_footer(body: pd.DataFrame, source: str, notes: list[str]) -> pd.DataFrame:
    """Drop totals, and lines of text under the table."""
    filled = body != ""
    count = filled.sum(axis=1)
    sample = body.head(200)
    textual = numbers_in(sample).sum() < 0.5 * (sample != "").sum()
    first = body.iloc[:, 0]
    lone = (count == 1) & filled.iloc[:, 0] & ~is_number(first) & (body.shape[1] > 2)
    dropped = lone[::-1].cummin()[::-1] | (lone & first.str.startswith("#"))
    usual_words = filled.loc[:, textual & (filled.mean() > 0.5)]
    for name in [*body.columns[:1], *body.columns[1:][textual.iloc[1:]]]:
        labelled = body[name].str.fullmatch(rf"{TOTAL}(?:\W.*)?") & ~dropped
        if not labelled.any():
            continue
        # "Average" may be a level and "Total Care" a name: a total has no other text beside it.
        others = usual_words.drop(columns=name, errors="ignore")[labelled]
        alone = not others.any(axis=None) and (others.shape[1] > 0 or not textual[name])
        last = labelled.sum() == 1 and labelled[~dropped].iloc[-1]
        if alone or (last and body[name][labelled].str.fullmatch(rf"{TOTAL}\W*").all()):
            dropped |= labelled
    rest = body[~dropped]
    if len(rest) > 3 and _sums_the_rest(rest, textual):
        dropped[rest.index[-1]] = True
    if dropped.any():
        notes.append(f"Left out totals or notes in row {listing(body.index[dropped])} of {source}.")
    return body[~dropped]


def _sums_the_rest(body: pd.DataFrame, textual: pd.Series) -> bool:
    """Whether the last row holds, in most of its numbers, the sum of the rows above."""
    matches = []
    for name in body.columns[~textual & (body.iloc[-1] != "")]:
        values = pd.to_numeric(body[name].str.replace(",", "."), errors="coerce")
        above = values.iloc[:-1]
        if (above.fillna(0) != 0).sum() > 2 and pd.notna(values.iloc[-1]):
            matches.append(np.isclose(above.sum(), values.iloc[-1], rtol=1e-3))
        if len(matches) == 4:
            break
    wordless = (body.iloc[-1, 1:][textual.iloc[1:]] == "").all()
    return 2 * sum(matches) > len(matches) and (sum(matches) > 1 or wordless)


def check_rows_are_whole(
    records: pd.DataFrame, counts: pd.Series, delimiter: str, source: str
) -> None:
    """A lost cell shifts the rest of its row, and a stray quote swallows whole rows."""
    short = counts[records.index][lambda count: count < records.shape[1]]
    if len(short):
        raise CfxError(
            f"In {source}, row {short.index[0]} has {short.iloc[0]} cells, but the header has "
            f"{records.shape[1]}. Add a {delimiter!r} for each blank cell."
        )
    for name, cells in records.items():
        lines = cells[cells.str.contains("\n", regex=False)]
        swallowed = lines[lines.str.count(re.escape(delimiter)) >= max(records.shape[1] - 1, 2)]
        if len(swallowed):
            raise CfxError(
                f"In {source}, a quote in row {swallowed.index[0]}, column {name!r}, runs on "
                "over the next rows. Remove or close it."
            )
