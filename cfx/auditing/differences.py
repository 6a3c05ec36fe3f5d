"""The difference between two weighted samples, with its test and its interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
EQUAL_WITHIN = 1e-9  # of the largest value; closer values differ only by rounding
TIED_WITHIN = 1e-7  # of a t statistic


class Side(NamedTuple):
    values: np.ndarray
    weights: np.ndarray  # they add up to 1

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Side":
        return cls(values, weights / weights.sum())

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))


class Difference(NamedTuple):
    gap: float
    low: float
    high: float
    p: float


def in_shares(own: Side, other: Side) -> Difference:
    """Fisher's test, and Newcombe's interval from each side's Wilson interval."""
    table = [_effective_counts(side) for side in (own, other)]
    (below, above), (other_below, other_above) = (_wilson_margins(*counts) for counts in table)
    gap = own.mean - other.mean
    low, high = gap - np.hypot(below, other_above), gap + np.hypot(above, other_below)
    return Difference(gap, max(low, -1), min(high, 1), stats.fisher_exact(table).pvalue)


def _wilson_margins(yes: int, no: int) -> tuple[float, float]:
    found = stats.binomtest(yes, yes + no)
    low, high = found.proportion_ci(CONFIDENCE, "wilson")
    return found.statistic - low, high - found.statistic


def _effective_counts(side: Side) -> tuple[int, int]:
    """The yeses and noes of an unweighted sample that is no more precise than this one."""
    share, size = side.mean, 1 / (side.weights**2).sum()
    if np.ptp(side.values):
        size = min(size, share * (1 - share) / ((side.weights * (side.values - share)) ** 2).sum())
    rows = max(round(size), 1)
    return round(share * rows), rows - round(share * rows)


def in_means(own: Side, other: Side, permutations: int, rng: np.random.Generator) -> Difference:
    """A permutation test of Welch's t, and the interval that its quantiles give.

    Each tail is counted by itself, since skewed values make the two very unlike.
    """
    values = np.concatenate([own.values, other.values])
    if np.ptp(values) <= EQUAL_WITHIN * np.abs(values).max():
        return Difference(0.0, 0.0, 0.0, 1.0)
    spread, gap = values.std(), own.mean - other.mean
    values = (values - values.mean()) / spread
    places = np.arange(len(values))
    weights = np.zeros((2, len(values)))
    weights[0, : len(own.values)], weights[1, len(own.values) :] = own.weights, other.weights

    seen, error = (its.item() for its in _t_and_error(weights[:, None], values[None]))
    # Every shuffle of the weights meets every shuffle of the values. The pairs are as precise as
    # so many separate permutations, and cost only a product of matrices.
    shuffles = math.ceil(math.sqrt(permutations))
    first, second = rng.permuted(np.tile(places, (2, shuffles, 1)), axis=2)
    by_chance = np.sort(_t_and_error(weights[:, first], values[second])[0], axis=None)
    by_chance[np.abs(by_chance - seen) < TIED_WITHIN] = seen

    as_extreme = min((by_chance <= seen).sum(), (by_chance >= seen).sum())
    p = min(2 * (as_extreme + 1) / (len(by_chance) + 1), 1)
    tail = math.ceil((1 - CONFIDENCE) / 2 * (len(by_chance) + 1)) - 2
    low, high = (seen - by_chance[[-1 - tail, tail]]) * error * spread
    # A small side may have missed a rare value altogether, so an end that does not decide the
    # test lies at least as far out as the spread of both sides would put it.
    reach = stats.norm.ppf((1 + CONFIDENCE) / 2) * spread * max(error, np.linalg.norm(weights))
    low = low if low > 0 else min(low, gap - reach)
    high = high if high < 0 else max(high, gap + reach)
    return Difference(gap, low, high, p)


def _t_and_error(weights: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pairing of two sides' weights (2 × a × n) with values of variance 1 (b × n)."""
    squares = weights**2
    means, one_over_size = weights @ values.T, squares.sum(axis=2, keepdims=True)
    variances = (
        squares @ (values**2).T - 2 * means * (squares @ values.T) + means**2 * one_over_size
    )
    # As if each side had one more row of the usual spread, so that equal values have an error too.
    error = np.sqrt((variances + one_over_size**2).sum(axis=0))
    return (means[0] - means[1]) / error, error
