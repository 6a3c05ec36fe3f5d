"""From a batch of rows to the table of their reasons."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.engine.batch import Batch
from cfx.engine.setup import Setup
from cfx.errors import check_choice, check_number
from cfx.problem.target import Goal, RangeGoal, Target
from cfx.reasoning.mixing import Factors
from cfx.reasoning.reference import REFERENCES, reference_rows
from cfx.reasoning.sampling import ERRORS_FROM_ZERO, Values
from cfx.reasoning.scale import Scale
from cfx.reasoning.shapley import Comparison
from cfx.reasoning.swapping import swapped_values
from cfx.result.tables import REASON_COLUMNS
from cfx.table.labels import plain

ROWS_AT_ONCE = 1_000
ROUNDING = 1e-6  # of a row's largest contribution; a model of single precision is no finer
FAILS = "the model fails on them"
NONE_BELOW = "they fall below the reference rows in no feature"


@dataclass(frozen=True)
class Found:
    table: pd.DataFrame  # with each row's position in place of its label
    without: dict[int, str]  # the rows that have no reason and are not accepted, and why


@dataclass(frozen=True)
class Reasoner:
    setup: Setup
    labels: Mapping[str, Any]
    constraints: Constraints  # which say only what columns belong together
    reference: str = "near_pass"
    n: int = 4

    def __post_init__(self) -> None:
        check_choice("reference", self.reference, REFERENCES)
        check_number("n", self.n, 1, whole=True)

    def find(
        self,
        rows: Any,
        target: Any,
        progress: Callable[[int, int], None] | None = None,
        deadline: float = math.inf,
    ) -> Found:
        """Past the `deadline`, by the monotonic clock, a sample gets only its first draws."""
        given, targets = self.setup.questions(rows, target)
        blocks = Constraints(one_hot=self.constraints.one_hot)
        records, without = list[tuple[Any, ...]](), dict[int, str]()
        for start in range(0, len(given), ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            batch = self.setup.pose(given.iloc[some], targets[some], blocks)
            without |= {start + i: FAILS for i in batch.refused}
            for i, reasons in self._of_batch(batch, deadline):
                records += [(start + i, rank, *its) for rank, its in enumerate(reasons, 1)]
                without |= {} if reasons else {start + i: NONE_BELOW}
            if progress:
                progress(start + len(batch.queries), len(given))
        table = pd.DataFrame(records, columns=REASON_COLUMNS, dtype=object)
        table = table.astype({"position": int, "rank": int, "contribution": float})
        return Found(table.sort_values(["position", "rank"], ignore_index=True), without)

    def _of_batch(
        self, batch: Batch, deadline: float
    ) -> Iterator[tuple[int, list[tuple[Any, ...]]]]:
        """Each declined row's position with its reasons."""
        for comparison, positions in self._comparisons(batch).items():
            names, (codes, groups) = list(comparison.factors), self._groups(comparison.factors)
            values = comparison.values(batch.queries.iloc[positions], groups, deadline)
            if len(failed := np.flatnonzero(np.isnan(values.factors[:, 0]))):
                self._swap_instead(
                    batch, comparison, [positions[its] for its in failed], values.factors, failed
                )
            cells = cache(lambda j, names=names: _cells(batch, names[j]))
            ranked = _ranked(values, groups, comparison.scale.better, self.n)
            for i, its in zip(positions, ranked, strict=True):
                yield i, [(names[j], codes[group], cells(j)[i], sum_) for group, j, sum_ in its]

    def _swap_instead(
        self,
        batch: Batch,
        comparison: Comparison,
        positions: list[int],
        values: np.ndarray,
        places: np.ndarray,
    ) -> None:
        """Fills in these `places` of the values."""
        known = self.constraints
        structure = Constraints(
            one_hot=known.one_hot, formulas=None if known.clocks else known.formulas
        )
        targets = [Target.of_record(batch.goals[i].record) for i in positions]
        posed = self.setup.pose(batch.given.iloc[positions], targets, structure)
        references, width = (
            posed.training.schema.encode(comparison.rows),
            len(posed.training.schema),
        )
        values[places] = 0
        for i, place in enumerate(places):
            values[place, :width] = swapped_values(posed, i, references, comparison.scale)

    def _comparisons(self, batch: Batch) -> dict[Comparison, list[int]]:
        """The declined rows, by what each is compared with."""
        training, readable = batch.training, batch.training.form()
        by_rows = dict[Any, Comparison]()

        @cache
        def comparison(goal: Goal, on_form: bool) -> Comparison:
            def build() -> Comparison:
                scale, rows = (
                    Scale.of(training, goal),
                    reference_rows(training, goal, self.reference),
                )
                if (key := (scale, on_form, rows.tobytes())) not in by_rows:
                    form = readable if on_form else None
                    by_rows[key] = Comparison(training, self.setup.box, scale, rows, form)
                return by_rows[key]

            return training.for_goal(goal, ("reasons", self.reference, on_form), build)

        alike = defaultdict(list)
        for i in batch.unmet:
            goal, row = batch.goals[i], batch.decoder.matrix[[i]]
            if isinstance(goal, RangeGoal):  # only the side on which it starts matters
                goal = replace(goal, start=-goal.heading[1] * math.inf)
            on_form = (
                readable and readable.reads_only_features and not readable.has_unknown_levels(row)
            )
            alike[comparison(goal, bool(on_form))].append(i)
        return alike

    def _groups(self, factors: Factors) -> tuple[list[str], np.ndarray]:
        """The codes, and for each factor a row with a 1 for its code: by default, its name."""
        code_of = {
            name: code
            for code, its in self.labels.get("reasons", {}).items()
            for name in its["features"]
        }
        keys = [
            next(
                ((code_of[its], None) for its in map(str, columns) if its in code_of),
                (str(name), j),
            )
            for j, (name, columns) in enumerate(factors.items())
        ]
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        return [code for code, _ in places], np.eye(len(places))[[places[key] for key in keys]]


def _ranked(
    values: Values, groups: np.ndarray, better: int, most: int
) -> Iterator[list[tuple[int, int, float]]]:
    """For each query: the groups that count against it, each with its worst factor and its sum."""
    sums, members = values.factors @ groups, [np.flatnonzero(its).tolist() for its in groups.T]
    harms = -better * sums
    orders = np.argsort(-harms, axis=1, kind="stable")
    noise = ROUNDING * np.abs(values.factors).max(axis=1, keepdims=True)
    are_sure = harms > np.maximum(noise, ERRORS_FROM_ZERO * values.errors)
    for order, sure, harm, its_sums, factors, least in zip(
        orders, are_sure, harms, sums, better * values.factors, noise[:, 0], strict=True
    ):
        chosen = order[sure[order]][:most].tolist() or order[:1][harm[order[:1]] > least].tolist()
        yield [(its, min(members[its], key=factors.item), its_sums.item(its)) for its in chosen]


def _cells(batch: Batch, name: Hashable) -> list[Any]:
    """Each query's value. For a one-hot block, that is the column which holds its 1."""
    schema = batch.training.schema
    if (
        name in schema.names
        and len((feature := schema.features[schema.names.index(name)]).cells) > 1
    ):
        codes = batch.decoder.matrix[:, schema.names.index(name)].astype(int)
        return [feature.levels[code] if code >= 0 else None for code in codes]
    if name not in schema.dtypes:
        return batch.given.index.tolist()
    column = batch.queries[name]
    if column.dtype.name == "float32":  # 0.3 would show as 0.30000001
        return [float(str(its)) for its in column.to_numpy()]
    return list(map(plain, column.tolist()))
