"""Functions of a finished result, whichever tool made it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cfx.explainer import Explainer
from cfx.metrics.augmenting import augmentation
from cfx.metrics.basic import copies, coverage, diversity, effort, outliers, overshoot, scores
from cfx.metrics.case import Cache, Case, Metric
from cfx.metrics.fidelity import data_fidelity
from cfx.metrics.retraining import RetrainValidity
from cfx.result import Result

DEFAULT: tuple[Metric, ...] = (
    scores,
    effort,
    diversity,
    copies,
    outliers,
    overshoot,
    data_fidelity,
)
LOWER_IS_BETTER = (
    "features_changed", "time_total", "time_first", "time_best", "time_setup", "model_rows",
    "model_calls", "outlier_share", "rejected_share", "copied_share", "cut_short_share",
    "surrogate_error",
)  # fmt: skip


@dataclass(frozen=True)
class Measurement:
    overall: dict[str, float]
    by_query: pd.DataFrame
    notes: list[str]


def measure(
    result: Result,
    explainer: Explainer,
    metrics: Iterable[Metric] = DEFAULT,
    *,
    cache: Cache | None = None,
    held_out: tuple[pd.DataFrame, pd.Series] | None = None,
) -> Measurement:
    """Coverage and the given metrics. A value that is undefined is left out, never 0."""
    case = Case(result, explainer, cache, held_out)
    values = {name: v for metric in (coverage, *metrics) for name, v in metric(case).items()}
    by_query = pd.DataFrame(
        {name: v for name, v in values.items() if np.ndim(v)}, index=result.summary.index
    )
    means = {name: by_query[name].mean() if np.ndim(v) else v for name, v in values.items()}
    overall = {name: float(mean) for name, mean in means.items() if np.isfinite(mean)}
    return Measurement(overall, by_query, case.notes)


__all__ = [
    "DEFAULT",
    "Case",
    "Measurement",
    "RetrainValidity",
    "augmentation",
    "copies",
    "coverage",
    "data_fidelity",
    "diversity",
    "effort",
    "measure",
    "outliers",
    "overshoot",
    "scores",
]
