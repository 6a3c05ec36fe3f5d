"""The local outlier factor, with the verdicts of scikit-learn's LocalOutlierFactor defaults."""

from collections.abc import Mapping

import numpy as np
from sklearn.neighbors import NearestNeighbors

from cfx.table.distance import first_occurrences

NEIGHBOURS = 20
THRESHOLD = 1.5
FEW_ROWS = 64
CANDIDATES = 32
ROUNDING, SINGLE_PRECISION = 1e-9, 1e-5
USUAL_SQUARE = 5  # of scaled points; single precision errs more on larger ones


class OutlierModel:
    """A call to scikit-learn costs more than a search's whole round, however few the rows.

    So a few rows find their neighbours by one matrix product, and its exact search is kept for
    many rows and for verdicts that ties or precision could turn.
    """

    def __init__(self, points: np.ndarray, fitted: Mapping[str, np.ndarray] | None = None) -> None:
        """`fitted` is that of an earlier model of the same points."""
        points = points[first_occurrences(points)]  # repeats make densities infinite
        self._count, self.fitted = min(NEIGHBOURS, len(points) - 1), dict(fitted or {})
        if self._count < 2:
            return
        self._points, self._index = points, NearestNeighbors(n_neighbors=self._count).fit(points)
        if not fitted:
            distances, neighbours = self._index.kneighbors()
            self._radius = distances[:, -1]
            self.fitted = {
                "radius": self._radius,
                "density": self._density_at(distances, neighbours),
            }
        self._radius, self._density = self.fitted["radius"], self.fitted["density"]
        self._centre = points.mean(axis=0)
        self._columns = np.ascontiguousarray((points - self._centre).T, np.float32)
        self._half_squares = (self._columns**2).sum(axis=0) / 2
        self._size = max(1.0, float(np.median(self._half_squares)) / USUAL_SQUARE)

    def inliers(self, points: np.ndarray) -> np.ndarray:
        if self._count < 2 or not len(points):
            return np.ones(len(points), bool)
        low, high = np.zeros(len(points)), np.full(len(points), np.inf)
        if len(points) <= FEW_ROWS and len(self._points) > CANDIDATES:
            low, high = self._factor_bounds(points)
        unsure = (low <= THRESHOLD + ROUNDING) & (high >= THRESHOLD - ROUNDING)
        if unsure.any():
            high[unsure] = self._factor(*self._index.kneighbors(points[unsure]))
        return high <= THRESHOLD

    def _factor_bounds(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest factor, whichever rows fill the places that are tied for."""
        from cfx.table.nearest import smallest  # Numba is slow to import

        products = (self._centre - points).astype(np.float32) @ self._columns
        near = smallest(products, self._half_squares, CANDIDATES)
        offsets = self._points[near] - points[:, None]
        squares = np.einsum("ijk,ijk->ij", offsets, offsets)
        beyond = squares - np.sort(squares, axis=1)[:, NEIGHBOURS - 1, None]
        certain, tied = beyond < -ROUNDING, np.abs(beyond) <= ROUNDING
        # The factor is the neighbours' mean density times their mean reach; each is bounded alone.
        parts = np.array([self._density[near], np.maximum(np.sqrt(squares), self._radius[near])])
        known, places = parts.sum(axis=2, where=certain), NEIGHBOURS - certain.sum(axis=1)
        low = (known + places * parts.min(axis=2, where=tied, initial=np.inf)).prod(axis=0)
        high = (known + places * parts.max(axis=2, where=tied, initial=0)).prod(axis=0)
        overlooked = (
            beyond.max(axis=1) < SINGLE_PRECISION * self._size
        )  # other rows may be just as near
        low[overlooked], high[overlooked] = 0, np.inf
        return low / NEIGHBOURS**2, high / NEIGHBOURS**2

    def _factor(self, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return self._density[neighbours].mean(axis=1) / self._density_at(distances, neighbours)

    def _density_at(self, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return 1 / (np.maximum(distances, self._radius[neighbours]).mean(axis=1) + 1e-10)
