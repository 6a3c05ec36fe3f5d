"""Which way each number moves the model's output on the whole, where that is clear.

Two views are taken of the training rows: each number beside all other features, and alone.
"""

import numpy as np
from scipy.stats import rankdata

FEWEST_ROWS, MOST_CELLS = 50, 1_000_000
ROWS_PER_TERM = 3  # with fewer, only the view of each number alone is taken
# In standard errors.
CLEAR, OVERWHELMING, CONTRARY = 4.0, 8.0, -2.0
BANDS = 8
TAILS, FEWEST_IN_TAIL = np.array([0.02, 0.05]), 15  # shares of the rows, where a turn may hide
TURN_ALLOWED, TAIL_TURN_ALLOWED = 1 / 3, 2 / 3  # of the whole rise, beyond what chance explains
RIDGE = 1e-6


def trends_of(numbers: np.ndarray, others: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """For each column of `outputs` and of `numbers`: 1 if they rise together, -1, or 0.

    `others` are further columns that may explain the outputs. Blanks among the numbers are fine.
    """
    trends = np.zeros((outputs.shape[1], numbers.shape[1]), int)
    every = (numbers.size + others.size) // MOST_CELLS + 1
    numbers, others, outputs = numbers[::every], others[::every], outputs[::every]
    if len(numbers) < FEWEST_ROWS or not numbers.size:
        return trends
    # Ranks tame long tails, but would make much of the difference between two tiny probabilities.
    are_chances = outputs.min() >= 0 and outputs.max() <= 1
    outputs = outputs - outputs.mean(axis=0) if are_chances else _ranks(outputs)
    filled, ranks = ~np.isnan(numbers), _ranks(numbers)
    terms = np.hstack([ranks, others, ~filled[:, ~filled.all(axis=0)]])
    terms -= terms.mean(axis=0)
    inverse = np.linalg.inv(terms.T @ terms + RIDGE * np.eye(terms.shape[1]))
    slopes = inverse @ (terms.T @ outputs)
    residuals = outputs - terms @ slopes
    has_room = len(terms) >= ROWS_PER_TERM * terms.shape[1]
    noise = residuals.std(axis=0) / np.sqrt(1 - has_room * terms.shape[1] / len(terms)) + 1e-9
    for j in np.flatnonzero(ranks.any(axis=0)).tolist():
        its = ranks[filled[:, j], j]
        for k, output in enumerate(outputs[filled[:, j]].T):
            beside = has_room * slopes[j, k] / (noise[k] * np.sqrt(inverse[j, j]))
            alone = its @ output / (np.sqrt(its @ its) * (output.std() + 1e-9))
            sign, shape = np.sign(beside), residuals[filled[:, j], k] + slopes[j, k] * its
            # Columns that nearly repeat each other can turn a slope round, so the views must agree.
            is_outweighed = sign * alone < CONTRARY and abs(beside) < max(OVERWHELMING, abs(alone))
            if abs(beside) < CLEAR or is_outweighed:
                sign, shape = np.sign(alone), output
                if abs(alone) < OVERWHELMING or sign * beside < CONTRARY:
                    continue
            trends[k, j] = sign * _rises_steadily(its, sign * shape)
    return trends


def _ranks(columns: np.ndarray) -> np.ndarray:
    """From -0.5 to 0.5, and 0 for a blank."""
    ranks = rankdata(columns, axis=0, nan_policy="omit") - 0.5
    return np.nan_to_num(ranks / np.maximum((~np.isnan(columns)).sum(axis=0), 1) - 0.5)


def _rises_steadily(ranks: np.ndarray, values: np.ndarray) -> bool:
    """False for a hump or a trough, where the way to go depends on where a row starts."""
    inner, tails = np.arange(1, BANDS) / BANDS, TAILS[TAILS * len(ranks) >= FEWEST_IN_TAIL]
    finer = np.sort([*tails, *inner, *1 - tails])
    return all(
        _deepest_fall(np.digitize(ranks + 0.5, edges), values) <= allowed
        for edges, allowed in ((inner, TURN_ALLOWED), (finer, TAIL_TURN_ALLOWED))
    )


def _deepest_fall(bands: np.ndarray, values: np.ndarray) -> float:
    """From any band's mean to a later one's, beyond chance, as a share of their whole range."""
    _, bands, sizes = np.unique(bands, return_inverse=True, return_counts=True)
    means = np.bincount(bands, values) / sizes
    errors = (values - means[bands]).std() / np.sqrt(sizes)
    falls = np.triu(means[:, None] - means + CONTRARY * np.hypot(errors[:, None], errors))
    return float(falls.max() / (np.ptp(means) or 1))
