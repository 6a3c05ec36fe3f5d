"""Compiled: rows as points, with numbers scaled to their range and categories one-hot."""

import numpy as np

from cfx.compiling import compiled

FARTHEST = 1e6  # ranges


@compiled
def embedded(
    rows: np.ndarray, columns: np.ndarray, codes: np.ndarray, usual: np.ndarray,
    low: np.ndarray, span: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """A point's first places test `columns` for `codes`, and the rest are the other `columns`.

    A blank or a new level takes the `usual` value.
    """
    points = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        for place, j in enumerate(columns):
            value = rows[i, j]
            if place < len(codes):
                points[i, place] = (value if value >= 0 else usual[j]) == codes[place]
            else:
                scaled = ((value if value == value else usual[j]) - low[j]) / span[j]
                points[i, place] = min(max(scaled, -FARTHEST), FARTHEST)
    return points
