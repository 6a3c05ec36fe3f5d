"""How a feature's training values are spread, in figures that show no single row."""

from typing import Any

import numpy as np

from cfx.table.gaps import CROWD
from cfx.table.grid import GRID_STEPS, round_step, to_multiple
from cfx.table.labels import spoken
from cfx.table.schema import Feature

BINS = 30


def rounded_ends(feature: Feature, steps: int = GRID_STEPS) -> tuple[float, float, float]:
    """A number's range, widened to round values; and the step on which they lie."""
    step = round_step(max((feature.high - feature.low) / steps, feature.resolution))
    ends = np.array([np.floor(feature.low / step + 1e-9), np.ceil(feature.high / step - 1e-9)])
    low, high = to_multiple(ends * step, step).tolist()
    return low, high, step


def spread_of(feature: Feature, column: np.ndarray) -> dict[str, Any]:
    """`counts`, with their `levels` or the `edges` of their bins. A count of a few reads 0."""
    if feature.levels:
        counts = np.bincount(column[column >= 0].astype(int), minlength=len(feature.levels))
        bins: dict[str, Any] = {"levels": list(map(spoken, feature.levels))}
    else:
        low, high, step = rounded_ends(feature, BINS)
        edges = np.arange(low, high + 1.5 * step, step) - feature.resolution / 2
        counts, bins = np.histogram(column[~np.isnan(column)], edges)[0], {"edges": edges.tolist()}
    return bins | {"counts": np.where(counts < CROWD, 0, counts).tolist()}
