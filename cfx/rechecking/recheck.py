"""`cfx.recheck`, and what it returns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.groups import groupings
from cfx.constraints.declared import Constraints, as_list
from cfx.errors import CfxError, listing
from cfx.explainer import PART_ROWS, Explainer, labels_of, setup_of
from cfx.files.whole import write_whole
from cfx.files.writing import write_table
from cfx.interrupts import interruptible
from cfx.rechecking import words
from cfx.rechecking.renewing import renewed
from cfx.rechecking.sent import Sent, read_sent
from cfx.rechecking.verdicts import BROKEN, PROVED, SAMPLED, UNKNOWN, accepted, range_verdicts
from cfx.result import Result
from cfx.result.changes import arrows, changes_by_row
from cfx.result.wording import Wording
from cfx.table.labels import find

NO_CONSTRAINTS = (
    "There is no new advice, since the file does not store these constraints: {}. Give them again."
)
NO_QUERIES = "The table does not hold the queries' own values, which new advice must start from."


def recheck(
    result: Result | str | PathLike[str],
    explainer: Explainer,
    *,
    by: Any = (),
    bands: Mapping[Any, Any] | None = None,
    constraints: Constraints | None = None,
    target: Any = None,
    **options: Any,
) -> "Recheck":
    """Which answers and ranges still hold for the explainer's model, and who is left with none.

    Parameters
    ----------
    result
        A `Result`, a saved one, or a table that `to_file` or `out=` wrote.
    by, bands
        Columns of the queries to count by, and where a number's bands start, as in `audit`.
    constraints
        For the new advice. Each option that they set replaces that of the old.
    target
        A class or a range to judge by, such as a new cut-off. Left out, each answer's own.
    **options
        Those of `explain`, for the new advice. `k` is that of the old.

    Examples
    --------
    >>> check = cfx.recheck("sent.cfx", cfx.Explainer(new_model, X, y), by=["region"])
    >>> check.scores, check.result
    """
    if not isinstance(explainer, Explainer):
        raise CfxError(
            "recheck takes the new model inside a cfx.Explainer(model, X_train, y_train)."
        )
    if not isinstance(result, Result | str | PathLike):
        raise CfxError(f"recheck takes a Result or a file's name, got a {type(result).__name__}.")
    with interruptible():
        sent = read_sent(result, setup_of(explainer), target)
        given = constraints.given if constraints else {}
        unstored = [its for its in sent.unstored if its not in given]
        sent = replace(sent, constraints=replace(sent.constraints, **given), unstored=unstored)
        name = "a result" if isinstance(result, Result) else Path(result).name
        return Recheck(sent, name, explainer, as_list(by), bands or {}, {"k": sent.k} | options)


class Recheck:
    """What became of sent advice under a new model. Print it for the findings.

    Attributes
    ----------
    scores : DataFrame
        For each answer, under its index: `valid`; `range_valid`, if all rows in its ranges hold
        too; `range_check`, "proved" or "sampled"; and `failed`, if a model fails on it.
    summary : DataFrame
        For each query that had an answer: its `answers`, how many are `valid`, whether the new
        model accepts it as it is (`already_met`), and `lost` if neither.
    groups : DataFrame
        The lost, by each column in `by`.
    """

    def __init__(
        self,
        sent: Sent,
        name: str,
        explainer: Explainer,
        by: list[Any],
        bands: Mapping[Any, Any],
        options: dict[str, Any],
    ) -> None:
        self._sent, self._explainer, self._setup = sent, explainer, setup_of(explainer)
        self._name, self._options = name, options
        queries = sent.undone(sent.firsts)
        groups = self._groups_of(queries, by, bands)
        valid, failed = self._accepted(sent.answers, np.arange(len(sent.answers)), by_all=True)
        checks = self._range_checks(valid)
        self.scores = pd.DataFrame({
            "valid": valid,
            "range_valid": pd.arrays.BooleanArray(valid & (checks != BROKEN), checks == UNKNOWN),
            "range_check": np.where(np.isin(checks, [PROVED, SAMPLED]), checks, ""),
            "failed": failed,
        }, sent.index)  # fmt: skip
        if not self.scores["range_valid"].hasnans:
            self.scores = self.scores.astype({"range_valid": bool})
        still = np.bincount(sent.owners, valid).astype(int)
        met = self._accepted(queries, sent.firsts, by_all=False)[0] & sent.knows_queries
        self.summary = pd.DataFrame(
            {"answers": np.bincount(sent.owners), "valid": still, "already_met": met},
            sent.index.get_level_values("query")[sent.firsts],
        ).assign(lost=(still == 0) & ~met)
        self.groups = words.group_table(self.summary, groups)

    def _groups_of(
        self, queries: pd.DataFrame, by: list[Any], bands: Mapping[Any, Any]
    ) -> dict[str, pd.Categorical]:
        columns = list(queries)
        names = [columns[find(name, columns, "column in by:")] for name in by]
        edges = {names[find(name, names, "column in bands:")]: its for name, its in bands.items()}
        wording = Wording({"labels": labels_of(self._explainer)})
        groups = groupings(queries, dict.fromkeys(names, ()), edges, wording)
        return dict(list(groups.items())[: len(names)])  # and not their pairs

    def _accepted(self, rows: pd.DataFrame, answers: np.ndarray, *, by_all: bool) -> np.ndarray:
        targets = [self._sent.targets[i] for i in answers]
        parts = (slice(start, start + PART_ROWS) for start in range(0, len(rows), PART_ROWS))
        return np.hstack(
            [accepted(self._setup, rows.iloc[its], targets[its], by_all=by_all) for its in parts]
        )

    def _range_checks(self, valid: np.ndarray) -> np.ndarray:
        """Nothing for an answer that is invalid, or has no range."""
        records, checks = self._sent.records, np.full(len(valid), "", object)
        checks[valid & ["was" not in its for its in records]] = UNKNOWN
        ranged = np.flatnonzero(
            valid & [bool(its.get("to") or np.ptp(its.get("wait", 0))) for its in records]
        )
        structure = self._sent.constraints.structure
        for start in range(0, len(ranged), PART_ROWS):
            rows = ranged[start : start + PART_ROWS]
            checks[rows] = range_verdicts(self._setup, self._sent, rows, structure)
        return checks

    @property
    def obstacle(self) -> str:
        """Why there can be no new advice, if someone needs it."""
        if self.summary["valid"].all():
            return ""
        if not self._sent.knows_queries:
            return NO_QUERIES
        return NO_CONSTRAINTS.format(listing(self._sent.unstored)) if self._sent.unstored else ""

    @property
    def result(self) -> Result:
        """New advice for each query with no valid answer, which is searched for on first use."""
        if self.obstacle:
            raise CfxError(self.obstacle)
        return self.new_advice

    @cached_property
    def new_advice(self) -> Result:
        """The same, but empty where there is an `obstacle`."""
        sent, without = self._sent, np.flatnonzero(self.summary["valid"] == 0)
        if len(without) and not self.obstacle:
            return renewed(self._explainer, sent, without, self._options)
        # An answer that holds needs no search, and gives the tables their columns.
        first = [int(self.scores["valid"].argmax())]
        return self._explainer.explain(sent.answers.iloc[first], sent.targets[first[0]], k=1).head(
            0
        )

    @property
    def findings(self) -> list[str]:
        return words.findings(
            self.scores, self.summary, self.groups, self.new_advice, self.obstacle
        )

    def table(self) -> pd.DataFrame:
        """A row for each answer, with its query's standing and the best of any new advice."""
        sent, new = self._sent, self.new_advice
        advice, texts = (
            np.full(len(self.summary), "", object),
            new.summary["reason"].to_numpy(object, copy=True),
        )
        for owner, changes in reversed(list(zip(new.owners, changes_by_row(new), strict=True))):
            texts[owner] = arrows(changes)
        advice[np.flatnonzero(self.summary["valid"] == 0)[: len(texts)]] = texts
        standing = self.summary[["already_met", "lost"]].assign(new_advice=advice).iloc[sent.owners]
        table = self.scores.reset_index().assign(**{n: its.array for n, its in standing.items()})
        table.insert(2, "changes", sent.texts)
        return table

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write `table()` as CSV, TSV, Excel, Parquet or JSON."""
        write_table(self.table(), Path(path))

    def to_html(self, path: str | PathLike[str] | None = None, *, title: str = "") -> str:
        """A short page, with no single person on it; also written to `path`, if one is given."""
        labels = Wording({"labels": labels_of(self._explainer)})
        features = words.feature_table(self._sent, self.scores, labels)
        source = words.source(self._name, self._sent, self._setup, labels)
        page = words.page(title, self.findings, self.groups, features, source)
        if path is not None:
            write_whole(Path(path), page)
        return page

    def __repr__(self) -> str:
        return "\n".join(self.findings)
