"""The user's model behind one checked, counted interface."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from cfx.errors import CfxError, cause_of, check_choice, listing

TASKS = ("classification", "regression")
MAX_GUESSED_CLASSES = 20
PROBE_ROWS = 1_000
CELLS_PER_CALL = 2_000_000


@dataclass(frozen=True)
class Outputs:
    predictions: np.ndarray  # positions in `classes`, or the predicted numbers
    scores: np.ndarray | None = None  # a probability or decision value for each class

    def __getitem__(self, rows: Any) -> "Outputs":
        return Outputs(self.predictions[rows], None if self.scores is None else self.scores[rows])


class BlackBox:
    def __init__(
        self,
        model: Any,
        table: pd.DataFrame,
        y: pd.Series | None,
        *,
        task: str | None = None,
        takes_arrays: bool = False,
    ) -> None:
        self._predict = getattr(model, "predict", None) or getattr(model, "predict_proba", model)
        if not callable(self._predict):
            raise CfxError(f"model must have predict or be a function, got {type(model).__name__}.")
        check_choice("task", task, (None, *TASKS))
        self._takes_arrays = takes_arrays
        self.rows = self.calls = 0
        self.seconds = 0.0
        self.classes: list[Any] = []
        self._score: Callable[..., Any] | None = None
        self.has_probabilities = False
        self.scores_decide = False  # whether predict is always the top score's class
        self.cutoff = 0.0  # the second of two classes wins from this lead on
        self.smoothing = 1e-12

        sample = table.sample(min(len(table), PROBE_ROWS), random_state=0)
        first = self._call(self._predict, sample)
        if task == "classification" and first.ndim == 1 and _are_probabilities(first):
            chance = self._predict
            self._predict = lambda rows: np.outer(chance(rows), [-1, 1]) + np.array([1, 0])
            first = self._call(self._predict, sample)
        if first.ndim == 2 and task != "regression":
            self._score, self.has_probabilities = self._predict, True
        elif (task or _guess_task(model, first, y)) == "regression":
            self._numbers(first)
            return
        else:
            self.has_probabilities = hasattr(model, "predict_proba")
            method = "predict_proba" if self.has_probabilities else "decision_function"
            one_vs_one = getattr(model, "decision_function_shape", None) == "ovo"
            if self.has_probabilities or not one_vs_one:
                self._score = getattr(model, method, None)
        self.classes = _classes(model, first, y)
        if first.ndim == 2 and y is not None and not hasattr(model, "classes_"):
            _check_class_order(first, self.classes, y.sample(len(sample), random_state=0))
        self._learn_decision_rule(sample, self._positions(first))

    @property
    def regression(self) -> bool:
        return not self.classes

    @property
    def calls_per_ask(self) -> int:
        return 2 if self._score and not self.scores_decide else 1

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """The model's own decision."""
        output = self._call(self._predict, frame)
        return self._numbers(output) if self.regression else self._positions(output)

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        assert self._score is not None
        scores = self._call(self._score, frame).astype(float)
        if scores.ndim == 1 and len(self.classes) == 2:
            scores = np.column_stack([self.has_probabilities - scores, scores])
        if scores.shape != (len(frame), len(self.classes)):
            raise CfxError(
                f"The model returned scores of shape {scores.shape} for {len(frame)} rows "
                f"and {len(self.classes)} classes."
            )
        return scores

    def ask(self, frame: pd.DataFrame) -> Outputs:
        """Outputs to steer a search: one call, wherever the scores settle the decision."""
        if self._score is None:
            return Outputs(self.predict(frame))
        scores = self.score(frame)
        return Outputs(scores.argmax(axis=1) if self.scores_decide else self.predict(frame), scores)

    def labels(self, predictions: np.ndarray) -> Any:
        """Predictions as the model states them; NaN stays blank."""
        if self.regression:
            return predictions
        return pd.Series(self.classes).reindex(predictions).array

    def strengths(self, scores: np.ndarray) -> np.ndarray:
        """Scores on a scale where the effects of several changes roughly add up."""
        return np.log(scores.clip(0) + self.smoothing) if self.has_probabilities else scores

    def _call(self, method: Callable[..., Any], frame: pd.DataFrame) -> np.ndarray:
        size = max(1, CELLS_PER_CALL // frame.shape[1])
        if len(frame) > size:
            starts = range(0, len(frame), size)
            return np.concatenate([self._call(method, frame.iloc[i : i + size]) for i in starts])
        self.rows += len(frame)
        self.calls += 1
        given = frame.to_numpy(copy=True) if self._takes_arrays else frame.copy(deep=False)
        start = time.perf_counter()
        try:
            output = np.asarray(method(given))
        except Exception as error:
            raise CfxError(f"The model failed on {len(frame)} rows: {cause_of(error)}") from error
        finally:
            self.seconds += time.perf_counter() - start
        if output.ndim not in (1, 2) or len(output) != len(frame):
            raise CfxError(f"The model returned shape {output.shape} for {len(frame)} rows.")
        if pd.isna(output).any() or (output.dtype.kind == "f" and np.isinf(output).any()):
            raise CfxError("The model returned NaN or infinity in place of a prediction.")
        return output[:, 0] if output.shape[1:] == (1,) else output

    def _numbers(self, output: np.ndarray) -> np.ndarray:
        if output.ndim != 1 or output.dtype.kind not in "fiub":
            raise CfxError(
                "A regression model must return one number a row; "
                f"this one returned {output.dtype} of shape {output.shape}."
            )
        return output.astype(float)

    def _positions(self, output: np.ndarray) -> np.ndarray:
        if output.ndim == 2:
            if self._score is not self._predict or not np.allclose(output.sum(1), 1, atol=1e-3):
                raise CfxError(
                    f"The model returned shape {output.shape}; cfx needs one prediction a row, "
                    "or class probabilities that add up to 1."
                )
            return output.argmax(axis=1)
        codes, labels = pd.factorize(output)
        new = [label for label in labels.tolist() if label not in self.classes]
        if new and self._score:
            raise CfxError(f"The model predicted {new[0]!r}, not one of {listing(self.classes)}.")
        self.classes += new  # a plain function need not show every class on the training rows
        return np.array([self.classes.index(label) for label in labels.tolist()])[codes]

    def _learn_decision_rule(self, sample: pd.DataFrame, predictions: np.ndarray) -> None:
        """Compare predict with the scores, on real rows and on blends near the boundary."""
        if self._score is None:
            return
        scores = self.score(sample)
        try:
            blends = _blends(sample, predictions)
            more = self.predict(blends), self.score(blends)
        except CfxError:
            return  # the model takes only consistent rows, so predict is always asked
        predictions, scores = np.concatenate([predictions, more[0]]), np.vstack([scores, more[1]])
        if self.has_probabilities and (scores > 0).any():
            self.smoothing = float(np.clip(scores[scores > 0].min(), 1e-12, 0.01))
        top = np.sort(scores, axis=1)
        close_calls = np.unique(
            predictions[top[:, -1] - top[:, 0 if top.shape[1] < 2 else -2] < 0.1]
        )
        if (scores.argmax(axis=1) == predictions).all():
            self.scores_decide = len(close_calls) > 1 or self._score is self._predict
        elif len(self.classes) == 2 and np.ptp(predictions):
            lead = np.diff(self.strengths(scores))[:, 0]
            self.cutoff = (lead[predictions == 0].max() + lead[predictions == 1].min()) / 2


def _check_class_order(chances: np.ndarray, classes: list[Any], truth: pd.Series) -> None:
    """A function does not say which probability is whose, but the known outcomes can tell."""
    for label, its in zip(classes, chances.T, strict=True):
        members = truth.isin([label]).to_numpy()
        if members.all() or not members.any():
            continue
        test = mannwhitneyu(its[members], its[~members], alternative="less")
        if test.pvalue < 1e-4 and test.statistic < 0.4 * members.sum() * (~members).sum():
            raise CfxError(
                "The model's probabilities contradict y_train. cfx reads them in the order "
                f"{listing(classes)}, and a single one as that of {classes[-1]!r}. Return them so."
            )


def _blends(sample: pd.DataFrame, predictions: np.ndarray) -> pd.DataFrame:
    """Rows that mix the cells of one row in the commonest class and one outside it."""
    rng = np.random.default_rng(0)
    common = predictions == np.bincount(predictions).argmax()
    sides = (common, common if common.all() else ~common)
    first, second = (rng.choice(np.flatnonzero(side), PROBE_ROWS) for side in sides)
    share = rng.random(PROBE_ROWS)
    return pd.DataFrame({
        name: column.iloc[np.where(rng.random(PROBE_ROWS) < share, first, second)]
        .reset_index(drop=True)
        for name, column in sample.items()
    })  # fmt: skip


def _are_probabilities(output: np.ndarray) -> bool:
    return output.dtype.kind == "f" and bool(
        ((output >= 0) & (output <= 1)).all() and (output % 1).any()
    )


def holds_classes(values: pd.Series) -> bool:
    values = values.dropna().infer_objects()
    if values.dtype.kind not in "fiu":
        return True
    return bool((values % 1 == 0).all()) and values.nunique() <= MAX_GUESSED_CLASSES


def _guess_task(model: Any, output: np.ndarray, y: pd.Series | None) -> str:
    if (
        hasattr(model, "__sklearn_tags__")
        and model.__sklearn_tags__().estimator_type == "regressor"
    ):
        return "regression"
    if hasattr(model, "classes_") or hasattr(model, "predict_proba"):
        return "classification"
    discrete = holds_classes(pd.Series(output)) and (y is None or holds_classes(y))
    return "classification" if discrete or output.dtype.kind not in "fiu" else "regression"


def _classes(model: Any, output: np.ndarray, y: pd.Series | None) -> list[Any]:
    if getattr(model, "classes_", None) is not None:
        return list(np.asarray(model.classes_).tolist())
    known = [] if y is None else y.dropna().unique().tolist()
    if output.ndim == 2:
        return sorted(known) if len(known) == output.shape[1] else list(range(output.shape[1]))
    seen = pd.unique(output).tolist()
    if output.dtype.kind == "b" or (seen in ([0], [1]) and not known):
        seen = np.array([0, 1]).astype(output.dtype).tolist()
    classes = set(seen) | (set(known) if set(known) & set(seen) else set())
    return sorted(classes, key=lambda label: (str(type(label)), label))
