"""A table of features with its outcome."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    X: pd.DataFrame
    y: pd.Series | None
    task: str | None
    wanted: Any = None  # the class asked for when no target is given
    kinds: dict[Hashable, str] = field(default_factory=dict)
    id_column: Hashable | None = None
    image_shape: tuple[int, int] | None = None
    notes: list[str] = field(default_factory=list)  # what reading the file involved
    decimal_marks: dict[Any, Any] = field(default_factory=dict)  # the file's, by its delimiter


def fingerprint(*tables: pd.DataFrame | pd.Series | None) -> str:
    """A hash of names, dtypes and values in order."""
    digest = hashlib.sha256()
    for table in tables:
        for name, column in pd.DataFrame(table).items():
            digest.update(f"{name!r}:{column.dtype!r}".encode())
            digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:16]
