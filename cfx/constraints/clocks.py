"""Columns that time moves. The wait is one more feature, and each clock follows from it."""

from collections.abc import Iterable

import numpy as np

from cfx.constraints.consequences import Mechanism
from cfx.constraints.expressions import Arithmetic, Cell, Fact, Number
from cfx.constraints.rules import Vocabulary
from cfx.table.grid import finest_step

JUST_UNDER_HALF = 0.499999


def clock_of(
    j: int, rate: float, codes: Iterable[float], vocabulary: Vocabulary, matrix: np.ndarray
) -> Mechanism:
    """It shows only whole steps of its column, as an age does, and stops before 0 or a code.

    The vocabulary gains a constant: its reading in each query of `matrix`, blank if it stays.
    """
    schema, feature = vocabulary.schema, vocabulary.schema.features[j]
    codes, step, wait = [*codes], finest_step(feature), schema.wait
    assert wait is not None
    amounts = feature.quantiles[~np.isin(feature.quantiles, codes)]
    middle = np.median(amounts) if len(amounts) else 0
    never_negative = (
        [0.0] if feature.low >= 0 or (feature.low in codes and amounts.min() >= 0) else []
    )
    low = max([feature.dtype_bounds[0], *never_negative, *(c + step for c in codes if c < middle)])
    high = min([feature.dtype_bounds[1], *(c - step for c in codes if c > middle)])
    lag = -np.sign(rate) * JUST_UNDER_HALF * step  # turns rounding to the nearest into waiting

    def reading(rows: np.ndarray) -> np.ndarray:
        return np.where((low <= rows[:, j]) & (rows[:, j] <= high), rows[:, j] + lag, np.nan)

    def predict(rows: np.ndarray) -> np.ndarray:
        return reading(rows) + rate * rows[:, wait]

    start = Fact(len(schema) + len(vocabulary.constants))
    vocabulary.constants.append(reading(matrix))
    formula = Arithmetic("+", start, Arithmetic("*", Number(rate), Cell(wait)))
    return Mechanism(j, [wait], predict, (low, high), round(-np.log10(step)), formula)
