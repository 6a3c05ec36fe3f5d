"""Shapley values of any model, from random walks between a reference row and the query.

A draw is one reference row and one order of the factors, walked both ways, which is exact for
interactions of two. Each factor's main effect is measured on every reference row and taken out of
the draws, which is exact for an additive model. Drawing goes on only where the ranking is in doubt.
"""

import math
import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cfx.reasoning.mixing import Mixer

FIRST_DRAWS, ENOUGH_DRAWS, MOST_DRAWS = 16, 500, 1_024
DRAWS_FOR_ORDER = 32  # up to which the places after the first are contested too
CONTESTED = 4  # places
ERRORS_APART, ERRORS_FROM_ZERO = 2.3, 3.0  # standard errors that settle a place, and a sign
ROWS_FOR_EFFECTS, MOST_ANCHORS = 50_000, 16
CELLS_AT_ONCE = 1_000_000


class Values(NamedTuple):
    factors: np.ndarray  # queries by factors
    errors: np.ndarray  # the standard errors of their sums, queries by groups


def main_effects(mix: Mixer, prints: np.ndarray) -> np.ndarray:
    """Reference rows by factors: what each cell adds to a few other rows, less the mean."""
    count, width = prints.shape
    firsts, kinds = zip(
        *(np.unique(its, return_index=True, return_inverse=True)[1:] for its in prints.T),
        strict=True,
    )
    sizes = list(map(len, firsts))
    donors, factors = np.concatenate(firsts), np.repeat(np.arange(width), sizes)
    anchors = np.random.default_rng(0).permutation(count)
    anchors = anchors[: np.clip(ROWS_FOR_EFFECTS // len(donors), 1, MOST_ANCHORS)]
    owners, donors, factors = (
        np.ravel(its) for its in np.broadcast_arrays(anchors[:, None], donors, factors)
    )
    scores, size = [], max(CELLS_AT_ONCE // width, 1)
    for some in (slice(start, start + size) for start in range(0, len(owners), size)):
        is_given = factors[some, None] == np.arange(width)
        scores.append(mix(np.where(is_given, donors[some, None], owners[some, None]), owners[some]))
    means = np.concatenate(scores).reshape(len(anchors), -1).mean(axis=0)
    effects = means[np.column_stack(kinds) + np.cumsum([0, *sizes[:-1]])]
    return effects - effects.mean(axis=0)


def round_ends(references: int) -> list[int]:
    """The draws double, until they have used each reference row equally often."""
    last = min(references * math.ceil(ENOUGH_DRAWS / references), MOST_DRAWS)
    doubled = (FIRST_DRAWS << number for number in range(last.bit_length()))
    return [*(its for its in doubled if 1.5 * its <= last), last]


class Walks:
    """The mixer's rows are the references, and then the queries. All queries get the same draws."""

    def __init__(
        self, mix: Mixer, prints: np.ndarray, effects: np.ndarray, groups: np.ndarray
    ) -> None:
        """`groups` has a row for each factor, with a 1 for its group."""
        self._mix, self._prints, self._effects, self._groups = mix, prints, effects, groups
        rng, (count, width) = np.random.default_rng(0), effects.shape
        self._ends = round_ends(count)
        self._references = np.resize(rng.permutation(count), self._ends[-1])
        self._orders = rng.permuted(np.tile(np.arange(width), (self._ends[-1], 1)), axis=1)

    def values(self, queries: np.ndarray, better: int, deadline: float) -> Values:
        """`better` is the way along the scale that helps. At the deadline, no round is added."""
        groups = self._groups
        totals = np.zeros((len(queries), len(groups)))
        draws, squares = np.zeros((2, len(queries), groups.shape[1]))
        live = np.ones(draws.shape, bool)
        for first, end in pairwise([0, *self._ends]):
            size = max(CELLS_AT_ONCE // ((end - first) * len(groups) ** 2), 1)
            going = np.flatnonzero(live.any(axis=1))
            for some in (going[start : start + size] for start in range(0, len(going), size)):
                drawn = self._drawn(queries[some], live[some] @ groups.T > 0, slice(first, end))
                totals[some] += drawn.sum(axis=1)
                squares[some] += ((drawn @ groups) ** 2).sum(axis=1)
            draws += live * (end - first)
            means = totals @ groups / draws
            variances = np.maximum(squares / draws - means**2, 0)
            # As if one more draw were as wild as the wildest group's, for a rare one may be unseen.
            errors = np.sqrt(
                (variances + variances.max(axis=1, keepdims=True) / draws) / (draws - 1)
            )
            live &= _in_doubt(-better * means, errors, end < DRAWS_FOR_ORDER)
            if not live.any() or time.monotonic() > deadline:
                break
        return Values(totals / (draws @ groups.T), errors)

    def _drawn(self, queries: np.ndarray, wanted: np.ndarray, draws: slice) -> np.ndarray:
        """Queries by draws by factors, of which only the `wanted` are measured."""
        references, orders = self._references[draws], self._orders[draws]
        differ = self._prints[queries, None] != self._prints[references]
        in_order = np.take_along_axis(differ, orders[None], axis=2)
        # A factor's step is its place in the walk, among those in which the two rows differ.
        steps = np.take_along_axis(in_order.cumsum(axis=2), orders.argsort(axis=1)[None], axis=2)
        query, draw, j = np.nonzero(differ & wanted[:, None])
        step, lengths = steps[query, draw, j], differ.sum(axis=2)
        needed = np.zeros((*lengths.shape, differ.shape[2] + 1), bool)
        needed[query, draw, step] = needed[query, draw, step - 1] = True
        scores = self._scores(queries, references, steps, lengths, needed)
        gains = np.zeros(differ.shape)
        gains[query, draw, j] = scores[query, draw, step] - scores[query, draw, step - 1]
        return (gains + self._effects[references]) * wanted[:, None]

    def _scores(
        self, queries: np.ndarray, references: np.ndarray,
        steps: np.ndarray, lengths: np.ndarray, needed: np.ndarray,
    ) -> np.ndarray:  # fmt: skip
        """After each needed number of steps: half of the way there, less the way back."""
        query, draw, walked = np.nonzero(needed)
        scores = np.zeros(needed.shape)
        if not len(query):
            return scores
        # The walk back starts where the walk there ends, so each end is scored only once.
        is_whole = needed[query, draw, 0] & needed[query, draw, lengths[query, draw]]
        back = np.flatnonzero(~is_whole | ((walked > 0) & (walked < lengths[query, draw])))
        taken = steps[query, draw] <= walked[:, None]
        rows = np.append(np.arange(len(query)), back)
        owners = queries[query[rows]]
        is_own = np.vstack([taken, ~taken[back]])
        both = self._mix(np.where(is_own, owners[:, None], references[draw[rows], None]), owners)
        scores[query, draw, walked] = both[: len(query)]
        mirrored = scores[query, draw, lengths[query, draw] - walked]
        mirrored[back] = both[len(query) :]
        scores[query, draw, walked] = (both[: len(query)] - mirrored) / 2
        return scores


def _in_doubt(harms: np.ndarray, errors: np.ndarray, in_every_place: bool) -> np.ndarray:
    """Which groups of each query need more draws."""
    leading = np.argsort(-harms, axis=1, kind="stable")[:, :CONTESTED]
    rows, doubt = np.arange(len(harms)), np.zeros(harms.shape, bool)
    for place, group in enumerate(leading.T):
        harm, error = harms[rows, group], errors[rows, group]
        if in_every_place or not place:
            near = np.abs(harms - harm[:, None]) < ERRORS_APART * np.hypot(errors, error[:, None])
            doubt |= near & (near.sum(axis=1) > 1)[:, None]
        doubt[rows, group] |= (harm > 0) & (harm < ERRORS_FROM_ZERO * error)
    return doubt
