"""DiCE's model-agnostic methods, by calling the real `dice-ml`."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from cfx.errors import CfxError, cause_of, check_choice, check_counts
from cfx.generators.base import rows_to_gather
from cfx.generators.outside import Assignment, Outside
from cfx.generators.supervising import silenced
from cfx.problem.problem import Problem
from cfx.problem.target import RangeGoal
from cfx.problem.training import Training

ROWS_WITHOUT_K = 20  # DiCE must be told how many to find
DICE_INTEGERS = 2**31  # it casts them to 32 bits


def require_dice() -> None:
    if not find_spec("dice_ml"):
        raise CfxError("DiCE is not installed. In cfx's folder, run: pip install '.[dice]'")


class _Assignment(Assignment):
    """In the terms of a `_Table`. DiCE takes a regression as it is."""

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        table = _table_of(self.problem.training)
        values = rows[table.names].to_numpy(object).astype(float)
        return self.tidied(values, table.completed(self.problem.x))

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        if not isinstance(goal := self.problem.goal, RangeGoal):
            return super().predict(rows)
        outcome = self.ask(encoded := self.encode(rows))
        shunned = outcome.met & ~self.problem.space.allows(encoded)
        return np.where(shunned, goal.start, outcome.predictions)


@dataclass(frozen=True, kw_only=True)
class DiCE(Outside):
    """A baseline: the "random", "genetic" or "kdtree" method of dice-ml, in the extra `dice`."""

    method: str = "random"
    max_calls: int = 1_000  # DiCE can search for ever

    assignment = _Assignment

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

    def explain(self, task: Assignment) -> pd.DataFrame | None:
        import dice_ml

        problem, table = task.problem, _table_of(task.problem.training)
        goal, space = problem.goal, problem.space
        options: dict[str, Any] = {"desired_class": 1}
        if isinstance(goal, RangeGoal):
            options = {"desired_range": [goal.low, goal.high]}
        if len(space.movable) < len(problem.x):
            options["features_to_vary"] = [table.names[j] for j in space.movable]
        wanted = rows_to_gather(problem) if problem.k else ROWS_WITHOUT_K
        if space.limits.has_costs and self.method == "genetic":  # the others choose among more rows
            wanted = problem.k or wanted
            options["feature_weights"] = dict(zip(table.names, problem.weights, strict=True))
        kind = "regressor" if isinstance(goal, RangeGoal) else "classifier"
        try:
            explainer = dice_ml.Dice(
                table.data, dice_ml.Model(task, backend="sklearn", model_type=kind), self.method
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
            return None
        return rows_found(found)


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

    def completed(self, rows: np.ndarray) -> np.ndarray:
        blank = np.isnan(rows) | (self.schema.categorical & (rows < 0))
        return np.where(blank, self._stand_ins, rows)

    def to_frame(self, rows: np.ndarray) -> pd.DataFrame:
        columns = {}
        for name, feature, values in zip(
            self.names, self.schema.features, self.completed(rows).T, strict=True
        ):
            fits = feature.kind != "numeric" and max(-feature.low, feature.high) < DICE_INTEGERS
            column = pd.Series(values.round().astype(int) if fits else values)
            columns[name] = column.astype(str).astype(object) if feature.levels else column
        return pd.DataFrame(columns)

    def narrowed_ranges(self, problem: Problem) -> dict[str, list[Any]]:
        space, ranges = problem.space, dict[str, list[Any]]()
        own = self.completed(problem.x[None])[0]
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
