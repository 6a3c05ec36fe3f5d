"""Data fidelity (Wang et al., 2022): do five unrelated classifiers agree with the answers?"""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from cfx.metrics.case import Case, Values

JUDGE_ROWS = 5_000
JUDGE_CELLS = 500_000
FOLDS, ENCODING_FOLDS = 10, 5
FEWEST_ROWS = 20
JUDGES = {
    "knn": KNeighborsClassifier(),
    "mlp": MLPClassifier(random_state=0),
    "svm": SVC(),
    "tree": DecisionTreeClassifier(random_state=0),
    "bayes": GaussianNB(),
}


def mark(agreement: Any) -> Any:
    """A judge's F1 on rows that all claim their class, when it agrees on this share of them."""
    return 2 * agreement / (1 + agreement)


def data_fidelity(case: Case) -> Values:
    """Absent for regression, and where there are no answers."""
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
    wanted = np.array(
        [training.classes.index(label) for label in result.targets["label"].iloc[result.owners]]
    )
    agrees = _votes(panel, training.schema.filled(case.rows)) == wanted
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


def _seat(rows: np.ndarray, truth: np.ndarray, categorical: np.ndarray) -> tuple[Any, np.ndarray]:
    """The judges fitted on all rows, and each one's cross-validated macro F1."""

    def fold_scores(train: np.ndarray, test: np.ndarray) -> list[float]:
        votes = _votes(_fit(rows[train], truth[train], categorical), rows[test])
        return [f1_score(truth[test], vote, average="macro", zero_division=0) for vote in votes]

    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter(
            "ignore"
        )  # the paper's judges run at their defaults, converged or not
        folds = StratifiedKFold(FOLDS).split(rows, truth)
        scores = [fold_scores(*fold) for fold in folds]
        return _fit(rows, truth, categorical), np.mean(scores, axis=0)


def _fit(rows: np.ndarray, truth: np.ndarray, categorical: np.ndarray) -> Any:
    classes = np.unique(truth)
    # Against the rest, each class is a target to encode by; of two, one says it all.
    targets = (truth[:, None] == classes[1 if len(classes) == 2 else 0 :]).T.astype(float)

    def encoders_from(part: Any) -> list[TargetEncoder]:
        codes = rows[part][:, categorical]
        encoder = TargetEncoder(target_type="continuous")
        return [clone(encoder).fit(codes, target[part]) for target in targets if codes.size]

    # A row is encoded without its own outcome, or the judges would learn it back.
    encoders = encoders_from(slice(None))
    points = _encoded(encoders, rows, categorical)
    for train, test in KFold(ENCODING_FOLDS, shuffle=True, random_state=0).split(rows):
        points[test] = _encoded(encoders_from(train), rows[test], categorical)
    scaler = StandardScaler().fit(points)
    judges = [clone(judge).fit(scaler.transform(points), truth) for judge in JUDGES.values()]
    return encoders, categorical, scaler, judges


def _encoded(encoders: list[TargetEncoder], rows: np.ndarray, categorical: np.ndarray) -> Any:
    levels = [encoder.transform(rows[:, categorical]) for encoder in encoders]
    return np.hstack([*levels, rows[:, ~categorical]])


def _votes(panel: Any, rows: np.ndarray) -> np.ndarray:
    encoders, categorical, scaler, judges = panel
    points = scaler.transform(_encoded(encoders, rows, categorical))
    return np.array([judge.predict(points) for judge in judges])
