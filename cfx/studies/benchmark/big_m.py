"""The usual way to find a network's closest answer: a mixed-integer program, in SciPy's HiGHS."""

import time
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

TIME_IS_UP = 1  # a status of `milp`


class BigM:
    """For a two-class perceptron whose inputs lie from 0 to 1, and a query of the first class.

    The variables are the inputs, how far each moves, whether each feature changes, and for each
    unit its value and whether it is on.
    """

    def __init__(self, network: Any, owners: np.ndarray, are_levels: np.ndarray) -> None:
        """For each input: its feature, and whether it is a level of a category."""
        self._network, self._are_levels = network, are_levels
        self._owns = 1.0 * (owners == np.arange(owners.max() + 1)[:, None])
        units = sum(network.hidden_layer_sizes)
        sizes = [len(owners), len(owners), len(self._owns), units, units]
        self._inputs, self._moves, self._changes, self._values, self._on = np.split(
            np.eye(sum(sizes)), np.cumsum(sizes)[:-1]
        )
        self._whole = (are_levels @ self._inputs + self._changes.sum(0) + self._on.sum(0)) > 0
        self._bounds = Bounds(0, np.where(self._values.sum(axis=0), np.inf, 1))
        categories = self._owns[self._owns @ are_levels > 0]
        self._fixed = [*self._layers(), LinearConstraint(categories @ self._inputs, 1, 1)]

    def _layers(self) -> list[LinearConstraint]:
        *hidden, (last, offset) = zip(self._network.coefs_, self._network.intercepts_, strict=True)
        entering, tops, first, rows = self._inputs, np.ones(len(self._inputs)), 0, []
        for weights, biases in hidden:
            sums, here = weights.T @ entering, slice(first, first + len(biases))
            low, high = biases + tops @ weights.clip(max=0), biases + tops @ weights.clip(min=0)
            if not first:  # a category has one level at a time, which tightens the bounds
                low, high = (biases + sign * self._reach(sign * weights) for sign in (-1, 1))
            low, tops = low.clip(max=0), high.clip(min=0)
            entering, on, first = self._values[here], self._on[here], here.stop
            rows += [
                LinearConstraint(entering - sums, biases),
                LinearConstraint(entering - sums - low[:, None] * on, ub=biases - low),
                LinearConstraint(entering - tops[:, None] * on, ub=0),
            ]
        return [*rows, LinearConstraint(last.T @ entering, -offset)]

    def _reach(self, weights: np.ndarray) -> np.ndarray:
        return np.sum([weights[its > 0].max(axis=0).clip(min=0) for its in self._owns], axis=0)

    def best_merit(self, query: np.ndarray, seconds: float) -> float:
        """That of the closest answer, by the least distance for each number of changes in turn.

        NaN if the time runs out first.
        """
        features, deadline, best = len(self._owns), time.perf_counter() + seconds, 0.0
        distance = np.where(self._are_levels, 0.5, 1) @ self._moves / features
        moved = [
            LinearConstraint(self._moves - self._inputs, -query),
            LinearConstraint(self._moves + self._inputs, query),
            LinearConstraint(self._owns.T @ self._changes - self._moves, 0),
        ]
        for changes in range(1, features):
            if (unchanged := 1 - changes / features) <= best:
                break
            limits = [
                LinearConstraint(self._changes.sum(axis=0), ub=changes),
                LinearConstraint(distance, ub=1 - best / unchanged),
            ]
            found = milp(
                distance,
                integrality=self._whole,
                bounds=self._bounds,
                constraints=[*self._fixed, *moved, *limits],
                options={"time_limit": max(deadline - time.perf_counter(), 1e-3)},
            )
            if found.status == TIME_IS_UP:
                return np.nan
            best = max(best, (1 - found.fun) * unchanged) if found.success else best
        return best
