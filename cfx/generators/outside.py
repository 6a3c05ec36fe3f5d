"""The base class for an outside package, which expects to call a model's `predict` itself."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Sized
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit

from cfx.errors import CfxError, listing
from cfx.generators.base import Generator
from cfx.generators.supervising import Ask, supervised
from cfx.problem.gradients import margin_unit, margins_in
from cfx.problem.problem import Problem, Search
from cfx.table.frames import as_frame

SINGLE_ROUNDING = 2e-7  # many packages keep numbers in single precision, which is no change
NOISE_SHARE = 1e-5  # of a number's range; anything more is a real move


class Assignment:
    """One query, and a stand-in for the model whose class 1 means "meets the target".

    Rows are frames, or arrays in the order of the columns. One that breaks a constraint is never
    of class 1, so a package that knows no constraints still avoids it.
    """

    classes_ = np.array([0, 1])

    def __init__(self, problem: Problem, ask: Ask) -> None:
        self.problem, self.ask, self.k = problem, ask, problem.k
        features, self._unit = problem.space.schema.features, margin_unit(problem.training)
        self.columns = [name for its in features for name in its.columns]
        self.categorical = [name for its in features for name in its.cells]
        self.changeable: list[Hashable] = [
            name for j in problem.space.movable for name in features[j].columns
        ]

    @property
    def query(self) -> pd.DataFrame:
        return self.problem.space.decode(self.problem.x[None])[self.columns]

    @property
    def data(self) -> pd.DataFrame:
        """The training rows."""
        return self.problem.training.table[self.columns].copy()

    def predict_proba(self, rows: Any) -> np.ndarray:
        """For a model of two classes these are its own probabilities, with the target's last."""
        encoded = self.encode(rows)
        if not len(encoded):
            return np.empty((0, 2))
        outcome = self.ask(encoded)
        chance = expit(margins_in(outcome, self.problem.goal) / self._unit)
        above, below = np.nextafter(0.5, 1), np.nextafter(0.5, 0)
        chance = np.where(outcome.met, chance.clip(above), chance.clip(max=below))
        chance[outcome.met & ~self.problem.space.allows(encoded)] = 0
        return np.column_stack([1 - chance, chance])

    def predict(self, rows: Any) -> np.ndarray:
        return (self.predict_proba(rows)[:, 1] > 0.5).astype(int)

    def encode(self, rows: Any) -> np.ndarray:
        """As a search's candidates, with whole numbers rounded and steps kept."""
        space = self.problem.space
        frame = as_frame(rows, "The package's rows", self.columns)
        if missing := [name for name in self.columns if name not in frame]:
            raise CfxError(f"The package's rows lack the columns {listing(missing)}.")
        return self.tidied(space.schema.encode(frame[self.columns]), space.x)

    def tidied(self, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
        """`query` is the query as the package was given it."""
        space = self.problem.space
        rows = np.where(space.schema.whole, rows.round(), rows)
        noise = np.minimum(SINGLE_ROUNDING * np.abs(query), NOISE_SHARE * space.schema.span)
        same = (np.abs(rows - query) <= noise) | (
            ~space.schema.whole & (rows == query.astype(np.float32))
        )
        return space.stepped(np.where(same | np.isnan(rows), space.x, rows))


class Outside(Generator):
    """The base class for wrapping a package that calls `predict` itself.

    Write `explain`. It gets the same model, budget and clock as any other generator.

    A budget stops it at its next call of the model or, if it makes none, wherever it is.
    """

    max_calls: float = math.inf  # of the model, for a package that can search for ever
    assignment: ClassVar[type[Assignment]] = Assignment

    @abstractmethod
    def explain(self, task: Any) -> Any:
        """The answers to an `Assignment`, as a frame or an array; None if it finds none."""

    def search(self, problem: Problem) -> Search:
        problem.space.allows(problem.x[None])  # it may have to compile, which is off the clock here

        def work(ask: Ask) -> np.ndarray | None:
            task = self.assignment(problem, ask)
            rows = self.explain(task)
            return (
                None
                if rows is None or (isinstance(rows, Sized) and not len(rows))
                else task.encode(rows)
            )

        rows = yield from supervised(problem, work, self.max_calls)
        if rows is not None:
            problem.answer(problem.best_first(rows))
