"""Compiled: a random forest that is grown, asked once and thrown away.

At this size, a library's checks on each tree cost several times as much as the tree.
"""

import numpy as np

from cfx.compiling import compiled, inlined


@compiled
def tree_votes(
    known: np.ndarray,
    values: np.ndarray,
    asked: np.ndarray,
    resamples: np.ndarray,
    tried: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each tree's prediction for each asked row. Inputs come a column a row.

    A tree learns from its row of `resamples`, and is grown until its leaves are pure. Each split is
    the best among `tried` random columns, or more if none of those varies.
    """
    votes, columns = np.empty((len(resamples), asked.shape[1])), np.arange(len(known))
    scratch = np.empty((len(values) + 1, 3))
    for tree, rows in enumerate(resamples):
        askers = np.arange(asked.shape[1])
        waiting = [(0, len(rows), 0, len(askers))]
        while waiting:
            start, end, first, last = waiting.pop()
            total, lowest, highest = 0.0, np.inf, -np.inf
            for row in rows[start:end]:
                total += values[row]
                lowest, highest = min(lowest, values[row]), max(highest, values[row])
            best, column, threshold = -1.0, -1, 0.0
            for place in range(len(columns) if lowest < highest else 0):
                if place >= tried and column >= 0:
                    break
                other = place + int(rng.random() * (len(columns) - place))
                columns[place], columns[other] = columns[other], columns[place]
                gain, middle = _best_split(
                    known[columns[place]], values, rows[start:end], total, scratch
                )
                if gain > best:
                    best, column, threshold = gain, columns[place], middle
            if column < 0:
                for asker in askers[first:last]:
                    votes[tree, asker] = total / (end - start)
                continue
            split = _partition(rows, start, end, known[column], threshold)
            parted = _partition(askers, first, last, asked[column], threshold)
            if parted > first:  # a branch that nobody asks about need not be grown
                waiting.append((start, split, first, parted))
            if parted < last:
                waiting.append((split, end, parted, last))
    return votes


@inlined
def _best_split(
    cells: np.ndarray, values: np.ndarray, rows: np.ndarray, total: float, groups: np.ndarray
) -> tuple[float, float]:
    """The split that leaves the least squared error: a measure of it, or -1, and its threshold.

    Most cells are 0, for "unchanged", and the rest fall into bins. So equal cells are grouped.
    """
    count, zeros, zeros_total = 0, 0, 0.0
    for row in rows:
        if cells[row] == 0:
            zeros, zeros_total = zeros + 1, zeros_total + values[row]
        else:
            count = _add_in_order(groups, count, cells[row], 1, values[row])
    count = _add_in_order(groups, count, 0.0, zeros, zeros_total) if zeros else count
    best, threshold, size, below = -1.0, 0.0, 0.0, 0.0
    for i in range(count - 1):
        size, below = size + groups[i, 1], below + groups[i, 2]
        gain = below**2 / size + (total - below) ** 2 / (len(rows) - size)
        if gain > best:
            middle = (groups[i, 0] + groups[i + 1, 0]) / 2
            best, threshold = gain, middle if middle < groups[i + 1, 0] else groups[i, 0]
    return best, threshold


@inlined
def _add_in_order(groups: np.ndarray, count: int, cell: float, rows: int, total: float) -> int:
    """Each group is a cell's value, its rows and their total. Returns the new count of groups."""
    place = count
    while place and groups[place - 1, 0] > cell:
        place -= 1
    if place and groups[place - 1, 0] == cell:
        groups[place - 1, 1] += rows
        groups[place - 1, 2] += total
        return count
    for i in range(count, place, -1):
        groups[i, 0], groups[i, 1], groups[i, 2] = (
            groups[i - 1, 0],
            groups[i - 1, 1],
            groups[i - 1, 2],
        )
    groups[place, 0], groups[place, 1], groups[place, 2] = cell, rows, total
    return count + 1


@inlined
def _partition(rows: np.ndarray, start: int, end: int, cells: np.ndarray, threshold: float) -> int:
    for i in range(start, end):
        if cells[rows[i]] <= threshold:
            rows[start], rows[i] = rows[i], rows[start]
            start += 1
    return start
