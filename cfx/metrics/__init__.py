"""Functions of a finished result, whichever tool made it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cfx.explainer import Explainer
from cfx.metrics.augmenting import augmentation
from cfx.metrics.basic import copies, coverage, diversity, effort, outliers, overshoot, scores
from cfx.metrics.case import Cache, Case, Metric
from cfx.metrics.directions import better, directions_of, is_ours
from cfx.metrics.fidelity import data_fidelity
from cfx.metrics.proximity import distances, redundancy, ynn
from cfx.metrics.retraining import RetrainValidity
from cfx.result import Result

DEFAULT: tuple[Metric, ...] = (
    scores,
    distances,
    redundancy,
    ynn,
    effort,
    diversity,
    copies,
    outliers,
    overshoot,
    data_fidelity,
)


@dataclass(frozen=True)
class Measurement:
    """Metrics by name: `overall` as means over the queries, and `by_query` for each."""

    overall: dict[str, float]
    by_query: pd.DataFrame
    notes: list[str]
    by_answer: pd.DataFrame  # of the metrics that are means over a query's answers
    own: dict[str, str]  # the user's own values, and which way each is better, if they said


def measure(
    result: Result,
    explainer: Explainer,
    metrics: Iterable[Metric] = DEFAULT,
    *,
    cache: Cache | None = None,
    held_out: tuple[pd.DataFrame, pd.Series] | None = None,
) -> Measurement:
    """Coverage and the given metrics. A value that is undefined is left out, never 0.

    The default is every metric but `RetrainValidity` and `augmentation`.

    Examples
    --------
    >>> cfx.metrics.measure(result, explainer).overall["data_fidelity"]
    """
    case = Case(result, explainer, cache, held_out)
    values, own = dict(coverage(case)), dict[str, str]()
    for metric in metrics:
        values |= (its := metric(case))
        if not is_ours(metric):
            own |= {name: directions_of(metric).get(name, "") for name in its}
    answers = {name: each for name, v in values.items() if (each := case.by_answer(v)) is not None}
    by_query = pd.DataFrame(
        {name: v for name, v in values.items() if np.ndim(v)}, index=result.summary.index
    )
    means = {name: by_query[name].mean() if np.ndim(v) else v for name, v in values.items()}
    overall = {name: float(mean) for name, mean in means.items() if np.isfinite(mean)}
    return Measurement(overall, by_query, case.notes, pd.DataFrame(answers), own)


__all__ = [
    "DEFAULT",
    "Case",
    "Measurement",
    "RetrainValidity",
    "augmentation",
    "better",
    "copies",
    "coverage",
    "data_fidelity",
    "distances",
    "diversity",
    "effort",
    "measure",
    "outliers",
    "overshoot",
    "redundancy",
    "scores",
    "ynn",
]
