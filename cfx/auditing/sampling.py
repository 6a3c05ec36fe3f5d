"""Random samples in which no small group is lost."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.optimize import brentq

LEAST_RATE = 0.25  # of a plain sample's rate, so that many small groups cannot starve a large one


def sample_by_group(
    among: np.ndarray, groupings: Collection[pd.Categorical], size: int | None, seed: int
) -> np.ndarray:
    """For each row, how many of the rows in the mask `among` it stands for; 0 if not drawn.

    Every group gets the same number of rows, or all that it has.
    """
    if size is None or among.sum() <= size:
        return among.astype(float)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(among))
    codes = np.array([np.zeros(len(rows), int), *(groups.codes[rows] for groups in groupings)])
    chances = _chances(codes, size)
    cells = np.unique(codes, axis=1, return_inverse=True)[1].ravel()  # rows alike in every grouping
    # Even steps through the cells give each its expected number of rows, rounded up or down.
    order = np.argsort(cells, kind="stable")
    ends = np.cumsum(chances[order])
    drawn = order[np.searchsorted(ends / ends[-1], (rng.random() + np.arange(size)) / size)]
    held, taken = (np.bincount(its)[cells[drawn]] for its in (cells, cells[drawn]))
    never_missed = held * chances[drawn] >= 1
    weights = np.zeros(len(among))
    weights[rows[drawn]] = np.where(never_missed, held / taken, 1 / chances[drawn])
    return weights


def _chances(codes: np.ndarray, size: int) -> np.ndarray:
    """Each row's chance of being drawn, which its smallest group sets. They add up to `size`."""
    smallest = np.min([np.bincount(its)[its] for its in codes], axis=0)
    least = LEAST_RATE * size / len(smallest)

    def at(quota: float) -> np.ndarray:
        return np.clip(quota / smallest, least, 1)

    return at(brentq(lambda quota: at(quota).sum() - size, 0, len(smallest)))


def evened(weights: np.ndarray, seed: int) -> np.ndarray:
    """A mask that thins drawn rows until every row had the same chance, so none needs a weight."""
    return (
        np.random.default_rng([seed, len(weights)]).random(len(weights)) < weights / weights.max()
    )


def weighted_mean(values: pd.Series | np.ndarray, weights: np.ndarray) -> float:
    """Of the values that are not blank; blank if all are."""
    values = np.asarray(values, float)
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=weights[known])) if known.any() else np.nan
