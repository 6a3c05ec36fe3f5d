"""The local outlier factor, with the verdicts of scikit-learn's LocalOutlierFactor defaults."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from cfx.problem.distance import first_occurrences

NEIGHBOURS = 20
THRESHOLD = 1.5
FEW_ROWS = 64
TOO_CLOSE_TO_CALL = 0.05


class OutlierModel:
    """A call to scikit-learn costs more than a search's whole round, however few the rows.

    So a few rows find their neighbours by one matrix product, and its exact search is kept for
    many rows and for verdicts that ties or precision could turn.
    """

    def __init__(self, points: np.ndarray) -> None:
        points = points[first_occurrences(points)]  # repeats make densities infinite
        self._count = min(NEIGHBOURS, len(points) - 1)
        if self._count < 2:
            return
        self._index = NearestNeighbors(n_neighbors=self._count).fit(points)
        distances, neighbours = self._index.kneighbors()
        self._points, self._radius = points, distances[:, -1]
        self._density = self._density_at(distances, neighbours)
        self._centre = points.mean(axis=0)
        self._columns = np.ascontiguousarray((points - self._centre).T, np.float32)
        self._half_squares = (self._columns**2).sum(axis=0) / 2

    def inliers(self, points: np.ndarray) -> np.ndarray:
        if self._count < 2 or not len(points):
            return np.ones(len(points), bool)
        factor, unsure = np.zeros(len(points)), np.ones(len(points), bool)
        if len(points) <= FEW_ROWS:
            distances, neighbours = self._rough_neighbours(points)
            factor = self._factor(distances, neighbours)
            # Single precision cannot order neighbours that are very close together.
            unsure = (np.abs(factor - THRESHOLD) < TOO_CLOSE_TO_CALL) | (distances.max(1) < 0.01)
        if unsure.any():
            factor[unsure] = self._factor(*self._index.kneighbors(points[unsure]))
        return factor <= THRESHOLD

    def _rough_neighbours(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        farness = (self._centre - points).astype(np.float32) @ self._columns
        farness += self._half_squares
        neighbours = np.argpartition(farness, self._count - 1, axis=1)[:, : self._count]
        return np.linalg.norm(self._points[neighbours] - points[:, None], axis=2), neighbours

    def _factor(self, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return self._density[neighbours].mean(axis=1) / self._density_at(distances, neighbours)

    def _density_at(self, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return 1 / (np.maximum(distances, self._radius[neighbours]).mean(axis=1) + 1e-10)
