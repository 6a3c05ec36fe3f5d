"""Rows as points, with numbers scaled to their range and categories one-hot."""

from typing import NamedTuple

import numpy as np

FARTHEST = 1e6  # ranges


class Embedding(NamedTuple):
    """A point's first places test `columns` for `codes`, and the rest are the other `columns`."""

    columns: np.ndarray
    codes: np.ndarray
    usual: np.ndarray  # this and the next three have an entry for each feature
    least: np.ndarray  # a value under it is a blank or a new level, and counts as the usual one
    low: np.ndarray
    scale: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scaled = (np.where(rows >= self.least, rows, self.usual) - self.low) / self.scale
        points = np.minimum(np.maximum(scaled, -FARTHEST), FARTHEST).take(self.columns, axis=1)
        levels = points[:, : len(self.codes)]
        np.equal(levels, self.codes, out=levels)
        return points
