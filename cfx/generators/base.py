"""What every generator is, and the pieces that several share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from cfx.constraints.declared import Habits
from cfx.problem.problem import Problem, Search
from cfx.problem.training import Training
from cfx.table.distance import first_occurrences, gower_terms, row_keys

# Two answers that change the same features count as different from this Gower term on.
NOTICEABLE = 0.05
CHOICE_UNDER_COSTS = 20


class Generator(ABC):
    """The base class of every method of search. Write `search` for one of your own.

    It holds settings only, so one instance can serve many explainers and threads.

    `cfx.testing.check_generator` runs this contract on a class of your own.
    """

    # True for a method that makes up numbers and does not round them itself.
    needs_rounding: ClassVar[bool] = True
    # True if its answers get ranges unless the user says otherwise.
    states_ranges: ClassVar[bool] = False
    # True for one that can search even where no feature has a round value to move to.
    tries_unround_values: ClassVar[bool] = False
    # True for one that tries so few rows that a small command need not compile anything for it.
    is_light: ClassVar[bool] = False

    @property
    def habits(self) -> Habits:
        """Whether it keeps the data's relations and cfx's assumptions, if `sensible` is unset."""
        return Habits()

    @property
    def leaves_margin(self) -> bool:
        """Whether its answers go further than the model's line, on purpose."""
        return False

    @property
    def needs_refits(self) -> bool:
        """Whether an explainer must refit the model before `prepare`, for `training.others`."""
        return False

    def last_steps(self, round_values: bool | None, ranges: bool | None) -> tuple[bool, bool]:
        """Whether its answers are rounded and get ranges, under these options of `explain`."""
        return (
            self.needs_rounding if round_values is None else round_values,
            self.states_ranges if ranges is None else ranges,
        )

    def prepare(self, training: Training) -> None:  # noqa: B027
        """Runs once, when an explainer is built, to do ahead of time what all queries share.

        Keep what it builds in `training.shared`, never on `self`. It may raise
        `cfx.errors.Unsupported` for a model or table that the method cannot serve.
        """

    def objection(self, problem: Problem) -> str:
        """Runs before each search. Says why the method does not fit this task, or is empty.

        An objection ends a single run with that text, and makes a sweep skip the job.
        """
        return ""

    @abstractmethod
    def search(self, problem: Problem) -> Search:
        """Yield candidates, receive their outcome, and call `problem.answer` along the way.

        A budget may close the search at any `yield`. Finding nothing is no failure: return, with
        the cause in `problem.obstacle`. An exception ends the whole batch.
        """


class Seen:
    """Remembers rows, so that none is scored twice."""

    def __init__(self, rows: np.ndarray) -> None:
        self._keys = set(row_keys(rows))

    def fresh(self, rows: np.ndarray) -> np.ndarray:
        """The distinct rows not seen yet."""
        positions = {key: i for i, key in enumerate(row_keys(rows)) if key not in self._keys}
        return rows[list(positions.values())]

    def add(self, rows: np.ndarray) -> np.ndarray:
        rows = self.fresh(rows)
        self._keys.update(row_keys(rows))
        return rows


def pick_varied(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """The best row, then the best for each other set of features, then others that stand apart."""
    rows = problem.best_first(rows[first_occurrences(rows)])
    if problem.k is None:
        return rows
    picked = _first_of_each_set(problem, rows)[: problem.k].tolist()
    apart = np.ones(len(rows), bool)
    compared = 0
    while len(picked) < problem.k:
        for position in picked[compared:]:
            terms = gower_terms(problem.space.schema, rows, rows[position])
            apart &= terms.max(axis=1) >= NOTICEABLE
        if not apart.any():
            break
        compared = len(picked)
        picked.append(int(apart.argmax()))
    return rows[sorted(picked)]


def best_of_each_set(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Of the rows that change the same features, the best; best first."""
    rows = problem.best_first(rows)
    return rows[_first_of_each_set(problem, rows)]


def _first_of_each_set(problem: Problem, rows: np.ndarray) -> np.ndarray:
    return first_occurrences(problem.space.changed(rows).astype(float))


def rows_to_gather(problem: Problem) -> float:
    """Where a method that stops at k stops. Under costs it gathers more, to choose cheap ones."""
    if problem.k is None:
        return np.inf
    return problem.k * (CHOICE_UNDER_COSTS if problem.space.limits.has_costs else 1)


def growing_slices(count: int, first: float, most: int = 1024) -> Iterator[slice]:
    """Slices over `count` items that double in size, so easy queries stay cheap."""
    start, size = 0, int(min(first, most))
    while start < count:
        yield slice(start, start + size)
        start, size = start + size, min(2 * size, most)


def nearest_first(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Positions of rows by cost-weighted Gower distance from the query."""
    return np.argsort(problem.terms(rows) @ problem.weights, kind="stable")


def example_rows(problem: Problem) -> np.ndarray:
    """Training rows that meet the goal."""
    return problem.training.rows[problem.training.examples(problem.goal)]


def places_within(groups: np.ndarray) -> np.ndarray:
    """For each item, how many earlier items are in its group."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    places = np.empty(len(groups), int)
    places[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return places
