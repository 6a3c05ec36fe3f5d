"""From a model's sums to its outputs, found by trying the usual ways against the model itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from cfx.blackbox.box import BlackBox, Outputs
from cfx.blackbox.forms.ensemble import Ensemble

# For each, the function and its inverse.
FUNCTIONS: dict[str, tuple[Any, Any]] = {
    "identity": (np.positive, np.positive),
    "logistic": (expit, logit),
    "exponential": (np.exp, np.log),
    "exponential less one": (np.expm1, np.log1p),
}
VOTE_DIGITS = 12  # rounding to these lets a forest's tie be a tie
UNSATURATED = 8  # log-odds beyond this lose digits in single precision


@dataclass(frozen=True)
class Link:
    name: str  # one of FUNCTIONS, or "softmax"
    scale: float
    offsets: np.ndarray
    classifies: bool
    has_probabilities: bool
    cutoff: tuple[int, float] | None

    def outputs(self, sums: np.ndarray) -> Outputs:
        raw = self.scale * sums + self.offsets
        values = softmax(raw, axis=1) if self.name == "softmax" else FUNCTIONS[self.name][0](raw)
        if not self.classifies:
            return Outputs(values[:, 0])
        if values.shape[1] == 1:
            values = np.hstack([self.has_probabilities - values, values])
        elif self.name == "identity":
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


def likely_links(
    ensemble: Ensemble, box: BlackBox, sums: np.ndarray, actual: Outputs
) -> Iterator[Link]:
    """The offsets that the reader gave come first, then fitted ones, then a fitted scale too."""
    observed = (
        actual.predictions[:, None] if actual.scores is None else actual.scores[:, -sums.shape[1] :]
    )
    if observed.shape != sums.shape:
        return
    names = ["identity", "softmax"] if sums.shape[1] > 1 else list(FUNCTIONS)
    for name in names:
        with np.errstate(all="ignore"):
            raw = (
                np.log(observed / observed[:, :1])
                if name == "softmax"
                else FUNCTIONS[name][1](observed)
            )
        own = sums - sums[:, :1] if name == "softmax" else sums
        usable = np.isfinite(raw).all(axis=1)
        sharp = usable & (np.abs(raw) < UNSATURATED).all(axis=1)
        usable = sharp if name in ("logistic", "softmax") and sharp.any() else usable
        fits = [(1.0, np.broadcast_to(ensemble.offsets, sums.shape[1]))]
        if usable.any():
            raw, own = raw[usable], own[usable]
            spread = own[:, -1].std()
            for scale in (1.0, raw[:, -1].std() / spread if spread else 1.0):
                fits.append((scale, np.median(raw - scale * own, axis=0)))
        for scale, offsets in fits:
            yield Link(
                name, scale, offsets, not box.regression, box.has_probabilities, ensemble.cutoff
            )
