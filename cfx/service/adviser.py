"""What the endpoints do, apart from HTTP."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfx.call import Progress
from cfx.constraints.declared import Constraints, Narrowed
from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.errors import CfxError, without_quote
from cfx.explainer import Explainer, labels_of, reasoner_of, setup_of, with_generator
from cfx.files.values import json_value
from cfx.files.writing import records_of
from cfx.generators import Exact
from cfx.problem.target import ClassGoal, Target, targets_for
from cfx.result import Result
from cfx.result.letters import reasons_in_words
from cfx.result.tables import labelled
from cfx.result.text import story, verdict
from cfx.result.wording import Wording
from cfx.service.requests import Question, Rows, WhyQuestion
from cfx.service.targets import Within
from cfx.table.frames import conform
from cfx.table.labels import spoken

ANY_MOVE = Target(higher_by=0)
WARM_UP_ROWS = 20
WARM_UP = Budget(rows=2_000, seconds=0.2)
FORMULA_WITHIN = 0.01
LEAST_SECONDS = 0.01  # that a row gets, however late its request is


class Adviser:
    def __init__(
        self,
        explainer: Explainer,
        target: Any,
        constraints: Constraints,
        options: dict[str, Any],
        seconds: float,
    ) -> None:
        """`options` go to `explain`, and `seconds` is each request's deadline."""
        self.explainer, self.constraints, self.options = explainer, constraints, options
        self.setup, self.words = setup_of(explainer), Wording({"labels": labels_of(explainer)})
        self._seconds, box = seconds, self.setup.box
        self.target = None if target is None else targets_for(target, 1, box.regression)[0]
        # Rules may read columns that only requests hold, so they are checked with each request.
        any_target = ANY_MOVE if box.regression else box.classes[0]
        self.sample = self.setup.pose(
            self.setup.X[:2],
            self.target or any_target,
            replace(constraints, rules=None),
            habits=explainer.generator.habits,
        )
        self._schema = self.sample.training.schema
        names = box.index_names if box.reads_index else []
        self.index_keys = {str(name or f"index{i or ''}"): name for i, name in enumerate(names)}

    def warm_up(self) -> None:
        """So that no request waits for code to be compiled or loaded."""
        box, rows = self.setup.box, self.setup.X[:WARM_UP_ROWS]
        wish = Target(higher_by="10%") if box.regression else box.classes[0]
        first, explainers = self._schema.names[0], [self.explainer]
        constraints = Constraints(rules=[f"`{first}` == old(`{first}`) or 0 < 1"])
        if getattr(self.explainer.generator, "ask_exact", False):
            explainers.append(with_generator(self.explainer, Exact()))
        for explainer in explainers:
            with suppress(CfxError):  # such as a model that the exact search cannot read
                explainer.explain(rows, wish, k=1, budget=WARM_UP, constraints=constraints)
        with suppress(CfxError):
            reasoner_of(self.explainer, self.constraints).find(
                rows, self.target or wish, deadline=0
            )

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
        rows = self.frame(question, with_rules=has_rules)
        result = self.explainer.explain(
            rows, self.target_of(question), constraints=constraints, progress=progress, **options
        )
        return result.without_quotes()

    def frame(self, request: Rows, *, with_rules: bool = False) -> pd.DataFrame:
        setup = self.setup.for_columns(key for row in request.rows for key in row)
        schema = self._schema if setup is self.setup else setup.training().schema
        return request.frame(schema, self.index_keys, with_rules=with_rules)

    def target_of(self, request: Rows) -> Any:
        if request.target is None:
            return self.target
        (asked,) = targets_for(request.wish, 1, self.setup.box.regression)
        return Within(asked=asked, served=self.target) if self.target else asked

    def table(self, question: Question, progress: Progress) -> dict[str, Any]:
        return {"table": records_of(self.explain(question, progress).table())}

    def advice(self, question: Question, progress: Progress) -> dict[str, Any]:
        """The answers in the user's words."""
        result = self.explain(question, progress)
        queries, rows = story(result), records_of(result.counterfactuals)
        for option, row in zip(
            (its for query in queries for its in query["options"]), rows, strict=True
        ):
            option["row"] = row
        return {"queries": queries}

    def reasons(self, asked: WhyQuestion, progress: Progress) -> dict[str, Any]:
        options = asked.model_dump(include={"n", "reference"})
        reasoner, rows = reasoner_of(self.explainer, self.constraints, **options), self.frame(asked)
        found = reasoner.find(
            rows, self.target_of(asked), progress, time.monotonic() + self._seconds / 2
        )
        about = self.setup.about(self.sample, "") | {"labels": labels_of(self.explainer)}
        texts = [its["text"] for its in reasons_in_words(found.table, about)]
        table = labelled(found.table, rows.index).assign(text=texts)
        without = [
            {"query": json_value(rows.index[i]), "why": why} for i, why in found.without.items()
        ]
        return {"reasons": records_of(table), "without": without}

    def predict(self, asked: Rows, progress: Progress) -> dict[str, Any]:
        rows = self.frame(asked)
        batch = self.setup.pose(rows, self.target_of(asked))
        return {"predictions": self.verdicts(batch), "notes": list(self.formulas_broken(rows))}

    def verdicts(self, batch: Batch) -> list[dict[str, Any]]:
        box, reasons = (
            batch.box,
            {i: self.words.reason(without_quote(its)) for i, its in batch.refused.items()},
        )
        if len(reasons) == len(batch.queries):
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
            text = reasons.get(i) or verdict(self.words, prediction, chance, target)
            texts.append({"prediction": json_value(prediction), "text": text})
        return texts

    def formulas_broken(self, rows: pd.DataFrame) -> Iterator[str]:
        """Of a single row, as the page sends. The model scores a row as it is given."""
        schema, consequences = self._schema, self.sample.limits.consequences
        if not consequences or len(rows) > 1 or not set(schema.dtypes) <= set(rows):
            return
        given = schema.encode(conform(rows, schema, "the rows"))
        right = consequences.worked_out(given)[0]
        for j in np.flatnonzero(~np.isclose(given[0], right, FORMULA_WITHIN, equal_nan=True)):
            name = schema.names[j]
            value = self.words.value(name, spoken(right[j], 7))
            yield f"By its formula, {self.words.feature(name)} would be {value}."
