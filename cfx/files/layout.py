"""Finding the table in a grid of cells: its header and its records."""

from collections.abc import Collection
from itertools import chain

import numpy as np
import pandas as pd

from cfx.errors import CfxError, listing
from cfx.files.numbers import is_number, numbers_in
from cfx.files.totals import RULE, totals_and_notes
from cfx.table.labels import folded

SEARCHED_ROWS = 50


def find_table(
    cells: pd.DataFrame,
    source: str,
    notes: list[str],
    levels: Collection[str],
    unmerged: pd.DataFrame | None = None,
) -> tuple[pd.DataFrame, bool]:
    """The records under their header's names, and whether totals or notes were left out.

    `levels` are texts known to be data. `unmerged` has the records' values where cells are merged
    across columns, which must not make a title look like a header.
    """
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
    again = (body.iloc[:, -1] == header.iloc[-1]).to_numpy(bool, copy=True)
    again[again] = (body[again] == header).all(axis=1)
    ruled = body.iloc[:, -1].str.fullmatch(RULE).to_numpy(bool, copy=True)
    ruled[ruled] = body[ruled].apply(lambda cells: cells.str.fullmatch(RULE)).all(axis=1)
    if (again | ruled).any():
        rows = listing(body.index[again | ruled], 10)
        notes.append(f"Left out repeated headers or lines of dashes in row {rows} of {source}.")
    columns, body = body.columns, body[~again & ~ruled].set_axis(names, axis=1)
    if body.empty:
        raise CfxError(f"{source} has a header but no rows.")
    dropped = totals_and_notes(body, source, levels)
    if dropped.all():
        raise CfxError(f"{source} has only totals or notes under its header.")
    if dropped.any():
        notes.append(f"Left out totals or notes in row {listing(body.index[dropped])} of {source}.")
    if unmerged is not None:
        body = unmerged.loc[body.index, columns].set_axis(names, axis=1)
    return body[~dropped], bool(dropped.any())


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
    numeric = None
    for position, (name, cells) in enumerate(records.items()):
        lines = cells[cells.str.contains("[\r\n]")]
        for row, text in lines[lines.str.contains(delimiter, regex=False)].items():
            numeric = numeric or _numeric_columns(records)
            if _holds_records(text, position, numeric, delimiter):
                raise CfxError(
                    f"In {source}, a quote in row {row}, column {name!r}, runs on "
                    "over the next rows. Remove or close it."
                )


def _numeric_columns(records: pd.DataFrame) -> list[bool]:
    head = records.head(SEARCHED_ROWS)
    return (2 * numbers_in(head).sum() > (head != "").sum()).tolist()


def _holds_records(text: str, position: int, numeric: list[bool], delimiter: str) -> bool:
    """Whether a cell's lines would complete its row and begin another, as an address's do not."""
    first, *later = (line.split(delimiter) for line in text.splitlines())
    later = [line for line in later if line != [""]]
    if not later or position + len(first) < len(numeric) or len(later[-1]) <= position:
        return False
    placed = chain(
        zip(first, numeric[position:], strict=False),
        *(zip(line, numeric, strict=False) for line in later),
    )
    under_numbers = [cell.strip() for cell, is_numeric in placed if is_numeric and cell.strip()]
    if not under_numbers:
        return position + len(first) == len(numeric) and len(later[-1]) == position + 1
    return is_number(pd.Series(under_numbers, dtype=str)).mean() > 0.5
