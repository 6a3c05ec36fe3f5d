"""scikit-learn's LocalOutlierFactor, with a short cut for a handful of rows."""

import numpy as np
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from cfx.problem.distance import first_occurrences

NEIGHBOURS = 20
THRESHOLD = 1.5  # where scikit-learn draws the line by default
FEW_ROWS = 64
TOO_CLOSE_TO_CALL = 0.05


class OutlierModel:
    """A call to scikit-learn costs more than a search's whole round, however few the rows.

    So a few rows are scored here, and it is asked only where ties or precision could matter.
    """

    def __init__(self, points: np.ndarray) -> None:
        points = points[first_occurrences(points)]  # repeats make densities infinite
        self._count = min(NEIGHBOURS, len(points) - 1)
        if self._count < 2:
            return
        self._model = LocalOutlierFactor(self._count, novelty=True).fit(points)
        distances, neighbours = NearestNeighbors(n_neighbors=self._count).fit(points).kneighbors()
        self._points, self._radius = points, distances[:, -1]
        self._density = self._density_at(distances, neighbours)
        self._centre = points.mean(axis=0)
        self._columns = np.ascontiguousarray((points - self._centre).T, np.float32)
        self._half_squares = (self._columns**2).sum(axis=0) / 2

    def inliers(self, points: np.ndarray) -> np.ndarray:
        if self._count < 2 or not len(points):
            return np.ones(len(points), bool)
        factor = (
            self._factor(points) if len(points) <= FEW_ROWS else np.full(len(points), THRESHOLD)
        )
        inliers, unsure = factor <= THRESHOLD, np.abs(factor - THRESHOLD) < TOO_CLOSE_TO_CALL
        if unsure.any():
            inliers[unsure] = self._model.predict(points[unsure]) == 1
        return inliers

    def _factor(self, points: np.ndarray) -> np.ndarray:
        farness = self._half_squares - (points - self._centre).astype(np.float32) @ self._columns
        neighbours = np.argpartition(farness, self._count - 1, axis=1)[:, : self._count]
        distances = np.linalg.norm(self._points[neighbours] - points[:, None], axis=2)
        factor = self._density[neighbours].mean(axis=1) / self._density_at(distances, neighbours)
        # Single precision cannot order neighbours that are this close together.
        return np.where(distances.max(axis=1) < 0.01, THRESHOLD, factor)

    def _density_at(self, distances: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return 1 / (np.maximum(distances, self._radius[neighbours]).mean(axis=1) + 1e-10)
