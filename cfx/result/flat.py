"""A result as one flat table."""

from typing import Any

import numpy as np
import pandas as pd

from cfx.result.tables import Tables
from cfx.result.text import arrows, changes_by_row


def flat_table(result: Tables) -> pd.DataFrame:
    found = result.summary["found"].to_numpy()
    owners = np.repeat(np.arange(len(found)), np.maximum(found, 1))
    answered = found[owners] > 0
    source = np.where(answered, np.cumsum(answered) - 1, -1)

    def spread(column: pd.Series) -> pd.Series:
        """A value for each counterfactual; blank on the rows of queries without any."""
        if answered.all():
            return column.reset_index(drop=True)
        if column.dtype.kind in "iub":
            column = column.convert_dtypes()
        return column.reset_index(drop=True).reindex(source).reset_index(drop=True)

    summary = result.summary.iloc[owners].reset_index()
    queries = result.queries.iloc[owners].reset_index(drop=True)
    theirs = {
        name: spread(result.counterfactuals[name])
        if name in result.counterfactuals and name not in result.about["carried"]
        else queries[name]
        for name in queries
    }
    ours = {
        "query": summary["query"],
        "rank": spread(result.scores.index.to_frame()["rank"]),
        "status": summary["status"],
        "changes": spread(pd.Series(map(arrows, changes_by_row(result)), dtype=str)),
        "prediction_before": summary["prediction"],
        "prediction": spread(result.scores["prediction"]),
        "probability_before": summary["probability"],
        "probability": spread(result.scores["probability"]),
        "reason": summary["reason"],
        "proof": summary["proof"],
    }
    scores = {
        name: spread(result.scores[name])
        for name in ("S_x", "S_y", "S_f", "F", "changed", "copied", "robust", "range_check")
    }
    return pd.DataFrame({**beside(ours, theirs), **theirs, **beside(scores, theirs)})


def beside(ours: dict[str, Any], theirs: Any) -> dict[str, Any]:
    """Our columns, renamed wherever the user has one of the same name."""
    renamed = {}
    for name, column in ours.items():
        while name in theirs:
            name = f"cfx_{name}"
        renamed[name] = column
    return renamed


def query_table(result: Tables) -> pd.DataFrame:
    queries = result.queries.reset_index(drop=True)
    summary = dict(result.summary.reset_index().items())
    return pd.concat([pd.DataFrame(beside(summary, queries)), queries], axis=1)
