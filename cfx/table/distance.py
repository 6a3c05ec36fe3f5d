"""Gower distance and the scores built on it."""

from functools import cache
from typing import Any

import numpy as np

from cfx.compiling import inlined
from cfx.table.schema import Schema

PAST_THE_CAP = 1e-9  # the most by which terms beyond the cap differ
TIE_BREAK = 1e-6  # what a move across a whole range adds to the count of its change
CAPPED, LINEAR, SQUARED, COUNTED = range(4)  # shapes: how a move's share of its range is priced


def as_rows(rows: np.ndarray) -> np.ndarray:
    """In the one layout that compiled code is compiled for."""
    rows = np.ascontiguousarray(rows, float)
    return rows if rows.flags.writeable else rows.copy()


@inlined
def differs(values: Any, others: Any) -> Any:
    """Cell by cell, or for one value: is it a change? Two blanks are equal."""
    return (values != others) & ((values == values) | (others == others))


def gower_terms(schema: Schema, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each feature's distance in [0, 1]. Filling a blank counts as 1."""
    if np.isfinite(others).all():
        moved = rows - others
        np.abs(moved, out=moved)
        moved /= schema.gower_scale
        return np.fmin(moved, 1, out=moved)
    with np.errstate(invalid="ignore"):
        return np.fmin(np.abs(rows - others) / schema.gower_scale, differs(rows, others))


@inlined
def shaped(shape: int, share: Any) -> Any:
    """The term of a change by this share of a range. Past Gower's cap, the shorter still wins."""
    if shape == CAPPED:
        return np.minimum(share, 1.0) + PAST_THE_CAP * (1 - 1 / np.maximum(share, 1.0))
    if shape == COUNTED:
        return 1 + TIE_BREAK * share
    return share * share if shape == SQUARED else share


@inlined
def term_of(feature: Any, distance: float) -> float:
    """The same for a record with the query's value as `start`. A blank moves by a whole range."""
    has_no_size = feature.categorical or not np.isfinite(feature.start)
    share = 1.0 if has_no_size else distance / feature.span
    return share if feature.shape == CAPPED and share <= 1 else shaped(feature.shape, share)


def similarity_scores(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S_x and S_f."""
    return 1 - terms.mean(axis=-1), 1 - (terms > 0).mean(axis=-1)


@inlined
def merit_of(distance: Any, changed: Any) -> Any:
    """From the weighted terms, and the fees of the changed features.

    Under Gower's distance it is S_x · S_f, and S_x breaks ties at zero. The others have no fees.
    """
    return (1 - distance) * (1 - changed + 1e-9 * (changed > 0))


def row_keys(rows: np.ndarray) -> list[bytes]:
    """Hashable stand-ins for rows."""
    rows = np.ascontiguousarray(rows + 0.0)  # adding zero turns -0.0 into 0.0
    return rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()


def first_occurrences(rows: np.ndarray) -> np.ndarray:
    firsts: dict[bytes, int] = {}
    for position, key in enumerate(row_keys(rows)):
        firsts.setdefault(key, position)
    return np.fromiter(firsts.values(), int, len(firsts))


def row_hashes(rows: np.ndarray) -> np.ndarray:
    """64 bits for each row, where keeping the rows themselves would cost too much."""
    bits = np.ascontiguousarray(np.where(np.isnan(rows), np.nan, rows + 0.0))
    mixed = bits.view(np.uint64)
    mixed = (mixed ^ mixed >> np.uint64(32)) * _hash_factors(rows.shape[1])
    mixed = (mixed ^ mixed >> np.uint64(29)) * _hash_factors(rows.shape[1])
    return (mixed ^ mixed >> np.uint64(32)).sum(axis=1)


@cache
def _hash_factors(width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64) | np.uint64(1)
