"""What each column is, and how a frame becomes the float matrix that searches work on."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_DOWN, Context
from os.path import commonprefix
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from cfx.errors import CfxError, listing
from cfx.table.columns import Columns, as_floats, columns_of, dense, is_arrow_decimal
from cfx.table.gaps import CROWD, few_values, gaps_in
from cfx.table.kinds import MAX_LEVELS, holds_decimals, holds_numbers
from cfx.table.labels import find, folded, plain

BLANK, NEW_LEVEL = -1, -2  # codes of categories; a new level is one the training data lacks
NO_COLUMN = "none"  # the level of a one-hot block that is all zeros
MAX_FEATURES = 2_000
ROUGHLY = Context(prec=2, rounding=ROUND_DOWN)


@dataclass(frozen=True, eq=False)
class Feature:
    """One column of the matrix. A one-hot block is a categorical feature of several columns."""

    name: Hashable
    kind: str
    low: float
    high: float
    dtype: Any = None
    levels: list[Any] = field(default_factory=list)
    ordered: bool = False
    cells: dict[Hashable, pd.Series] = field(default_factory=dict)  # column → value per level
    quantiles: np.ndarray = field(default_factory=lambda: np.zeros(1))
    resolution: float = 1.0  # the last decimal place that the data uses
    few_values: np.ndarray | None = None  # all that it has had, if few and with gaps between
    gaps: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    special_codes: tuple[float, ...] = ()  # no amounts, so the matrix holds them as blanks
    decimal: bool = False  # its cells are Decimals
    is_wait: bool = False  # how long a person waits, which is in no column and starts at 0

    @property
    def columns(self) -> list[Hashable]:
        return [] if self.is_wait else list(self.cells) or [self.name]

    @property
    def single_precision(self) -> bool:
        return str(self.dtype).lower().startswith(("float32", "float["))

    @property
    def dtype_bounds(self) -> tuple[float, float]:
        if is_arrow_decimal(self.dtype):
            digits = self.dtype.pyarrow_dtype
            most = np.nextafter(10.0 ** (digits.precision - digits.scale), 0)
            most = min(most, (10**digits.precision - 1) / 10**digits.scale)
            return -most, most
        if getattr(self.dtype, "kind", "f") not in "iu":
            return -np.inf, np.inf
        bounds = np.iinfo(getattr(self.dtype, "numpy_dtype", self.dtype))
        return bounds.min, np.floor(np.nextafter(bounds.max + 1.0, 0))

    def encode(self, columns: Columns) -> np.ndarray:
        if self.is_wait:
            return np.zeros(len(next(iter(columns.values()))))
        if self.kind != "categorical":
            return _amounts(columns[self.name], self.special_codes)
        if len(self.cells) > 1:
            hot = np.column_stack([as_floats(columns[name]) for name in self.cells])
            patterns = np.column_stack([cell.to_numpy(float) for cell in self.cells.values()])
            same = (hot[:, None, :] == patterns).all(axis=2)
            return np.where(same.any(axis=1), same.argmax(axis=1), NEW_LEVEL)
        codes = {level: code for code, level in enumerate(self.levels)}
        cells = columns[self.name]
        return np.where(
            pd.isna(cells), BLANK, [codes.get(value, NEW_LEVEL) for value in cells.tolist()]
        )


class Schema:
    """The features of a training table. Carried columns reach the model but never change."""

    def __init__(
        self,
        table: pd.DataFrame,
        kinds: Mapping[Hashable, str],
        one_hot: Sequence[Sequence[Hashable]] = (),
        continuous: Collection[Hashable] = (),
        special_codes: Mapping[Hashable, tuple[float, ...]] | None = None,
        max_wait: int = 0,
    ) -> None:
        """`continuous` are the numbers that the user lets take values they have never had.

        With a `max_wait`, the wait is the last feature, at position `wait`.
        """
        # Sparse columns cannot take new values, so the model gets them dense.
        self.dtypes = {name: dense(dtype) for name, dtype in table.dtypes.items()}
        self.carried = [name for name in table if kinds[name] == "carried"]
        blocks = {column: block for block in one_hot for column in block}
        self.features: list[Feature] = []
        for name in table:
            if name in blocks:
                if name == blocks[name][0]:
                    self.features.append(_one_hot(table[list(blocks[name])]))
            elif kinds[name] == "categorical":
                self.features.append(_categorical(table[name]))
            elif kinds[name] != "carried":
                self.features.append(
                    _numeric(
                        table[name],
                        kinds[name],
                        name in continuous,
                        (special_codes or {}).get(name, ()),
                    )
                )
        if not 1 <= len(self.features) <= MAX_FEATURES:
            raise CfxError(
                f"cfx needs 1 to {MAX_FEATURES} features that can change; "
                f"this table has {len(self.features)}."
            )
        self.wait = len(self.features) if max_wait else None
        if max_wait:
            name = "cfx_wait" if "wait" in map(folded, table) else "wait"
            self.features.append(Feature(name, "whole", 0, max_wait, is_wait=True))
        self.names = [feature.name for feature in self.features]
        self.categorical = np.array([f.kind == "categorical" for f in self.features])
        self.whole = np.array([f.kind != "numeric" for f in self.features])
        self.low = np.array([f.low for f in self.features], float)
        self.high = np.array([f.high for f in self.features], float)
        self.most_levels = max(len(f.levels) for f in self.features)
        self.span = np.where(self.high > self.low, self.high - self.low, 1.0)
        # Codes differ by at least 1, so leaving them unscaled gives a Gower term of 0 or 1.
        self.gower_scale = np.where(self.categorical, 1.0, self.span)
        self.single_precision = np.array([f.single_precision for f in self.features])
        self.dtype_bounds = np.array([f.dtype_bounds for f in self.features], float).T
        self.median = np.array([np.median(f.quantiles) for f in self.features])

    def __len__(self) -> int:
        return len(self.features)

    def encode(self, rows: pd.DataFrame | Columns) -> np.ndarray:
        columns = columns_of(rows) if isinstance(rows, pd.DataFrame) else rows
        return np.column_stack([f.encode(columns) for f in self.features]).astype(float) + 0.0

    def position(self, name: Any, where: str, unused: Sequence[Hashable] = ()) -> int | None:
        """The feature that holds a named column or block; None for a carried or unused column."""
        owners: dict[Hashable, int | None] = dict.fromkeys([*self.carried, *unused])
        for j, feature in enumerate(self.features):
            owners.update(dict.fromkeys([feature.name, *feature.columns], j))
        return list(owners.values())[find(name, list(owners), f"column in {where}:")]

    def filled(self, rows: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(rows), self.median, rows)


def _amounts(cells: Any, special_codes: tuple[float, ...]) -> np.ndarray:
    values = as_floats(cells)
    return np.where(np.isin(values, special_codes), np.nan, values) if special_codes else values


def _numeric(
    column: pd.Series, kind: str, continuous: bool, special_codes: tuple[float, ...]
) -> Feature:
    if not holds_numbers(column.dropna().infer_objects()):
        raise CfxError(f"Column {column.name!r} cannot be {kind}: it holds {column.dtype} values.")
    values = _amounts(column, special_codes)
    values = values[np.isfinite(values)]
    if not len(values):
        raise CfxError(f"Column {column.name!r} cannot be {kind}: it holds no finite number.")
    if len(values) < CROWD <= len(column) - len(values):  # its range would show someone's figure
        values = np.array([float(ROUGHLY.create_decimal(str(its))) for its in values])
    sample = values[:: len(values) // 5000 + 1]
    noise = 1e-7 if str(column.dtype).lower() == "float32" else 1e-9
    exact = (p for p in range(10) if all(_has_places(its, p, noise) for its in (sample, values)))
    whole = kind == "whole" or types.is_integer_dtype(column)
    resolution = 1.0 if whole else 10.0 ** -max(next(exact, 300), 1)
    few = None if continuous else few_values(values, whole)
    return Feature(
        column.name,
        "whole" if whole else "numeric",
        float(values.min()),
        float(values.max()),
        getattr(column.dtype, "subtype", column.dtype),
        quantiles=np.quantile(sample, np.linspace(0, 1, 41)),
        resolution=resolution,
        few_values=few,
        gaps=np.empty((0, 2)) if continuous or few is not None else gaps_in(values, resolution),
        special_codes=special_codes,
        decimal=holds_decimals(column),
    )


def _has_places(values: np.ndarray, places: int, noise: float) -> bool:
    """Whether they have no more decimal places than these, apart from a relative `noise`."""
    sizes = np.abs(values)
    # Near 1e9 that noise would pass for cents, so it counts only as far as precision demands.
    stored = noise if noise > 1e-8 else 1e-15
    within = np.minimum(noise * sizes, np.maximum(1e-3 * 10.0**-places, stored * sizes))
    return bool((np.abs(values.round(places) - values) <= within).all())


def _categorical(column: pd.Series) -> Feature:
    cells = column.dropna().drop_duplicates()
    if not 1 <= len(cells) <= MAX_LEVELS:
        raise CfxError(
            f"Column {column.name!r} has {len(cells)} levels; a categorical feature takes "
            f"1 to {MAX_LEVELS}. Give it the kind 'carried', or name it in dataset.ignore."
        )
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    natural = types.is_numeric_dtype(cells.infer_objects())
    cells = cells.sort_values(key=None if declared or natural else lambda s: s.map(str))
    return Feature(
        column.name,
        "categorical",
        0,
        len(cells) - 1,
        levels=cells.tolist() if holds_decimals(cells) else list(map(plain, cells.tolist())),
        ordered=column.dtype.ordered if declared else natural,
        cells={column.name: cells},
    )


def _one_hot(block: pd.DataFrame) -> Feature:
    patterns = block.dropna().drop_duplicates()
    if not patterns.isin([0, 1]).all(axis=None) or (patterns.sum(axis=1) > 1).any():
        raise CfxError(
            f"one_hot block [{listing(block)}] is not one-hot in the training data: "
            "each row must hold zeros and at most one 1."
        )
    patterns = patterns.sort_values(list(block), ascending=False)
    names = [str(column) for column in block]
    return Feature(
        commonprefix(names).rstrip("_=-. ") or "/".join(names),  # noqa: RUF071
        "categorical",
        0,
        len(patterns) - 1,
        levels=[
            names[row.argmax()] if row.any() else NO_COLUMN for row in patterns.to_numpy(float)
        ],
        cells={column: patterns[column] for column in block},
    )
