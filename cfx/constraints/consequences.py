"""Features that follow from others. Searches move causes; the effects are filled in afterwards."""

from collections.abc import Callable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from cfx.constraints.expressions import Cell, Fact, Node, Rule
from cfx.constraints.machine import values_of
from cfx.constraints.program import Program
from cfx.errors import CfxError, listing
from cfx.table.distance import as_rows, differs
from cfx.table.grid import finest_step, round_values, to_multiple
from cfx.table.schema import Schema

FIT_ROWS = 10_000
EFFECT_DIGITS = 10
CURVE_MUST_GAIN = 0.8  # a line is kept unless trees leave less than this share of its error

Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Mechanism:
    effect: int
    causes: list[int]
    predict: Predict  # of whole rows
    bounds: tuple[float, float]  # at which its results stop
    digits: int  # their decimal places
    formula: Node | None = None

    @property
    def fitted(self) -> bool:
        """A fitted one keeps each row's own residual; a formula leaves none."""
        return self.formula is None

    @classmethod
    def of_formula(cls, effect: int, tree: Node, schema: Schema, rows: np.ndarray) -> "Mechanism":
        """Its results are rounded as the training `rows` round them, if they do."""
        causes = sorted({node.feature for node in tree.walk() if isinstance(node, Cell)})
        if any(isinstance(node, Fact) for node in tree.walk()):
            raise CfxError(
                f"The formula of {schema.names[effect]} may use only the model's features."
            )
        program, feature = Program.of([Rule("", tree)]), schema.features[effect]
        rows = rows[:FIT_ROWS]

        def predict(rows: np.ndarray) -> np.ndarray:
            return values_of(program, as_rows(rows), np.empty(0))

        noise = (1e-6 if schema.single_precision.any() else 1e-9) * np.abs(rows[:, effect])
        is_rounded = (np.abs(predict(rows) - rows[:, effect]) > noise).any()
        most = EFFECT_DIGITS + max(0, -round(np.log10(schema.span[effect])))
        places = min(round(-np.log10(feature.resolution)), most) if is_rounded else most
        digits = 0 if feature.kind == "whole" else places
        return cls(effect, causes, predict, feature.dtype_bounds, digits, tree)

    @classmethod
    def from_rows(
        cls, effect: int, causes: list[int], schema: Schema, rows: np.ndarray
    ) -> "Mechanism":
        from sklearn.ensemble import HistGradientBoostingRegressor
        from sklearn.linear_model import LinearRegression
        from sklearn.model_selection import KFold, cross_val_score

        def inputs(rows: np.ndarray) -> np.ndarray:
            filled = schema.filled(rows)
            return np.hstack([
                filled[:, [j]] == np.arange(len(schema.features[j].levels))
                if schema.categorical[j] else filled[:, [j]]
                for j in causes
            ]).astype(float)  # fmt: skip

        rows = rows[~np.isnan(rows[:, effect])][:FIT_ROWS]
        line, trees = LinearRegression(), HistGradientBoostingRegressor(max_depth=4, random_state=0)
        folds = KFold(3, shuffle=True, random_state=0)
        errors = [
            -cross_val_score(
                model, inputs(rows), rows[:, effect], cv=folds, scoring="neg_mean_squared_error"
            ).mean()
            for model in (line, trees)
        ]
        model = (trees if errors[1] < CURVE_MUST_GAIN * errors[0] else line).fit(
            inputs(rows), rows[:, effect]
        )
        bounds, digits = (
            schema.dtype_bounds[:, effect],
            0 if schema.whole[effect] else EFFECT_DIGITS,
        )
        return cls(effect, causes, lambda rows: model.predict(inputs(rows)), tuple(bounds), digits)


class Consequences:
    def __init__(self, schema: Schema, mechanisms: list[Mechanism]) -> None:
        self.schema = schema
        by_effect = {mechanism.effect: mechanism for mechanism in mechanisms}
        if len(by_effect) < len(mechanisms):
            raise CfxError(
                "A feature may be a clock, or have one formula or one list of causes, not several."
            )
        try:
            order = TopologicalSorter(
                {j: its.causes for j, its in by_effect.items()}
            ).static_order()
            self.mechanisms = [by_effect[j] for j in order if j in by_effect]
        except CycleError as error:
            raise CfxError(
                "Formulas and causes run in a circle: "
                f"{listing(schema.names[j] for j in error.args[1])}."
            ) from None
        self.effects = list(by_effect)

    def completed(self, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Rows of actions, with their effects. An effect that is itself acted on stays as set."""
        rows, starts = rows.copy(), np.broadcast_to(starts, rows.shape)
        for mechanism in self.mechanisms:
            j, changed = mechanism.effect, differs(rows, starts)
            moved = np.flatnonzero(changed[:, mechanism.causes].any(axis=1) & ~changed[:, j])
            if not len(moved):
                continue
            feature, own = self.schema.features[j], starts[moved, j]
            with np.errstate(all="ignore"):
                values = np.broadcast_to(mechanism.predict(rows[moved]), len(moved))
            if mechanism.fitted:
                values = own + to_multiple(
                    values - mechanism.predict(starts[moved]), finest_step(feature)
                )
                ends = round_values(feature, feature.low, feature.high)
                values = np.clip(values, np.fmin(ends[0], own), np.fmax(ends[-1], own))
            values = np.clip(np.round(values, mechanism.digits), *mechanism.bounds)
            values = values.astype(np.float32) if feature.single_precision else values
            rows[moved, j] = np.where(np.isfinite(values), values, own)
        return rows

    def worked_out(self, rows: np.ndarray, *, or_blank: bool = False) -> np.ndarray:
        """With what each formula gives. Where it gives nothing, the cell stays or is made blank."""
        rows = rows.copy()
        for its in self.mechanisms:
            if its.formula and self.schema.wait not in its.causes:
                with np.errstate(all="ignore"):
                    values = np.round(its.predict(rows), its.digits)
                rows[:, its.effect] = np.where(
                    np.isfinite(values),
                    np.clip(values, *its.bounds),
                    np.nan if or_blank else rows[:, its.effect],
                )
        return rows

    def actions_behind(self, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Whole rows, less the changes that follow from their others."""
        actions = rows.copy()
        if (wait := self.schema.wait) is not None:  # the shortest that explains its clocks, if any
            clocks = [its.effect for its in self.mechanisms if its.causes == [wait]]
            for length in range(int(self.schema.high[wait]), -1, -1):
                waited = starts.copy()
                waited[:, wait] = length
                shown = self.completed(waited, starts)[:, clocks]
                fits = np.isclose(shown, rows[:, clocks], 1e-9, equal_nan=True).all(axis=1)
                actions[fits, wait] = length
        for mechanism in self.mechanisms:
            j, without = mechanism.effect, actions.copy()
            without[:, j] = starts[:, j]
            follows = np.isclose(self.completed(without, starts)[:, j], rows[:, j], rtol=1e-9)
            actions[follows, j] = starts[follows, j]
        return actions
