"""What is audited: the rows, their groups, the model's decisions, and what advice may change."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.decisions import are_declined
from cfx.auditing.groups import groupings
from cfx.constraints.consequences import Consequences
from cfx.constraints.declared import Constraints, as_list
from cfx.engine.batch import Batch
from cfx.engine.refusals import FIRST_CHECKED, refuse_contradictory_rules
from cfx.errors import CfxError
from cfx.explainer import Explainer, labels_of, setup_of
from cfx.meaning.personal import Trait, personal_traits
from cfx.problem.target import ClassGoal, Target
from cfx.result.wording import Wording
from cfx.table.frames import conform
from cfx.table.labels import capitalised, spoken


class Subject:
    """`protected` holds the feature of each column in `by`, or None if it is not one."""

    def __init__(
        self,
        explainer: Explainer,
        rows: pd.DataFrame,
        target: Target,
        by: list[Hashable],
        bands: Mapping[Hashable, Any],
        constraints: Constraints,
        seed: int,
    ) -> None:
        self.explainer, self.rows, self.target, self.seed = explainer, rows, target, seed
        self._setup = setup_of(explainer).for_columns(rows)
        self.schema = self._setup.training_for(constraints).schema
        first = self._setup.pose(rows[:1], target, constraints, habits=explainer.generator.habits)
        self._limits = first.limits
        self.words = Wording(self._setup.about(first, "") | {"labels": labels_of(explainer)})
        self.protected = {name: self.schema.position(name, "by", list(rows)) for name in by}
        codes = {
            name: () if j is None else self.schema.features[j].special_codes
            for name, j in self.protected.items()
        }
        self.groupings = groupings(rows, codes, bands, self.words)
        self.inputs, self.box = conform(rows, self.schema, "the rows"), self._setup.box.metered()
        self.decisions, failures = are_declined(self.box, self.inputs, target)
        if 2 * len(failures) > len(rows):
            raise CfxError(f"An audit needs a decision for most rows. {failures[0]}")
        self.declined, self.scored = self.decisions == 1, ~np.isnan(self.decisions)
        if not self.declined.any():
            which = "" if self.scored.all() else " that the model can score"
            raise CfxError(
                f"Every row{which} already meets the target, so there is nothing to audit."
            )
        self.formulas = self._formulas()
        self.constraints = self._with_protected_fixed(constraints)
        declined = np.flatnonzero(self.declined)
        refuse_contradictory_rules(self.pose(declined[:FIRST_CHECKED]), len(declined))

    @property
    def is_sensible(self) -> bool:
        return self._limits.assumed is not None

    @property
    def traits(self) -> list[Trait]:
        """The personal features outside `by`. No advice shows what the model makes of them."""
        rows = self._setup.training_for(self.constraints).rows
        traits = personal_traits(self.schema, rows) if self.is_sensible else []
        return [its for its in traits if not set(its.features) & set(self.protected.values())]

    def _formulas(self) -> Consequences:
        limits = self._limits
        mechanisms = limits.consequences.mechanisms if limits.consequences else []
        mechanisms = [its for its in mechanisms if its.effect not in limits.clocks]
        if moved := [m.effect for m in mechanisms if m.effect in self.protected.values()]:
            raise CfxError(
                f"{self.schema.names[moved[0]]!r} cannot be in `by`: it follows from features "
                "that advice changes."
            )
        return Consequences(self.schema, [m for m in mechanisms if not m.fitted])

    def _with_protected_fixed(self, constraints: Constraints) -> Constraints:
        protected = list(self.protected.values())
        fixed = [
            self.schema.names[j]
            for j in protected
            if j is not None and j not in self._limits.clocks
        ]
        changeable = constraints.changeable and [
            name for name in constraints.changeable
            if self.schema.position(name, "changeable", list(self.rows)) not in protected
        ]  # fmt: skip
        return replace(
            constraints,
            fixed=list(dict.fromkeys([*(constraints.fixed or ()), *fixed])),
            changeable=changeable,
        )

    def pose(self, positions: np.ndarray) -> Batch:
        return self._setup.pose(
            self.rows.iloc[positions],
            self.target,
            self.constraints,
            habits=self.explainer.generator.habits,
        )

    @property
    def wanted_in_full(self) -> str:
        if self.target.is_move:
            way, move = (
                ("Lower", self.target.lower_by)
                if self.target.higher_by is None
                else ("Higher", self.target.higher_by)
            )
            return f"{way} than today's prediction, by {' to '.join(map(spoken, as_list(move)))}"
        return capitalised(self.words.goal(self.target.resolve(self.box, 0)))

    @property
    def wanted(self) -> str:
        """The target, in the user's own words for its class."""
        goal = self.target.resolve(self.box, 0)
        if not isinstance(goal, ClassGoal):
            return "the target"
        return self.words.wish(goal.record)
