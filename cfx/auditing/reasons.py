"""Principal reasons: the features whose change would do most for a declined row."""

from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.applying import CELLS_AT_ONCE, effort_of, meets_target
from cfx.constraints.space import Space
from cfx.engine.batch import Batch
from cfx.problem.target import Target
from cfx.table.distance import differs
from cfx.table.schema import Feature

MOST_REASONS = 4
VALUES_TRIED = 16  # of each feature, evenly spread over those allowed
COLUMNS = ["position", "rank", "feature", "value", "enough_alone", "share_alone", "in_answer"]


def principal_reasons(
    batch: Batch, target: Target, answers: np.ndarray, owners: np.ndarray, skipped: np.ndarray
) -> pd.DataFrame:
    """`answers` are each row's best, in order, without what merely follows from their changes.

    Rows in the mask `skipped` get no reasons.
    """
    schema, records = batch.training.schema, []
    positions = [i for i in batch.problems if not skipped[i]]
    size = max(1, CELLS_AT_ONCE // (VALUES_TRIED * len(schema) ** 2))
    for start in range(0, len(positions), size):
        some = positions[start : start + size]
        tried = [_single_changes(batch.space(i), answers[owners == i]) for i in some]
        sizes = [len(rows) for rows in tried]
        whose = np.repeat(some, sizes)
        met = meets_target(batch, target, np.concatenate(tried), whose, on_form=False) == 1
        for i, rows, its in zip(some, tried, np.split(met, np.cumsum(sizes)[:-1]), strict=True):
            records += _ranked(batch, i, rows, its, answers[owners == i])
    table = pd.DataFrame(records, columns=COLUMNS, dtype=object)
    return table.astype({"position": int, "rank": int, "share_alone": float, "in_answer": "Int64"})


def _single_changes(space: Space, answers: np.ndarray) -> np.ndarray:
    parts = [answers[space.changed(answers).sum(axis=1) == 1]]
    for j in space.movable:
        values = space.values[j]
        if not space.schema.categorical[j] and len(values) > VALUES_TRIED:
            values = values[np.linspace(0, len(values) - 1, VALUES_TRIED).round().astype(int)]
        parts.append(np.tile(space.x, (len(values), 1)))
        parts[-1][:, j] = values
    rows = np.concatenate(parts)
    return rows[space.allows(rows)]


def _ranked(
    batch: Batch, i: int, rows: np.ndarray, met: np.ndarray, answers: np.ndarray
) -> list[tuple[Any, ...]]:
    """Those that suffice alone come first, by the share of their values that do."""
    x, features = batch.decoder.matrix[i], batch.training.schema.features
    moved, used = differs(rows, x), differs(answers, x)
    share = moved[met].sum(axis=0) / np.maximum(moved.sum(axis=0), 1)
    first_use = np.vstack([used, np.ones(len(x), bool)]).argmax(axis=0)
    order = np.lexsort((-used.sum(axis=0), first_use, -share))
    efforts = np.where(met, effort_of(batch, rows, x), np.inf)
    records = []
    for rank, j in enumerate(order[((share > 0) | used.any(axis=0))[order]][:MOST_REASONS], 1):
        feature = features[j]
        own = (
            batch.queries[feature.name].iat[i]
            if len(feature.columns) == 1
            else _value(feature, x[j])
        )
        enough = (
            _value(feature, rows[np.where(moved[:, j], efforts, np.inf).argmin(), j])
            if share[j]
            else None
        )
        answer = first_use[j] + 1 if used[:, j].any() else None
        records.append((i, rank, feature.name, own, enough, share[j], answer))
    return records


def _value(feature: Feature, code: float) -> Any:
    if feature.levels:
        return feature.levels[int(code)] if code >= 0 else None
    return int(code) if feature.kind == "whole" else float(code)
