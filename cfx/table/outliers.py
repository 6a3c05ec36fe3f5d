"""The local outlier factor, with the verdicts of scikit-learn's LocalOutlierFactor defaults."""

from collections.abc import Mapping

import numpy as np
from sklearn.neighbors import NearestNeighbors

from cfx.compiling import is_spared
from cfx.table.distance import first_occurrences
from cfx.table.kdtree import KDTree
from cfx.table.nearest import factor_bounds

NEIGHBOURS = 20
THRESHOLD = 1.5
FEW_ROWS = 256
ROUNDING = 1e-9


class OutlierModel:
    """A call to scikit-learn costs more than a search's whole round, however few the rows.

    So a few rows find their neighbours in a k-d tree, and its exact search is kept for
    many rows and for verdicts that ties or precision could turn.
    """

    def __init__(self, points: np.ndarray, fitted: Mapping[str, np.ndarray] | None = None) -> None:
        """`fitted` is that of an earlier model of the same points."""
        points = points[first_occurrences(points)]  # repeats make densities infinite
        self._count, self.fitted = min(NEIGHBOURS, len(points) - 1), dict(fitted or {})
        if self._count < 2:
            return
        self._index = NearestNeighbors(n_neighbors=self._count).fit(points)
        if not fitted:
            distances, neighbours = self._index.kneighbors()
            self._radius = distances[:, -1].copy()  # laid out as after loading, so compiled once
            self.fitted = {
                "radius": self._radius,
                "density": self._density_at(distances, neighbours),
            }
        self._radius, self._density = self.fitted["radius"], self.fitted["density"]
        self._tree = KDTree.of(points)

    def inliers(self, points: np.ndarray) -> np.ndarray:
        if self._count < 2 or not len(points):
            return np.ones(len(points), bool)
        if len(points) > FEW_ROWS or is_spared():
            return self._factor(*self._index.kneighbors(points)) <= THRESHOLD
        points = np.ascontiguousarray(points)
        low, high = factor_bounds(self._tree, self._radius, self._density, points, self._count)
        unsure = (low <= THRESHOLD + ROUNDING) & (high >= THRESHOLD - ROUNDING)
        if unsure.any():
            high[unsure] = self._factor(*self._index.kneighbors(points[unsure]))
        return high <= THRESHOLD

    def _factor(self, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return self._density[neighbours].mean(axis=1) / self._density_at(distances, neighbours)

    def _density_at(self, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return 1 / (np.maximum(distances, self._radius[neighbours]).mean(axis=1) + 1e-10)
