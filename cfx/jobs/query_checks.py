"""A look at every row of `queries.path`, before any search."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd

from cfx.datasets.dataset import cell_hashes
from cfx.jobs.query_file import QueryFile
from cfx.table.distance import row_hashes
from cfx.table.frames import conform
from cfx.table.labels import spoken
from cfx.table.schema import Schema


def check_queries(
    file: QueryFile, schema: Schema, id_column: Hashable | None, trained_on: pd.DataFrame | None
) -> list[str]:
    """Refuses rows that the model cannot be given. Notes repeated IDs and rows that it has seen."""
    known = np.empty(0) if trained_on is None else row_hashes(schema.encode(trained_on))
    ids, seen = list[pd.Series](), 0
    for rows in file.blocks():
        conformed = conform(rows, schema, file.name)
        if len(known):
            seen += np.isin(row_hashes(schema.encode(conformed)), known).sum()
        if id_column is not None:  # as text, since a blank changes the dtype of its block
            texts = rows[id_column].dropna().astype(object).map(partial(spoken, digits=17))
            ids.append(pd.Series(cell_hashes(texts), texts.index))
    notes = [f"{seen:,} of the queries are rows that the model was trained on."] if seen else []
    return notes + (_repeat_notes(pd.concat(ids), id_column) if ids else [])


def _repeat_notes(ids: pd.Series, column: Hashable) -> list[str]:
    repeats = ids[ids.duplicated()]
    if repeats.empty:
        return []
    first, second = ids.index[ids == repeats.iloc[0]][:2]
    return [
        f"{column} repeats in {len(repeats):,} of the queries, as in rows {first} and {second}. "
        "Each row has its own advice, so `query` alone does not tell them apart."
    ]
