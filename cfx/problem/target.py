"""The outcome a user asks for, and how near a model's output comes to it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.constraints.declared import as_list, check_range
from cfx.errors import CfxError, check_number, listing
from cfx.table.labels import find, spoken, wish_in_words

FEW_GOALS = 4  # with no more than these, judging all rows for each beats judging query by query
THETA = 1e-12  # keeps S_y finite for a query that lies on a bound

Amount = float | str


@dataclass(frozen=True)
class Target:
    """The wanted outcome, where a plain class or a (low, high) pair does not say enough.

    Parameters
    ----------
    label
        A class.
    probability, at_most
        The least and the most probability of that class. Either is a cut-off that alone decides,
        whichever class the model's own `predict` gives.
    low, high
        A range for a regression's prediction. One may be left out.
    higher_by, lower_by
        A move from today's prediction: an amount (500), a share ("10%"), or a pair of them for
        "at least, at most". Zero means any move in that direction.

    Examples
    --------
    >>> cfx.Target("good", probability=0.8)
    >>> cfx.Target(lower_by="10%")
    """

    label: Any = None
    _: KW_ONLY
    probability: float | None = None
    at_most: float | None = None
    low: float | None = None
    high: float | None = None
    higher_by: Amount | tuple[Amount, Amount] | None = None
    lower_by: Amount | tuple[Amount, Amount] | None = None

    def __post_init__(self) -> None:
        forms = (
            self.label is not None or self.has_cutoff,
            self.low is not None or self.high is not None,
            self.higher_by is not None,
            self.lower_by is not None,
        )
        if sum(forms) > 1:
            raise CfxError("A target is one of: a class, a range, higher_by or lower_by.")
        if self.probability is not None:
            check_number("The target's probability", self.probability, 0, 1, above=True)
        if self.at_most is not None:
            check_number("The target's at_most", self.at_most, 0, 1)
            if self.label is None or self.probability is not None:
                raise CfxError("at_most needs the class to avoid as label, and no probability.")
        check_range("The target range", (self.low, self.high))
        if self._move is not None:
            _amounts(self._move, 1.0)

    @classmethod
    def of_record(cls, record: Mapping[str, Any]) -> "Target":
        """From a row of `Result.targets`, without its blanks."""
        if "label" in record:
            least, most = record.get("least_probability") or None, record.get("most_probability")
            return cls(record["label"], probability=least, at_most=most)
        low, high = (float(record.get(end, math.inf)) for end in ("low", "high"))
        return cls(
            low=low if math.isfinite(low) else None, high=high if math.isfinite(high) else None
        )

    @property
    def _move(self) -> Any:
        return self.lower_by if self.higher_by is None else self.higher_by

    @property
    def has_cutoff(self) -> bool:
        return self.probability is not None or self.at_most is not None

    @property
    def is_move(self) -> bool:
        return self._move is not None

    @property
    def is_relative(self) -> bool:
        """Whether it asks only for something other than today's prediction."""
        return self.is_move or (self.label is None and self.low is None and self.high is None)

    def resolve(self, box: BlackBox, prediction: float) -> "Goal":
        """The goal of a query that the model now gives `prediction`."""
        numeric = self._move is not None or self.low is not None or self.high is not None
        if box.regression and not numeric:
            raise CfxError(
                "The model predicts numbers, so target must be a range (low, high) or a move "
                f"such as higher_by='10%', got {self.label!r}. If it scores classes, set task "
                "(dataset.task on the command line) to 'classification'."
            )
        if numeric and not box.regression:
            raise CfxError(
                f"The model predicts classes, so target must be one of: {listing(box.classes)}. "
                "If they are amounts, set task to 'regression'."
            )
        if numeric:
            return RangeGoal(*self._bounds(prediction), start=prediction)
        if self.has_cutoff and not box.has_probabilities:
            raise CfxError("A bound on a probability needs a model with predict_proba.")
        if self.label is not None:
            position = find(self.label, box.classes, "target")
            if self.at_most is not None:
                return ClassGoal(box, position, self.at_most, sign=-1)
            return ClassGoal(box, position, self.probability)
        if len(box.classes) != 2:
            raise CfxError(f"Name a target class, one of: {listing(box.classes)}.")
        return ClassGoal(box, 1 - int(prediction), self.probability)

    def _bounds(self, now: float) -> tuple[float, float]:
        if self._move is None:
            return (
                -math.inf if self.low is None else float(self.low),
                math.inf if self.high is None else float(self.high),
            )
        least, most = _amounts(self._move, now)
        least = max(least, abs(now) * 1e-9, 1e-300)  # a move, not a rounding error
        if self.higher_by is not None:
            return now + least, now + most
        return now - most, now - least


def _amounts(move: Any, now: float) -> tuple[float, float]:
    amounts = []
    for amount in as_list(move):
        if isinstance(amount, str) and amount.strip().endswith("%"):
            amount = float(pd.to_numeric(amount.strip()[:-1], errors="coerce")) / 100 * abs(now)
        check_number("A move (an amount, or a share such as '10%')", amount, 0)
        amounts.append(amount)
    bounds = [*amounts, math.inf] if len(amounts) == 1 else amounts
    check_range("The target's move", bounds)
    return bounds[0], bounds[1]


def targets_for(target: Any, count: int, regression: bool) -> list[Target]:
    """One target for all queries, or a list with one for each."""
    if isinstance(target, dict):
        raise CfxError("Give a target with options as cfx.Target(...), not as a dict.")
    if not pd.api.types.is_list_like(target):
        return [target if isinstance(target, Target) else Target(target)] * count
    items = list(target)
    bounds = all(item is None or pd.api.types.is_number(item) for item in items)
    bounds = bounds and not isinstance(target, pd.Series)
    if len(items) == 2 and bounds and (regression or isinstance(target, tuple)):
        return [Target(low=items[0], high=items[1])] * count
    if len(items) != count:
        raise CfxError(f"target lists {len(items)} values for {count} queries.")
    return [targets_for(item, 1, regression)[0] for item in items]


class Outcome(NamedTuple):
    """What a search learns about its candidates."""

    met: np.ndarray
    margins: np.ndarray  # a column for each condition of the goal; negative where it fails
    s_y: np.ndarray
    predictions: np.ndarray  # under the goal's cut-off, if it has one
    scores: np.ndarray | None = None  # the model's, for each class
    ratings: np.ndarray | None = None  # of the panel that the search named

    @property
    def progress(self) -> np.ndarray:
        """Higher is nearer to the goal, or deeper inside it."""
        return self.margins.min(axis=1)

    def joined_by(self, other: "Outcome") -> "Outcome":
        """With another model's conditions after its own."""
        margins = np.hstack([self.margins, other.margins])
        return self._replace(met=self.met & other.met, margins=margins)


@dataclass(frozen=True)
class ClassGoal:
    box: BlackBox = field(compare=False)
    position: int
    probability: float | None = None  # the user's cut-off
    sign: int = 1  # -1 if the class is to be avoided, and its probability kept under the cut-off
    needs_decision: bool = False  # whether the model's own decision must agree with the cut-off

    @property
    def label(self) -> Any:
        return self.box.classes[self.position]

    @property
    def heading(self) -> tuple[int, int]:
        """Which of the model's outputs must move, and which way."""
        return self.position, self.sign

    @property
    def conditions(self) -> int:
        """How many of an outcome's margins are its own model's."""
        return 1

    def on(self, box: BlackBox) -> "ClassGoal":
        """The same for another model, which may have its classes in another order."""
        if self.probability is not None and not box.has_probabilities:
            raise CfxError("A bound on a probability needs predict_proba in every model.")
        return replace(self, box=box, position=box.classes.index(self.label))

    def favours(self, positions: np.ndarray) -> np.ndarray:
        """Which of these classes are wanted."""
        return (positions == self.position) == (self.sign > 0)

    def judge(self, outputs: Outputs) -> Outcome:
        decisions, scores = outputs.predictions, outputs.scores
        met = self.favours(decisions)
        if scores is None or scores.shape[1] < 2:
            return Outcome(met, met[:, None] - 0.5, met.astype(float), decisions)
        if self.probability is None:
            lead = self.lead(self.box.strengths(scores))
            return Outcome(met, lead[:, None], met.astype(float), decisions, scores)
        chance = scores[:, self.position]
        passes = self.sign * (chance - self.probability) >= 0
        margin = self.sign * (self._log_odds(chance) - self._log_odds(self.probability))
        if self.needs_decision:
            lead = self.sign * self.lead(self.box.strengths(scores))
            passes, margin = passes & met, np.minimum(margin, lead)
        # Where the cut-off overrules the model, a row gets the class or else its strongest rival.
        rival = np.where(np.arange(scores.shape[1]) == self.position, -np.inf, scores).argmax(
            axis=1
        )
        overruled = np.where(passes == (self.sign > 0), self.position, rival)
        decisions = np.where(passes == met, decisions, overruled)
        return Outcome(passes, margin[:, None], passes.astype(float), decisions, scores)

    def lead(self, strengths: np.ndarray) -> np.ndarray:
        """How far the class is past the model's own line, by log-probabilities or raw scores."""
        if strengths.shape[1] == 2:
            rivals = strengths[:, 1 - self.position]
        else:
            rivals = np.delete(strengths, self.position, axis=1).max(axis=1)
        return strengths[:, self.position] - rivals - self.box.cutoff * (2 * self.position - 1)

    def _log_odds(self, chance: Any) -> Any:
        smoothing = self.box.smoothing
        return np.log((chance + smoothing) / (np.maximum(1 - chance, 0) + smoothing))

    def __str__(self) -> str:
        return wish_in_words(spoken(self.label), self.record)

    @property
    def record(self) -> dict[str, Any]:
        """As `Result.targets` holds it."""
        bound = "least_probability" if self.sign > 0 else "most_probability"
        return {"label": self.label, "least_probability": 0.0, bound: self.probability or 0.0}


@dataclass(frozen=True)
class RangeGoal:
    low: float
    high: float
    start: float
    probability = None  # a number has no cut-off

    @property
    def heading(self) -> tuple[int, int]:
        return 0, int(self.start < self.low) - int(self.start > self.high)

    @property
    def two_sided(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    @property
    def conditions(self) -> int:
        return 1 + self.two_sided

    def on(self, box: BlackBox) -> "RangeGoal":
        return self

    def judge(self, outputs: Outputs) -> Outcome:
        y = outputs.predictions
        met = (self.low <= y) & (y <= self.high)
        bound = np.clip(y, self.low, self.high)
        s_y = np.clip(1 - np.abs(y - bound) / (np.abs(self.start - bound) + THETA), 0, 1)
        sides = [sign * (y - b) for sign, b in ((1, self.low), (-1, self.high)) if math.isfinite(b)]
        return Outcome(met, np.column_stack(sides or [np.ones(len(y))]), s_y, y)

    @property
    def record(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high}

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f"at least {spoken(self.low, 6)}"
        if math.isinf(self.low):
            return f"at most {spoken(self.high, 6)}"
        return f"{spoken(self.low, 6)} to {spoken(self.high, 6)}"


Goal = ClassGoal | RangeGoal


def judge_each(goals: Sequence[Goal], outputs: Outputs, sizes: Iterable[int]) -> list[Outcome]:
    """For each goal, the outcome of its stretch of the outputs. Equal goals are judged at once."""
    outcomes, judged, end = [], dict[Goal, Outcome](), 0
    alike = len(set(goals)) <= FEW_GOALS
    for goal, size in zip(goals, sizes, strict=True):
        its, end = slice(end, end + size), end + size
        if not alike:
            outcomes.append(goal.judge(outputs[its]))
            continue
        if goal not in judged:
            judged[goal] = goal.judge(outputs)
        met, margins, s_y, predictions, scores, _ = judged[goal]
        scores = None if scores is None else scores[its]
        outcomes.append(Outcome(met[its], margins[its], s_y[its], predictions[its], scores))
    return outcomes
