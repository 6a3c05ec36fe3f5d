"""Where the difference of two columns stops dead, as that of age and years worked does at 18."""

from collections.abc import Iterator

import numpy as np

from cfx.table.grid import round_step, to_multiple

DAYS_IN_YEAR = 365
RATES = (1, 12, DAYS_IN_YEAR)  # the lower column may count in months or days, the higher in years
LEAST_CORRELATION = 0.15
ALIKE_WITHIN = 3  # the two columns' deviations, as a ratio
MOST_PAIRS = 400
# A real edge has many rows just inside it and next to none just outside. A tail thins out slowly.
EDGE_ROWS, EDGE_SHARE = 15, 0.01
EDGE_WIDTH = 0.2  # of the difference's deviation
STEEPNESS = 8
FEWEST_STEPS = 2.5  # in that deviation, or even a tail would look steep


def ordered_pairs(sample: np.ndarray, numbers: list[int]) -> Iterator[tuple[int, int, int]]:
    """A lower column, a higher one and a rate, for the columns that rise together most."""
    columns = sample[:, numbers]
    ends = np.nanquantile(columns, [0.01, 0.99], axis=0) if numbers else np.zeros((2, 0))
    centred = np.nan_to_num(columns.clip(*ends) - np.nanmean(columns.clip(*ends), axis=0))
    spread = centred.std(axis=0) + 1e-300
    together = (centred / spread).T @ (centred / spread) / len(sample) - np.eye(len(numbers))
    for at in np.argsort(-together, axis=None, kind="stable")[:MOST_PAIRS].tolist():
        low, high = divmod(at, len(numbers))
        for rate in RATES if together[low, high] >= LEAST_CORRELATION else ():
            if 1 / ALIKE_WITHIN**2 <= spread[low] / rate / spread[high] <= ALIKE_WITHIN:
                yield numbers[low], numbers[high], rate
                break


def hard_edge(differences: np.ndarray, step: float, faulty: float) -> float | None:
    """The round value that only a `faulty` share of them lie below, if they stop dead there."""
    values = np.sort(differences[np.isfinite(differences)])
    crowd, faults = max(EDGE_ROWS, int(EDGE_SHARE * len(values))), int(faulty * len(values))
    if len(values) <= 2 * crowd + faults:
        return None
    deviation = np.ptp(np.quantile(values, [0.16, 0.84])) / 2  # which no long tail inflates
    if deviation < FEWEST_STEPS * step:
        return None
    width, starts = max(EDGE_WIDTH * deviation, step), values[: faults + 1]
    inside = np.searchsorted(values, starts + width, "right") - np.arange(len(starts))
    outside = np.arange(len(starts)) - np.searchsorted(values, starts - 2 * width)
    is_first = np.append(True, np.diff(starts) > step / 2)
    sharp = is_first & (inside >= crowd) & (inside >= STEEPNESS * (outside + 1))
    if not sharp.any():
        return None
    # A faulty row just outside would pass too, but the density leaps at the edge itself.
    closely = np.searchsorted(values, starts + width / 8, "right") - np.arange(len(starts))
    edge = starts[(sharp & (closely >= closely[sharp].max() / 3)).argmax()]
    grain = round_step(max(step, width / 8))
    if abs(edge) <= width:  # two columns that are mostly small differ by about 0, and no less
        return None
    return float(to_multiple(np.floor(edge / grain + 1e-6) * grain, grain))
