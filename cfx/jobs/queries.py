"""Which rows a job explains, and what it asks for them, when the user lists none."""

from typing import Any

import numpy as np
import pandas as pd

from cfx.datasets import Dataset
from cfx.engine.setup import Setup
from cfx.errors import CfxError
from cfx.jobs.settings import Settings
from cfx.problem.target import Target, targets_for

USUAL_QUERIES = 10
THESIS_PERCENTILES = (25, 50, 75)
THESIS_TARGETS = (
    Target(higher_by=0),
    Target(lower_by=0),
    Target(higher_by=("50%", "75%")),
    Target(lower_by=("50%", "75%")),
)


def held_out_queries(
    settings: Settings, setup: Setup, rows: pd.DataFrame, target: Any
) -> tuple[pd.DataFrame, Any]:
    """The first held-out rows that do not meet the target yet."""
    box, count = setup.box, settings.queries.n or USUAL_QUERIES
    if settings.split_seed is not None:
        rows = rows.sample(frac=1, random_state=settings.seed)
    scored, outputs = box.ask_each(rows[list(setup.X)])
    rows = rows.iloc[scored]
    if box.regression and target is None:
        truth = setup.training().truth()
        steps = np.where(outputs.predictions < np.median(truth), 1, -1) * truth.std(ddof=1)
        ends = np.sort([outputs.predictions + steps / 2, outputs.predictions + steps], axis=0)
        return rows.iloc[:count], [Target(low=low, high=high) for low, high in ends.T[:count]]
    (wish,) = targets_for(target, 1, box.regression)
    unmet = [
        i for i in range(len(rows))
        if not wish.resolve(box, outputs.predictions[i]).judge(outputs[[i]]).met[0]
    ]  # fmt: skip
    if not unmet:
        raise CfxError(
            "Every held-out row already meets the target, so there is nothing to explain."
        )
    return rows.iloc[unmet[:count]], wish


def thesis_rows(dataset: Dataset, count: int | None, seed: int) -> np.ndarray:
    """Random rows for classification; for regression, those at the outcome's quartiles."""
    if dataset.task != "regression" or dataset.y is None:
        return np.random.default_rng(seed).permutation(len(dataset.X))[: count or USUAL_QUERIES]
    order = np.argsort(dataset.y.to_numpy(), kind="stable")
    return order[[(len(order) - 1) * share // 100 for share in THESIS_PERCENTILES[:count]]]


def thesis_targets(rows: pd.DataFrame, regression: bool, target: Any) -> tuple[pd.DataFrame, Any]:
    """Each row's other class, or the thesis's four targets for each row."""
    if target is not None or not regression:
        return rows, target
    repeated = np.repeat(np.arange(len(rows)), len(THESIS_TARGETS))
    return rows.iloc[repeated], list(THESIS_TARGETS) * len(rows)
