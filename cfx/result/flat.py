"""A result as one flat table."""

import json
from typing import Any

import numpy as np
import pandas as pd

from cfx.files.values import json_value
from cfx.result.changes import arrows, changes_by_row
from cfx.result.record import answer_records
from cfx.result.tables import Tables
from cfx.table.columns import cells_of, columns_of, frame_of, is_plain, rows_at, texts

FOR_RECHECK = "for_recheck"


def flat_table(result: Tables) -> pd.DataFrame:
    found = result.summary["found"].to_numpy()
    owners = np.repeat(np.arange(len(found)), np.maximum(found, 1))
    answered = found[owners] > 0
    source = np.where(answered, np.cumsum(answered) - 1, -1)

    def spread(cells: Any) -> Any:
        """A value for each counterfactual; blank on the rows of queries without any."""
        if answered.all():
            return cells.copy()
        cells = pd.array(cells) if is_plain(cells.dtype) and cells.dtype.kind != "f" else cells
        return pd.api.extensions.take(cells, source, allow_fill=True)

    summary, scores = rows_at(columns_of(result.summary), owners), columns_of(result.scores)
    answers = columns_of(result.counterfactuals)
    theirs = {
        name: spread(answers[name])
        if name in answers and name not in result.about["carried"]
        else cells.take(owners)
        for name, cells in columns_of(result.queries).items()
    }
    ours = {
        "query": cells_of(result.summary.index).take(owners),
        "rank": spread(result.scores.index.get_level_values("rank").to_numpy()),
        "status": summary["status"],
        "changes": spread(texts([arrows(its) for its in changes_by_row(result)])),
        "prediction_before": summary["prediction"],
        "prediction": spread(scores["prediction"]),
        "probability_before": summary["probability"],
        "probability": spread(scores["probability"]),
        "reason": summary["reason"],
        "proof": summary["proof"],
    }
    last = {
        name: spread(scores[name])
        for name in ("S_x", "S_y", "S_f", "F", "changed", "copied", "robust", "range_check")
    }
    if result.about.get("distance", "gower") != "gower":
        last["distance"] = spread(scores["distance"])
    if result.about.get("refits"):
        last["holds"] = spread(scores["holds"])
    if result.about.get("wait"):
        last["wait"] = spread(scores["wait"])
    last["failed"] = result.failed.take(owners)
    records = (json.dumps(json_value(its), ensure_ascii=False) for its in answer_records(result))
    last[FOR_RECHECK] = spread(texts(list(records)))
    return frame_of({**beside(ours, theirs), **theirs, **beside(last, theirs)})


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
