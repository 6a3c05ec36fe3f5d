"""Advice as it was sent: from a result, or from a table that `out=` wrote."""

import json
import zipfile
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.datasets.dataset import Dataset, cell_hashes
from cfx.datasets.user_queries import QueryBlocks
from cfx.engine.setup import Setup
from cfx.errors import CfxError, cause_of
from cfx.problem.target import Target, targets_for
from cfx.result import Result
from cfx.result.flat import FOR_RECHECK
from cfx.result.record import answer_records
from cfx.result.text import arrows, changes_by_row

OUR_COLUMNS = (
    "query", "rank", "status", "changes", "prediction_before", "prediction", "probability_before",
    "probability", "reason", "proof", "S_x", "S_y", "S_f", "F", "changed", "copied", "robust",
    "range_check", "distance", "holds", "wait", "failed", FOR_RECHECK,
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Sent:
    """All but `constraints` and `k` have an entry for each answer."""

    answers: pd.DataFrame  # with all of their query's columns, under its label
    index: pd.MultiIndex  # query and rank
    owners: np.ndarray  # each one's query, counted among those that have answers
    records: list[dict[str, Any]]  # see `answer_records`
    texts: list[str]
    constraints: Constraints | None  # None where they are not known
    k: int | None

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each query's first answer."""
        return np.unique(self.owners, return_index=True)[1]

    @cached_property
    def targets(self) -> list[Target]:
        return [_target_of(record["target"]) for record in self.records]

    @property
    def knows_queries(self) -> bool:
        return all("was" in record for record in self.records)

    def undone(self, rows: np.ndarray, columns: Any = None) -> pd.DataFrame:
        """These answers with the query's own values again: in some columns, or in all."""
        return _undone(self.answers.iloc[rows], [self.records[i] for i in rows], columns)


def _undone(answers: pd.DataFrame, records: list[dict[str, Any]], columns: Any) -> pd.DataFrame:
    cells: dict[Hashable, list[Any]] = {}
    for place, record in enumerate(records):
        for name, before in record.get("was", ()):
            if name in answers and (columns is None or name in columns):
                if name not in cells:
                    cells[name] = answers[name].tolist()
                cells[name][place] = np.nan if before is None else before
    frame = answers.copy()
    for name, its in cells.items():
        frame[name] = pd.Series(its, dtype=object).infer_objects().array
    return frame


def _target_of(record: Any) -> Target:
    if isinstance(record, Target):
        return record
    if "label" not in record:
        return Target(low=_bound(record["low"]), high=_bound(record["high"]))
    least, most = record.get("least_probability") or None, record.get("most_probability")
    return Target(record["label"], probability=least, at_most=most)


def _bound(value: Any) -> float | None:
    return float(value) if np.isfinite(float(value)) else None


def read_sent(source: Any, setup: Setup, target: Any) -> Sent:
    if isinstance(source, Result):
        sent = _of_result(source)
    else:
        path = Path(source).expanduser()
        is_saved = path.suffix.lower() != ".xlsx" and zipfile.is_zipfile(path)
        is_saved |= path.suffix.lower() == ".cfx"
        sent = _of_result(Result.load(path)) if is_saved else _of_table(path, setup, target)
    if not len(sent.answers):
        raise CfxError("That advice holds no answer, so there is nothing to recheck.")
    return sent


def _of_result(result: Result) -> Sent:
    if (whole := result.about.get("part_of")) and "file" in whole:
        raise CfxError(f"That result holds only a sample of its batch. Recheck {whole['file']}.")
    answers = result.queries.iloc[result.owners].copy()
    for name, column in result.counterfactuals.items():
        answers[name] = column.array
    stated = result.about.get("stated", None if result.about["constraints"] else {})
    stated = None if result.about.get("has_function_rules") else stated
    return Sent(
        answers,
        result.scores.index,
        np.unique(result.owners, return_inverse=True)[1],
        answer_records(result),
        list(map(arrows, changes_by_row(result))),
        None if stated is None else Constraints.from_data(stated),
        result.about["k"],
    )


def _of_table(path: Path, setup: Setup, target: Any) -> Sent:
    """Its rows may have been sorted, and some of them deleted."""
    table = _read(path, setup)
    ours = {}
    for name in OUR_COLUMNS:  # where the user has a column of the same name, ours has a prefix
        spelt = [its for its in table if str(its).replace("cfx_", "") == name]
        if spelt and (own := max(spelt, key=len)) not in setup.X:
            ours[name] = own
    if not {"query", "rank", "changes"} <= set(ours):
        raise CfxError(f"{path.name} is neither a saved result nor a table that out= wrote.")
    table = table[pd.to_numeric(table[ours["rank"]], errors="coerce").notna()]
    labels, ranks = pd.Index(table[ours["query"]]).rename(None), table[ours["rank"]]
    answers = table.drop(columns=list(ours.values())).set_axis(labels)
    if FOR_RECHECK in ours:
        records = [
            _record(text, row, path, answers) for row, text in table[ours[FOR_RECHECK]].items()
        ]
    elif target is None:
        raise CfxError(f"{path.name} lacks the column {FOR_RECHECK}, so give the target again.")
    else:
        (wish,) = targets_for(target, 1, setup.box.regression)
        if wish.is_move:
            raise CfxError(
                f"{path.name} lacks the column {FOR_RECHECK}, so a move cannot be rechecked."
            )
        records = [{"target": wish}] * len(table)
    # One label may stand for several queries.
    queries = (
        cell_hashes(_undone(answers, records, None), index=True) if FOR_RECHECK in ours else labels
    )
    owners = pd.factorize(
        pd.MultiIndex.from_arrays([queries, [str(its["target"]) for its in records]])
    )[0]
    ranks = pd.to_numeric(ranks).to_numpy(int)
    return Sent(
        answers,
        pd.MultiIndex.from_arrays([labels, ranks], names=["query", "rank"]),
        owners,
        records,
        table[ours["changes"]].tolist(),
        None
        if any(its.get("constrained") or "was" not in its for its in records)
        else Constraints(),
        int(ranks.max(initial=1)),
    )


def _read(path: Path, setup: Setup) -> pd.DataFrame:
    if path.suffix.lower() != ".json":
        known = Dataset("the training rows", setup.X, None, None, kinds=setup.kinds)
        return next(iter(QueryBlocks(path, known, None)))[0]
    try:
        return pd.DataFrame(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise CfxError(f"Cannot read {path}: {cause_of(error)}") from error


def _record(text: Any, row: Any, path: Path, answers: pd.DataFrame) -> dict[str, Any]:
    try:
        record = json.loads(text)
        _target_of(record["target"])
        for pair in (*record["was"], *record.get("to", ())):
            pair[0] = _column(pair[0], answers)
        return record | {"follows": [_column(its, answers) for its in record.get("follows", ())]}
    except (TypeError, ValueError, KeyError) as error:
        raise CfxError(
            f"In {path.name}, {FOR_RECHECK} of row {row} is not as cfx wrote it."
        ) from error


def _column(name: Any, answers: pd.DataFrame) -> Hashable:
    """JSON holds a tuple as a list, and a file's header holds any name as text."""
    name = tuple(name) if isinstance(name, list) else name
    return name if name in answers else str(name)
