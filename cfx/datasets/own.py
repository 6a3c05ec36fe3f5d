"""What a user's own `_target_` returns, as a Dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.box import TASKS
from cfx.datasets.dataset import Dataset
from cfx.datasets.user_file import guess_id, task_of, with_known_outcome
from cfx.errors import CfxError, check_choice
from cfx.table.frames import as_frame
from cfx.table.labels import find


def as_dataset(
    made: Any, name: str, outcome: Any, task: str | None, *, guess_task: bool
) -> Dataset:
    """From a frame with its `outcome` column, from (X, y), or from a scikit-learn bunch."""
    if isinstance(made, Dataset):
        return made
    check_choice("dataset.task", task, (None, *TASKS))
    if isinstance(made, Mapping) and {"data", "target"} <= set(made):
        made = made["data"], made["target"]
    rows, y = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    X = as_frame(rows, "What the dataset's _target_ returns")
    if y is not None:
        if np.size(y) != len(X):
            raise CfxError(f"The dataset has {len(X)} rows, but y has the shape {np.shape(y)}.")
        y = pd.Series(
            np.ravel(y), X.index, name=getattr(y, "name", None) or "outcome"
        ).infer_objects()
    elif outcome is not None:
        column = X.columns[find(outcome, list(X), "column in dataset.outcome:")]
        X, y = X.drop(columns=column), X[column]
    notes: list[str] = []
    if y is not None:
        X, y = with_known_outcome(X, y, notes)
        task = task or (task_of(y) if guess_task else None)
    return Dataset(name, X, y, task, id_column=guess_id(X), notes=notes)
