"""The Result that `Explainer.explain` returns."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cfx.errors import CfxError, unknown
from cfx.files.whole import write_whole
from cfx.files.writing import write_table
from cfx.result import page, storage, text
from cfx.result.flat import flat_table
from cfx.result.letters import Letters, personal_notes
from cfx.result.tables import TABLES, Tables, labelled

QUERIES_PRINTED = 10
NO_SOURCE = "This result has no {}, and can no longer ask its model. Explain its `queries` again."


class Result(Tables):
    """Verified counterfactuals, with a status for every query. Print it to read the advice.

    Attributes
    ----------
    counterfactuals : DataFrame
        The model's columns and dtypes, indexed by `query` (the row's own label) and `rank` (from
        1, best first). Unchanged cells are exact copies.
    scores : DataFrame
        Under the same index: `prediction`, `probability`, `S_x` (closeness), `S_y` (the target
        met), `S_f` (the share of features unchanged), their product `F`, `changed`, `distance`,
        `wait`, `holds`, `copied`, `robust` and `range_check`.
    changes : DataFrame
        A row for each changed cell: `query`, `rank`, `feature`, `before`, `after`, the `low` and
        `high` between which the answer holds, and whether it is a `consequence` of other changes.
    summary : DataFrame
        A row for each query. `status` is "found", "partial" (fewer than k), "not_found" or
        "already_met", and `reason` says why. It also has `found`, `prediction`, `probability`,
        `target`, `proof`, `seconds`, `model_rows`, `model_calls`, `rejected` and more.
    nearest_misses, miss_scores : DataFrame
        For a query with no answer, the nearest row that its search tried. These are not valid.
    queries : DataFrame
        The rows as they were given, extra columns included.
    failed : ndarray
        For each query, whether it has no answer because the model failed on it.
    """

    @property
    def reasons(self) -> pd.DataFrame:
        """Why each query is declined, as `cfx.reasons` gives it. The first use asks the model."""
        if (rows := self.reason_rows()) is None:
            raise CfxError(NO_SOURCE.format("reasons"))
        return labelled(rows, self.summary.index)

    def with_reasons(self, *, reference: str = "near_pass", n: int = 4) -> Self:
        """A copy whose letters, report and `reasons` follow these options of `cfx.reasons`."""
        if not self.source:
            raise CfxError(NO_SOURCE.format("such reasons"))
        return replace(self, known_reasons=self.source.reasons(self, reference=reference, n=n))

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
        self.reason_rows()  # before the copy is made, so that they are worked out only once
        html = page.report(self.without_other_columns(keep), title)
        if path is not None:
            write_whole(Path(path), html)
        return html

    def to_letters(
        self, folder: str | PathLike[str], template: str | PathLike[str] | None = None
    ) -> list[Path]:
        """Write a page for each query, named by its ID: the decision, the reasons, the ways back.

        `template` is a Jinja file, for your own wording. Returns the files in the queries' order.
        """
        letters = Letters(folder, template)
        if self.reason_rows() is None:
            raise CfxError(NO_SOURCE.format("reasons for its letters"))
        for note in personal_notes(self):
            warnings.warn(note, stacklevel=2)
        return letters.write(self)

    def plot(self, query: Hashable | None = None) -> Any:
        """A Matplotlib figure of one query's options and ranges, against the training rows.

        `query` is its label. Left out, it is the first that has an option.
        """
        from cfx.result.plot import draw  # Matplotlib is slow to import

        labels = self.summary.index
        wanted = self.summary["found"] > 0 if query is None else [its == query for its in labels]
        if not len(labels) or (query is not None and not any(wanted)):
            raise unknown("query", query, labels)
        if not (spreads := self._spreads()):
            raise CfxError(NO_SOURCE.format("figures of the training rows"))
        return draw(self.select(np.array([np.argmax(wanted)])), spreads)

    def _spreads(self) -> dict[str, Any]:
        return self.source.spreads(self) if self.source else self.about.get("spreads", {})

    def save(self, path: str | PathLike[str], *, reasons: bool = True) -> None:
        """Keep it in one file, with no pickle and no model.

        Its reasons are worked out first, for later letters, unless `reasons` is false.
        """
        tables = {name: getattr(self, name) for name in TABLES}
        if (rows := self.reason_rows() if reasons else self.known_reasons) is not None:
            tables["known_reasons"] = rows
        storage.save(tables, self.about | {"spreads": self._spreads()}, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Result":
        """A result that this or any earlier release saved."""
        tables, about = storage.load(Path(path))
        return cls(**tables, about=about)

    def __repr__(self) -> str:
        return text.describe(self, QUERIES_PRINTED)

    def _repr_html_(self) -> str:
        return page.in_notebook(self, QUERIES_PRINTED)
