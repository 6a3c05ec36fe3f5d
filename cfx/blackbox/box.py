"""The user's model behind one checked interface: its classes, its decisions and its scores."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from inspect import isroutine
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from cfx.blackbox.adapters.base import Adapter, Method
from cfx.blackbox.calling import Caller, Meter
from cfx.blackbox.probing import (
    PROBE_ROWS,
    are_class_scores,
    are_probabilities,
    are_scores,
    blends_of,
    check_class_order,
    check_single_score,
    classes_shown,
    guess_task,
    suit_classes,
    unlike_rows,
)
from cfx.errors import MODEL_FAILED, CfxError, ModelFailure, check_choice, listing
from cfx.table.columns import cells_of

TASKS = ("classification", "regression")
ONE_OF_THREE = (
    "cfx needs one prediction a row, a logit for each class, "
    "or class probabilities that add up to 1"
)
TIE = 1e-6
CLOSE_CALL = 0.1  # two scores this near show where the model's line lies


@dataclass(frozen=True)
class Outputs:
    predictions: np.ndarray  # positions in `classes`, or the predicted numbers
    scores: np.ndarray | None = None  # a probability or decision value for each class

    def __getitem__(self, rows: Any) -> "Outputs":
        return Outputs(self.predictions[rows], None if self.scores is None else self.scores[rows])

    def agree_with(self, other: "Outputs", share: float) -> bool:
        """In their scores, or else their predictions, to within this share."""
        ours, theirs = (
            its.predictions if its.scores is None else its.scores for its in (self, other)
        )
        within = share * np.abs(theirs).max()
        return ours.shape == theirs.shape and np.allclose(ours, theirs, share, within)

    @classmethod
    def joined(cls, parts: list["Outputs"]) -> "Outputs":
        scores = [part.scores for part in parts if part.scores is not None]
        predictions = np.concatenate([part.predictions for part in parts])
        return cls(predictions, np.concatenate(scores) if scores else None)


class BlackBox(Caller):
    """Fixed once built. Whoever needs to count or time calls works on a `metered` copy."""

    def __init__(
        self,
        adapter: Adapter,
        table: pd.DataFrame,
        y: pd.Series | None,
        *,
        task: str | None = None,
        handover: Callable[[pd.DataFrame], Any] | None = None,
        columns: list[Hashable] | None = None,
    ) -> None:
        """`handover` turns a frame into what the model takes, if that is not a pandas frame.

        `columns` are those that it takes, if the table also has some for other models.
        """
        if not callable(adapter.predict):
            kind = type(adapter.model).__name__
            raise CfxError(f"model must have predict or be a function, got {kind}.")
        check_choice("task", task, (None, *TASKS))
        super().__init__(adapter, table, handover, columns)
        self.classes: list[Any] = []
        self.has_probabilities = False
        self.scores_decide = False  # whether predict is always the top score's class
        self.cutoff = 0.0  # the second of two classes wins from this lead on
        self.smoothing = 1e-12
        self.squashes_logits = False  # whether cfx turns a network's logits into probabilities

        drawn = np.random.RandomState(0).permutation(len(table))[:PROBE_ROWS]
        taken, first = self._first_outputs(table.iloc[drawn])
        self.fails_on_some, drawn = len(taken) < len(drawn), drawn[taken]
        sample = table.iloc[drawn]
        if not handover:
            self._learn_use_of_index(sample, first)
        if not task and adapter.follows_outcomes and suit_classes(first, y):
            task = "classification"
        several = first.ndim == 2 and task != "regression"
        if several and not (task or adapter.task or are_class_scores(first, y)):
            raise CfxError(
                f"The model returns {first.shape[1]} numbers a row, which do not add up to 1. If "
                "they are a logit for each class, set task to 'classification'."
            )
        if several or (task or adapter.task or guess_task(first, y)) == "classification":
            self._read_classifier(sample, first, y, None if y is None else y.iloc[drawn])
        else:
            self._numbers(first)
        self._refuse_unsteady(sample)
        assert self.meter is not None
        self.seconds_per_row = self.meter.seconds / self.meter.rows
        self.meter = None

    def metered(self) -> "BlackBox":
        """A copy that counts its calls, and keeps to itself any class that it first meets."""
        box = copy.copy(self)
        box.meter, box.classes = Meter(), list(self.classes)
        return box

    def around(self, refit: Adapter) -> "BlackBox":
        """A copy for a refitted model, which takes the same input."""
        box = self.metered()
        box.adapter, box._predict = refit, refit.predict
        box._score = refit.probabilities if self.has_probabilities else refit.decision_values
        if self._score is self._predict:
            given = partial(_squashed, refit.predict) if self.squashes_logits else refit.predict
            box._score = box._predict = partial(_all_scores, given, self.has_probabilities)
        box.classes = list(refit.classes or self.classes)
        return box

    def _read_classifier(
        self, sample: pd.DataFrame, first: np.ndarray, y: pd.Series | None, truth: pd.Series | None
    ) -> None:
        adapter, given = self.adapter, self._predict
        labelled = bool(adapter.classes) and bool(
            pd.Series(first.ravel()).isin(adapter.classes).all()
        )
        scored = first.ndim == 2 or (not labelled and are_scores(first))
        if not scored:
            self._score = adapter.probabilities or adapter.decision_values
            self.has_probabilities = adapter.probabilities is not None
        else:
            self.has_probabilities = are_probabilities(first)
            if first.ndim == 1:
                check_single_score(first)
            if adapter.follows_outcomes and not self.has_probabilities:
                self.has_probabilities = self.squashes_logits = True
                given = partial(_squashed, given)
            self._score = self._predict = partial(_all_scores, given, self.has_probabilities)
            first = self._call(self._predict, sample)
        self.classes = list(adapter.classes or classes_shown(first, y))
        if scored and truth is not None and not adapter.classes:
            check_class_order(first, self.classes, truth)
        self._learn_decision_rule(sample, self._positions(first))

    def _refuse_unsteady(self, sample: pd.DataFrame) -> None:
        """Ask about some rows again, in other company. No answer of such a model would hold."""
        again = np.arange(0, len(sample), 2)[::-1]
        for method in dict.fromkeys(filter(None, (self._score, self._predict))):
            first, second = self._call(method, sample), self._call(method, sample.iloc[again])
            differing = unlike_rows(first[again], second, scale=first)
            if method is not self._score and self._score:  # rounding may turn a tie either way
                top = np.sort(self.score(sample.iloc[again]), axis=1) if differing.any() else None
                differing &= top is not None and top[:, -1] - top[:, -2] > TIE
            if differing.any():
                raise CfxError(
                    f"The model answers differently for the same row ({differing.sum()} of "
                    f"{len(again)} asked twice), so no counterfactual would hold. Fix its seed or "
                    "switch dropout off, and make sure that no row's output depends on the others."
                )

    @property
    def name(self) -> str:
        """The model's kind, for a reader."""
        model = self.adapter.model
        if hasattr(model, "named_steps"):
            return f"{type(model[-1]).__name__} in a pipeline"
        return f"The function {model.__name__}" if isroutine(model) else type(model).__name__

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

    def ask_each(self, frame: pd.DataFrame) -> tuple[np.ndarray, Outputs]:
        """The positions of the rows that the model can score, and their outputs."""

        def ask(positions: Sequence[int]) -> Outputs:
            return self.ask(frame if len(positions) == len(frame) else frame.iloc[list(positions)])

        tried = self._not_blank(frame) if self.fails_on_some else range(len(frame))
        answered, failed = self.in_pieces(ask, tried)
        if not answered:
            raise failed[0][1]
        positions, outputs = zip(*answered, strict=True)
        return np.concatenate(positions), Outputs.joined(list(outputs))

    def labels(self, predictions: np.ndarray) -> Any:
        """Predictions as the model states them; NaN stays blank."""
        if self.regression:
            return predictions
        if np.isnan(predictions).any():
            return cells_of(pd.Series(self.classes).reindex(predictions))
        return _cells_of_classes(*self.classes).take(predictions.astype(int))

    def strengths(self, scores: np.ndarray) -> np.ndarray:
        """Scores on a scale where the effects of several changes roughly add up."""
        return np.log(scores.clip(0) + self.smoothing) if self.has_probabilities else scores

    def _numbers(self, output: np.ndarray) -> np.ndarray:
        if output.ndim != 1 or output.dtype.kind not in "fiub":
            raise CfxError(
                "A regression model must return one number a row; "
                f"this one returned {output.dtype} of shape {output.shape}."
            )
        return output.astype(float)

    def _positions(self, output: np.ndarray) -> np.ndarray:
        if output.ndim == 2:
            if self._score is not self._predict:
                raise CfxError(f"The model returned shape {output.shape}; {ONE_OF_THREE}.")
            if self.has_probabilities and not np.allclose(output.sum(1), 1, atol=1e-3):
                raise ModelFailure(f"{MODEL_FAILED}: {ONE_OF_THREE}.")
            return output.argmax(axis=1)
        codes, labels = pd.factorize(output)
        new = [label for label in labels.tolist() if label not in self.classes]
        if new and self._score:
            raise CfxError(f"The model predicted {new[0]!r}, not one of {listing(self.classes)}.")
        classes = self.classes + new  # a function need not show every class on the training rows
        if self.meter:
            self.classes = classes
        return np.array([classes.index(label) for label in labels.tolist()])[codes]

    def _learn_decision_rule(self, sample: pd.DataFrame, predictions: np.ndarray) -> None:
        """Compare predict with the scores, on real rows and on blends near the boundary."""
        if self._score is None:
            return
        scores = self.score(sample)
        try:
            blends = blends_of(sample, predictions)
            more = self.predict(blends), self.score(blends)
        except CfxError:
            return  # the model takes only consistent rows, so predict is always asked
        predictions, scores = np.concatenate([predictions, more[0]]), np.vstack([scores, more[1]])
        if self.has_probabilities and (scores > 0).any():
            self.smoothing = float(np.clip(scores[scores > 0].min(), 1e-12, 0.01))
        top = np.sort(scores, axis=1)
        close_calls = np.unique(
            predictions[top[:, -1] - top[:, 0 if top.shape[1] < 2 else -2] < CLOSE_CALL]
        )
        if (scores.argmax(axis=1) == predictions).all():
            self.scores_decide = len(close_calls) > 1 or self._score is self._predict
        elif len(self.classes) == 2 and np.ptp(predictions):
            lead = np.diff(self.strengths(scores))[:, 0]
            self.cutoff = (lead[predictions == 0].max() + lead[predictions == 1].min()) / 2


@lru_cache(maxsize=64, typed=True)
def _cells_of_classes(*classes: Any) -> Any:
    return cells_of(pd.Series(classes))


def _squashed(method: Method, rows: Any) -> np.ndarray:
    logits = np.asarray(method(rows), float).reshape(len(rows), -1)
    return expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)


def _all_scores(method: Method, are_chances: bool, rows: Any) -> np.ndarray:
    """A score for each class. A single score is that of the second of two classes."""
    scores = np.asarray(method(rows), float)
    if scores.shape[1:] not in ((), (1,)):
        return scores
    return np.column_stack([are_chances - scores.ravel(), scores.ravel()])
