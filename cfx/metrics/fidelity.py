"""Data fidelity (Wang et al., 2022): do five unrelated classifiers agree with the answers?"""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from cfx.metrics.case import Case, Values
from cfx.metrics.judges import JUDGES, Panel

JUDGE_ROWS = 5_000
JUDGE_CELLS = 500_000
FOLDS = 10
FEWEST_ROWS = 20


def mark(agreement: Any) -> Any:
    """A judge's F1 on rows that all claim their class, when it agrees on this share of them."""
    return 2 * agreement / (1 + agreement)


def data_fidelity(case: Case) -> Values:
    """How far five other classifiers agree that the answers are of the target's class, 0 to 1.

    Absent for regression, and where there are no answers.
    """
    training, result = case.training, case.result
    if training.regression or not len(case.rows):
        return {}
    count = min(JUDGE_ROWS, JUDGE_CELLS // len(training.schema))
    kept = np.arange(len(training.rows))
    if len(kept) > count:
        case.notes.append(f"The judges of data fidelity learn from a sample of {count:,} rows.")
        kept = np.sort(np.random.default_rng(0).choice(kept, count, replace=False))
    rows, truth = training.schema.filled(training.rows[kept]), training.truth()[kept]
    sizes = np.sort(np.bincount(truth, minlength=2))
    if len(truth) < FEWEST_ROWS or sizes[-2] < 2 or sizes[-1] < FOLDS:
        case.notes.append("Data fidelity is left out: there are too few rows of two classes.")
        return {}
    if case.setup.y is None:
        case.notes.append("With no outcomes given, the judges learn from the model's predictions.")
    categorical = training.schema.categorical
    panel, weights = case.fitted(
        ("judges", rows, truth, categorical), lambda: _seat(rows, truth, categorical)
    )
    wanted = np.array([training.classes.index(label) for label in result.scores["prediction"]])
    agrees = panel.votes(training.schema.filled(case.rows)) == wanted
    by_query = np.array([case.mean_by_query(judge) for judge in agrees])
    values: dict[str, Any] = {
        "data_fidelity": np.average(mark(agrees.mean(axis=1)), weights=weights),
        "query_fidelity": np.average(mark(by_query), weights=weights, axis=0),
        "judge_agreement": np.average(agrees.mean(axis=1), weights=weights),
    }
    for name, weight, share in zip(JUDGES, weights, agrees.mean(axis=1), strict=True):
        values |= {
            f"judge/{name}/weight": weight,
            f"judge/{name}/mark": mark(share),
            f"judge/{name}/agreement": share,
        }
    return values


def _seat(rows: np.ndarray, truth: np.ndarray, categorical: np.ndarray) -> tuple[Panel, np.ndarray]:
    """The judges fitted on all rows, and each one's cross-validated macro F1."""
    scores = [
        Panel(rows[train], truth[train], categorical).macro_f1(rows[test], truth[test])
        for train, test in _folds(rows, truth)
    ]
    return Panel(rows, truth, categorical), np.mean(scores, axis=0)


def _folds(rows: np.ndarray, truth: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    with warnings.catch_warnings(action="ignore"):  # a rare class need not be in every fold
        return list(StratifiedKFold(FOLDS).split(rows, truth))
