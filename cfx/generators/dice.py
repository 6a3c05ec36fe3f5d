"""DiCE's model-agnostic methods, by calling the real `dice-ml`.

DiCE calls the model itself, so it runs in a greenlet whose model hands each batch to the engine.
That is also where it is stopped, and where its global seeds and its printing are contained.
"""

import io
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from cfx.errors import CfxError, cause_of, check_choice, check_counts
from cfx.generators.base import Generator, rows_to_gather
from cfx.problem.problem import Problem, Search
from cfx.problem.target import Outcome, RangeGoal
from cfx.problem.training import Training

ROWS_WITHOUT_K = 20  # DiCE must be told how many to find
DICE_INTEGERS = 2**31  # it casts them to 32 bits


def require_dice() -> None:
    if not (find_spec("dice_ml") and find_spec("greenlet")):
        raise CfxError("DiCE is not installed. In cfx's folder, run: pip install '.[dice]'")


@dataclass(frozen=True, kw_only=True)
class DiCE(Generator):
    method: str = "random"
    max_calls: int = 1_000  # DiCE can search for ever

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("random", "genetic", "kdtree"))
        check_counts(self, "max_calls")
        require_dice()

    def prepare(self, training: Training) -> None:
        _table_of(training)

    def objection(self, problem: Problem) -> str:
        if self.method == "genetic" and problem.space.schema.categorical.all():
            return "DiCE's genetic method needs a numeric feature, and this table has none."
        if problem.space.schema.wait is not None:
            return "DiCE cannot wait, so it takes no `clocks`."
        return ""

    def search(self, problem: Problem) -> Search:
        from greenlet import getcurrent, greenlet

        table = _table_of(problem.training)
        engine = getcurrent()
        worker = greenlet(lambda: self._run(problem, table, engine.switch))
        seeds = _Seeds(int(problem.rng.integers(2**31)))
        reply: tuple[Outcome, ...] = ()
        try:
            for _ in range(self.max_calls + 1):
                with seeds.applied(), silenced():
                    rows = worker.switch(*reply)
                if worker.dead:
                    problem.answer(problem.best_first(rows))
                    return
                reply = ((yield rows),)
            problem.obstacle = f"DiCE was stopped after {self.max_calls} model calls"
        finally:
            with seeds.applied(), silenced():
                worker.throw()

    def _run(
        self, problem: Problem, table: "_Table", ask: Callable[[np.ndarray], Outcome]
    ) -> np.ndarray:
        import dice_ml

        goal, space = problem.goal, problem.space
        ranged = isinstance(goal, RangeGoal)

        def predict(frame: pd.DataFrame) -> np.ndarray:
            """Rows that break a constraint get the query's own output, so DiCE avoids them."""
            rows = table.to_rows(frame, problem)
            outcome, allowed = ask(rows), space.allows(rows)
            if isinstance(goal, RangeGoal):
                return np.where(allowed | ~outcome.met, outcome.predictions, goal.start)
            # For two classes this is the model's own probability, ties included.
            chance = 0.5 + np.tanh(outcome.progress / 2) / 2
            chance = np.where(outcome.met, np.maximum(chance, 0.5), np.minimum(chance, 0.5))
            chance = np.where(allowed | (chance < 0.5), chance, 0.0)
            return np.column_stack([1 - chance, chance])

        model = SimpleNamespace(
            predict_proba=predict,
            predict=predict if ranged else lambda frame: predict(frame).argmax(axis=1),
        )
        options: dict[str, Any] = {"desired_class": 1}
        if isinstance(goal, RangeGoal):
            options = {"desired_range": [goal.low, goal.high]}
        if len(space.movable) < len(problem.x):
            options["features_to_vary"] = [table.names[j] for j in space.movable]
        wanted = rows_to_gather(problem) if problem.k else ROWS_WITHOUT_K
        if space.limits.has_costs and self.method == "genetic":  # the others choose among more rows
            wanted = problem.k or wanted
            options["feature_weights"] = dict(zip(table.names, problem.weights, strict=True))
        kind = "regressor" if ranged else "classifier"
        try:
            explainer = dice_ml.Dice(
                table.data, dice_ml.Model(model, backend="sklearn", model_type=kind), self.method
            )
            found = explainer.generate_counterfactuals(
                table.to_frame(problem.x[None]),
                total_CFs=int(wanted),
                permitted_range=table.narrowed_ranges(problem) or None,
                **options,
            )
        except CfxError:
            raise
        except Exception as error:  # it raises when it finds nothing, and on some constraints
            problem.obstacle = f"DiCE gave up ({cause_of(error)})"
            return np.empty((0, len(problem.x)))
        return table.to_rows(rows_found(found), problem)


def rows_found(explanation: Any) -> pd.DataFrame:
    """The rows that DiCE itself would show for its one query."""
    (found,) = explanation.cf_examples_list
    return found.final_cfs_df if found.final_cfs_df_sparse is None else found.final_cfs_df_sparse


def _table_of(training: Training) -> "_Table":
    return training.shared("dice table", lambda: _Table(training))


class _Table:
    """The matrix in the form DiCE needs: no blanks, plain names, levels as text."""

    def __init__(self, training: Training) -> None:
        import dice_ml

        self.schema = training.schema
        self.names = [f"f{j}" for j in range(len(self.schema))]
        self._stand_ins = np.where(
            self.schema.whole, self.schema.median.round(), self.schema.median
        )
        numeric = [n for n, c in zip(self.names, self.schema.categorical, strict=True) if not c]
        frame = self.to_frame(training.rows).assign(outcome=training.truth())
        with silenced():
            self.data = dice_ml.Data(
                dataframe=frame, continuous_features=numeric, outcome_name="outcome"
            )

    def _complete(self, rows: np.ndarray) -> np.ndarray:
        blank = np.isnan(rows) | (self.schema.categorical & (rows < 0))
        return np.where(blank, self._stand_ins, rows)

    def to_frame(self, rows: np.ndarray) -> pd.DataFrame:
        columns = {}
        for name, feature, values in zip(
            self.names, self.schema.features, self._complete(rows).T, strict=True
        ):
            fits = feature.kind != "numeric" and max(-feature.low, feature.high) < DICE_INTEGERS
            column = pd.Series(values.round().astype(int) if fits else values)
            columns[name] = column.astype(str).astype(object) if feature.levels else column
        return pd.DataFrame(columns)

    def to_rows(self, frame: pd.DataFrame, problem: Problem) -> np.ndarray:
        rows = frame[self.names].to_numpy(object).astype(float)
        rows = np.where(self.schema.whole, rows.round(), rows)
        # DiCE keeps numbers in single precision, which is not a change.
        same = np.isclose(rows, self._complete(problem.x[None]), rtol=2e-7, atol=0)
        return problem.space.stepped(np.where(same | np.isnan(rows), problem.x, rows))

    def narrowed_ranges(self, problem: Problem) -> dict[str, list[Any]]:
        space, ranges = problem.space, dict[str, list[Any]]()
        own = self._complete(problem.x[None])[0]
        for j in space.movable:
            values, feature = space.values[j], self.schema.features[j]
            if feature.levels and len(values) < len(feature.levels) - 1:
                ranges[self.names[j]] = [str(int(v)) for v in np.union1d(values, own[j])]
            elif not feature.levels and (space.low[j], space.high[j]) != (
                feature.low,
                feature.high,
            ):
                ranges[self.names[j]] = [space.low[j], space.high[j]]
        return ranges


class _Seeds:
    """One search's own state of the two global generators that DiCE draws from."""

    def __init__(self, seed: int) -> None:
        self._state = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()

    def _swap(self) -> None:
        outer = random.getstate(), np.random.get_state()
        random.setstate(self._state[0])
        np.random.set_state(self._state[1])
        self._state = outer

    @contextmanager
    def applied(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()


@contextmanager
def silenced() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
