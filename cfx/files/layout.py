"""Finding the table in a grid of cells: its header and its records."""

import re
from collections.abc import Collection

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
) -> pd.DataFrame:
    """The records under their header's names.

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
    return body[~dropped]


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
    for name, cells in records.items():
        lines = cells[cells.str.contains("\n", regex=False)]
        swallowed = lines[lines.str.count(re.escape(delimiter)) >= max(records.shape[1] - 1, 2)]
        if len(swallowed):
            raise CfxError(
                f"In {source}, a quote in row {swallowed.index[0]}, column {name!r}, runs on "
                "over the next rows. Remove or close it."
            )
