"""One query's question, as a generator receives it, and the place to state its answer."""

import math
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

import numpy as np

from cfx.blackbox.forms.form import Form
from cfx.constraints.space import Space
from cfx.problem.gradients import Asking, gradients_at
from cfx.problem.target import Goal, Outcome
from cfx.problem.training import Training
from cfx.table.distance import gower_terms, merit_of

# A search hands out candidates and receives their outcome: `outcome = yield candidates`.
Search = Generator[np.ndarray, Outcome, None]
CLOSEST, IMPOSSIBLE = "closest", "impossible"  # what can be proved


class OnTheModel(np.ndarray):
    """`yield rows.view(OnTheModel)` has them scored by the model itself, never by its form."""


@dataclass
class Problem:
    """One query, as a generator's search sees it. Rows are floats, with categories as codes.

    `x` is the query, `k` the number of answers wanted, and `rng` the only source of randomness.
    `space` says what may change, `merit` how good rows are, and `answer` states the result.
    """

    training: Training
    space: Space
    goal: Goal
    k: int | None
    rng: np.random.Generator
    form_inputs: Callable[[Form], np.ndarray]  # the query as a form sees it
    answers: np.ndarray = field(init=False)
    seconds_left: Callable[[], float] = lambda: math.inf  # for work that yields nothing for long
    out_of_time: bool = False  # set by a search that has stopped for that reason
    robust: bool | None = None  # whether the answers are as robust as was asked, if any was
    ranges: np.ndarray | None = None  # for each answer, how far each of its numbers may go on
    range_check: str = ""  # "proved" or "sampled"
    proof: str = ""  # "closest" or "impossible", where the search has shown it
    unproved: str = ""  # why an exact search has no proof, if not for want of time
    merit_bound: float = math.nan  # no answer has more merit than this, where that is known
    obstacle: str = ""  # what kept the search from more answers, where it knows
    counts: Counter[str] = field(default_factory=Counter)
    rounds: list[dict[str, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.answers = np.empty((0, len(self.x)))

    @property
    def x(self) -> np.ndarray:
        return self.space.x

    @property
    def weights(self) -> np.ndarray:
        """Each feature's share of the total cost."""
        return self.space.limits.weights

    def within(self, space: Space) -> "Problem":
        """The same question in another space, with no answer yet, on the same clock."""
        return Problem(
            self.training, space, self.goal, self.k, self.rng, self.form_inputs,
            seconds_left=lambda: self.seconds_left(), robust=self.robust, counts=self.counts,
        )  # fmt: skip

    def answer(self, rows: np.ndarray) -> None:
        """State the answer so far. A search may be stopped at any `yield`."""
        self.answers = np.array(rows[: self.k], float).reshape(-1, len(self.x))

    def gradients(self, rows: np.ndarray) -> Asking:
        """`margins, slopes = yield from problem.gradients(rows)`, in the table's own units.

        Each row costs two model rows, or for a model that cannot be read, one and two for each
        movable number. A model of trees raises `Unsupported`.
        """
        return gradients_at(rows, self.training, self.space, self.goal, self.form_inputs)

    def terms(self, rows: np.ndarray) -> np.ndarray:
        """Each feature's Gower distance from the query."""
        return gower_terms(self.space.schema, rows, self.x)

    def similarity(self, rows: np.ndarray) -> np.ndarray:
        """The F that each row would have if valid, with features weighted by their costs."""
        terms = self.terms(rows)
        return merit_of(terms @ self.weights, (terms > 0) @ self.weights)

    def merit(self, rows: np.ndarray) -> np.ndarray:
        """Higher is closer, by the constraints' `distance`. By default it is the similarity."""
        return self.space.limits.objective.merit(rows, self.x)

    def plausible(
        self, rows: np.ndarray, judge: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> np.ndarray:
        """Which rows are not outliers, by cfx's measure or by `judge`. Counted for the summary.

        A number beyond the training range is not held against a row if the constraints fix it,
        make it one-way or give it a range.
        """
        limits, schema, rows = self.space.limits, self.space.schema, self.space.completed(rows)
        if limits.excused is not None:
            rows = np.where(limits.excused, rows.clip(schema.low, schema.high), rows)
        inliers = (judge or self.training.inliers)(rows)
        self.counts["outliers_checked"] += len(inliers)
        self.counts["outliers_dropped"] += len(inliers) - int(np.count_nonzero(inliers))
        return inliers

    def best_first(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(-self.merit(rows), kind="stable")]
