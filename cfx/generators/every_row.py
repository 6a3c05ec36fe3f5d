"""All the rows that some lists of values make."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

Values = Sequence[np.ndarray]  # for each feature, what it may change to


def count_rows(values: Values, max_changes: int) -> int:
    ways = [1] + [0] * max_changes  # by number of features changed
    for size in filter(None, map(len, values)):
        ways = [1] + [ways[n] + ways[n - 1] * size for n in range(1, len(ways))]
    return sum(ways) - 1


def sets_of_features(values: Values, max_changes: int) -> list[list[int]]:
    movable = [j for j, its in enumerate(values) if len(its)]
    sizes = range(1, min(max_changes, len(movable)) + 1)
    return [list(its) for size in sizes for its in combinations(movable, size)]


def rows_changing(x: np.ndarray, values: Values, features: list[int]) -> np.ndarray:
    grids = np.meshgrid(*(values[j] for j in features), indexing="ij")
    rows = np.tile(x, (grids[0].size, 1))
    rows[:, features] = np.column_stack([grid.ravel() for grid in grids])
    return rows
