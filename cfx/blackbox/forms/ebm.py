"""InterpretML's explainable boosting machines: a table for each term, and so a tree."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters import Explainable
from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.forms.ensemble import Ensemble, table_tree
from cfx.blackbox.forms.link import Link
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable

LINKS = {"identity": "identity", "log": "exponential", "logit": "logistic", "mlogit": "softmax"}
BLANK = -1e300  # lies in a number's first bin, which is for blanks


def read(adapter: Explainable, origins: list[Origin]) -> Ensemble:
    model = adapter.model
    if getattr(model, "link_", None) not in LINKS:
        raise Unreadable(f"{type(model).__name__} is no EBM with a link that cfx reads")
    # A category has an input for each way in which its levels are binned.
    inputs = [
        (j, bins)
        for j, ways in enumerate(model.bins_)
        for bins in (ways if adapter.is_category(j) else [None])
    ]
    starts = np.searchsorted([j for j, _ in inputs], np.arange(len(model.bins_)))
    offsets, trees = np.atleast_1d(np.asarray(model.intercept_, float)), []
    for features, scores in zip(model.term_features_, model.term_scores_, strict=True):
        table = scores.reshape(*scores.shape[: len(features)], len(offsets))
        columns, thresholds = [], []
        for axis, j in enumerate(features):
            way = min(len(features), len(model.bins_[j])) - 1
            columns.append(starts[j] + way * adapter.is_category(j))
            if adapter.is_category(j):
                thresholds.append(np.arange(table.shape[axis]) + 0.5)
            else:  # its last bin is for text, which no number is
                thresholds.append(np.append(BLANK / 2, np.nextafter(model.bins_[j][way], -np.inf)))
                table = np.delete(table, -1, axis)
        trees.append(table_tree(columns, thresholds, table))
    origins = [origins[j] if bins is None else origins[j].mapped() for j, bins in inputs]
    return Ensemble(partial(_encode, inputs), origins, Link(LINKS[model.link_], offsets), trees)


def _encode(inputs: list[tuple[int, Any]], rows: Any) -> np.ndarray:
    table = pd.DataFrame(rows)
    return np.column_stack([_column(table.iloc[:, j], bins) for j, bins in inputs])


def _column(cells: pd.Series, bins: dict[str, int] | None) -> np.ndarray:
    if bins is None:
        return np.where(cells.isna(), BLANK, as_numbers(cells))
    unseen = max(bins.values()) + 1
    # InterpretML names a whole float as it does an integer.
    names = (
        int(its) if isinstance(its, float) and its.is_integer() else its for its in cells.tolist()
    )
    found = [bins.get(str(its), bins.get(f"{its}.0", unseen)) for its in names]
    return np.where(cells.isna(), 0.0, found)
