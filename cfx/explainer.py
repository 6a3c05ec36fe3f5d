"""The public face: frames in, a Result out."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox
from cfx.blackbox.encoders import fitted_columns, fitted_levels
from cfx.constraints.declared import Constraints
from cfx.constraints.limits import Limits
from cfx.engine.assemble import assemble
from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.engine.driver import drive
from cfx.engine.rounding import with_round_values
from cfx.engine.verify import verify
from cfx.errors import CfxError, check_flag, check_number, listing
from cfx.generators import Generator, generator_named
from cfx.problem.problem import Problem, Search
from cfx.problem.target import targets_for
from cfx.problem.training import Training
from cfx.result import Result
from cfx.table.frames import as_frame
from cfx.table.labels import find
from cfx.table.schema import MAX_LEVELS, Schema, infer_kinds
from cfx.version import __version__


class Explainer:
    """Finds counterfactuals for a fitted model.

    `model` is an estimator, a pipeline or a function of a frame. `kinds` corrects what a column
    is taken for (numeric, whole, categorical or carried), and `task` what the model predicts
    (classification or regression). The model is given frames, or arrays if `X_train` is one or
    `as_arrays` is set.
    """

    def __init__(
        self,
        model: Any,
        X_train: Any,
        y_train: Any = None,
        generator: str | Generator = "frontier",
        *,
        kinds: Mapping[Any, str] | None = None,
        task: str | None = None,
        as_arrays: bool = False,
    ) -> None:
        start = time.perf_counter()
        self.model = model
        self.generator = generator_named(generator) if isinstance(generator, str) else generator
        if not isinstance(self.generator, Generator):
            raise CfxError(f"generator must be a name or a Generator, got {generator!r}.")
        table = as_frame(X_train, "X_train")
        if table.empty:
            raise CfxError("X_train is empty.")
        self._given_columns = list(table.columns)
        fitted = fitted_columns(model)
        self.X = table[fitted] if fitted and set(fitted) <= set(table.columns) else table
        self.y = None if y_train is None else _outcomes(y_train, len(table))
        self.kinds = self._read_kinds(kinds or {})
        self.takes_arrays = as_arrays or not isinstance(X_train, pd.DataFrame)
        schema = Schema(self.X, self.kinds)
        self.box = BlackBox(model, self.X, self.y, task=task, takes_arrays=self.takes_arrays)
        self._notes: list[str] = []
        if self.y is not None and self.box.classes and not set(self.y) & set(self.box.classes):
            self._notes.append(
                f"The outcomes ({listing(self.y.unique(), 5)}) are not the model's classes "
                f"({listing(self.box.classes, 5)}), so its predictions stand in for them."
            )
            self.y = None
        self._trainings: dict[Any, Training] = {(): Training(schema, self.X, self.y, self.box)}
        self._own_setup_seconds = time.perf_counter() - start
        self.generator.prepare(self.training())

    def explain(
        self,
        queries: Any,
        target: Any = None,
        *,
        k: int | None = 5,
        constraints: Constraints | None = None,
        seed: int = 0,
        budget: Budget | None = None,
        round_values: bool | None = None,
        together: bool = True,
        progress: Callable[[int, int], None] | None = None,
    ) -> Result:
        """Up to `k` verified counterfactuals for each query; all that are found if `k` is None.

        `round_values` rounds changed numbers wherever the target still holds. Left out, it applies
        to generators that would otherwise give unround values of their own making.
        `together=False` runs one query at a time, as timing studies need.
        `progress` is called with the searches finished and their total.
        """
        if k is not None:
            check_number("k", k, 1, whole=True)
        check_number("seed", seed, 0, whole=True)
        rounding = self.generator.needs_rounding if round_values is None else round_values
        check_flag("round_values", rounding)
        budget = budget or Budget()
        if not isinstance(budget, Budget):
            raise CfxError(f"budget must be a cfx.Budget, got {budget!r}.")

        def start(problem: Problem) -> Search:
            if len(problem.space.movable):
                search = self.generator.search(problem)
                yield from with_round_values(search, problem) if rounding else search

        batch = self.pose(queries, target, constraints, k=k, seed=seed)
        drive(batch, start, budget, together=together, progress=progress)
        return assemble(batch, verify(batch, budget), self.about(batch, repr(self.generator)))

    def pose(
        self,
        queries: Any,
        target: Any,
        constraints: Constraints | None,
        *,
        k: int | None,
        seed: int,
    ) -> Batch:
        constraints = constraints or Constraints()
        if not isinstance(constraints, Constraints):
            raise CfxError(f"constraints must be a cfx.Constraints, got {constraints!r}.")
        given = as_frame(queries, "queries", self._given_columns)
        if isinstance(target, pd.Series) and not target.index.equals(given.index):
            if not (target.index.is_unique and given.index.isin(target.index).all()):
                raise CfxError("A Series of targets must have one for each query's index label.")
            target = target.loc[given.index]
        targets = targets_for(target, len(given), self.box.regression)
        training = self.training(constraints.blocks)
        limits = Limits(constraints, training.schema, [*self._given_columns, *given.columns], given)
        return Batch(self.box, training, given, targets, limits, k=k, seed=seed)

    def training(self, one_hot: Any = ()) -> Training:
        """The training rows as generators see them, with each one-hot block as one feature."""
        columns = list(self.X.columns)
        key = tuple(
            tuple(columns[find(name, columns, "column in one_hot:")] for name in block)
            for block in one_hot
        )
        if key not in self._trainings:
            schema = Schema(self.X, self.kinds, key)
            self._trainings[key] = Training(schema, self.X, self.y, self.box)
        return self._trainings[key]

    @property
    def setup_seconds(self) -> float:
        return self._own_setup_seconds + sum(t.setup_seconds for t in self._trainings.values())

    def about(self, batch: Batch, generator: str) -> dict[str, Any]:
        constraints = batch.limits.constraints
        return {
            "cfx": __version__,
            "generator": generator,
            "k": batch.k,
            "constraints": constraints.describe(),
            "one_hot": [list(block) for block in constraints.blocks],
            "carried": list(batch.training.schema.carried),
            "levels": [name for name, kind in self.kinds.items() if kind == "categorical"],
            "setup_seconds": self.setup_seconds,
            "notes": self._notes + batch.training.notes,
        }

    def _read_kinds(self, stated: Mapping[Any, str]) -> dict[Any, str]:
        """The user's word first, then the model's own encoders, then the values."""
        columns = self._given_columns
        named = {columns[find(name, columns, "column in kinds:")]: stated[name] for name in stated}
        kinds = infer_kinds(self.X, {name: named[name] for name in named if name in self.X})
        for name, levels in fitted_levels(self.model).items():
            coded = kinds.get(name) in ("whole", "numeric") and len(levels) <= MAX_LEVELS
            if coded and name not in named:
                kinds[name] = "categorical"
        return kinds


def _outcomes(y: Any, rows: int) -> pd.Series:
    if np.shape(y) not in ((rows,), (rows, 1)):
        raise CfxError(f"y_train has shape {np.shape(y)}, but X_train has {rows} rows.")
    return pd.Series(np.asarray(y).ravel()).infer_objects()
