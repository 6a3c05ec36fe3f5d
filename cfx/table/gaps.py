"""Where a numeric column has never had a value, and no answer should invent one."""

import math

import numpy as np

FEW_VALUES = 25  # a number with no more distinct values may be a code, a flag or a grade…
ROWS_PER_VALUE = 4  # …if they repeat this often
CROWD = 5  # what this many training rows share is nobody's own
SHORT_DIGITS = 3
FEW_QUARTERS = 50  # the same for a number that counts in quarters, as bathrooms do
NEIGHBOURING_ROWS = 20  # on each side of a gap, these tell how dense the data is there
ROWS_EXPECTED = 25  # a stretch that would hold this many at that density is not empty by chance
WIDER_THAN_USUAL = 2.5


def few_values(values: np.ndarray, whole: bool) -> np.ndarray | None:
    """All the values that it has had, if they are few and leave others out."""
    distinct, counts = np.unique(values + 0.0, return_counts=True)
    most = (
        FEW_QUARTERS
        if not whole and not (distinct % 0.25).any() and np.ptp(distinct) < FEW_QUARTERS / 4
        else FEW_VALUES
    )
    few = 1 < len(distinct) <= min(most, len(values) / ROWS_PER_VALUE)
    gapless = whole and np.ptp(distinct) == len(distinct) - 1
    if not few or gapless:
        return None
    # A long number that hardly any rows share is an amount of someone's own, and no grade or code.
    short = np.isclose([_shortened(its) for its in distinct], distinct, 1e-7, 0)
    shared = short | (counts >= CROWD)
    return distinct[shared] if shared.sum() > max(len(distinct) / 2, 1) else None


def _shortened(value: float) -> float:
    return float(f"{value:.{SHORT_DIGITS}g}")


def public_cuts(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Cuts to print, rounded where one is a value that only a few rows have."""
    spread = np.nanmax(values) - np.nanmin(values)
    digits = SHORT_DIGITS - 1 - math.floor(math.log10(spread)) if 0 < spread < np.inf else 0
    rare = np.array([np.count_nonzero(values == cut) < CROWD for cut in cuts], bool)
    rounded = [_shortened(cut) if abs(cut) < spread else round(cut, digits) for cut in cuts]
    return np.where(rare, rounded, cuts)


def gaps_in(values: np.ndarray, resolution: float) -> np.ndarray:
    """Pairs of neighbouring values with nothing between, such as a code of -7 and a real 0."""
    ordered = np.sort(values)
    last = np.flatnonzero(np.diff(ordered))  # each value's last row
    if len(last) < 2:
        return np.empty((0, 2))
    below, above = ordered[last], ordered[last + 1]
    reach = np.maximum(
        below - ordered.take(last - NEIGHBOURING_ROWS + 1, mode="clip"),
        ordered.take(last + NEIGHBOURING_ROWS, mode="clip") - above,
    )
    usual = np.median(above - below)
    well_held = np.minimum(last + 1, len(ordered) - last - 1) >= NEIGHBOURING_ROWS / 4
    expected = NEIGHBOURING_ROWS * (above - below - resolution) / (reach + usual)
    real = well_held & (expected >= ROWS_EXPECTED) & (above - below > WIDER_THAN_USUAL * usual)
    return np.column_stack([below[real], above[real]])


def in_gaps(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    nearest = gaps.take(np.searchsorted(gaps[:, 0], values) - 1, axis=0, mode="clip")
    return (nearest[:, 0] < values) & (values < nearest[:, 1])


def out_of_gaps(values: np.ndarray, gaps: np.ndarray, origin: float) -> np.ndarray:
    """Each value in a gap moved on across it, away from `origin`."""
    nearest = gaps.take(np.searchsorted(gaps[:, 0], values) - 1, axis=0, mode="clip")
    return np.where(in_gaps(values, gaps), np.where(values < origin, *nearest.T), values)
