"""Times whole calls of `explain` by the wall clock, after warming up."""

import gc
import time
from typing import Any

import numpy as np
import pandas as pd

from cfx.explainer import Explainer
from cfx.metrics import measure, outliers, scores

QUALITY = ("coverage", "F_best", "F_best_inlier", "proved_share")
WARM_UP_ROWS = 16
BATCH_REPEATS, ENOUGH_SECONDS = 3, 6  # a short batch is repeated, since one timing is noisy


def timed(
    explainer: Explainer, queries: pd.DataFrame, target: Any, *, together: bool, **options: Any
) -> dict[str, float]:
    targets = target if isinstance(target, list) else [target] * len(queries)
    singles = [slice(i, i + 1) for i in range(len(queries))]
    parts = [slice(None)] * BATCH_REPEATS if together else singles
    first = WARM_UP_ROWS if together else 1
    # joblib replaces a worker that has grown much, as by a new model, so workers warm up twice.
    for count in [len(queries)] * 2 if "n_jobs" in options else [first]:
        explainer.explain(queries.iloc[:count], targets[:count], **options)
    seconds, results = [], []
    gc.collect()  # or this call would pay for the garbage of the one before
    for part in parts:  # back to back, as the peers are timed
        rows, its_targets = queries.iloc[part], targets[part]
        start = time.perf_counter()
        results.append(explainer.explain(rows, its_targets, **options))
        seconds.append(time.perf_counter() - start)
        if together and sum(seconds) > ENOUGH_SECONDS:
            break
    in_model = sum(result.about["model_seconds"] for result in results)
    quality = [measure(result, explainer, (scores, outliers)).overall for result in results]
    return dict(pd.DataFrame(quality).reindex(columns=QUALITY).mean()) | {
        "seconds": float(np.median(seconds)) / (len(queries) if together else 1),
        "in_model": in_model / sum(seconds),
    }
