"""Round numbers: the values of a numeric feature that a person would say."""

import math
from functools import lru_cache

import numpy as np

from cfx.table.schema import Feature

GRID_STEPS = 250
FINEST_SAID = 1e-8  # of the range; a column with finer steps was never rounded


def round_step(width: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `width`."""
    power = 10.0 ** math.floor(math.log10(width))
    return next(m * power for m in (1, 2, 5, 10) if m * power >= width * (1 - 1e-9))


def to_multiple(values: np.ndarray, step: float) -> np.ndarray:
    """The nearest multiples of a round step, free of binary noise."""
    return np.round(np.round(values / step) * step, max(0, 1 - math.floor(math.log10(step)))) + 0.0


@lru_cache(maxsize=8192)
def round_values(feature: Feature, low: float, high: float) -> np.ndarray:
    """Up to 250 even steps over the range, plus two-digit values where the data is dense."""
    if high <= low:
        return np.array([low])
    step = round_step(max((high - low) / GRID_STEPS, feature.resolution))
    even = to_multiple(np.arange(low - step, high + step, step), step)
    dense = [float(f"{quantile:.2g}") for quantile in feature.quantiles if abs(quantile) > 0]
    finest = max(feature.resolution, step / 1000)
    values = np.unique([*even, *to_multiple(np.array(dense), finest), *_ends(low, high, step)])
    values = values[(low <= values) & (values <= high)]
    return values if len(values) else np.array([low, high])


def _ends(low: float, high: float, step: float) -> list[float]:
    """The bounds themselves, where they are round enough to say."""
    fine = 10.0 ** math.floor(math.log10(step) - 2)
    return [end for end in (low, high) if to_multiple(np.array(end), fine) == end]


def roundest_between(low: np.ndarray, high: np.ndarray, resolution: float) -> np.ndarray:
    """For each interval [low, high), the value in it with the fewest digits."""
    middle = (low + high) / 2
    best = to_multiple(middle, max(resolution, 1e-30))
    power = math.floor(math.log10(np.min(high - low)))
    for step in (m * 10.0**p for p in (power, power + 1) for m in (1, 5)):
        if step >= resolution:
            rounder = to_multiple(middle, step)
            best = np.where((low <= rounder) & (rounder < high), rounder, best)
    return best


def nearest_of(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    return grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, values)] if len(grid) else values


def finest_step(feature: Feature) -> float:
    """The data's last decimal place or, where it has too many, five digits of its range."""
    span = feature.high - feature.low or 1.0
    if feature.resolution >= FINEST_SAID * span or feature.kind == "whole":
        return feature.resolution
    return min(0.1, 10.0 ** math.floor(math.log10(span) - 4))
