"""From a model's sums to its outputs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from cfx.blackbox.box import Outputs

# For each, the function and its inverse.
FUNCTIONS: dict[str, tuple[Any, Any]] = {
    "identity": (np.positive, np.positive),
    "logistic": (expit, logit),
    "exponential": (np.exp, np.log),
    "exponential less one": (np.expm1, np.log1p),
}
VOTE_DIGITS = 12  # rounding to these lets a forest's tie be a tie


@dataclass(frozen=True)
class Link:
    """The raw scores are scale · sums + offsets, and the outputs are a function of those."""

    name: str = "identity"  # one of FUNCTIONS, or "softmax"
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(1))
    scale: float = 1.0
    voters: int = 0  # in a forest whose trees' votes are averaged
    cutoff: tuple[int, float] | None = None  # a class, and the score from which it is chosen
    classifies: bool = False
    has_probabilities: bool = False

    def outputs(self, sums: np.ndarray) -> Outputs:
        raw = self.scale * sums + self.offsets
        values = softmax(raw, axis=1) if self.name == "softmax" else FUNCTIONS[self.name][0](raw)
        if not self.classifies:
            return Outputs(values[:, 0])
        if values.shape[1] == 1:
            values = np.hstack([self.has_probabilities - values, values])
        elif self.voters:
            values = values.round(VOTE_DIGITS)
        if self.cutoff is None:
            return Outputs(values.argmax(axis=1), values)
        position, least = self.cutoff
        return Outputs(np.where(values[:, position] >= least, position, 1 - position), values)

    def inverse(self, value: float) -> float:
        """The raw score that gives an output; infinite for one that none gives."""
        with np.errstate(all="ignore"):
            raw = float(FUNCTIONS[self.name][1](value))
        return raw if raw == raw else np.copysign(np.inf, value)


def class_link(outputs: int) -> str:
    return "logistic" if outputs == 1 else "softmax"
