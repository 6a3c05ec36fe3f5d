"""BayCon's three kinds of sampling: around the query, around the best rows, and at random."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from cfx.problem.problem import Problem
from cfx.table.grid import roundest_between
from cfx.table.schema import Feature


class Sampler:
    def __init__(self, problem: Problem, *, bins: int, spread: float, decay: float) -> None:
        self.problem, self.space, self.rng = problem, problem.space, problem.rng
        self.spread, self.decay, self.bins = spread, decay, bins
        schema = self.space.schema
        self.start = schema.filled(problem.x)
        self._edge = np.fmin(schema.low, self.space.low)
        self._width = np.maximum(np.fmax(schema.high, self.space.high) - self._edge, 1e-300)
        spans = zip(schema.features, self._edge, self._width, strict=True)
        self._bin_values = np.array([_bin_values(*span, bins) for span in spans])
        self._counts = np.array([len(values) for values in self.space.values])
        self._offsets = np.cumsum(self._counts) - self._counts
        self._levels = np.concatenate(self.space.values)

    def around(self, centres: np.ndarray, count: int, radius: float) -> np.ndarray:
        """Redraw a few features near each centre's values, within `radius` ranges of the query."""
        space = self.space
        rows = centres[self.rng.integers(len(centres), size=count)]
        changed = space.changed(rows)
        # Half of the draws refine the centre's own changes before they touch other features.
        row, j = self._choose_features(count, changed & (self.rng.random((count, 1)) < 0.5))
        reach = radius * space.schema.span[j]
        low = np.clip(self.start[j] - reach, space.low[j], space.high[j])
        high = np.clip(self.start[j] + reach, space.low[j], space.high[j])
        centre = np.clip(np.where(np.isnan(rows[row, j]), self.start[j], rows[row, j]), low, high)
        scale = np.maximum(self.spread * (high - low), 1e-300)
        shares = self.rng.uniform(ndtr((low - centre) / scale), ndtr((high - centre) / scale))
        values = self._settle(j, np.clip(centre + scale * ndtri(shares), low, high))
        # A feature's own value is among its options, so a change can also be undone.
        undone = changed[row, j] & (
            self.rng.random(len(j)) < 1 / np.minimum(self._counts[j] + 1, 4)
        )
        rows[row, j] = np.where(undone, space.x[j], values)
        return space.project(rows, self.rng)

    def uniform(self, count: int) -> np.ndarray:
        rows = np.tile(self.space.x, (count, 1))
        row, j = self._choose_features(count, np.zeros(rows.shape, bool))
        rows[row, j] = self._settle(j, self.rng.uniform(self.space.low[j], self.space.high[j]))
        return self.space.project(rows, self.rng)

    def _choose_features(self, count: int, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cells to change: n features a row, each n less likely than the last by `decay`."""
        movable = self.space.movable
        odds = self.decay ** np.arange(min(len(movable), self.space.max_changes))
        sizes = 1 + self.rng.choice(len(odds), size=count, p=odds / odds.sum())
        lots = self.rng.random((count, len(movable))) - first[:, movable]
        last = np.sort(lots, axis=1)[np.arange(count), sizes - 1]
        row, column = np.nonzero(lots <= last[:, None])
        return row, movable[column]

    def _settle(self, j: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Numbers go to their bin's value; categories are drawn uniformly over their levels."""
        bin_ = ((numbers - self._edge[j]) / self._width[j] * self.bins).astype(int)
        binned = self._bin_values[j, np.clip(bin_, 0, self.bins - 1)]
        levels = self._levels[self._offsets[j] + self.rng.integers(self._counts[j])]
        return np.where(self.space.schema.categorical[j], levels, binned)


@lru_cache(maxsize=8192)
def _bin_values(feature: Feature, edge: float, width: float, bins: int) -> np.ndarray:
    """Each equal-width bin is stood for by the roundest number in it."""
    edges = np.linspace(edge, edge + width, bins + 1)
    if not np.diff(edges).min() > 1e-200:
        return edges[:-1]
    return roundest_between(edges[:-1], edges[1:], feature.resolution)
