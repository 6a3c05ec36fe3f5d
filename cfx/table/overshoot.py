"""What becomes of an answer when a person does more than they were told."""

import numpy as np

from cfx.table.distance import differs, first_occurrences
from cfx.table.grid import nearest_of
from cfx.table.schema import Schema

MORE = (1.1, 1.25, 1.5)


def overshot(
    schema: Schema, rows: np.ndarray, starts: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with each changed number moved 10%, 25% and 50% further, and the row behind each.

    Values stay from `low` to `high`. A whole number is tried rounded both ways, and a number that
    keeps to a few values takes the nearest of those.
    """
    moves = np.where(schema.categorical, 0, rows - starts)
    moves[~np.isfinite(moves)] = 0
    if not moves.any():
        return rows[:0], np.empty(0, int)
    further = np.concatenate([rows + (more - 1) * moves for more in MORE])
    owners = np.tile(np.arange(len(rows)), 2 * len(MORE))
    further = np.concatenate(
        [np.where(schema.whole, way(further), further) for way in (np.floor, np.ceil)]
    )
    further = np.clip(further, np.fmin(low, rows)[owners], np.fmax(high, rows)[owners])
    for j in np.flatnonzero(moves.any(axis=0)).tolist():
        if (values := schema.features[j].few_values) is not None:
            further[:, j] = nearest_of(values, further[:, j])
    further = np.where(schema.single_precision, further.astype(np.float32), further)
    further = np.where(moves[owners] != 0, further, rows[owners])
    kept = first_occurrences(np.column_stack([further, owners]))
    kept = kept[differs(further[kept], rows[owners[kept]]).any(axis=1)]
    return further[kept], owners[kept]
