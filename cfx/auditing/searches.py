"""The declined rows that get a search of their own, and what the searches show."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.applying import effort_of
from cfx.auditing.reasons import principal_reasons
from cfx.auditing.sampling import sample_by_group
from cfx.auditing.subject import Subject
from cfx.engine.batch import Batch
from cfx.result import Result
from cfx.table.distance import differs

ANSWERS = 3


class Searches:
    """`weights` holds, for each audited row, how many declined rows it stands for."""

    def __init__(self, subject: Subject, sample: int | None, options: dict[str, Any]) -> None:
        self._subject, self._options = subject, options
        groupings = subject.groupings.values()
        self.weights = sample_by_group(subject.declined, groupings, sample, subject.seed)
        self.positions = np.flatnonzero(self.weights)
        self.sampled = len(self.positions) < subject.declined.sum()

    def base(self) -> str:
        """The rows that the figures come from."""
        return (
            f"a sample of {len(self.positions):,} of the declined"
            if self.sampled
            else "the declined"
        )

    @cached_property
    def result(self) -> Result:
        subject = self._subject
        return subject.explainer.explain(
            subject.rows.iloc[self.positions],
            subject.target,
            k=ANSWERS,
            constraints=subject.constraints,
            ranges=False,
            seed=subject.seed,
            **self._options,
        )

    @cached_property
    def batch(self) -> Batch:
        return self._subject.pose(self.positions)

    @property
    def broken_off(self) -> np.ndarray:
        """Searches that ended because the model failed, and so say nothing of recourse."""
        return self.result.failed

    @cached_property
    def _answers(self) -> np.ndarray:
        return self.result.actions(self._subject.schema)

    def measures(self) -> pd.DataFrame:
        """By position, for each search that ran to its end. Effort is its cheapest answer's."""
        answers, owners = self._answers, self.result.owners
        starts = self.batch.decoder.matrix[owners]
        each = pd.DataFrame(
            {
                "effort": effort_of(self.batch, answers, starts),
                "changes": differs(answers, starts).sum(axis=1),
            },
            self.positions[owners],
        )
        cheapest = each.sort_values("effort", kind="stable").groupby(level=0).first()
        summary = self.result.summary.set_axis(self.positions)[~self.broken_off]
        found = {"recourse": summary["found"] > 0, "impossible": summary["proof"] == "impossible"}
        found["assumed"] = self.result.stopped_by_assumptions[~self.broken_off]
        return pd.DataFrame(found, dtype=float).join(cheapest)

    @cached_property
    def _reasons(self) -> pd.DataFrame:
        return principal_reasons(
            self.batch, self._subject.target, self._answers, self.result.owners, self.broken_off
        )

    def reasons(self) -> pd.DataFrame:
        return self._labelled(self._reasons)

    def reasons_of_every_row(self) -> pd.DataFrame:
        """`failed` tells a row that the model failed on from one with no way out."""
        everyone = pd.DataFrame({"position": np.arange(len(self.positions))})
        table = everyone.merge(self._reasons.astype({"rank": "Int64"}), "left")
        table = self._labelled(table.assign(failed=self.broken_off[table["position"]]))
        unscored = self._subject.rows.index.to_flat_index()[~self._subject.scored]
        if not len(unscored):
            return table
        return pd.concat([table, pd.DataFrame({"query": unscored, "failed": True})])

    def first_reasons(self) -> pd.Series:
        """For each feature, the share of the declined whose first reason it is; commonest first."""
        first, weights = self._reasons[self._reasons["rank"] == 1], self.weights[self.positions]
        shares = (
            pd.Series(weights[first["position"]], first.index) / weights[~self.broken_off].sum()
        )
        totals = shares.groupby(first["feature"], sort=False).sum().round(12)
        return totals.sort_values(ascending=False, kind="stable")

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        table.insert(0, "query", self.result.summary.index[table.pop("position")])
        return table
