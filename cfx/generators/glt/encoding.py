"""The space in which GLT compares a query with a prototype."""

import numpy as np
from sklearn.preprocessing import TargetEncoder

from cfx.problem.training import Training


class Encoding:
    """Target encoding for categories, then every feature standardised, and on request each row
    scaled to unit length.
    """

    def __init__(self, training: Training, side: int | None, unit_length: bool) -> None:
        self._schema, self._unit_length = training.schema, unit_length
        outcome = training.truth() if side is None else training.truth() == side
        self._by_code = {}
        for j in np.flatnonzero(self._schema.categorical):
            encoder = TargetEncoder(target_type="continuous")
            encoder.fit(training.rows[:, [j]], outcome.astype(float))
            # Two spare entries at the end serve the negative codes of blanks and new levels.
            table = np.full(len(self._schema.features[j].levels) + 2, encoder.target_mean_)
            table[encoder.categories_[0].astype(int)] = encoder.encodings_[0]
            self._by_code[j] = table
        raw = self._raw(training.rows)
        self._mean = raw.mean(axis=0)
        self._scale = np.where(np.ptp(raw, axis=0), raw.std(axis=0), 1)
        self.training = self(training.rows)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        points = (self._raw(rows) - self._mean) / self._scale
        return to_unit_length(points) if self._unit_length else points

    def _raw(self, rows: np.ndarray) -> np.ndarray:
        raw = self._schema.filled(rows)
        for j, table in self._by_code.items():
            raw[:, j] = table[rows[:, j].astype(int)]
        return raw


def to_unit_length(points: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    return points / np.where(lengths > 0, lengths, 1)
