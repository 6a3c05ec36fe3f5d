"""Finds the few nearest of many rows. Compiled."""

import numpy as np

from cfx.compiling import compiled


@compiled
def smallest(products: np.ndarray, offsets: np.ndarray, count: int) -> np.ndarray:
    """For each row of `products + offsets`, where its `count` smallest values are, in order."""
    places, least = np.zeros((len(products), count), np.int64), np.empty(count, np.float32)
    for i in range(len(products)):
        row, bar = products[i], np.float32(np.inf)
        for at in range(count):
            least[at] = bar
        for j in range(len(row)):
            value = row[j] + offsets[j]
            if value < bar:
                at = count - 1
                while at and least[at - 1] > value:
                    least[at], places[i, at] = least[at - 1], places[i, at - 1]
                    at -= 1
                least[at], places[i, at] = value, j
                bar = least[count - 1]
    return places
