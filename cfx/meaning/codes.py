"""Codes among a column's amounts, such as -8 or 9999 for "not known"."""

import re
from typing import Any, NamedTuple

import numpy as np

from cfx.meaning.personal import AMOUNTS, THINGS
from cfx.table.gaps import CROWD
from cfx.table.grid import round_values
from cfx.table.labels import spoken, words_of
from cfx.table.schema import Feature, Schema

MOST_CODES = 9  # at each end
FEWEST_AMOUNTS = 3  # distinct ones
NINES = re.compile(r"-?(9+[5-9]|9+\.9+|8{2,}|7{2,}|6{3,})")
LONGEST_SCALE = 7  # of a survey's answers, beyond which 7, 8 and 9 say that there was none
SIGNED = re.compile(r"\b(diff\w*|change|delta|net|floor|temp\w*|margin)\b")  # -1 is real in these
PRICED = re.compile(r"\b(price|fee|cost)s?\b")
APART = 4  # a code lies this many times further from the amounts than they do from each other
FAR_APART = 10  # times the amounts' whole range, for a value that does not look like a code
SPIKE_SHARE, SPIKE_HEIGHT = 0.01, 10  # of the rows, and times its neighbours' rows
NEIGHBOURS = 10
# A living body has none of these at 0, and nothing happened in the year 0.
NEVER_ZERO = (
    "glucose", "plasma", "pressure", "bp", "bmi", "mass", "weight", "height", "skinfold",
    "insulin", "cholesterol", "pulse", "thickness", "age", "fico",
)  # fmt: skip
MAY_BE_ZERO = re.compile(rf"\b({THINGS}|{AMOUNTS}|dose|baggage|luggage|cargo|parcel|package)\b")
SHORTEST_ABBREVIATION = 4
SINGLE_DIGITS = 7  # that float32 keeps


class Codes(NamedTuple):
    values: tuple[float, ...]
    low: float  # where the amounts end, at a round value; infinite on a side with no code
    high: float

    def among(self, numbers: Any) -> np.ndarray:
        """Where negative numbers are codes, so is one that no training row has."""
        are_negative = min(self.values) < 0 <= self.low
        return np.isin(numbers, self.values) | (are_negative & (np.asarray(numbers) < 0))


def find_codes(schema: Schema, rows: np.ndarray) -> dict[int, Codes]:
    numbers = np.flatnonzero(~schema.categorical).tolist()
    return {j: its for j in numbers if (its := _codes_of(schema.features[j], rows[:, j]))}


def _codes_of(feature: Feature, column: np.ndarray) -> Codes | None:
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    below = _codes_below(feature, values, counts)
    is_price = PRICED.search(words_of(feature.name)) and values.max(initial=0) < 999
    above = 0 if is_price else _codes_at_top(values[below:], counts[below:])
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
    are_alike = count == 1 or all(its >= -9 or _has_nines(its) for its in negative)
    if few_whole and are_alike and len(amounts) > 1 and counts[:count].sum() >= CROWD:
        # -2, -1, 0, 1, 2 is a scale, and so is -10, 0, 10, 20.
        step = np.median(np.diff(amounts[:NEIGHBOURS]))
        goes_on = np.diff(values[: count + 1]).max() <= step
        is_minus_one = negative.tolist() == [-1] and len(amounts) > FEWEST_AMOUNTS
        if not goes_on or (is_minus_one and not SIGNED.search(words_of(feature.name))):
            return count
    if len(values) > NEIGHBOURS and values[0] == 0 and _is_never_zero(words_of(feature.name)):
        return int(_lies_apart(-values[::-1], 1))
    return _codes_at_top(-values[::-1], counts[::-1])


def _is_never_zero(words: str) -> bool:
    if re.search(r"(credit|bureau) score", words):
        return True
    abbreviated = len(words) >= SHORTEST_ABBREVIATION and any(
        its.startswith(words) for its in NEVER_ZERO
    )
    named = any(word in NEVER_ZERO for word in words.split())
    return (named or abbreviated) and not MAY_BE_ZERO.search(words)


def _codes_at_top(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the highest values are codes."""
    for size in range(min(MOST_CODES, len(values) - 2), 0, -1):
        top, rest, rows = values[-size:], values[:-size], counts[-size:].sum()
        gap, spread = top[0] - rest[-1], np.ptp(rest)
        are_common = rows >= max(CROWD, SPIKE_SHARE * counts.sum())
        if len(rest) < FEWEST_AMOUNTS and rest.tolist() != [0, 1]:
            continue
        if _look_like_codes(top, rest):
            if gap > spread or (rows >= CROWD and _lies_apart(values, size)):
                return size
        elif gap > FAR_APART * spread and len(rest) >= NEIGHBOURS and np.ptp(top) <= spread:
            is_round = len(spoken(abs(top[0])).strip("0.")) <= 1
            return size * (are_common and not is_round)
        elif are_common and _end_a_survey_scale(top, rest, counts[:-size]):
            return size
    return 0


def _look_like_codes(top: np.ndarray, rest: np.ndarray) -> bool:
    are_prices = (
        np.mean([spoken(its, SINGLE_DIGITS)[-1] == "9" for its in rest[-NEIGHBOURS:]]) > 0.5
    )
    is_term = top[-1] in (77, 88, 95, 96)  # as likely a share or a number of months
    return all(map(_has_nines, top)) and not are_prices and not is_term


def _end_a_survey_scale(top: np.ndarray, scale: np.ndarray, counts: np.ndarray) -> bool:
    """As 7 and 9 do after 1 to 5. A count's tail thins out before it has gaps."""
    is_scale = len(scale) <= LONGEST_SCALE and scale[0] in (0, 1) and (np.diff(scale) == 1).all()
    are_codes = top[-1] == 9 and set(top) <= {7, 8, 9} and top[0] > scale[-1] + 1
    return bool(is_scale and are_codes and counts.min() >= CROWD)


def _has_nines(value: float) -> bool:
    return bool(NINES.fullmatch(spoken(float(value), SINGLE_DIGITS)))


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
