"""From a model's sums to its outputs."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit, ndtr, ndtri, softmax

from cfx.blackbox.box import Outputs

# For each, the function and its inverse.
FUNCTIONS: dict[str, tuple[Any, Any]] = {
    "identity": (np.positive, np.positive),
    "logistic": (expit, logit),
    "exponential": (np.exp, np.log),
    "exponential less one": (np.expm1, np.log1p),
    "probit": (ndtr, ndtri),
    "cloglog": (lambda raw: -np.expm1(-np.exp(raw)), lambda p: np.log(-np.log1p(-p))),
    "softplus": (lambda raw: np.logaddexp(0, raw), lambda y: y + np.log(-np.expm1(-max(y, 0)))),
    "signed square": (lambda raw: raw * np.abs(raw), lambda y: np.sign(y) * np.sqrt(np.abs(y))),
}
VOTE_DIGITS = 12  # rounding to these lets a forest's tie be a tie


@dataclass(frozen=True)
class Curve:
    """A rising function from one raw score to its share of the second class's probability."""

    weight: float = 1.0
    logistic_first: bool = False
    slope: float = 1.0
    shift: float = 0.0
    logistic_after: bool = False
    knots: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))  # x and y, joined by lines

    def __call__(self, raw: Any) -> Any:
        values = self.slope * (expit(raw) if self.logistic_first else raw) + self.shift
        values = expit(values) if self.logistic_after else values
        return self.weight * (np.interp(values, *self.knots) if self.knots.size else values)


@dataclass(frozen=True)
class Link:
    """The raw scores are scale · sums + offsets, and the outputs are a function of those."""

    name: str = "identity"  # one of FUNCTIONS, or "softmax"
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(1))
    scale: float = 1.0
    voters: int = 0  # in a forest whose trees' votes are averaged
    cutoff: tuple[int, float] | None = None  # a class, and the score from which it is chosen
    curves: tuple[Curve, ...] = ()  # one for each raw score, whose sum then stands for `name`
    hides_scores: bool = False  # as a model does that gives only its decision
    classifies: bool = False
    has_probabilities: bool = False

    def outputs(self, sums: np.ndarray) -> Outputs:
        raw = self.scale * sums + self.offsets
        if self.curves:
            shares = [curve(its) for curve, its in zip(self.curves, raw.T, strict=True)]
            values = np.sum(shares, axis=0)[:, None]
        elif self.name == "softmax":
            values = softmax(raw, axis=1)
        else:
            with np.errstate(over="ignore"):
                values = FUNCTIONS[self.name][0](raw)
        if not self.classifies:
            return Outputs(values[:, 0])
        if values.shape[1] == 1:
            values = np.hstack([self.has_probabilities - values, values])
        elif self.voters:
            values = values.round(VOTE_DIGITS)
        if self.cutoff is None:
            return Outputs(values.argmax(axis=1), None if self.hides_scores else values)
        position, least = self.cutoff
        return Outputs(np.where(values[:, position] >= least, position, 1 - position), values)

    def strengths(self, sums: np.ndarray) -> np.ndarray:
        """The outputs, with each probability as its logarithm, however near to 0 or 1 it is."""
        raw = self.scale * sums + self.offsets
        if self.has_probabilities and self.name == "softmax" and not self.curves:
            return log_softmax(raw, axis=1)
        if self.has_probabilities and self.name == "logistic" and not self.curves:
            return log_expit(np.hstack([-raw, raw]) if raw.shape[1] == 1 else raw)
        outputs = replace(self, hides_scores=False).outputs(sums)
        if outputs.scores is None:
            return outputs.predictions[:, None]
        return np.log(outputs.scores.clip(1e-300)) if self.has_probabilities else outputs.scores

    def inverse(self, value: float) -> float:
        """The raw score that gives an output; infinite for one that none gives."""
        with np.errstate(all="ignore"):
            raw = float(FUNCTIONS[self.name][1](value))
        return raw if raw == raw else np.copysign(np.inf, value)


def class_link(outputs: int) -> str:
    return "logistic" if outputs == 1 else "softmax"
