"""Checking that a named dataset's file holds the published table."""

import hashlib
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfx.errors import CfxError, cause_of


class Published(NamedTuple):
    """Of the columns that cfx reads."""

    rows: int
    columns: int
    names: str
    values: str


PUBLISHED = {
    "adult.data": Published(32561, 9, "df8c24f030af0f38", "a63cd3d8ab90cd42"),
    "biodeg.csv": Published(1055, 42, "2c738450ef337c37", "fb69d3b096588dba"),
    "day.csv": Published(731, 11, "b4ab8054e47799e2", "fccdd30b6ddabb76"),
    "diabetes.csv": Published(768, 9, "3a5197c3ff36332e", "a2dd3caecbd5c60d"),
    "house_sales.csv": Published(21613, 22, "ed7e37fe8543187c", "910f4dadf376672a"),
    "kc2.csv": Published(522, 22, "04139743af925a7b", "e9d0cdad8527aa24"),
    "tecator.csv": Published(240, 125, "ffec45b5c14ee82e", "6c669a9286eca42c"),
}


def summary_of(table: pd.DataFrame) -> Published:
    """The same whatever the order of rows and columns, and however the numbers are written."""
    names = sorted(table.columns, key=str)
    cells = np.column_stack([_codes(table[name]) for name in names])
    cells = cells[np.lexsort(cells.T)]
    return Published(
        len(table), len(names), _digest(repr(names).encode()), _digest(cells.tobytes())
    )


def _codes(column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.notna().all():  # single precision hides the noise of a double's last digit
        return (numbers.to_numpy(float) + 0.0).astype("<f4").view("<u4")
    return np.array([zlib.crc32(str(cell).encode()) for cell in column.tolist()], "<u4")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def read_published(path: Path, source: str, **options: Any) -> pd.DataFrame:
    """`options` are those of `pandas.read_csv`."""

    def refusal(difference: str) -> CfxError:
        return CfxError(
            f"{path} is not the published file: {difference}. Delete it, or replace it from "
            f"{source}. To use a table of your own, give dataset=file."
        )

    try:
        table = pd.read_csv(path, **options)
    except (OSError, ValueError) as error:
        raise refusal(cause_of(error)) from error
    found, published = summary_of(table), PUBLISHED[path.name]
    if (found.rows, found.columns) != (published.rows, published.columns):
        raise refusal(
            f"it has {found.rows:,} rows of {found.columns} columns, "
            f"not {published.rows:,} of {published.columns}"
        )
    if found.names != published.names:
        raise refusal("its columns have other names")
    if found.values != published.values:
        raise refusal("some of its values differ")
    return table
