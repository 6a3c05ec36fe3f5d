"""A table of features with its outcome."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cfx.files.terms import Conventions, Terms
from cfx.table.labels import holds_containers


@dataclass(frozen=True)
class FileTerms:
    """How a table's file was read, so that its queries can be read alike."""

    delimiter: str | None = None
    encoding: str | None = None
    conventions: Conventions = field(default_factory=Conventions)
    columns: dict[Hashable, Terms] = field(default_factory=dict)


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
    labels: dict[str, Any] | None = None  # for `Explainer`, where the table's own words mislead
    file: FileTerms = field(default_factory=FileTerms)


def fingerprint(*tables: pd.DataFrame | pd.Series | None) -> str:
    """A hash of names, dtypes and values in order."""
    digest = hashlib.sha256()
    for table in tables:
        for name, column in pd.DataFrame(table).items():
            digest.update(f"{name!r}:{column.dtype!r}".encode())
            digest.update(cell_hashes(column).tobytes())
    return digest.hexdigest()[:16]


def cell_hashes(cells: pd.DataFrame | pd.Series, index: bool = False) -> np.ndarray:
    """A hash for each row, also where cells are lists."""
    frame = pd.DataFrame(cells)
    as_text = {name: its.map(str) for name, its in frame.items() if holds_containers(its)}
    if as_text:
        frame = pd.DataFrame(dict(frame.items()) | as_text)
    return pd.util.hash_pandas_object(
        frame if cells.ndim == 2 else frame.iloc[:, 0], index=index
    ).to_numpy()
