"""Codes among a column's amounts, such as -8 or 9999 for "not known"."""

import re
from typing import NamedTuple

import numpy as np

from cfx.table.gaps import CROWD
from cfx.table.grid import round_values
from cfx.table.labels import spoken, words_of
from cfx.table.schema import Feature, Schema

MOST_CODES = 5  # at each end
FEWEST_AMOUNTS = 3  # distinct ones
NINES = re.compile(r"-?(9+[5-9]|9+\.9+|8{3,}|7{3,})")
APART = 4  # a code lies this many times further from the amounts than they do from each other
FAR_APART = 10  # times the amounts' whole range, for a value that does not look like a code
SPIKE_SHARE, SPIKE_HEIGHT = 0.01, 10  # of the rows, and times its neighbours' rows
NEIGHBOURS = 10
# A living body has none of these at 0, and nothing happened in the year 0.
NEVER_ZERO = (
    "glucose", "plasma", "pressure", "bp", "bmi", "mass", "weight", "height", "skinfold",
    "insulin", "cholesterol", "pulse", "thickness", "age",
)  # fmt: skip
SHORTEST_ABBREVIATION = 4


class Codes(NamedTuple):
    values: tuple[float, ...]
    low: float  # where the amounts end, at a round value; infinite on a side with no code
    high: float


def find_codes(schema: Schema, rows: np.ndarray) -> dict[int, Codes]:
    numbers = np.flatnonzero(~schema.categorical).tolist()
    return {j: its for j in numbers if (its := _codes_of(schema.features[j], rows[:, j]))}


def _codes_of(feature: Feature, column: np.ndarray) -> Codes | None:
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    below = _codes_below(feature, values, counts)
    above = _codes_at_top(values[below:], counts[below:])
    amounts = slice(below, len(values) - above)
    is_code = np.ones(len(values), bool)
    is_code[amounts] = _spikes(values[amounts], counts[amounts])
    if not is_code.any():
        return None
    low, high = values[amounts][[0, -1]]
    grid = round_values(feature, low, high)
    shared = values[counts >= CROWD]  # any other value may be one person's own
    return Codes(
        tuple(values[is_code].tolist()),
        -np.inf if not below else low if low in shared else grid[grid > low].min(initial=high),
        np.inf if not above else high if high in shared else grid[grid < high].max(initial=low),
    )


def amounts_ends(codes: dict[int, Codes], width: int) -> tuple[np.ndarray, np.ndarray]:
    """The `low` and `high` of each of so many features."""
    low, high = np.full(width, -np.inf), np.full(width, np.inf)
    for j, its in codes.items():
        low[j], high[j] = its.low, its.high
    return low, high


def masked(rows: np.ndarray, codes: dict[int, Codes]) -> np.ndarray:
    """With blanks for the codes."""
    rows = rows.copy() if codes else rows
    for j, its in codes.items():
        rows[np.isin(rows[:, j], its.values), j] = np.nan
    return rows


def _codes_below(feature: Feature, values: np.ndarray, counts: np.ndarray) -> int:
    count = int((values < 0).sum())
    negative, amounts = values[:count], values[count:]
    few_whole = 0 < count <= MOST_CODES and not (negative % 1).any()
    if few_whole and len(amounts) >= FEWEST_AMOUNTS and counts[:count].sum() >= CROWD:
        # -2, -1, 0, 1, 2 is a scale, and so is -10, 0, 10, 20.
        step = np.median(np.diff(amounts[:NEIGHBOURS]))
        goes_on = np.diff(values[: count + 1]).max() <= step
        if not goes_on or (negative.tolist() == [-1] and len(amounts) > 2 * FEWEST_AMOUNTS):
            return count
    if len(values) > NEIGHBOURS and values[0] == 0 and _is_never_zero(feature.name):
        return int(_lies_apart(-values[::-1], 1))
    return _codes_at_top(-values[::-1], counts[::-1])


def _is_never_zero(name: object) -> bool:
    return any(
        its == word or (len(word) >= SHORTEST_ABBREVIATION and its.startswith(word))
        for word in words_of(name).split()
        for its in NEVER_ZERO
    )


def _codes_at_top(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the highest values are codes."""
    for size in range(min(MOST_CODES, len(values) - FEWEST_AMOUNTS), 0, -1):
        top, rest, rows = values[-size:], values[:-size], counts[-size:].sum()
        gap, spread = top[0] - rest[-1], np.ptp(rest)
        are_prices = np.mean([_has_nines(its % 100) for its in rest[-NEIGHBOURS:]]) > 0.5
        is_term = top[-1] in (95, 96)  # as likely a share or a number of months
        if all(map(_has_nines, top)) and not are_prices and not is_term:
            if gap > spread or (rows >= CROWD and _lies_apart(values, size)):
                return size
        elif size == 1 and len(rest) >= NEIGHBOURS and top[0] and gap > FAR_APART * spread:
            return int(rows >= max(CROWD, SPIKE_SHARE * counts.sum()))
    return 0


def _has_nines(value: float) -> bool:
    return bool(NINES.fullmatch(spoken(float(value))))


def _lies_apart(values: np.ndarray, size: int) -> bool:
    steps = np.diff(values[: len(values) - size + 1][-NEIGHBOURS:])
    return bool(steps[-1] > APART * np.median(steps[:-1]))


def _spikes(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Nines that far more rows have than any value near them, as 9999 among incomes."""
    spikes = (counts >= max(CROWD, SPIKE_SHARE * counts.sum())) & (np.abs(values) >= 999)
    for at in np.flatnonzero(spikes).tolist():
        near = np.delete(counts, at)[max(at - NEIGHBOURS, 0) : at + NEIGHBOURS]
        is_high = len(near) >= NEIGHBOURS and counts[at] >= SPIKE_HEIGHT * near.max()
        spikes[at] = is_high and _has_nines(values[at])
    return spikes
