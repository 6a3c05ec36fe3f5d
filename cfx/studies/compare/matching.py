"""Each query's figures, side by side for the methods of a task.

A method's later answers are its worse ones, so the one that returns fewer would win a plain mean.
Methods are therefore compared on each query's best n answers, n being the fewest that any gave.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cfx.studies.compare.study import Study

ABSENT = -1
BOOKKEEPING = ("run", "position", "key")


class Matched:
    """One task. Frames have a row for each query of each repeat, and a column for each method."""

    def __init__(self, rows: pd.DataFrame, running: pd.DataFrame) -> None:
        """`rows` are queries, each with its `first` place in the `running` means of answers."""
        self._rows, self._running = rows, running
        turn = rows.groupby(["run", "key"]).cumcount()  # a run may hold the same query twice
        places = rows[["repeat", "key", "method"]].assign(turn=turn, at=range(len(rows)))
        places = places.pivot(index=["repeat", "key", "turn"], columns="method", values="at")
        self.methods = list(rows["method"].unique())
        self._index, self._at = places.index, places[self.methods].fillna(ABSENT).to_numpy(int)

    def _column(self, name: str, at: np.ndarray) -> np.ndarray:
        return np.append(self._rows[name].to_numpy(float), np.nan)[at]

    def values(self, metric: str, methods: Sequence[str]) -> pd.DataFrame:
        at = self._at[:, [self.methods.index(its) for its in methods]]
        values, found = self._column(metric, at), self._column("found", at)
        if metric in self._running:
            fewest = np.where(found > 0, found, np.inf).min(axis=1, keepdims=True)
            last = np.where(found > 0, self._column("first", at) + fewest - 1, ABSENT).astype(int)
            best = np.append(self._running[metric].to_numpy(float), np.nan)[last]
            values = np.where(np.isnan(best), values, best)
        return pd.DataFrame(values, self._index, methods)

    def standing(self, metric: str, sign: int) -> pd.Series:
        """Higher is better: the mean of a method's ranks on each query, where no answer is last."""
        values = (sign * self.values(metric, self.methods).astype(float)).round(12)
        unanswered = (self._column("coverage", self._at) == 0) & values.isna()
        ranks = values.mask(unanswered, -np.inf).rank(axis=1)
        return ranks[(self._at != ABSENT).all(axis=1)].groupby("repeat").mean().mean()


def matched_tasks(study: Study) -> Iterator[tuple[str, Matched]]:
    answers = study.scores.groupby(["run", "position"], sort=False)
    metrics = [name for name in study.scores if name not in BOOKKEEPING]
    running = answers[metrics].cumsum().div(answers.cumcount() + 1, axis=0)
    extents = pd.DataFrame(
        {"found": answers.size(), "first": answers.size().cumsum() - answers.size()}
    )
    rows = study.by_query.assign(position=study.by_query.groupby("run").cumcount())
    rows = rows.join(extents, on=["run", "position"])
    rows = rows.join(study.runs[["task", "method", "repeat"]], on="run")
    for task, its in rows.groupby("task", sort=False):
        yield str(task), Matched(its, running)


def use_best_answers(study: Study, tasks: dict[str, Matched]) -> None:
    """Puts the means over the best n in the study's metrics, and the plain ones in `NAME_all`."""
    for metric in study.scores.columns.intersection(study.metrics.columns):
        means = pd.concat({
            task: its.values(metric, its.methods).groupby("repeat").mean().stack()
            for task, its in tasks.items()
        })  # fmt: skip
        runs = pd.MultiIndex.from_frame(study.runs[["task", "repeat", "method"]])
        study.metrics[f"{metric}_all"] = study.metrics[metric]
        study.metrics[metric] = means.reindex(runs).to_numpy()


def standings(study: Study, tasks: dict[str, Matched], metric: str) -> pd.DataFrame:
    """Tasks by methods; higher is better."""
    sign = study.signs[metric]
    if metric in study.by_query:
        table = pd.DataFrame({task: its.standing(metric, sign) for task, its in tasks.items()}).T
    else:
        means = study.metrics[metric].groupby([study.runs["task"], study.runs["method"]]).mean()
        table = sign * means.unstack()
    return table.reindex(index=list(tasks), columns=study.runs["method"].unique()).round(12)
