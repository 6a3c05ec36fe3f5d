"""The Result that `Explainer.explain` returns."""

import html
from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.report import render_report
from cfx.result import export, storage, text
from cfx.result.files import whole_file

QUERIES_PRINTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Verified counterfactuals, with a status for every query. See docs/python.md."""

    queries: pd.DataFrame
    counterfactuals: pd.DataFrame
    scores: pd.DataFrame
    summary: pd.DataFrame
    targets: pd.DataFrame
    nearest_misses: pd.DataFrame
    miss_scores: pd.DataFrame
    trace: pd.DataFrame
    rounds: pd.DataFrame
    about: dict[str, Any]

    @cached_property
    def owners(self) -> np.ndarray:
        """The position of each counterfactual's query; labels alone may repeat."""
        return np.repeat(np.arange(len(self.summary)), self.summary["found"])

    @cached_property
    def miss_owners(self) -> np.ndarray:
        return np.flatnonzero(self.summary["has_miss"])

    @cached_property
    def changes(self) -> pd.DataFrame:
        cells = text.changed_cells(self.queries, self.counterfactuals, self.owners)
        index = self.counterfactuals.index[cells.pop("row")].to_frame(index=False)
        return pd.concat([index, cells], axis=1)

    def head(self, count: int) -> "Result":
        """The first queries, with their answers."""
        rows, misses = self.owners < count, self.miss_owners < count
        return replace(
            self,
            queries=self.queries.head(count),
            counterfactuals=self.counterfactuals[rows],
            scores=self.scores[rows],
            summary=self.summary.head(count),
            targets=self.targets.head(count),
            nearest_misses=self.nearest_misses[misses],
            miss_scores=self.miss_scores[misses],
            trace=self.trace[self.trace["position"] < count],
            rounds=self.rounds[self.rounds["position"] < count]
            if len(self.rounds)
            else self.rounds,
        )

    def table(self) -> pd.DataFrame:
        """One flat table: a row for each counterfactual, and one for each query without any."""
        return export.flat_table(self)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write `table()` as CSV, TSV, Excel, Parquet or JSON, whole or not at all."""
        export.write_table(self.table(), Path(path))

    def to_html(self, path: str | PathLike[str] | None = None, *, title: str = "") -> str:
        """A self-contained report; also written to `path`, if one is given."""
        page = render_report(text.story(self), self.about, title)
        if path is not None:
            with whole_file(Path(path)) as draft:
                draft.write_text(page, encoding="utf-8")
        return page

    def save(self, path: str | PathLike[str]) -> None:
        tables = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "about"}
        storage.save(tables, self.about, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Result":
        tables, about = storage.load(Path(path))
        return cls(**tables, about=about)

    def __repr__(self) -> str:
        return text.describe(self, QUERIES_PRINTED)

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>'
