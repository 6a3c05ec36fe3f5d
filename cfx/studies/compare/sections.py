"""A study's means, ranks and tests, as tables of text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from cfx.studies.compare.ranks import RANKS_CAPTION, Ranking
from cfx.studies.compare.study import Study
from cfx.table.labels import spoken

MEANS_CAPTION = (
    "Mean ± standard deviation over seeds. Metrics of single answers are over each query's best n, "
    "n being the fewest that a method gave for it"
)
WINNERS = ". Bold marks each task's best mean, with an unanswered query counted as the worst answer"


class Section(NamedTuple):
    caption: str
    table: pd.DataFrame
    keys: Sequence[str]  # the columns that say what a row is about
    best: frozenset[tuple[Any, str]] = frozenset()  # the rows and columns of winners


def summary(study: Study) -> pd.DataFrame:
    """Indexed by task and method, with the columns (metric, mean or std)."""
    groups = [study.runs["task"], study.runs["method"]]
    return study.metrics.groupby(groups, sort=False).agg(["mean", "std"])


def means(study: Study, metrics: Sequence[str], standings: dict[str, pd.DataFrame]) -> Section:
    """Coverage always stands beside them. Metrics with `standings` get their winners marked."""
    figures = summary(study)
    table = study.runs.groupby(["task", "method"], sort=False).size().rename("seeds").to_frame()
    best = set[tuple[Any, str]]()
    for metric in (its for its in dict.fromkeys(["coverage", *metrics]) if its in study.metrics):
        table[metric] = [_mean_and_spread(*pair) for pair in figures[metric].to_numpy()]
        for place, (task, method) in enumerate(table.index if metric in standings else ()):
            rivals = standings[metric].loc[task]
            if rivals[method] == rivals.max() > rivals.min():
                best.add((place, metric))
    return Section(
        MEANS_CAPTION + WINNERS * bool(best), table.reset_index(), ["method"], frozenset(best)
    )


def _mean_and_spread(mean: float, spread: float) -> str:
    if pd.isna(mean):
        return "–"
    places = 0 if abs(mean) >= 100 else 1 if abs(mean) >= 10 else 4 if 0 < abs(mean) < 0.1 else 3
    return f"{mean:.{places}f}" + ("" if pd.isna(spread) else f" ± {spread:.{places}f}")


def mean_ranks(rankings: dict[str, Ranking]) -> Section:
    ranks = pd.DataFrame({metric: its.ranks for metric, its in rankings.items()})
    tests = pd.DataFrame(
        {metric: (its.tasks, its.p, its.critical_difference) for metric, its in rankings.items()},
        ["tasks", "Friedman's p", "critical difference"],
    )
    shown = pd.concat(
        [ranks.map(lambda rank: "–" if pd.isna(rank) else f"{rank:.2f}"), rounded(tests)]
    )
    best = frozenset(
        (place, metric)
        for metric, its in ranks.items()
        for place, rank in enumerate(its)
        if rank == its.min() < its.max()
    )
    return Section(RANKS_CAPTION, shown.rename_axis("method").reset_index(), ["method"], best)


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    def text(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.1e}" if 0 < abs(value) < 1e-3 else spoken(value, 3)
        return str(value)

    return table.map(text)
