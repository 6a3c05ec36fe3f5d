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


def timed(
    explainer: Explainer, queries: pd.DataFrame, target: Any, *, together: bool, **options: Any
) -> dict[str, float]:
    targets = target if isinstance(target, list) else [target] * len(queries)
    parts = [slice(None)] if together else [slice(i, i + 1) for i in range(len(queries))]
    first = WARM_UP_ROWS if together else 1
    # joblib replaces a worker that has grown much, as by a new model, so workers warm up twice.
    for count in [len(queries)] * 2 if "n_jobs" in options else [first]:
        explainer.explain(queries.iloc[:count], targets[:count], **options)
    seconds, quality, in_model = [], [], 0.0
    gc.collect()  # or this call would pay for the garbage of the one before
    for part in parts:
        start = time.perf_counter()
        result = explainer.explain(queries.iloc[part], targets[part], **options)
        seconds.append(time.perf_counter() - start)
        in_model += result.about["model_seconds"]
        quality.append(measure(result, explainer, (scores, outliers)).overall)
    return dict(pd.DataFrame(quality).reindex(columns=QUALITY).mean()) | {
        "seconds": float(np.median(seconds)) / (len(queries) if together else 1),
        "in_model": in_model / sum(seconds),
    }
