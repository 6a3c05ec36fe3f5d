"""What the endpoints do, apart from HTTP."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.engine.budget import Budget
from cfx.errors import CfxError
from cfx.explainer import Explainer, labels_of, setup_of, with_generator
from cfx.files.writing import json_value, records_of
from cfx.generators import Exact
from cfx.problem.target import ClassGoal, Target
from cfx.result import Result
from cfx.result.text import story, verdict
from cfx.result.wording import Wording
from cfx.service.requests import Question, Rows
from cfx.service.tightening import tightened
from cfx.table.labels import spoken

EXAMPLES = 20
WARM_UP = Budget(rows=2_000, seconds=0.2)
LEAST_SECONDS = 0.01  # that a row gets, however late its request is


class Adviser:
    def __init__(
        self,
        explainer: Explainer,
        target: Any,
        constraints: Constraints,
        examples: pd.DataFrame | None,
        options: dict[str, Any],
    ) -> None:
        """`options` go to `explain`."""
        self.explainer, self.target, self.options = explainer, target, options
        self._setup, self._words = setup_of(explainer), Wording({"labels": labels_of(explainer)})
        X, box = self._setup.X, self._setup.box
        self._examples = (X[:0] if examples is None else examples)[:EXAMPLES]
        sample = self._examples if len(self._examples) else X[:2]
        # Rules may read columns that only requests hold, so they are checked with each request.
        any_target = Target(higher_by=0) if box.regression else box.classes[0]
        wish = any_target if target is None else target
        self._limits = self._setup.pose(
            sample, wish, replace(constraints, rules=None), strict=False
        ).limits
        self._limits.constraints = self.constraints = constraints
        self._schema = self._limits.schema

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

    def explain(self, question: Question, seconds: float) -> Result:
        constraints = self.constraints
        if question.constraints:
            constraints = tightened(self._limits, question.constraints)
        own = self.options.get("budget") or Budget()
        each = min(max(seconds / len(question.rows), LEAST_SECONDS), own.seconds or np.inf)
        options: dict[str, Any] = self.options | {"budget": Budget(rows=own.rows, seconds=each)}
        options |= {"k": question.k} if question.k else {}
        rows = question.frame(self._schema)
        return self.explainer.explain(
            rows, question.wish(self.target), constraints=constraints, **options
        )

    def table(self, question: Question, seconds: float) -> dict[str, Any]:
        return {"table": records_of(self.explain(question, seconds).table())}

    def advice(self, question: Question, seconds: float) -> dict[str, Any]:
        """The answers in the user's words."""
        return {"queries": story(self.explain(question, seconds))}

    def predict(self, asked: Rows, seconds: float) -> dict[str, Any]:
        batch = self._setup.pose(asked.frame(self._schema), asked.wish(self.target))
        box, texts = batch.box, []
        for i, prediction in enumerate(box.labels(batch.predictions)):
            goal = batch.goals.get(i)
            target, chance = {}, np.nan
            if isinstance(goal, ClassGoal):
                target = {"label": goal.label}
                if box.has_probabilities:
                    chance = box.score(batch.queries.iloc[[i]])[0, goal.position]
            texts.append(
                {
                    "prediction": json_value(prediction),
                    "text": batch.refused.get(i)
                    or verdict(self._words, prediction, chance, target),
                }
            )
        return {"predictions": texts}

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
                "levels": [[json_value(its), words.value(name, spoken(its))] for its in levels],
                "fixed": not (feature and self._limits.free[j]),
            })  # fmt: skip
        target = self.target.label if isinstance(self.target, Target) else self.target
        return {
            "columns": columns,
            "classes": [[json_value(label), words.label(label)] for label in box.classes],
            "has_target": self.target is not None,
            "target": words.label(target) if box.classes and target is not None else "",
            "examples": records_of(self._examples[list(self._schema.dtypes)]),
        }
