"""An audit's tables."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.actions import GroupActions
from cfx.auditing.conditions import Conditions
from cfx.auditing.flips import Flips
from cfx.auditing.gaps import gaps_between, widest_subgroups
from cfx.auditing.sampling import evened, weighted_mean
from cfx.auditing.searches import Searches
from cfx.auditing.subject import Subject
from cfx.explainer import reasoner_of
from cfx.result import Result
from cfx.result.tables import labelled

FROM_SEARCHES = ("recourse", "impossible", "effort", "changes")


class Tables:
    """Each is worked out when it is first asked for."""

    def __init__(
        self, subject: Subject, actions: int, sample: int | None, options: dict[str, Any]
    ) -> None:
        """`options` go to the searches' `explain`."""
        self.subject, self._count = subject, actions
        self.declined, self.constraints = subject.declined, subject.constraints
        self.searches = Searches(subject, sample, options)

    @cached_property
    def shared(self) -> GroupActions:
        return GroupActions(self.subject, self._count)

    @cached_property
    def flips(self) -> Flips:
        return Flips(self.subject)

    @cached_property
    def actions(self) -> pd.DataFrame:
        """A row for each part of each action: a number's shift, or a level."""
        return self.shared.parts()

    @cached_property
    def action_summary(self) -> pd.DataFrame:
        """A row for each action: in words, whom it helps, and whom it suits."""
        return self.shared.summary()

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The best 1 to n actions: the share that they cover, and at what effort."""
        return self.shared.curve()

    @cached_property
    def effort_curve(self) -> pd.DataFrame:
        """The share that the actions cover within each effort."""
        return self.shared.by_effort()

    @property
    def result(self) -> Result:
        """The best answers of the searched rows, among which small groups count for too much."""
        return self.searches.result

    @cached_property
    def even_result(self) -> Result:
        """A part of `result` that every declined row had the same chance to be in."""
        weights = self.searches.weights[self.searches.positions]
        self.result.reason_rows()  # now, or the part would work its own out again
        return self.result.select(evened(weights, self.subject.seed))

    @cached_property
    def measures(self) -> pd.DataFrame:
        """For every row, by position; blank where it was not measured."""
        failed = ~self.subject.scored
        failed[self.searches.positions] = self.searches.broken_off
        known = {"declined": self.subject.decisions, "weight": self.searches.weights}
        return pd.DataFrame(known | {"failed": failed}).join(self.searches.measures())

    def share_of_declined(self, measure: str) -> float:
        return weighted_mean(self.measures[measure], self.searches.weights)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A row for each group, or one for everyone if `by` is empty."""
        everyone = {"everyone": pd.Categorical(np.full(len(self.measures), "everyone"))}
        return pd.DataFrame(
            self._group(by, group, groups == group)
            for by, groups in (self.subject.groupings or everyone).items()
            for group in groups.categories
        )

    def _group(self, by: str, group: str, members: np.ndarray) -> dict[str, Any]:
        rows, flipped = self.measures[members], np.nan
        weights = rows["weight"].to_numpy()
        if by in self.flips.flipped:
            flipped = weighted_mean(self.flips.flipped[by][members], self.flips.weights[members])
        return {
            "by": by,
            "group": str(group),
            "rows": len(rows),
            "searched": np.count_nonzero(weights),
            "declined": rows["declined"].mean(),
            **{name: weighted_mean(rows[name], weights) for name in FROM_SEARCHES},
            "flipped": flipped,
            "failed": rows["failed"].sum(),
        }

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Each group against the largest, in the shares declined and with recourse, and effort."""
        return gaps_between(self.subject.groupings, self.measures, self.subject.seed)

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        """Where the gaps are widest, measured on rows that did not find them."""
        subject, rows = self.subject, self.searches.batch.decoder.matrix
        without = {j for j in subject.protected.values() if j is not None}
        conditions = Conditions.of(subject.schema, rows, subject.words, without)
        single = dict(list(subject.groupings.items())[: len(subject.protected)])
        return widest_subgroups(single, self.measures, conditions, subject.seed)

    @cached_property
    def first_reasons(self) -> pd.Series:
        """For each reason, in words, the share of the declined for whom it is first."""
        words, weights, reasons = self.subject.words, self.searches.weights, self.searches.reasons
        first = reasons[reasons["rank"] == 1]
        names = [
            words.reason_name(*its) for its in zip(first["code"], first["feature"], strict=True)
        ]
        shares = pd.Series(weights[first["position"]] / weights.sum(), names, float)
        totals = shares.groupby(level=0, sort=False).sum().round(12)
        return totals.sort_values(ascending=False, kind="stable")

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """Those of `cfx.reasons` for every declined row. A searched row's also show the way out."""
        return labelled(self._all_reasons, self.subject.rows.index)

    @property
    def reasons_of_searched(self) -> pd.DataFrame:
        return labelled(self.searches.with_ways_out, self.subject.rows.index)

    @cached_property
    def _all_reasons(self) -> pd.DataFrame:
        subject, searched = self.subject, self.searches.with_ways_out
        if not len(others := np.flatnonzero(self.declined & (self.searches.weights == 0))):
            return searched
        more = (
            reasoner_of(subject.explainer, subject.constraints)
            .find(subject.rows.iloc[others], subject.target)
            .table
        )
        more = more.assign(position=others[more["position"]]).reindex(columns=searched.columns)
        both = pd.concat([searched, more.astype(searched.dtypes)])
        return both.sort_values(["position", "rank"], ignore_index=True)

    def reasons_file(self, *, only_searched: bool = False) -> pd.DataFrame:
        """A row without reasons has blanks, and `failed` marks where the model is to blame."""
        reasons = self.searches.with_ways_out if only_searched else self._all_reasons
        among = self.searches.weights > 0 if only_searched else self.declined
        everyone = pd.DataFrame({"position": np.flatnonzero(among | ~self.subject.scored)})
        table = everyone.merge(reasons.astype({"rank": "Int64"}), "left")
        failed = self.measures["failed"].to_numpy()[table["position"]] | table["rank"].isna()
        return labelled(table.assign(failed=failed), self.subject.rows.index)
