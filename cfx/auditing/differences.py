"""The difference between two weighted samples, with its test and its interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2
EQUAL_WITHIN = 1e-9  # of the largest value; closer values differ only by rounding
DIGITS = 7  # to which standardised values must agree to be tied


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
    """A gap must pass a permutation test and Welch's, and the interval spans both of theirs.

    The first holds for skewed and tied values, and the second where only the spreads differ.
    """
    values = np.concatenate([own.values, other.values])
    if np.ptp(values) <= EQUAL_WITHIN * np.abs(values).max():
        return Difference(0.0, 0.0, 0.0, 1.0)
    spread = values.std()
    values = (values - values.mean()) / spread
    weights = np.zeros((2, len(values)))
    weights[0, : len(own.values)], weights[1, len(own.values) :] = own.weights, other.weights

    tests = [_permutation_test(weights, values, permutations, rng)]
    if len(np.unique(values.round(DIGITS))) > 2:  # with two values, the mean settles the spread
        tests.append(_welch_test(weights, values))
    gap, low, high = tests[0].gap, min(t.low for t in tests), max(t.high for t in tests)
    # A small side may have missed a rare value altogether, so an end that does not decide the
    # test lies at least as far out as the spread of both sides would put it.
    smaller = min(len(own.values), len(other.values))
    reach = stats.t.ppf(1 - TAIL, smaller - 1) * np.linalg.norm(weights)
    low = low if low > 0 else min(low, gap - reach)
    high = high if high < 0 else max(high, gap + reach)
    return Difference(own.mean - other.mean, low * spread, high * spread, max(t.p for t in tests))


def _permutation_test(
    weights: np.ndarray, values: np.ndarray, permutations: int, rng: np.random.Generator
) -> Difference:
    """Of Welch's t. Each tail is counted by itself, since skewed values make the two unlike."""
    gap, variances = _gaps_and_variances(weights[:, None], values[None])
    error = math.sqrt(variances.sum())
    seen = gap.item() / error
    # Every shuffle of the weights meets every shuffle of the values. The pairs give a p as precise
    # as so many separate permutations would, and cost only a product of matrices.
    places = np.tile(np.arange(len(values)), (2, math.ceil(math.sqrt(permutations)), 1))
    first, second = rng.permuted(places, axis=2)
    gaps, variances = _gaps_and_variances(weights[:, first], values[second])
    by_chance = np.sort(gaps / np.sqrt(variances.sum(axis=0)), axis=None)
    by_chance[np.abs(by_chance - seen) < 10**-DIGITS] = seen

    as_extreme = min((by_chance <= seen).sum(), (by_chance >= seen).sum())
    p = min(2 * (as_extreme + 1) / (len(by_chance) + 1), 1)
    most_extreme = math.ceil(TAIL * (len(by_chance) + 1)) - 2  # with which p is still under 5%
    low, high = (seen - by_chance[[-1 - most_extreme, most_extreme]]) * error
    return Difference(gap.item(), low, high, p)


def _welch_test(weights: np.ndarray, values: np.ndarray) -> Difference:
    gaps, variances = _gaps_and_variances(weights[:, None], values[None])
    gap, error, sizes = gaps.item(), math.sqrt(variances.sum()), 1 / (weights**2).sum(axis=1)
    freedom = error**4 / (variances.ravel() ** 2 / np.maximum(sizes - 1, 1)).sum()
    low, high = stats.t.interval(CONFIDENCE, freedom, gap, error)
    return Difference(gap, low, high, 2 * stats.t.sf(abs(gap) / error, freedom))


def _gaps_and_variances(weights: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gap in means (a × b), and the variance of each side's mean (2 × a × b).

    `weights` are the two sides' (2 × a × n), and `values` have a variance of 1 (b × n).
    """
    squares = weights**2
    means, one_over_size = weights @ values.T, squares.sum(axis=2, keepdims=True)
    scatter = squares @ (values**2).T - 2 * means * (squares @ values.T) + means**2 * one_over_size
    # As if each side had one more row of the usual spread, so that equal values have an error too.
    return means[0] - means[1], scatter * (1 + one_over_size) + one_over_size**2
