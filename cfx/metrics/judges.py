"""Five classifiers that no generator sees, on target-encoded, standardised rows."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

ENCODING_FOLDS = 5
JUDGES = {
    "knn": KNeighborsClassifier(),
    "mlp": MLPClassifier(random_state=0),
    "svm": SVC(),
    "tree": DecisionTreeClassifier(random_state=0),
    "bayes": GaussianNB(),
}


class Panel:
    def __init__(self, rows: np.ndarray, truth: np.ndarray, categorical: np.ndarray) -> None:
        self._categorical, classes = categorical, np.unique(truth)
        # Against the rest, each class is a target to encode by; of two, one says it all.
        targets = (truth[:, None] == classes[1 if len(classes) == 2 else 0 :]).T.astype(float)

        def encoders_from(part: Any) -> list[TargetEncoder]:
            codes, encoder = rows[part][:, categorical], TargetEncoder(target_type="continuous")
            return [clone(encoder).fit(codes, target[part]) for target in targets if codes.size]

        # A row is encoded without its own outcome, or the judges would learn it back.
        self._encoders = encoders_from(slice(None))
        points = self._encoded(self._encoders, rows)
        for train, test in KFold(ENCODING_FOLDS, shuffle=True, random_state=0).split(rows):
            points[test] = self._encoded(encoders_from(train), rows[test])
        self._scaler = StandardScaler().fit(points)
        points = self._scaler.transform(points)
        # The paper's judges run at their defaults, converged or not.
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            self._judges = [clone(judge).fit(points, truth) for judge in JUDGES.values()]

    def _encoded(self, encoders: list[TargetEncoder], rows: np.ndarray) -> np.ndarray:
        levels = [encoder.transform(rows[:, self._categorical]) for encoder in encoders]
        return np.hstack([*levels, rows[:, ~self._categorical]])

    def votes(self, rows: np.ndarray) -> np.ndarray:
        points = self._scaler.transform(self._encoded(self._encoders, rows))
        return np.array([judge.predict(points) for judge in self._judges])

    def macro_f1(self, rows: np.ndarray, truth: np.ndarray) -> list[float]:
        """Of each judge."""
        return [
            f1_score(truth, vote, average="macro", zero_division=0) for vote in self.votes(rows)
        ]
