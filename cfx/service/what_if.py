"""What the what-if page asks for: its form, and a look at one row."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfx.call import Progress
from cfx.constraints.declared import Constraints
from cfx.engine.batch import Batch
from cfx.errors import CfxError
from cfx.files.values import json_value
from cfx.files.writing import records_of
from cfx.problem.target import Target
from cfx.service import form
from cfx.service.adviser import ANY_MOVE, Adviser
from cfx.service.examples import EXAMPLES, made_up
from cfx.service.requests import Rows, Trial
from cfx.service.targets import Default, Within
from cfx.service.turns import turns
from cfx.table.distance import differs
from cfx.table.frames import as_frame, conform
from cfx.table.labels import find, spoken


class WhatIf:
    def __init__(self, adviser: Adviser, examples: Any) -> None:
        """`examples` replace the made-up rows."""
        self._adviser, self._setup, self._words = adviser, adviser.setup, adviser.words
        batch = adviser.sample
        given = (
            None
            if examples is None
            else as_frame(examples, "examples", self._setup.given_columns)[:EXAMPLES]
        )
        further = form.rule_columns(batch, adviser.constraints, given)
        self._blocks = list(form.blocks(batch, self._words))
        self._columns = list(form.model_columns(batch, self._words))
        for level, key in enumerate(adviser.index_keys):
            further.setdefault(key, self._setup.X.index.get_level_values(level).dtype.kind in "fiu")
        self._columns += [
            form.plain_column(name, is_number, self._words)
            for name, is_number in further.items()
            if name not in batch.training.schema.dtypes
        ]
        self._examples = made_up(self._setup, batch) if given is None else self._own(given, further)

    def _own(self, given: pd.DataFrame, further: dict[Hashable, bool]) -> pd.DataFrame:
        rows = conform(given, self._adviser.sample.training.schema, "the examples")
        for name in further:
            with suppress(CfxError):  # the user then types it in
                rows[name] = given.iloc[:, find(name, list(given), "")].array
        for level, key in enumerate(self._adviser.index_keys):
            rows[key] = given.index.get_level_values(level)
        return rows

    def description(self) -> dict[str, Any]:
        adviser, words, limits = self._adviser, self._words, self._adviser.sample.limits
        classes = list(filter(self._may_ask_for, self._setup.box.classes))
        usual = self._usual_class(classes)
        target = adviser.target if usual is None else Target(classes[usual])
        return {
            "columns": self._columns,
            "blocks": self._blocks,
            "classes": [[json_value(label), words.label(label)] for label in classes],
            "usual_class": usual,
            "assumptions": [
                *map(words.assumption, limits.assumed.sentences if limits.assumed else ()),
                *map(words.constraint, adviser.constraints.describe()),
            ],
            "has_margin": adviser.explainer.generator.leaves_margin,
            "examples": records_of(self._examples),
            "verdicts": self._verdicts(target),
        }

    def _may_ask_for(self, label: Any) -> bool:
        try:
            if served := self._adviser.target:
                Within(asked=Target(label), served=served).resolve(self._setup.box, 0)
        except CfxError:
            return False
        return True

    def _usual_class(self, classes: list[Any]) -> int | None:
        """The one that the page starts with; None if it has no class to choose."""
        served = self._adviser.target
        if isinstance(served, Default) and classes:
            return find(served.label, classes, "target")
        return None if not classes or (served and served.label is not None) else len(classes) - 1

    def _verdicts(self, target: Target | None) -> list[dict[str, Any]]:
        if self._examples.empty:
            return []
        batch = self._setup.pose(self._examples, target or ANY_MOVE)
        box = batch.box
        write = self._words.label if box.classes else lambda y: self._words.amount(spoken(y, 4))
        return [
            {
                "text": "no verdict" if i in batch.refused else write(its),
                "declined": i in batch.problems,
            }
            for i, its in enumerate(box.labels(batch.predictions))
        ]

    def look(self, trial: Trial, progress: Progress) -> dict[str, Any]:
        """The row with its consequences, its verdict, and where each number would turn that."""
        adviser, schema = self._adviser, self._adviser.sample.training.schema
        given = self._encoded(trial.rows[0])
        follow = partial(self._with_consequences, self._start_of(trial, given))
        whole = follow(given[None])[0]
        row = trial.rows[0] | {
            str(schema.names[j]): None
            if np.isnan(whole[j])
            else (int if schema.whole[j] else float)(whole[j])
            for j in np.flatnonzero(differs(whole, given))
        }
        target, served = adviser.target_of(trial), adviser.constraints
        has_goal = target is not None or not self._setup.box.regression
        columns_alone = Constraints(
            one_hot=served.one_hot,
            special_codes=served.special_codes,
            clocks=served.clocks,
            max_wait=served.max_wait,
            sensible=False,
        )
        batch = self._setup.pose(
            adviser.frame(Rows(rows=[row])), target if has_goal else ANY_MOVE, columns_alone
        )
        return {
            "row": row,
            "text": adviser.verdicts(batch)[0]["text"],
            "goal": self._words.goal(batch.goals[0]) if has_goal else "",
            "met": not batch.problems if has_goal else None,
            "turns": turns(batch, given, follow, self._numbers(batch), self._words)
            if has_goal
            else {},
        }

    def _encoded(self, row: dict[str, Any]) -> np.ndarray:
        schema = self._adviser.sample.training.schema
        return schema.encode(conform(self._adviser.frame(Rows(rows=[row])), schema, "the row"))[0]

    def _start_of(self, trial: Trial, given: np.ndarray) -> np.ndarray:
        """An example may itself have a fault, which the edits have mended."""
        try:
            return self._encoded(trial.start) if trial.start else given
        except CfxError:
            return given

    def _with_consequences(self, start: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Effects follow the edits since `start`. A formula that has no result gives a blank."""
        consequences = self._adviser.sample.limits.consequences
        return (
            consequences.worked_out(consequences.completed(rows, start), or_blank=True)
            if consequences
            else rows
        )

    def _numbers(self, batch: Batch) -> list[int]:
        in_blocks = {name for its in self._blocks for name in its["columns"]}
        scanned = {
            its["name"] for its in self._columns if its.get("range") and not its["by_formula"]
        } - in_blocks
        return [j for j, name in enumerate(batch.training.schema.names) if str(name) in scanned]
