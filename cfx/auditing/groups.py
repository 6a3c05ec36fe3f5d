"""The groups that an audit compares: levels, bands of a number, and their crossings."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import as_list
from cfx.errors import CfxError, check_number
from cfx.result.wording import Wording
from cfx.table.gaps import public_cuts
from cfx.table.kinds import holds_numbers
from cfx.table.labels import spoken

FEW_VALUES = 6  # a number with no more than these is read as levels
BANDS = 4
MOST_LEVELS = 50
CROSSED = " × "
BLANK = "blank"


def groupings(
    rows: pd.DataFrame,
    by: Mapping[Hashable, Sequence[float]],
    bands: Mapping[Hashable, Any],
    words: Wording,
) -> dict[str, pd.Categorical]:
    """Each row's group: first by each column, in the order of `by`, and then by each pair.

    `by` holds each column's special codes. They are no amounts, so no band holds them.
    """
    single = {words.feature(n): _groups_of(rows[n], by[n], bands.get(n), words) for n in by}
    crossed = {}
    for (name, first), (other, second) in combinations(single.items(), 2):
        levels = [f"{a}{CROSSED}{b}" for a in first.categories for b in second.categories]
        codes = first.codes.astype(int) * len(second.categories) + second.codes
        crossed[name + CROSSED + other] = pd.Categorical.from_codes(codes, levels)
    return {name: its.remove_unused_categories() for name, its in (single | crossed).items()}


def _groups_of(
    column: pd.Series, special: Sequence[float], edges: Any, words: Wording
) -> pd.Categorical:
    numbers = holds_numbers(column.dropna().infer_objects())
    if edges is not None and not numbers:
        raise CfxError(f"bands needs a column of numbers, and {column.name!r} is not one.")
    amounts = column[~column.isin(special)]
    if edges is not None or (numbers and amounts.nunique() > FEW_VALUES):
        values = column.to_numpy(float, na_value=np.nan)
        codes, names = _banded(np.where(np.isin(values, special), np.nan, values), edges)
        for code in special:
            codes[values == code] = len(names)
            names.append(words.value(column.name, spoken(code)))
    else:
        codes, levels = pd.factorize(column, sort=True)
        names = [words.value(column.name, spoken(level)) for level in levels]
    if len(names) > MOST_LEVELS:
        raise CfxError(
            f"by takes columns of up to {MOST_LEVELS} levels; {column.name!r} has {len(names):,}."
        )
    return pd.Categorical(
        np.array([*names, BLANK], object)[codes], list(dict.fromkeys([*names, BLANK]))
    )


def _banded(values: np.ndarray, edges: Any) -> tuple[np.ndarray, list[str]]:
    """An edge starts a band. Without edges, the quartiles are."""
    if edges is None:
        edges = np.nanquantile(values, np.arange(1, BANDS) / BANDS, method="higher")
        edges = public_cuts(values, edges)
        edges = edges[edges > np.nanmin(values)]
        edges = edges if len(edges) else [np.nanmin(values[values > np.nanmin(values)])]
    for edge in as_list(edges) or [None]:
        check_number("Each edge in bands", edge)
    edges = np.unique(as_list(edges))
    texts = [spoken(edge) for edge in edges]
    middle = [f"{low} to under {high}" for low, high in pairwise(texts)]
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, "right"))
    return codes, [f"under {texts[0]}", *middle, f"{texts[-1]} or more"]
