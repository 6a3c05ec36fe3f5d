"""The distance that searches minimise, with each feature's cost."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cfx.table.distance import (
    CAPPED,
    COUNTED,
    LINEAR,
    SQUARED,
    differs,
    gower_terms,
    merit_of,
    shaped,
)
from cfx.table.schema import Schema

SHAPES = {"gower": CAPPED, "l1": LINEAR, "l2": SQUARED, "mad": LINEAR, "changes": COUNTED}
DEAREST = 1e100  # times the cheapest cost, so that its square is still a number


class Objective:
    """Searches rank rows by merit, which is 1 for the query and falls as the distance grows."""

    def __init__(
        self, name: str, schema: Schema, costs: np.ndarray, deviations: Callable[[], np.ndarray]
    ) -> None:
        self.name, self.schema, self.shape = name, schema, SHAPES[name]
        self.scales = deviations() if name == "mad" else schema.span  # of each number's move
        self._unit = costs.sum() if self.shape == CAPPED else costs.min()
        self.power = 2 if self.shape == SQUARED else 1
        self.weights = np.minimum(costs / self._unit, DEAREST) ** self.power
        self.fees = self.weights * (self.shape == CAPPED)  # for changing a feature at all

    @property
    def ignores_count(self) -> bool:
        """Whether many small changes are as good as one larger one."""
        return self.shape in (LINEAR, SQUARED)

    def describe_in(self, features: np.ndarray) -> None:
        """Fills in the fields by which compiled code prices a change."""
        features["span"], features["shape"] = self.scales, self.shape
        features["weight"], features["fee"] = self.weights, self.fees

    def merit(self, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        changed = differs(rows, starts)
        terms = np.where(
            changed, shaped(self.shape, shares_of(self.schema, self.scales, rows, starts)), 0
        )
        return merit_of((terms * self.weights).sum(axis=-1), (changed * self.fees).sum(axis=-1))

    def distance(self, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """As the manual defines it, without what breaks ties."""
        if self.shape == CAPPED:
            terms = gower_terms(self.schema, rows, starts)
            return 1 - (1 - terms @ self.weights) * (1 - (terms > 0) @ self.weights)
        if self.shape == COUNTED:
            return differs(rows, starts) @ self.weights * self._unit
        return self._total(
            shaped(self.shape, shares_of(self.schema, self.scales, rows, starts)) @ self.weights
        )

    def gap(self, merit: float, bound: float) -> float:
        """How much less distance a row would have, if its merit rose to the bound."""
        if self.shape == CAPPED:
            return np.maximum(bound - np.fmax(merit, 0), 0)
        return np.maximum(self._total(1 - merit) - self._total(np.maximum(1 - bound, 0)), 0)

    def _total(self, terms: Any) -> Any:
        return self._unit * terms ** (1 / self.power)


def shares_of(
    schema: Schema, scales: np.ndarray, rows: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Each move over its scale; 1 for a new level, or for filling a blank."""
    with np.errstate(invalid="ignore"):
        shares = np.abs(rows - starts) / scales
    return np.where(schema.categorical | ~np.isfinite(shares), differs(rows, starts), shares)


def deviations_of(schema: Schema, rows: np.ndarray) -> np.ndarray:
    """Each column's median absolute deviation. Where that is 0, the mean one, or else the range."""
    deviations = schema.span.copy()
    for j in np.flatnonzero(~schema.categorical).tolist():
        if len(values := rows[np.isfinite(rows[:, j]), j]):
            apart = np.abs(values - np.median(values))
            deviations[j] = np.median(apart) or apart.mean() or deviations[j]
    return deviations
