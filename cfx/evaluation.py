"""Scores rows made by any other tool, with cfx's own verification and metrics."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints, Habits
from cfx.engine.assemble import assemble
from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.engine.refusals import refuse_contradictory_rules
from cfx.engine.verify import Graded, grade
from cfx.errors import CfxError
from cfx.explainer import Explainer, setup_of
from cfx.metrics import copies, data_fidelity, distances, diversity, measure, outliers, scores
from cfx.metrics.case import Metric
from cfx.result import Result
from cfx.result.tables import changed_cells
from cfx.table.columns import columns_of, frame_of, rows_at
from cfx.table.frames import as_frame, conform
from cfx.table.schema import NEW_LEVEL


@dataclass(frozen=True)
class Evaluation:
    """Another tool's rows, as `cfx.evaluate` judged them.

    Attributes
    ----------
    scores
        For every given row, in order: `valid`, `allowed`, `prediction`, `S_x`, `F` and more.
    metrics
        Over the rows that are valid and keep the constraints.
    result
        Those rows, ready to print, save or report.
    """

    scores: pd.DataFrame
    metrics: dict[str, float]
    result: Result


def evaluate(
    explainer: Explainer,
    queries: Any,
    counterfactuals: Any,
    target: Any = None,
    *,
    constraints: Constraints | None = None,
    metrics: Iterable[Metric] = (scores, distances, diversity, copies, outliers, data_fidelity),
) -> Evaluation:
    """Verifies and scores counterfactuals from any tool, on the explainer's model.

    Parameters
    ----------
    counterfactuals
        A frame in the model's columns. Each row's index label (its first level) names its query,
        unless there is only one query.
    queries, target, constraints
        As in `Explainer.explain`.
    metrics
        Functions from `cfx.metrics`, or your own.

    Examples
    --------
    >>> cfx.evaluate(explainer, queries, their_rows, "approved").scores["valid"]
    """
    setup = setup_of(explainer)
    batch = setup.pose(queries, target, constraints, habits=Habits(keeps_to_data=False))
    refuse_contradictory_rules(batch, len(batch.given))
    given = as_frame(counterfactuals, "counterfactuals", list(batch.queries.columns))
    owners = _owners(batch, given)
    order = np.argsort(owners, kind="stable")
    frame = conform(given, batch.training.schema, "the counterfactuals").iloc[order]
    owners = owners[order]
    matrix, allowed = _encode(batch, frame, owners)
    cells = columns_of(frame)
    graded = grade(batch, cells, matrix, owners, batch.goals, Budget())
    table = frame_of(graded).drop(columns="merit").assign(allowed=allowed)
    table = table.iloc[np.argsort(order)].set_axis(given.index)

    needed = np.isin(owners, list(batch.problems))
    for i, broken in enumerate(np.bincount(owners[needed & ~allowed])):
        if broken:
            batch.problems[i].counts["broke_constraints"] = int(broken)
    kept = np.flatnonzero(needed & allowed)
    rows = Graded(
        rows_at(cells, kept),
        owners[kept],
        rows_at(graded, kept),
        np.ones(len(kept), bool),
        matrix[kept],
        matrix[kept],
    )
    result = assemble(batch, rows, setup.about(batch, "another tool"))
    return Evaluation(table, measure(result, explainer, metrics).overall, result)


def _owners(batch: Batch, rows: pd.DataFrame) -> np.ndarray:
    labels = batch.given.index.to_flat_index()
    if batch.refused:
        i, reason = next(iter(batch.refused.items()))
        raise CfxError(f"In query {labels[i]}: {reason}")
    if len(labels) == 1:
        return np.zeros(len(rows), int)
    if labels.has_duplicates:
        raise CfxError("To match rows to queries, the queries' index labels must be distinct.")
    owners = labels.get_indexer(rows.index.get_level_values(0))
    if (owners < 0).any():
        raise CfxError(
            f"No query has the label {rows.index[owners < 0][0]!r}. "
            "Index each counterfactual by its query's label."
        )
    return owners


def _encode(batch: Batch, frame: pd.DataFrame, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows as a matrix, and whether each one keeps the constraints."""
    schema = batch.training.schema
    matrix, allowed = schema.encode(frame), np.ones(len(frame), bool)
    for row, name, _, _ in changed_cells(batch.queries, frame, owners):
        j = schema.position(name, "the counterfactuals")
        if j is None:
            allowed[row] = False
        elif schema.categorical[j] and matrix[row, j] == NEW_LEVEL:
            matrix[row, j] = NEW_LEVEL - 1  # a change, even from another new level
    if consequences := batch.limits.consequences:
        matrix = consequences.actions_behind(matrix, batch.decoder.matrix[owners])
    for i in np.unique(owners):
        allowed[owners == i] &= batch.space(i).allows(matrix[owners == i])
    return matrix, allowed
