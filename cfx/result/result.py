"""The Result that `Explainer.explain` returns."""

import html
from collections.abc import Hashable, Iterable
from dataclasses import fields
from os import PathLike
from pathlib import Path

import pandas as pd

from cfx.files.whole import write_whole
from cfx.files.writing import write_table
from cfx.report import render_report
from cfx.result import storage, text
from cfx.result.flat import flat_table
from cfx.result.tables import Tables
from cfx.result.wording import Wording

QUERIES_PRINTED = 10


class Result(Tables):
    """Verified counterfactuals, with a status for every query. See docs/python.md."""

    def table(self) -> pd.DataFrame:
        """One flat table: a row for each counterfactual, and one for each query without any."""
        return flat_table(self)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write `table()` as CSV, TSV, Excel, Parquet or JSON, whole or not at all."""
        write_table(self.table(), Path(path))

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        title: str = "",
        keep: Iterable[Hashable] = (),
    ) -> str:
        """A self-contained report; also written to `path`, if one is given.

        It holds each query's label, the model's columns, and the further columns in `keep`.
        """
        shown, words = self.without_other_columns(keep), Wording(self.about)
        columns = [words.feature(name) for name in shown.queries]
        waits = [self.about["wait"]["name"]] if self.about.get("wait") else []
        checks = set(self.scores["range_check"].dropna()) - {""}
        page = render_report(
            text.story(shown),
            columns,
            self.about
            | {
                "outcome": words.outcome if "low" in self.targets else "",
                "units": {
                    words.feature(name): words.unit(name) for name in (*shown.queries, *waits)
                },
                "notices": text.notices(self.about),
                "part": text.part_notice(self),
            },
            checks,
            title,
        )
        if path is not None:
            write_whole(Path(path), page)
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
