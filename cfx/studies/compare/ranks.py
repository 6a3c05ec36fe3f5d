"""Mean ranks across tasks, Friedman's test and Nemenyi's critical difference (Demšar, 2006)."""

import math
from typing import NamedTuple

import pandas as pd
from scipy import stats

from cfx.errors import listing
from cfx.studies.compare.statistics import SIGNIFICANT

RANKS_CAPTION = (
    "Mean ranks over the tasks, where 1 is best. Within a task, methods are ordered by their mean "
    "rank on its queries, and one with no answer ranks last. "
    "Friedman's test asks whether any methods differ. If they do, two whose ranks lie the critical "
    f"difference apart differ at p < {SIGNIFICANT} (Nemenyi)"
)


class Ranking(NamedTuple):
    ranks: pd.Series  # by method
    tasks: int
    p: float
    critical_difference: float

    @classmethod
    def of(cls, standings: pd.DataFrame) -> "Ranking | None":
        """Of tasks by methods, where higher is better. A method that lacks a task is left out."""
        standings = standings.dropna(how="all").dropna(axis=1)
        tasks, methods = standings.shape
        if tasks < 2 or methods < 2:
            return None
        ranks = standings.rank(axis=1, ascending=False)
        decided = ranks[ranks.nunique(axis=1) > 1]
        if decided.empty:
            p = 1.0
        elif methods == 2:  # for which Friedman's test is the sign test
            p = stats.binomtest(int((decided.iloc[:, 0] == 1).sum()), len(decided)).pvalue
        else:
            p = stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
        q = stats.studentized_range.ppf(1 - SIGNIFICANT, methods, math.inf) / math.sqrt(2)
        return cls(
            ranks.mean(), tasks, float(p), q * math.sqrt(methods * (methods + 1) / 6 / tasks)
        )

    @property
    def cliques(self) -> list[tuple[float, float]]:
        """The longest stretches of ranks within which no two methods are shown to differ."""
        ranks = self.ranks.sort_values().tolist()
        reach = self.critical_difference if self.p < SIGNIFICANT else math.inf
        ends = [max(j for j, its in enumerate(ranks) if its - rank < reach) for rank in ranks]
        return [
            (ranks[i], ranks[end])
            for i, end in enumerate(ends)
            if end > i and (i == 0 or end > ends[i - 1])
        ]


def rank_table(rankings: dict[str, Ranking]) -> pd.DataFrame:
    """A row for each metric and method."""
    rows = [
        {"metric": metric, "method": method, "mean_rank": rank, "tasks": its.tasks}
        | {"friedman_p": its.p, "critical_difference": its.critical_difference}
        for metric, its in rankings.items()
        for method, rank in its.ranks.items()
    ]
    return pd.DataFrame(rows)


def notes_on_ranks(rankings: dict[str, Ranking], methods: list[str]) -> list[str]:
    notes = []
    if left_out := [m for m in methods if any(m not in its.ranks for its in rankings.values())]:
        notes.append(
            f"Ranks leave out a method that lacks a task's value: {listing(left_out)}. "
            "--tasks chooses other tasks."
        )
    if any(its.critical_difference > len(its.ranks) - 1 for its in rankings.values()):
        notes.append("There are too few tasks for any difference in mean rank to be significant.")
    return notes
