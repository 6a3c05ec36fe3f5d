"""A study's means, ranks and tests, as tables of text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from cfx.studies.compare.ranks import RANKS_CAPTION, Ranking
from cfx.studies.compare.statistics import PAIRED_CAPTION, against_the_best
from cfx.studies.compare.study import Study
from cfx.table.labels import spoken

MEANS_CAPTION = (
    "Mean ± standard deviation over {seeds}. Metrics of single answers are over each query's best "
    "n, n being the fewest that a method gave for it"
)
PARTIAL = ". A mean in parentheses rests on fewer answered queries than another, and cannot win"
WINNERS = ". Bold marks each task's best mean"
ARROWS = {1: " ↑", -1: " ↓"}


class Section(NamedTuple):
    caption: str
    table: pd.DataFrame
    keys: Sequence[str]  # the columns that say what a row is about
    best: frozenset[tuple[Any, str]] = frozenset()  # the rows and columns of winners
    headings: Sequence[str] = ("task",)  # the columns that a page puts above their rows
    spare: Sequence[str] = ()  # and those that it has no room for


def summary(study: Study) -> pd.DataFrame:
    """Indexed by task and method, with the columns (metric, mean or std)."""
    groups = [study.runs["task"], study.runs["method"]]
    return study.metrics.groupby(groups, sort=False).agg(["mean", "std"])


def means(study: Study, metrics: Sequence[str], *, marked: bool) -> Section:
    """Coverage always stands beside them. `marked` adds directions and winners."""
    figures, best, any_partial = summary(study).round(12), set[tuple[Any, str]](), False
    seeds = study.runs.groupby(["task", "method"], sort=False).size()
    table = pd.DataFrame({"seeds": seeds} if seeds.nunique() > 1 else {}, seeds.index)
    for metric in (its for its in dict.fromkeys(["coverage", *metrics]) if its in study.metrics):
        sign, partial = study.signs.get(metric, 0) * marked, _is_partial(study, figures, metric)
        column = metric + ARROWS.get(sign, "")
        texts = pd.Series(
            [_mean_and_spread(*its) for its in figures[metric].to_numpy()], seeds.index
        )
        table[column] = texts.mask(partial, "(" + texts + ")")
        merits = sign * figures[metric, "mean"]
        wins = merits.mask(partial) == merits.mask(partial).groupby("task").transform("max")
        wins &= merits.groupby("task").transform("nunique") > 1
        best |= {(place, column) for place, won in enumerate(wins) if won}
        any_partial |= partial.any()
    counted = "seeds" if "seeds" in table else f"seeds ({seeds.iloc[0]})"
    caption = (
        MEANS_CAPTION.format(seeds=counted) + WINNERS * bool(best) + PARTIAL * int(any_partial)
    )
    return Section(caption, table.reset_index(), ["method"], frozenset(best))


def _is_partial(study: Study, figures: pd.DataFrame, metric: str) -> pd.Series:
    """Whether each mean leaves out queries that a rival answered, which may be the hard ones."""
    is_of_all_queries = metric in study.by_query and study.by_query[metric].notna().all()
    if is_of_all_queries or "coverage" not in study.metrics:
        return pd.Series(False, figures.index)
    coverage = figures["coverage", "mean"].where(figures[metric, "mean"].notna())
    return coverage < coverage.groupby("task").transform("max")


def _mean_and_spread(mean: float, spread: float) -> str:
    if pd.isna(mean):
        return "–"
    places = 0 if abs(mean) >= 100 else 1 if abs(mean) >= 10 else 4 if 0 < abs(mean) < 0.1 else 3
    return f"{mean:.{places}f}" + (f" ± {spread:.{places}f}" if spread > 0 else "")


def paired(tests: pd.DataFrame) -> Section:
    table = rounded(against_the_best(tests))
    best = frozenset(
        (place, side)
        for place, row in table.iterrows()
        for side in ("method", "other")
        if row[side] == row["better"]
    )
    return Section(
        PAIRED_CAPTION,
        table,
        ["method", "other"],
        best,
        ("task", "metric"),
        ("difference", "better"),
    )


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
