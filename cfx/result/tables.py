"""The tables that make up a result, and how their rows belong together."""

from collections import ChainMap, Counter
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from cfx.errors import ASSUMED, MODEL_FAILED, ModelDown, without_quote
from cfx.table.columns import columns_of, is_plain
from cfx.table.distance import differs
from cfx.table.labels import find, holds_containers
from cfx.table.schema import Schema

STATUSES = ("found", "partial", "not_found", "already_met")
COPIES = "answers equal a training row in every feature, and so show someone else's record."
REASON_COLUMNS = ["position", "rank", "feature", "code", "value", "contribution"]

Pending = Callable[[], pd.DataFrame]


class _Table:
    """A field that may be given as a function, which builds its frame on first use.

    Building all of one query's frames would take longer than its search.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, tables: Any, owner: type) -> pd.DataFrame:
        if tables is None:
            raise AttributeError(self._name)  # which tells dataclasses that there is no default
        if callable(table := vars(tables)[self._name]):
            table = vars(tables)[self._name] = table()
        return table

    def __set__(self, tables: Any, table: pd.DataFrame | Pending) -> None:
        vars(tables)[self._name] = table


class Cell(NamedTuple):
    """One that a counterfactual changes."""

    row: int
    feature: Hashable
    before: Any
    after: Any


class Detail(NamedTuple):
    """The defaults are those of a changed level, which has no range."""

    low: float = np.nan
    high: float = np.nan
    open: bool = False
    consequence: bool = False


class Source(Protocol):
    """The explainer behind a result, which is asked only once something is needed."""

    def reasons(self, result: "Tables", **options: Any) -> pd.DataFrame | None:
        """With REASON_COLUMNS. The options are those of `cfx.reasons`."""

    def without_reasons(self) -> "Source":
        """One that gives None for them."""

    def spreads(self, result: "Tables") -> dict[str, dict[str, Any]]:
        """Of each feature's training values."""

    def personal_features(self) -> set[Hashable]:
        """Those that say who a person is."""


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    queries: _Table = _Table()
    counterfactuals: _Table = _Table()
    scores: _Table = _Table()
    summary: _Table = _Table()
    targets: _Table = _Table()
    nearest_misses: _Table = _Table()
    miss_scores: _Table = _Table()
    trace: _Table = _Table()
    rounds: _Table = _Table()
    details: _Table = _Table()  # of each changed number; `changes` shows them
    about: dict[str, Any] = field(kw_only=True)
    known_reasons: pd.DataFrame | None = field(default=None, kw_only=True)
    source: Source | None = field(default=None, kw_only=True)

    def attach(self, source: Source | None) -> Self:
        vars(self)["source"] = source  # `replace` would build every table
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": None}  # which holds the model

    def reason_rows(self, **options: Any) -> pd.DataFrame | None:
        """Worked out on first use. None if it was saved without them, or the model is down."""
        if self.known_reasons is None and self.source:
            with suppress(ModelDown):  # the answers must still be saved and reported
                vars(self)["known_reasons"] = self.source.reasons(self, **options)
        return self.known_reasons

    def forgo_reasons(self) -> None:
        """Its report and its saved file then have none."""
        if self.source:
            self.attach(self.source.without_reasons())

    @property
    def target_records(self) -> list[dict[str, Any]]:
        """Each query's target without its blanks; empty for a query that the model refused."""
        # Such a query makes floats of whole labels, until they are converted.
        records = self.targets.convert_dtypes().to_dict("records") or [{}] * len(self.summary)
        return [{name: its for name, its in target.items() if pd.notna(its)} for target in records]

    @property
    def declined(self) -> np.ndarray:
        """For each query, whether the model decided on it, and against the target."""
        summary = self.summary
        return ((summary["status"] != "already_met") & summary["prediction"].notna()).to_numpy()

    @cached_property
    def owners(self) -> np.ndarray:
        """The position of each counterfactual's query; labels alone may repeat."""
        return np.repeat(np.arange(len(self.summary)), self.summary["found"])

    @cached_property
    def failed(self) -> np.ndarray:
        """For each query, whether it has no answer because the model failed."""
        return np.array([MODEL_FAILED in reason for reason in self.summary["reason"]], bool)

    @cached_property
    def stopped_by_assumptions(self) -> np.ndarray:
        """For each query, whether it has no answer, but has one without cfx's assumptions."""
        return np.array([ASSUMED in reason for reason in self.summary["reason"]], bool)

    @property
    def counts(self) -> Counter[str]:
        """Of the queries with each status; and of queries, counterfactuals, and those two masks."""
        totals = {"queries": len(self.summary), "counterfactuals": len(self.scores)}
        totals |= {
            "failed": int(self.failed.sum()),
            "assumed": int(self.stopped_by_assumptions.sum()),
        }
        return Counter({**Counter(self.summary["status"]), **totals})

    @cached_property
    def miss_owners(self) -> np.ndarray:
        return np.flatnonzero(self.summary["has_miss"])

    @cached_property
    def changes(self) -> pd.DataFrame:
        cells = changed_cells(self.queries, self.counterfactuals, self.owners)
        table = pd.DataFrame(cells, columns=Cell._fields, dtype=object)
        details = pd.DataFrame(self.details_of(cells), columns=Detail._fields)
        details = details.astype({"low": float, "high": float, "consequence": bool})
        index = self.counterfactuals.index[table.pop("row").astype(int)].to_frame(index=False)
        return pd.concat([index, table, details.drop(columns="open")], axis=1)

    def actions(self, schema: Schema) -> np.ndarray:
        """The answers as a matrix, without what merely follows from their changes."""
        rows, starts = schema.encode(self.counterfactuals), schema.encode(self.queries)
        following = self.details.loc[self.details["consequence"].astype(bool), ["row", "feature"]]
        for row, name in following.to_numpy():
            j = schema.names.index(name)
            rows[row, j] = starts[self.owners[row], j]
        if schema.wait is not None:
            rows[:, schema.wait] = self.scores["wait"]
        return rows

    def details_of(self, cells: list[Cell]) -> list[Detail]:
        columns = (self.details[name].tolist() for name in ("row", "feature", *Detail._fields))
        known = {(row, name): Detail(*rest) for row, name, *rest in zip(*columns, strict=True)}
        return [known.get(cell[:2], Detail()) for cell in cells]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The results of a batch's parts, in order, as one."""

        def stacked(name: str, column: str = "", counted: str = "") -> pd.DataFrame:
            tables = [getattr(part, name) for part in parts]
            offsets = np.cumsum([0, *(len(getattr(part, counted or name)) for part in parts)])
            filled = [
                table.assign(**{column: table[column] + offset}) if column else table
                for table, offset in zip(tables, offsets, strict=False)
                if len(table)
            ]
            return pd.concat(filled or tables[:1], ignore_index=bool(column))

        numbered = {
            "trace": ("position", "summary"),
            "rounds": ("position", "summary"),
            "details": ("row", "scores"),
        }
        tables = {name: stacked(name, *numbered.get(name, ())) for name in TABLES}
        if all(part.known_reasons is not None for part in parts):
            tables["known_reasons"] = stacked("known_reasons", "position", "summary")
        notes = [
            note for part in parts for note in part.about["notes"] if not note.endswith(COPIES)
        ]
        about = dict(ChainMap(*(part.about for part in parts))) | {
            "notes": list(dict.fromkeys(notes)) + copy_notes(tables["scores"]["copied"].to_numpy()),
            "model_seconds": sum(part.about["model_seconds"] for part in parts),
        }
        return cls(**tables, about=about, source=parts[0].source)

    def head(self, count: int) -> Self:
        """The first queries, with their answers."""
        return self.select(np.arange(len(self.summary)) < count)

    def preview(self, count: int) -> Self:
        """Some of the first queries, with those that need advice preferred."""
        needless = (self.summary["status"] == "already_met").to_numpy()
        return self.select(np.sort(np.argsort(needless, kind="stable")[:count]))

    def select(self, chosen: np.ndarray) -> Self:
        """The queries that a mask chooses, or those at some positions, with their answers."""
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        places = _places(chosen, len(self.summary))
        rows, misses = _in_order(places[self.owners]), _in_order(places[self.miss_owners])
        reasons = self.known_reasons
        return replace(
            self,
            queries=self.queries.iloc[chosen],
            counterfactuals=self.counterfactuals.iloc[rows],
            scores=self.scores.iloc[rows],
            summary=self.summary.iloc[chosen],
            targets=self.targets.iloc[chosen],
            nearest_misses=self.nearest_misses.iloc[misses],
            miss_scores=self.miss_scores.iloc[misses],
            trace=_renumbered(self.trace, "position", places),
            rounds=_renumbered(self.rounds, "position", places),
            details=_renumbered(self.details, "row", _places(rows, len(self.scores))),
            known_reasons=None if reasons is None else _renumbered(reasons, "position", places),
        )

    def without_quotes(self) -> Self:
        """With no text of the model's own exceptions in the reasons."""
        if not self.failed.any():
            return self
        return replace(
            self, summary=self.summary.assign(reason=self.summary["reason"].map(without_quote))
        )

    def without_other_columns(self, keep: Iterable[Hashable] = ()) -> Self:
        """With only the model's columns of the queries, and those in `keep`."""
        columns = list(self.queries)
        named = [columns[find(name, columns, "column to keep:")] for name in keep]
        kept = [name for name in columns if name in self.counterfactuals or name in named]
        return replace(self, queries=self.queries[kept])


TABLES = [name for name, its in vars(Tables).items() if isinstance(its, _Table)]


def labelled(table: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
    """With each row's `query`, in place of its `position`."""
    table = table.reset_index(drop=True)
    table.insert(0, "query", labels.to_flat_index().take(table.pop("position")))
    return table


def copy_notes(copied: np.ndarray) -> list[str]:
    return [f"{copied.sum()} of the {len(copied)} {COPIES}"] if copied.any() else []


def _places(chosen: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` positions, its place among the chosen, or -1."""
    places = np.full(count, -1)
    places[chosen] = np.arange(len(chosen))
    return places


def _in_order(places: np.ndarray) -> np.ndarray:
    return np.argsort(places, kind="stable")[np.count_nonzero(places < 0) :]


def _renumbered(table: pd.DataFrame, column: str, places: np.ndarray) -> pd.DataFrame:
    if table.empty:
        return table
    new = places[table[column]]
    return table.assign(**{column: new}).iloc[_in_order(new)]


def changed_cells(queries: pd.DataFrame, rows: pd.DataFrame, owners: np.ndarray) -> list[Cell]:
    """The cells that differ, row by row."""
    cells, own = list[Cell](), columns_of(queries)
    for name, after in columns_of(rows).items():
        before = own[name].take(owners)
        if is_plain(after.dtype) and before.dtype == after.dtype:
            differ = differs(after, before)
        elif holds_containers(rows[name]):
            continue  # such a column is always carried
        else:
            before, after = np.asarray(before, object), np.asarray(after, object)
            blanks = pd.isna(before), pd.isna(after)
            both, differ = ~(blanks[0] | blanks[1]), blanks[0] != blanks[1]
            differ[both] = before[both] != after[both]
        places = differ.nonzero()[0]
        pairs: Iterable[tuple[Any, Any]] = zip(
            before[places].tolist(), after[places].tolist(), strict=True
        )
        if len(places) and own[name].dtype.name == "float32":  # 0.3 would show as 0.30000001
            pairs = ((float(str(np.float32(a))), float(str(np.float32(b)))) for a, b in pairs)
        cells += [Cell(row, name, *pair) for row, pair in zip(places.tolist(), pairs, strict=True)]
    return sorted(cells, key=lambda cell: cell.row)
