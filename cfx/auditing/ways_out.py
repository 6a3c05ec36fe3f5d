"""What each of a declined row's reasons could do towards a way out."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.applying import CELLS_AT_ONCE, effort_of, meets_target
from cfx.constraints.space import Space
from cfx.engine.batch import Batch
from cfx.problem.target import Target
from cfx.table.distance import differs, first_occurrences
from cfx.table.schema import Feature

VALUES_TRIED = 16  # of each feature, evenly spread over those allowed
COLUMNS = ["position", "feature", "enough_alone", "share_alone", "in_answer"]


def ways_out(
    batch: Batch, target: Target, answers: np.ndarray, owners: np.ndarray, reasons: pd.DataFrame
) -> pd.DataFrame:
    """For each `position` and `feature` in `reasons`.

    `answers` are each row's best, in order, without what merely follows from their changes.
    """
    schema, records = batch.training.schema, list[tuple[Any, ...]]()
    named = reasons.groupby("position")["feature"].agg(list).to_dict()
    positions = [i for i in named if i in batch.problems]
    size = max(
        1, CELLS_AT_ONCE // (VALUES_TRIED * len(schema) * max(map(len, named.values()), default=1))
    )
    for start in range(0, len(positions), size):
        some = positions[start : start + size]
        tried = [_single_changes(batch.space(i), answers[owners == i], named[i]) for i in some]
        sizes = [len(rows) for rows in tried]
        whose = np.repeat(some, sizes)
        met = meets_target(batch, target, np.concatenate(tried), whose, on_form=False) == 1
        for i, rows, its in zip(some, tried, np.split(met, np.cumsum(sizes)[:-1]), strict=True):
            records += _measured(batch, i, rows, its, answers[owners == i], named[i])
    table = pd.DataFrame(records, columns=COLUMNS, dtype=object)
    return table.astype({"position": int, "share_alone": float, "in_answer": "Int64"})


def _single_changes(space: Space, answers: np.ndarray, names: list[Hashable]) -> np.ndarray:
    parts = [answers[space.changed(answers).sum(axis=1) == 1]]
    for j in (j for j in space.movable if space.schema.names[j] in names):
        values = space.values[j]
        if not space.schema.categorical[j] and len(values) > VALUES_TRIED:
            values = values[np.linspace(0, len(values) - 1, VALUES_TRIED).round().astype(int)]
        parts.append(np.tile(space.x, (len(values), 1)))
        parts[-1][:, j] = values
    rows = np.concatenate(parts)
    rows = rows[first_occurrences(rows)]
    return rows[space.allows(rows)]


def _measured(
    batch: Batch,
    i: int,
    rows: np.ndarray,
    met: np.ndarray,
    answers: np.ndarray,
    names: list[Hashable],
) -> Iterator[tuple[Any, ...]]:
    x, schema = batch.decoder.matrix[i], batch.training.schema
    moved, used = differs(rows, x), differs(answers, x)
    share = moved[met].sum(axis=0) / np.maximum(moved.sum(axis=0), 1)
    efforts = np.where(met, effort_of(batch, rows, x), np.inf)
    for name in names:
        if name not in schema.names:
            yield i, name, None, 0.0, None
            continue
        j = schema.names.index(name)
        enough = None
        if share[j]:
            nearest = np.where(moved[:, j], efforts, np.inf).argmin()
            enough = _value(schema.features[j], rows[nearest, j])
        yield i, name, enough, share[j], used[:, j].argmax() + 1 if used[:, j].any() else None


def _value(feature: Feature, code: float) -> Any:
    if feature.levels:
        return feature.levels[int(code)] if code >= 0 else None
    return int(code) if feature.kind == "whole" else float(code)
