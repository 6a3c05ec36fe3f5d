"""Gower distance and the scores built on it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from cfx.table.schema import Schema

PAST_THE_CAP = 1e-6  # the most by which terms beyond the cap differ


def as_rows(rows: np.ndarray) -> np.ndarray:
    """In the one layout that compiled code is compiled for."""
    rows = np.ascontiguousarray(rows, float)
    return rows if rows.flags.writeable else rows.copy()


def differs(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Cell by cell; two blanks are equal."""
    unequal = rows != others
    blank = np.isnan(others)
    return unequal & ~(blank & np.isnan(rows)) if blank.any() else unequal


def gower_terms(schema: "Schema", rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each feature's distance in [0, 1]. Filling a blank counts as 1."""
    if np.isfinite(others).all():
        moved = rows - others
        np.abs(moved, out=moved)
        moved /= schema.gower_scale
        return np.fmin(moved, 1, out=moved)
    with np.errstate(invalid="ignore"):
        return np.fmin(np.abs(rows - others) / schema.gower_scale, differs(rows, others))


def ranking_term(ranges: np.ndarray) -> np.ndarray:
    """A number's Gower term, except that of two moves beyond the cap, the shorter still wins."""
    return np.where(ranges > 1, 1 - PAST_THE_CAP / np.maximum(ranges, 1), ranges)


def ranking_terms(schema: "Schema", rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        ranges = np.abs(rows - others) / schema.span
    far = ~schema.categorical & (ranges > 1)
    return np.where(far, ranking_term(ranges), gower_terms(schema, rows, others))


def similarity_scores(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S_x and S_f."""
    return 1 - terms.mean(axis=-1), 1 - (terms > 0).mean(axis=-1)


def merit_of(distance: Any, changed: Any) -> Any:
    """S_x · S_f from the cost-weighted shares moved and changed; S_x breaks ties at zero."""
    return (1 - distance) * (1 - changed + 1e-9)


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
    mixed = pd.util.hash_array(bits.view(np.uint64).ravel()).reshape(rows.shape)
    return mixed @ (pd.util.hash_array(np.arange(rows.shape[1])) | np.uint64(1))
