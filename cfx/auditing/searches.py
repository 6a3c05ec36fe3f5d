"""The declined rows that get a search of their own, and what the searches show."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.applying import effort_of
from cfx.auditing.sampling import sample_by_group
from cfx.auditing.subject import Subject
from cfx.auditing.ways_out import ways_out
from cfx.engine.batch import Batch
from cfx.errors import CfxError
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
    def reasons(self) -> pd.DataFrame:
        """Each with its row's position among all that are audited."""
        reasons = self.result.reason_rows()
        if reasons is None:
            raise CfxError("The model has stopped answering, so the audit has no reasons.")
        return reasons.assign(position=self.positions[reasons["position"]])

    @cached_property
    def with_ways_out(self) -> pd.DataFrame:
        """The same, with blanks where the model broke off the search."""
        reasons = self.reasons.assign(
            position=np.searchsorted(self.positions, self.reasons["position"])
        )
        finished = reasons[~self.broken_off[reasons["position"]]]
        ways = ways_out(
            self.batch, self._subject.target, self._answers, self.result.owners, finished
        )
        return reasons.merge(ways, "left").assign(position=self.reasons["position"].to_numpy())
