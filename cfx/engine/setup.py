"""What is worked out once from a model and its training table, and shared by every call."""

import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters import Adapter, adapter_for
from cfx.blackbox.adapters.base import Coding
from cfx.blackbox.box import BlackBox
from cfx.blackbox.calling import CONTROL_ROWS
from cfx.blackbox.probing import PROBE_ROWS
from cfx.constraints.declared import Constraints, Habits
from cfx.constraints.limits import Context, Limits
from cfx.engine.batch import Batch
from cfx.errors import CfxError, cause_of, listing
from cfx.meaning.timing import about_the_wait
from cfx.problem.others import Others
from cfx.problem.target import Target, targets_for
from cfx.problem.training import Training
from cfx.table.columns import columns_of
from cfx.table.frames import as_frame, enums_of, handover_for, library_of
from cfx.table.kinds import MAX_LEVELS, infer_kinds
from cfx.table.labels import as_number, find
from cfx.table.schema import Schema
from cfx.version import __version__

SHARE_CODED = 0.9
LIMITS_KEPT = 16


class Setup:
    """A call changes nothing here, beyond filling caches that every call would fill alike."""

    def __init__(
        self,
        model: Any,
        X_train: Any,
        y_train: Any,
        *,
        kinds: Mapping[Any, str],
        task: str | None,
        as_arrays: bool,
        also: Sequence[Any] = (),
    ) -> None:
        start = time.perf_counter()
        table = as_frame(X_train, "X_train")
        if table.empty:
            raise CfxError("X_train is empty.")
        self.given_columns = list(table.columns)
        self.y = None if y_train is None else _outcomes(y_train, len(table))
        self.outcome_name = str(getattr(y_train, "name", None) or "")
        self.notes: list[str] = []
        adapter, challengers = adapter_for(model), list(map(adapter_for, also))
        try:
            self._own_columns = own = self._columns_of(adapter) or self.given_columns
            takers = [(adapter, own), *((its, self._columns_of(its) or own) for its in challengers)]
            columns = list(dict.fromkeys(name for _, its in takers for name in its))
            self.X = table if columns == self.given_columns else table[columns]
            codings = {n: c for its, names in takers[::-1] for n, c in its.codings(names).items()}
            self._read_kinds(kinds, codings)
            schema = Schema(self.X, self.kinds, continuous=self.stated_kinds)
            self._handover = handover = handover_for(X_train, as_arrays)
            self.library, self.enums = library_of(X_train, as_arrays), enums_of(X_train)
            self.box = BlackBox(adapter, self.X, self.y, task=task, handover=handover, columns=own)
        except (AttributeError, ValueError) as error:  # how libraries say that it is not fitted
            raise CfxError(f"Cannot use the model: {cause_of(error)}") from error
        schema = self._without_failing_rows(schema)
        self._drop_foreign_outcomes()
        self.others = Others(
            [self.box_around(its, f"Challenger {n}") for n, its in enumerate(challengers, 1)]
        )
        self._trainings: dict[Any, Training] = {
            ((), (), 0): Training(schema, self.X, self.y, self.box, self.others)
        }
        self._own_seconds, self._narrower = time.perf_counter() - start, self

    def _columns_of(self, adapter: Adapter) -> list[Hashable] | None:
        numbered = self.given_columns == list(range(len(self.given_columns)))
        return None if numbered else adapter.columns_among(self.given_columns, "X_train")

    def box_around(self, adapter: Adapter, name: str) -> BlackBox:
        """Another model of the same task. Unless it names its columns, it gets the model's own."""
        task = "regression" if self.box.regression else "classification"
        try:
            if adapter.task not in (None, task):
                raise CfxError(f"It is for {adapter.task}, and the model is for {task}.")
            named = self._columns_of(adapter)
            handover = None if named and self.library == "numpy" else self._handover
            columns = named or self._own_columns
            box = BlackBox(adapter, self.X, self.y, task=task, handover=handover, columns=columns)
            if not set(self.box.classes) <= set(box.classes):
                raise CfxError(
                    f"Its classes are {listing(box.classes)}, not {listing(self.box.classes)}."
                )
        except (AttributeError, ValueError, CfxError) as error:
            raise CfxError(f"{name} cannot be used: {cause_of(error)}") from error
        return box

    def for_columns(self, columns: Iterable[Hashable]) -> "Setup":
        """For rows that may lack columns which the model can do without. Absent is not blank."""
        optional, given = self.box.adapter.optional_columns, set(columns)
        kept = [name for name in self.X if name in given or str(name) not in optional]
        if len(kept) == self.X.shape[1]:
            return self
        narrower = self._narrower  # only the last is kept, since requests can bring any number
        if list(narrower.X) != kept:
            task = "regression" if self.box.regression else "classification"
            model, kinds = self.box.adapter.model, self.stated_kinds
            kinds = {name: kinds[name] for name in kinds if name in kept}
            also = [its.adapter.model for its in self.others.challengers]
            narrower = Setup(
                model, self.X[kept], self.y, kinds=kinds, task=task, as_arrays=False, also=also
            )
            vars(narrower.others).update(vars(self.others))
            narrower.given_columns, narrower.outcome_name = self.given_columns, self.outcome_name
            self._narrower = narrower
        return narrower

    def pose(
        self,
        queries: Any,
        target: Any = None,
        constraints: Constraints | None = None,
        *,
        k: int | None = None,
        seed: int = 0,
        habits: Habits = Habits(),  # noqa: B008
        trusts_form: bool = False,
    ) -> Batch:
        """The queries checked, predicted and turned into problems."""
        constraints = constraints or Constraints()
        if not isinstance(constraints, Constraints):
            raise CfxError(f"constraints must be a cfx.Constraints, got {constraints!r}.")
        given, targets = self.questions(queries, target)
        if (narrower := self.for_columns(given)) is not self:
            return narrower.pose(
                given, targets, constraints, k=k, seed=seed, habits=habits, trusts_form=trusts_form
            )
        training = self.training_for(constraints)
        related, sensible, _ = habits.under(constraints)
        sees_codes = sensible or (constraints.clocks and constraints.sensible is None)

        def read_limits(matrix: np.ndarray) -> Limits:
            context = Context(
                training.schema,
                [*self.given_columns, *given.columns.tolist()],
                given,
                matrix,
                training.rows,
                training.relations(sensible=sensible) if related else (),
                training.mechanism,
                habits.keeps_to_data,
                training.assumptions() if sensible else None,
                training.codes() if sees_codes else {},
                training.deviations,
            )
            key, known = (
                repr((constraints.identity(), habits, context.unused)),
                training.known_limits,
            )
            if (limits := known.get(key)) is None:
                limits = Limits(constraints, context)
                if limits.serves_any_queries:
                    if len(known) >= LIMITS_KEPT:
                        known.clear()
                    known[key] = limits.without_queries()
                return limits
            return limits.for_queries(constraints, context)

        return Batch(
            self.box.metered(),
            training,
            given,
            targets,
            read_limits,
            k=k,
            seed=seed,
            trusts_form=trusts_form,
        )

    def questions(self, queries: Any, target: Any) -> tuple[pd.DataFrame, list[Target]]:
        """The queries as a frame, and a target for each."""
        given = as_frame(queries, "queries", self.given_columns)
        if isinstance(target, pd.Series) and not target.index.equals(given.index):
            if not (target.index.is_unique and given.index.isin(target.index).all()):
                raise CfxError("A Series of targets must have one for each query's index label.")
            target = target.loc[given.index]
        return given, targets_for(target, len(given), self.box.regression)

    def training_for(self, constraints: Constraints) -> Training:
        return self.training(constraints.blocks, constraints.codes, constraints.longest_wait)

    def training(self, one_hot: Any = (), special_codes: Any = (), max_wait: int = 0) -> Training:
        """The training rows as generators see them.

        Each one-hot block is one feature, and each (column, codes) pair makes those codes blanks.
        """
        columns = list(self.X.columns)

        def column(name: Any, option: str) -> Hashable:
            return columns[find(name, columns, f"column in {option}:")]

        blocks = tuple(tuple(column(name, "one_hot") for name in block) for block in one_hot)
        codes = tuple((column(name, "special_codes"), tuple(its)) for name, its in special_codes)
        if (key := (blocks, codes, max_wait)) not in self._trainings:
            schema = Schema(self.X, self.kinds, blocks, self.stated_kinds, dict(codes), max_wait)
            self._trainings.setdefault(key, Training(schema, self.X, self.y, self.box, self.others))
        return self._trainings[key]

    def about(self, batch: Batch, generator: str) -> dict[str, Any]:
        constraints = batch.limits.constraints
        shared = sum(training.setup_seconds for training in list(self._trainings.values()))
        return {
            "cfx": __version__,
            "generator": generator,
            "k": batch.k,
            "relative_target": batch.is_relative,
            "constraints": constraints.describe(),
            "stated": constraints.as_data(),
            "challengers": len(self.others.challengers),
            "refits": len(self.others.unseen),
            "distance": constraints.distance,
            "has_function_rules": bool(batch.limits.functions),
            "relations": batch.limits.relations,
            "assumptions": list(batch.limits.assumed.sentences) if batch.limits.assumed else [],
            "wait": about_the_wait(batch.limits.schema, batch.limits.clocks),
            "blocks": {
                str(f.name): list(f.cells)
                for f in batch.training.schema.features
                if len(f.cells) > 1
            },
            "effects": [str(batch.training.schema.names[j]) for j in batch.limits.formula_effects],
            "outcome": self.outcome_name,
            "one_hot": [list(block) for block in constraints.blocks],
            "special_codes": constraints.codes,
            "guessed_codes": [
                [str(batch.training.schema.names[j]), list(its.values)]
                for j, its in (batch.limits.assumed.codes if batch.limits.assumed else {}).items()
            ],
            "carried": list(batch.training.schema.carried),
            "levels": [name for name, kind in self.kinds.items() if kind == "categorical"],
            "setup_seconds": self._own_seconds + shared,
            "model_seconds": batch.box.meter.seconds if batch.box.meter else 0.0,
            "notes": self.notes + batch.training.notes,
        }

    def _read_kinds(self, stated: Mapping[Any, str], codings: Mapping[Hashable, Coding]) -> None:
        """The user's word first, then the model's own encoders, then the values."""
        columns = self.given_columns
        named = {columns[find(name, columns, "column in kinds:")]: stated[name] for name in stated}
        self.stated_kinds = {name: named[name] for name in named if name in self.X}
        self.kinds = infer_kinds(self.X, self.stated_kinds)
        for name, coding in codings.items():
            unstated_number = self.kinds.get(name) in ("whole", "numeric") and name not in named
            if unstated_number and _is_coded(self.X[name], coding):
                many = self.X[name].nunique() > MAX_LEVELS
                self.kinds[name] = "carried" if many else "categorical"

    def _without_failing_rows(self, schema: Schema) -> Schema:
        """One row with a zero, before a logarithm, would lead every search to that zero."""
        suspect = self.box.fails_on_some
        if not suspect and len(self.X) > PROBE_ROWS:
            numbers = (
                f.encode(columns_of(self.X[f.columns])) for f in schema.features if not f.levels
            )
            ends = {end(its) for its in numbers for end in (np.nanargmin, np.nanargmax)}
            rows = self.X.iloc[sorted({*range(CONTROL_ROWS), *ends})]
            suspect = len(self.box.ask_each(rows)[0]) < len(rows)
        if not suspect:
            return schema
        kept, _ = self.box.ask_each(self.X)
        failed = len(self.X) - len(kept)
        self.notes.append(f"The model fails on {failed:,} of the training rows. They are left out.")
        self.X = self.X.iloc[kept]
        self.y = None if self.y is None else self.y.iloc[kept].reset_index(drop=True)
        return Schema(self.X, self.kinds, continuous=self.stated_kinds)

    def _drop_foreign_outcomes(self) -> None:
        classes = self.box.classes
        if self.y is None:
            return
        if not classes:
            if pd.to_numeric(self.y, errors="coerce").isna().all():
                self.notes.append(
                    f"The outcomes ({listing(self.y.unique(), 5)}) are not numbers, so the "
                    "model's predictions stand in for them. If it gives the probability of a "
                    "class, set task to 'classification'."
                )
                self.y = None
            return
        outcomes = set(self.y.dropna())
        # Fraud labels of 0 and 1 share a 1 with a detector's -1 and 1, and mean the opposite.
        both_differ = len(classes) == 2 and outcomes - set(classes) and set(classes) - outcomes
        if both_differ or not outcomes & set(classes):
            self.notes.append(
                f"The outcomes ({listing(self.y.unique(), 5)}) are not the model's classes "
                f"({listing(classes, 5)}), so its predictions stand in for them."
            )
            self.y = None


def _is_coded(column: pd.Series, coding: Coding) -> bool:
    """An encoder that follows a step which bins or scales the column has other levels."""
    if coding.direct or not len(coding.levels):
        return coding.direct
    return column.dropna().isin([as_number(level) for level in coding.levels]).mean() > SHARE_CODED


def _outcomes(y: Any, rows: int) -> pd.Series:
    values = np.asarray(y)
    if values.shape not in ((rows,), (rows, 1)):
        raise CfxError(f"y_train has shape {values.shape}, but X_train has {rows} rows.")
    if values.dtype.names:
        raise CfxError(
            f"y_train has the fields {listing(values.dtype.names)}, where cfx needs one class or "
            "number a row. Leave it out, and the model's predictions stand in for it."
        )
    return pd.Series(values.ravel()).infer_objects()
