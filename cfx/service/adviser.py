"""What the endpoints do, apart from HTTP."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfx.call import Progress
from cfx.constraints.declared import Constraints, Narrowed
from cfx.engine.budget import Budget
from cfx.errors import CfxError, without_quote
from cfx.explainer import Explainer, labels_of, setup_of, with_generator
from cfx.files.writing import json_value, records_of
from cfx.generators import Exact
from cfx.problem.target import ClassGoal, Target, targets_for
from cfx.result import Result
from cfx.result.text import story, verdict
from cfx.result.wording import Wording
from cfx.service.examples import made_up
from cfx.service.requests import Question, Rows, level_in_json
from cfx.service.targets import Within
from cfx.table.frames import as_frame, conform
from cfx.table.labels import spoken

EXAMPLES = 20
WARM_UP = Budget(rows=2_000, seconds=0.2)
FORMULA_WITHIN = 0.01
LEAST_SECONDS = 0.01  # that a row gets, however late its request is


class Adviser:
    def __init__(
        self,
        explainer: Explainer,
        target: Any,
        constraints: Constraints,
        examples: pd.DataFrame | None,
        options: dict[str, Any],
        seconds: float,
    ) -> None:
        """`options` go to `explain`, and `seconds` is each request's deadline."""
        self.explainer, self.constraints, self.options = explainer, constraints, options
        self._setup, self._words = setup_of(explainer), Wording({"labels": labels_of(explainer)})
        self._seconds, box = seconds, self._setup.box
        self.target = None if target is None else targets_for(target, 1, box.regression)[0]
        # Rules may read columns that only requests hold, so they are checked with each request.
        any_target = Target(higher_by=0) if box.regression else box.classes[0]
        batch = self._setup.pose(
            self._setup.X[:2],
            self.target or any_target,
            replace(constraints, rules=None),
            habits=explainer.generator.habits,
        )
        self._limits, self._schema = batch.limits, batch.training.schema
        names = box.index_names if box.reads_index else []
        self._index_keys = {str(name or f"index{i or ''}"): name for i, name in enumerate(names)}
        if examples is None:
            self._examples = made_up(self._setup, batch, EXAMPLES)
        else:
            given = as_frame(examples, "examples", self._setup.given_columns)[:EXAMPLES]
            self._examples = conform(given, self._schema, "the examples")
            for level, key in enumerate(self._index_keys):
                self._examples[key] = given.index.get_level_values(level)

    def warm_up(self) -> None:
        """So that no request waits for code to be compiled or loaded."""
        box, rows = self._setup.box, self._setup.X[:EXAMPLES]
        wish = Target(higher_by="10%") if box.regression else box.classes[0]
        first, explainers = self._schema.names[0], [self.explainer]
        constraints = Constraints(rules=[f"`{first}` == old(`{first}`) or 0 < 1"])
        if getattr(self.explainer.generator, "ask_exact", False):
            explainers.append(with_generator(self.explainer, Exact()))
        for explainer in explainers:
            with suppress(CfxError):  # such as a model that the exact search cannot read
                explainer.explain(rows, wish, k=1, budget=WARM_UP, constraints=constraints)

    def explain(self, question: Question, progress: Progress) -> Result:
        constraints = self.constraints
        if question.constraints:
            constraints = Narrowed.of(constraints, Constraints(**question.constraints.model_dump()))
        own = self.options.get("budget") or Budget()
        seconds = min(self._seconds, question.seconds or np.inf)
        each = min(max(seconds / len(question.rows), LEAST_SECONDS), own.seconds or np.inf)
        options: dict[str, Any] = self.options | {"budget": Budget(rows=own.rows, seconds=each)}
        options |= {"k": question.k} if question.k else {}
        has_rules = bool(
            self.constraints.rules or (question.constraints and question.constraints.rules)
        )
        rows = self._frame(question, with_rules=has_rules)
        result = self.explainer.explain(
            rows, self._target_of(question), constraints=constraints, progress=progress, **options
        )
        return result.without_quotes()

    def _frame(self, request: Rows, *, with_rules: bool) -> pd.DataFrame:
        setup = self._setup.for_columns(key for row in request.rows for key in row)
        schema = self._schema if setup is self._setup else setup.training().schema
        return request.frame(schema, self._index_keys, with_rules=with_rules)

    def _target_of(self, request: Rows) -> Any:
        if request.target is None:
            return self.target
        (asked,) = targets_for(request.wish, 1, self._setup.box.regression)
        return Within(asked=asked, served=self.target) if self.target else asked

    def _may_ask_for(self, label: Any) -> bool:
        try:
            if self.target:
                Within(asked=Target(label), served=self.target).resolve(self._setup.box, 0)
        except CfxError:
            return False
        return True

    def table(self, question: Question, progress: Progress) -> dict[str, Any]:
        return {"table": records_of(self.explain(question, progress).table())}

    def advice(self, question: Question, progress: Progress) -> dict[str, Any]:
        """The answers in the user's words."""
        return {"queries": story(self.explain(question, progress))}

    def predict(self, asked: Rows, progress: Progress) -> dict[str, Any]:
        rows = self._frame(asked, with_rules=False)
        batch = self._setup.pose(rows, self._target_of(asked))
        box, reasons = batch.box, {i: without_quote(its) for i, its in batch.refused.items()}
        if len(reasons) == len(rows):
            raise CfxError(f"In query {min(reasons)}: {reasons[min(reasons)]}")
        scores = {}
        if box.has_probabilities:
            scores = dict(
                zip(batch.goals, box.score(batch.queries.iloc[list(batch.goals)]), strict=True)
            )
        texts = []
        for i, prediction in enumerate(box.labels(batch.predictions)):
            goal, target, chance = batch.goals.get(i), {}, np.nan
            if isinstance(goal, ClassGoal):
                target = goal.record
                chance = scores[i][goal.position] if scores else np.nan
            text = reasons.get(i) or verdict(self._words, prediction, chance, target)
            texts.append({"prediction": json_value(prediction), "text": text})
        return {"predictions": texts, "notes": list(self._formulas_broken(rows))}

    def _formulas_broken(self, rows: pd.DataFrame) -> Iterator[str]:
        """Of a single row, as the page sends. The model scores a row as it is given."""
        schema, consequences = self._schema, self._limits.consequences
        if not consequences or len(rows) > 1 or not set(schema.dtypes) <= set(rows):
            return
        given = schema.encode(conform(rows, schema, "the rows"))
        right = consequences.worked_out(given)[0]
        for j in np.flatnonzero(~np.isclose(given[0], right, FORMULA_WITHIN, equal_nan=True)):
            name = schema.names[j]
            value = self._words.value(name, spoken(right[j], 7))
            yield f"By its formula, {self._words.feature(name)} would be {value}."

    def description(self) -> dict[str, Any]:
        """The columns, the classes and some rows, for the what-if page."""
        box, words, columns = self._setup.box, self._words, []
        owners = {name: (j, f) for j, f in enumerate(self._schema.features) for name in f.columns}
        for name in self._schema.dtypes:
            j, feature = owners.get(name, (0, None))
            levels = feature.levels if feature and len(feature.columns) == 1 else []
            columns.append({
                "name": str(name),
                "label": words.feature(name),
                "number": self._schema.dtypes[name].kind in "fiu" or (bool(feature) and not levels),
                "levels": [[level_in_json(its), words.value(name, spoken(its))] for its in levels],
                "fixed": not (feature and (self._limits.free[j] or j in self._limits.clocks)),
                "timed": bool(feature) and j in self._limits.clocks,
            })  # fmt: skip
        for level, key in enumerate(self._index_keys):
            if key not in self._schema.dtypes:
                number = self._setup.X.index.get_level_values(level).dtype.kind in "fiu"
                columns.append(
                    {"name": key, "label": key, "number": number, "levels": [], "fixed": True}
                )
        wish, target = self.target, ""
        if wish and wish.label is not None:
            target = words.wish(wish.resolve(box, 0).record)
        return {
            "columns": columns,
            "classes": [
                [json_value(label), words.label(label)]
                for label in box.classes
                if self._may_ask_for(label)
            ],
            "assumptions": self._limits.assumed.sentences if self._limits.assumed else [],
            "has_target": self.target is not None,
            "target": target,
            "examples": records_of(self._examples),
        }
