"""The training rows as generators see them, and whatever is worked out from them once."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.blackbox.forms.form import Form
from cfx.blackbox.forms.reading import read_form, read_together
from cfx.blackbox.forms.trust import Unreadable
from cfx.clock import clock
from cfx.compiling import is_spared
from cfx.constraints.consequences import Mechanism
from cfx.errors import CfxError
from cfx.meaning.assumptions import Assumptions
from cfx.meaning.codes import Codes, find_codes, masked
from cfx.problem.others import Others
from cfx.problem.target import ClassGoal, Goal, RangeGoal
from cfx.table.distance import row_hashes
from cfx.table.embedding import Embedding
from cfx.table.gaps import CROWD
from cfx.table.objective import deviations_of
from cfx.table.outliers import OutlierModel
from cfx.table.relations import find_relations
from cfx.table.schema import Schema

MAX_ROWS = 30_000
ROWS_TO_RECOGNISE, SAME_MODEL = 200, 1e-5
MAX_CELLS = 5_000_000
MAX_ONE_HOT_LEVELS = 50
KEPT_FOR_GOALS = 64
SHUFFLED_ROWS = 1_000
FOREIGN_ERROR = 1.25  # times the squared error of always predicting the mean

T = TypeVar("T")


class Training:
    def __init__(
        self,
        schema: Schema,
        table: pd.DataFrame,
        y: pd.Series | None,
        box: BlackBox,
        others: Others,
    ) -> None:
        self.schema, self._box, self.others = schema, box, others
        self.regression, self.classes = box.regression, box.classes
        self.setup_seconds = 0.0
        self.notes: list[str] = []
        self._shared: dict[Hashable, Any] = {}
        self.known_limits: dict[str, Any] = {}  # the latest few, by what they were read from
        self._building = threading.RLock()
        self._whole_table = table
        most = min(MAX_ROWS, MAX_CELLS // len(schema))
        if len(table) > most:
            self.notes.append(
                f"Prototypes, neighbours and the outlier model use a sample of {most:,} "
                f"of the {len(table):,} training rows."
            )
            kept = np.sort(np.random.default_rng(0).choice(len(table), most, replace=False))
            table, y = table.iloc[kept], None if y is None else y.iloc[kept]
        self.table, self._y = table, y
        self.rows = schema.encode(table)
        self.rows[np.isinf(self.rows)] = np.nan

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_building": None, "known_limits": {}}  # a lock cannot be pickled

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _building=threading.RLock())

    def built(self) -> dict[Hashable, Any]:
        """What `shared` holds so far."""
        return dict(self._shared)

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build something once for all queries. Its time counts as set-up."""
        if key not in self._shared:
            clock.pause()
            try:
                self._build(key, build)
            finally:
                clock.resume()
        return self._shared[key]

    def for_goal(self, goal: Goal, key: Hashable, build: Callable[[], T]) -> T:
        """Like `shared`, for what depends on the goal. Only the latest few goals' are kept.

        A server's requests can bring any number of goals, and a range is often one query's alone.
        """
        if not isinstance(goal, ClassGoal):
            return build()
        with self._building:
            name = "for goal", goal.position, goal.probability, goal.sign, goal.needs_decision, key
            if name not in self._shared:
                kept = [
                    its for its in self._shared if isinstance(its, tuple) and its[:1] == name[:1]
                ]
                for old in kept[:-KEPT_FOR_GOALS]:
                    del self._shared[old]
            return self.shared(name, build)

    def _build(self, key: Hashable, build: Callable[[], Any]) -> None:
        with self._building:
            before, start = self.setup_seconds, time.perf_counter()
            if key not in self._shared:
                self._shared[key] = build()
            self.setup_seconds = before + time.perf_counter() - start

    def outputs(self) -> Outputs:
        """What the model says of the training rows. It means nothing outside `scored`."""
        return self.shared("outputs", self._ask_model)[1]

    def scored(self) -> np.ndarray:
        """Which training rows the model does not fail on."""
        return self.shared("outputs", self._ask_model)[0]

    def refuse_a_changed_model(self) -> None:
        """Its form, and every proof on that, would be those of the model as it was."""
        some = np.flatnonzero(self.scored())[:ROWS_TO_RECOGNISE]
        positions, now = self._box.ask_each(self.table.iloc[some])
        if not now.agree_with(self.outputs()[some[positions]], SAME_MODEL):
            raise CfxError(
                "The model has been refitted or changed since this explainer was built. "
                "Build a new explainer."
            )

    def _ask_model(self) -> tuple[np.ndarray, Outputs]:
        positions, outputs = self._box.ask_each(self.table)
        scored = np.zeros(len(self.table), bool)
        scored[positions] = True
        return scored, outputs[np.maximum(np.cumsum(scored) - 1, 0)]

    def form(self, box: BlackBox | None = None) -> Form | None:
        """The model, or one of the others, in terms of the features. None if it is unreadable."""
        reading = self._reading(box or self._box)
        return None if isinstance(reading, str) else reading

    def _reading(self, box: BlackBox) -> Form | str:
        return self.shared(("form", box), lambda: self.read(box))

    def read(self, *boxes: BlackBox) -> Form | str:
        """Their form, or why they have none."""
        if is_spared():
            return "so small a job asks the model itself"
        try:
            if len(boxes) > 1:
                return read_together(boxes, self.schema, self.table, self.rows)
            return read_form(boxes[0], self.schema, self.table, self.rows)
        except Unreadable as reason:
            return str(reason)

    def joint_form(self) -> Form | None:
        """The model with its challengers. If one cannot be read, `unreadable` says why."""
        reading = self.shared("joint form", self._read_jointly)
        return None if isinstance(reading, str) else reading

    @property
    def unreadable(self) -> str:
        return "" if self.joint_form() else self._shared["joint form"]

    def _read_jointly(self) -> Form | str:
        boxes = [self._box, *self.others.challengers]
        for number, box in enumerate(boxes):
            if isinstance(reading := self._reading(box), str):
                return f"of challenger {number}, {reading}" if number else reading
        return self.read(*boxes) if self.others.challengers else reading

    def truth(self) -> np.ndarray:
        """Known outcomes, coded like predictions. Predictions stand in for unknown ones."""
        return self.shared("truth", self._read_truth)

    def _read_truth(self) -> np.ndarray:
        if self._y is None:
            return self.outputs().predictions
        if self.outcomes_are_foreign():
            self.notes.append(
                "The outcomes are on another scale than the predictions, which stand in for them."
            )
            return self.outputs().predictions
        if self.regression:
            known = pd.to_numeric(self._y, errors="coerce").to_numpy(float, na_value=np.nan)
        else:
            positions = {label: position for position, label in enumerate(self.classes)}
            known = np.array([positions.get(label, np.nan) for label in self._y.tolist()], float)
        if np.isnan(known).any():
            known = np.where(np.isnan(known), self.outputs().predictions, known)
        return known if self.regression else known.astype(int)

    def outcomes_are_foreign(self) -> bool:
        """Whether they are on another scale than a regression's, as a flag is beside points."""
        if self._y is None or not self.regression:
            return False
        known = pd.to_numeric(self._y, errors="coerce").to_numpy(float, na_value=np.nan)
        errors = (known - self.outputs().predictions)[self.scored()]
        return bool(np.nanmean(errors**2) > FOREIGN_ERROR * np.nanvar(known))

    def examples(self, goal: Goal) -> np.ndarray:
        """Positions of the rows that meet the goal: for a class, those truly in it, if any."""
        met = goal.judge(self.outputs()).met & self.scored()
        if isinstance(goal, ClassGoal):
            confirmed = met & goal.favours(self.truth())
            met = confirmed if confirmed.any() else met
        return np.flatnonzero(met)

    def usual_goals(self) -> list[Goal]:
        """Each class, or a move either way."""
        if self.classes:
            return [ClassGoal(self._box, position) for position in range(len(self.classes))]
        return [RangeGoal(1, np.inf, start=0), RangeGoal(-np.inf, -1, start=0)]

    def relations(self, *, sensible: bool = False) -> list[str]:
        """What all training rows keep, as the text of rules; if `sensible`, nearly all."""

        def find() -> list[str]:
            rows = masked(self._all_rows(), self.codes() if sensible else {})
            return find_relations(self.schema, rows, lenient=sensible)

        return self.shared("sensible relations" if sensible else "relations", find)

    def codes(self) -> dict[int, Codes]:
        """Of the numbers that seem to have codes among their amounts."""
        return self.shared("codes", lambda: find_codes(self.schema, self._all_rows()))

    def deviations(self) -> np.ndarray:
        """Each number's median absolute deviation, which is never 0."""
        return self.shared("deviations", lambda: deviations_of(self.schema, self.rows))

    def assumptions(self) -> Assumptions:
        return self.shared("assumptions", self._assume)

    def _assume(self) -> Assumptions:
        outputs, scored = self.outputs(), self.scored()
        ratings = outputs.predictions[:, None]
        if self.classes:
            decisions = ratings == np.arange(len(self.classes))
            ratings = decisions if outputs.scores is None else outputs.scores
        rows = self.rows[scored]
        levels = self.embed(rows)[:, : len(self.shared("embedding", self._embedding).codes)]
        return Assumptions.of(
            self.schema, rows, levels, self.codes(), ratings[scored], self.classes
        )

    def mechanism(self, effect: int, causes: tuple[int, ...]) -> Mechanism:
        return self.shared(
            ("mechanism", effect, causes),
            lambda: Mechanism.from_rows(effect, list(causes), self.schema, self.rows),
        )

    def _all_rows(self) -> np.ndarray:
        return (
            self.rows
            if len(self.rows) == len(self._whole_table)
            else self.schema.encode(self._whole_table)
        )

    def are_records(self, rows: np.ndarray) -> np.ndarray:
        """Which rows equal, in every feature, a training row that few others equal."""
        holders = self.holders(rows)
        return (holders > 0) & (holders < CROWD)

    def records_stand_out(self) -> bool:
        """False where most rows that could be made up are in the table too, and so show nobody."""

        def measure() -> bool:
            shuffled = np.random.default_rng(0).permuted(self.rows, axis=0)[:SHUFFLED_ROWS]
            return bool((self.holders(shuffled) > 0).mean() < 0.5)

        return self.shared("records stand out", measure)

    def holders(self, rows: np.ndarray) -> np.ndarray:
        """For each row, how many training rows equal it in every feature."""
        records, counts = self.shared("records", self._count_records)
        hashes = row_hashes(rows[:, : self.schema.wait])
        at = np.searchsorted(records, hashes).clip(max=len(records) - 1)
        return np.where(records[at] == hashes, counts[at], 0)

    def _count_records(self) -> tuple[np.ndarray, np.ndarray]:
        table, size = self._whole_table, len(self.rows)
        parts = (table.iloc[start : start + size] for start in range(0, len(table), size))
        hashes = np.concatenate(
            [row_hashes(self.schema.encode(part)[:, : self.schema.wait]) for part in parts]
        )
        return np.unique(hashes, return_counts=True)

    def embed(self, rows: np.ndarray) -> np.ndarray:
        """Numbers scaled to their range and categories one-hot; blanks take the usual value."""
        return self.shared("embedding", self._embedding)(rows)

    def _embedding(self) -> Embedding:
        schema, columns, codes = self.schema, list[int](), list[float]()
        usual = schema.median.copy()
        for j in np.flatnonzero(schema.categorical).tolist():
            counts = np.bincount(self.rows[self.rows[:, j] >= 0, j].astype(int), minlength=1)
            common = np.argsort(-counts, kind="stable")[:MAX_ONE_HOT_LEVELS]
            usual[j] = common[0]
            columns += [j] * len(common)
            codes += sorted(common)
        return Embedding(
            np.array([*columns, *np.flatnonzero(~schema.categorical[: schema.wait])]),
            np.array(codes, float),
            usual,
            np.where(schema.categorical, 0, -np.inf),
            schema.low,
            schema.gower_scale,
        )

    def outlier_model(self) -> OutlierModel:
        return self.shared("outliers", lambda: OutlierModel(self.embed(self.rows)))

    def inliers(self, rows: np.ndarray) -> np.ndarray:
        return self.outlier_model().inliers(self.embed(rows))
