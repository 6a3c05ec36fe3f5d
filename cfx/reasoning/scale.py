"""The number that reasons share out: the log-odds of the wanted outcome, or the prediction."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from cfx.blackbox.box import Outputs
from cfx.blackbox.forms.link import Link
from cfx.problem.target import ClassGoal, Goal
from cfx.problem.training import Training

MOST_FOR_ZERO = 0.005


@dataclass(frozen=True)
class Scale:
    position: int | None  # of the class that is wanted or avoided; None for a regression
    sign: int  # 1 if more of that class, or a higher prediction, is better; else -1
    has_probabilities: bool
    for_zero: float  # stands for a probability of 0, which has no log-odds

    @classmethod
    def of(cls, training: Training, goal: Goal) -> "Scale":
        position, sign = goal.heading
        if not isinstance(goal, ClassGoal):
            return cls(None, sign, False, 0.0)

        def for_zero() -> float:
            scores = training.outputs().scores
            return 0.0 if scores is None else scores[scores > 0].min(initial=2 * MOST_FOR_ZERO) / 2

        return cls(position, sign, goal.box.has_probabilities, training.shared("zero", for_zero))

    @property
    def better(self) -> int:
        """The way along the scale that leads to the target."""
        return self.sign if self.position is None else 1

    def of_outputs(self, outputs: Outputs) -> np.ndarray:
        """Without probabilities, the model's own score; and without that, 1 or 0."""
        scores = outputs.scores
        if self.position is None:
            return outputs.predictions
        if scores is None or scores.shape[1] < 2:
            return self.sign * (outputs.predictions == self.position).astype(float)
        own, others = scores[:, self.position], np.delete(scores, self.position, axis=1)
        if not self.has_probabilities:
            return self.sign * (own if others.shape[1] == 1 else own - others.max(axis=1))
        odds = [np.where(its > 0, its, self.for_zero) for its in (own, others.sum(axis=1))]
        return self.sign * (np.log(odds[0]) - np.log(odds[1]))

    def of_sums(self, link: Link, sums: np.ndarray) -> np.ndarray:
        if self.position is None or link.name != "softmax" or link.curves:
            return self.of_outputs(link.outputs(sums))
        raw = link.scale * sums + link.offsets
        others = logsumexp(np.delete(raw, self.position, axis=1), axis=1)
        return self.sign * (raw[:, self.position] - others)

    def weights(self, link: Link) -> np.ndarray | None:
        """What each of a form's sums adds to the scale; None unless the scale is such a sum."""
        if link.curves:
            return None
        if self.position is None:
            return np.array([link.scale]) if link.name == "identity" else None
        towards = link.scale * self.sign * (1 if self.position else -1)
        if link.name == "softmax" and len(link.offsets) == 2:
            return np.array([-towards, towards])
        is_raw = link.name == ("logistic" if link.has_probabilities else "identity")
        return np.array([towards]) if is_raw and len(link.offsets) == 1 else None
