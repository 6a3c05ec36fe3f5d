"""Round numbers: the values of a numeric feature that a person would say."""

import math
from functools import lru_cache

import numpy as np

from cfx.table.gaps import in_gaps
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
    step = _grid_step(feature, low, high)
    even = to_multiple(np.arange(low - step, high + step, step), step)
    dense = [float(f"{quantile:.2g}") for quantile in feature.quantiles if abs(quantile) > 0]
    finest = max(feature.resolution, step / 1000)
    ends = [_end(feature, low, step, 1), _end(feature, high, step, -1)]
    values = np.unique([*even, *to_multiple(np.array(dense), finest), *ends])
    values = values[(low <= values) & (values <= high)]
    return values if len(values) else np.array([low, high])


def _grid_step(feature: Feature, low: float, high: float) -> float:
    return round_step(max((high - low) / GRID_STEPS, feature.resolution))


def _end(feature: Feature, end: float, step: float, inward: int) -> float:
    """A bound that the user stated is said as it is, if it is round enough."""
    fine = 10.0 ** math.floor(math.log10(step) - 2)
    stated = end not in (feature.low, feature.high) and to_multiple(np.array(end), fine) == end
    return end if stated else _nobodys_own(feature, end, step, inward)


def _nobodys_own(feature: Feature, value: float, step: float, way: int) -> float:
    """A training value that many rows share, or else the next round value in that direction."""
    if (feature.quantiles == value).sum() > 1:
        return value
    step = round_step(max(step / 5, feature.resolution))
    return float(to_multiple(np.array(way * math.ceil(way * value / step - 1e-9) * step), step))


def gap_edges(feature: Feature, gaps: np.ndarray) -> list[float]:
    """The round values that lie nearest to each gap, on both sides."""
    step = _grid_step(feature, feature.low, feature.high)
    return [_nobodys_own(feature, gap[side], step, 2 * side - 1) for gap in gaps for side in (0, 1)]


def usual_values(feature: Feature, values: np.ndarray) -> np.ndarray:
    """In place of real values, the nearest round ones that the feature may take. Blanks stay."""
    grid = feature.few_values
    if grid is None:
        grid = round_values(feature, feature.low, feature.high)
        if len(feature.gaps):
            grid = np.union1d(grid, gap_edges(feature, feature.gaps))
            grid = grid[~in_gaps(grid, feature.gaps)]
    grid = grid.astype(np.float32).astype(float) if feature.single_precision else grid
    return np.where(np.isnan(values), values, nearest_of(grid, values))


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


@lru_cache(maxsize=8192)
def finest_step(feature: Feature) -> float:
    """The data's last decimal place or, where it has too many, five digits of its range."""
    span = feature.high - feature.low or 1.0
    if feature.resolution >= FINEST_SAID * span or feature.kind == "whole":
        return feature.resolution
    return min(0.1, 10.0 ** math.floor(math.log10(span) - 4))
