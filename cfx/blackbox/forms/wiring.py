"""Follows a network's operations on symbols, and lays out what they compute as dense layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cfx.blackbox.forms.ensemble import Ensemble, Layer
from cfx.blackbox.forms.link import FUNCTIONS, Link
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable

MOST_WEIGHTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Block:
    """The model's inputs, at depth 0, or the units of one activation."""

    width: int
    depth: int = 0
    before: "Signal | None" = None
    leaks: Any = 1.0


@dataclass(frozen=True, eq=False)
class Signal:
    """Some numbers for each row: the blocks' values times their matrices, plus the offsets."""

    terms: dict[Block, np.ndarray]
    offsets: np.ndarray
    link: str = "identity"  # nothing but the model's end may follow any other

    @classmethod
    def inputs(cls, width: int) -> "Signal":
        return cls({Block(width): np.eye(width)}, np.zeros(width))

    @classmethod
    def joined(cls, parts: Sequence["Signal"]) -> "Signal":
        placing = np.split(np.eye(sum(map(len, parts))), np.cumsum(list(map(len, parts)))[:-1])
        first, *others = (part.times(its) for part, its in zip(parts, placing, strict=True))
        for other in others:
            first = first.plus(other)
        return first

    def __len__(self) -> int:
        return len(self.offsets)

    def _check_goes_on(self) -> None:
        if self.link != "identity":
            raise Unreadable("it goes on after a sigmoid or a softmax, where cfx reads only ReLUs")

    def times(self, matrix: Any) -> "Signal":
        self._check_goes_on()
        matrix = np.asarray(matrix, float).reshape(len(self), -1)
        return Signal(
            {block: its @ matrix for block, its in self.terms.items()}, self.offsets @ matrix
        )

    def _for_each(self, values: Any) -> np.ndarray:
        values = np.asarray(values, float)
        if values.size not in (1, len(self)) or values.shape[-1:] not in ((), (values.size,)):
            raise Unreadable("it has a constant that is not one number for each unit")
        return np.broadcast_to(values.ravel(), len(self))

    def scaled(self, factors: Any) -> "Signal":
        if isinstance(factors, Signal):
            raise Unreadable("it multiplies two of its own values")
        return self.times(np.diag(self._for_each(factors)))

    def plus(self, other: Any) -> "Signal":
        self._check_goes_on()
        if not isinstance(other, Signal):
            return Signal(self.terms, self.offsets + self._for_each(other))
        other._check_goes_on()
        if len(other) != len(self):
            raise Unreadable("it adds values of different widths")
        blocks = self.terms | other.terms
        terms = {its: self.terms.get(its, 0) + other.terms.get(its, 0) for its in blocks}
        return Signal(terms, self.offsets + other.offsets)  # type: ignore[arg-type]

    def normalised(
        self, mean: Any, variance: Any, scale: Any = None, shift: Any = None
    ) -> "Signal":
        """As batch normalisation does, once it is trained."""
        factors = (1.0 if scale is None else np.asarray(scale, float)) / np.sqrt(variance)
        return (
            self.plus(-np.asarray(mean, float))
            .scaled(factors)
            .plus(0.0 if shift is None else shift)
        )

    def activated(self, leaks: Any = 0.0) -> "Signal":
        self._check_goes_on()
        depth = 1 + max(block.depth for block in self.terms)
        block = Block(len(self), depth, self, self._for_each(leaks))
        return Signal({block: np.eye(len(self))}, np.zeros(len(self)))

    def rectified(self, leaks: Any = 0.0) -> "Signal":
        if np.max(leaks) > 1:
            raise Unreadable("one of its ReLUs leaks by more than 1")
        return self.activated(leaks)

    def ended(self, link: str) -> "Signal":
        self._check_goes_on()
        return replace(self, link=link)

    def ensemble(
        self, encode: Callable[[Any], np.ndarray], origins: list[Origin], precision: float
    ) -> Ensemble:
        """A block that a deeper one reads is handed on by units that change nothing."""
        if self.link not in (*FUNCTIONS, "softmax"):
            raise Unreadable("it ends in a way that cfx does not read")
        needed_to = _depths_needed(self)
        basis, matrices, entering = [its for its in needed_to if not its.depth], [], []
        for depth in range(1, max(block.depth for block in needed_to) + 1):
            blocks = [its for its in needed_to if its.depth <= depth <= needed_to[its]]
            signals = [
                its.before
                if its.before and its.depth == depth
                else Signal({its: np.eye(its.width)}, np.zeros(its.width))
                for its in blocks
            ]
            leaks = [its.leaks if its.depth == depth else np.ones(its.width) for its in blocks]
            matrices.append(np.hstack([signal._matrix(basis) for signal in signals]))
            entering.append(
                (np.concatenate([its.offsets for its in signals]), np.concatenate(leaks))
            )
            basis = blocks
        first, *further = *matrices, self._matrix(basis)
        if sum(its.size for its in further) > MOST_WEIGHTS:
            raise Unreadable(f"it has over {MOST_WEIGHTS:,} weights")
        layers = [Layer(*its, weights) for its, weights in zip(entering, further, strict=True)]
        return Ensemble(
            encode, origins, Link(self.link, self.offsets), (), first, layers, precision
        )

    def _matrix(self, basis: list[Block]) -> np.ndarray:
        return np.vstack([self.terms.get(its, np.zeros((its.width, len(self)))) for its in basis])


def combined(sign: str, a: Any, b: Any) -> Signal:
    """One of + - * and /, on two signals or on a signal and a constant."""
    if sign == "/" and isinstance(b, Signal):
        raise Unreadable("it divides by one of its own values")
    if sign in "-/":
        constant = None if isinstance(b, Signal) else np.asarray(b, float)
        b = b.scaled(-1) if constant is None else -constant if sign == "-" else 1 / constant
    x, other = (a, b) if isinstance(a, Signal) else (b, a)
    return x.scaled(other) if sign in "*/" else x.plus(other)


def _depths_needed(end: Signal) -> dict[Block, int]:
    """Each block that the end depends on, and the deepest layer that must hold its values."""
    needed = dict.fromkeys(end.terms, max(block.depth for block in end.terms))
    for block in (waiting := list(needed)):
        for earlier in block.before.terms if block.before else ():
            waiting += [] if earlier in needed else [earlier]
            needed[earlier] = max(needed.get(earlier, 0), block.depth - 1)
    return needed
