"""Advice as it was sent: from a result, or from a table that `out=` wrote."""

import json
import math
import zipfile
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints, options_in
from cfx.datasets.dataset import Dataset, cell_hashes
from cfx.datasets.user_queries import QueryBlocks
from cfx.engine.setup import Setup
from cfx.errors import CfxError, cause_of, listing
from cfx.problem.target import Target, targets_for
from cfx.result import Result
from cfx.result.changes import arrows, changes_by_row
from cfx.result.flat import FOR_RECHECK
from cfx.result.record import answer_records

BEFORE_THEIRS = (
    "query", "rank", "status", "changes", "prediction_before", "prediction", "probability_before",
    "probability", "reason", "proof",
)  # fmt: skip
AFTER_THEIRS = (
    "S_x", "S_y", "S_f", "F", "changed", "copied", "robust", "range_check", "failed", FOR_RECHECK
)  # fmt: skip
SOMETIMES_AFTER = ("distance", "holds", "wait")
SAME_WITHIN = 1e-6  # a float32 may be written with fewer digits


@dataclass(frozen=True, eq=False)
class Sent:
    """The first five have an entry for each answer."""

    answers: pd.DataFrame  # with all of their query's columns, under its label
    index: pd.MultiIndex  # query and rank
    owners: np.ndarray  # each one's query, counted among those that have answers
    records: list[dict[str, Any]]  # see `answer_records`
    texts: list[str]
    constraints: Constraints  # as far as they were stored
    unstored: list[str]  # the other options that were set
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
        for name, before, _ in record.get("was", ()):
            if name in answers and (columns is None or name in columns):
                if name not in cells:
                    cells[name] = answers[name].tolist()
                cells[name][place] = np.nan if before is None else before
    frame = answers.copy()
    for name, its in cells.items():
        frame[name] = pd.Series(its, dtype=object).infer_objects().array
    return frame


def _target_of(record: Any) -> Target:
    return record if isinstance(record, Target) else Target.of_record(record)


def read_sent(source: Any, setup: Setup, target: Any) -> Sent:
    """A `target` replaces the one that the advice was made for."""
    wish = None if target is None else targets_for(target, 1, setup.box.regression)[0]
    if wish and wish.is_move:
        raise CfxError("A recheck's target must be a class or a range, and not a move.")
    if isinstance(source, Result):
        sent = _of_result(source)
    else:
        path = Path(source).expanduser()
        is_saved = path.suffix.lower() != ".xlsx" and zipfile.is_zipfile(path)
        is_saved |= path.suffix.lower() == ".cfx"
        sent = _of_result(Result.load(path)) if is_saved else _of_table(path, setup, wish)
    if not len(sent.answers):
        raise CfxError("That advice holds no answer, so there is nothing to recheck.")
    return replace(sent, records=[its | {"target": wish} for its in sent.records]) if wish else sent


def _of_result(result: Result) -> Sent:
    if (whole := result.about.get("part_of")) and "file" in whole:
        raise CfxError(f"That result holds only a sample of its batch. Recheck {whole['file']}.")
    answers = result.queries.iloc[result.owners].copy()
    for name, column in result.counterfactuals.items():
        answers[name] = column.array
    stated = result.about.get("stated", {})
    stored = stated.keys() - ({"rules"} if result.about.get("has_function_rules") else set())
    return Sent(
        answers,
        result.scores.index,
        np.unique(result.owners, return_inverse=True)[1],
        answer_records(result),
        list(map(arrows, changes_by_row(result))),
        Constraints.from_data(stated),
        [its for its in options_in(result.about["constraints"]) if its not in stored],
        result.about["k"],
    )


def _of_table(path: Path, setup: Setup, wish: Target | None) -> Sent:
    """Its rows may have been sorted, and some of them deleted."""
    table = _read(path, setup)
    ours = _our_columns(list(table), setup)
    if not {"query", "rank", "changes"} <= set(ours):
        raise CfxError(f"{path.name} is neither a saved result nor a table that out= wrote.")
    if missing := [its for its in setup.X if its not in table]:
        raise CfxError(f"{path.name} lacks some of the model's columns: {listing(missing)}.")
    table = table[pd.to_numeric(table[ours["rank"]], errors="coerce").notna()]
    labels = [tuple(its) if isinstance(its, list) else its for its in table[ours["query"]]]
    answers = table.drop(columns=list(ours.values()))
    if FOR_RECHECK in ours:
        rows = zip(table[ours[FOR_RECHECK]], answers.to_dict("records"), table.index, strict=True)
        records = [_record(text, row, f"Row {at} of {path.name}") for text, row, at in rows]
    elif wish is None:
        raise CfxError(f"{path.name} lacks the column {FOR_RECHECK}, so give the target again.")
    else:
        records = [{}] * len(table)
    answers.index = pd.Index(labels, tupleize_cols=False)
    ranks = pd.to_numeric(table[ours["rank"]]).to_numpy(int)
    return Sent(
        answers,
        pd.MultiIndex.from_arrays([answers.index, ranks], names=["query", "rank"]),
        _owners(answers, ranks, records),
        records,
        table[ours["changes"]].tolist(),
        Constraints(),
        list(dict.fromkeys(name for its in records for name in its.get("constraints", ()))),
        int(ranks.max(initial=1)),
    )


def _our_columns(columns: list[Hashable], setup: Setup) -> dict[str, Hashable]:
    """Either ours or the user's may have the prefix, so their places tell them apart."""

    def first_of(names: tuple[str, ...], among: list[Hashable]) -> dict[str, Hashable]:
        spelt = {str(its).replace("cfx_", ""): its for its in among[::-1] if its not in setup.X}
        return {name: spelt[name] for name in names if name in spelt}

    ours = first_of(BEFORE_THEIRS, columns) | first_of(AFTER_THEIRS, columns[::-1])
    last = columns[columns.index(ours["range_check"]) :] if "range_check" in ours else []
    return ours | first_of(SOMETIMES_AFTER, last)


def _owners(answers: pd.DataFrame, ranks: np.ndarray, records: list[dict[str, Any]]) -> np.ndarray:
    """A label that has a rank twice stands for several queries, which their values tell apart."""
    keys = pd.DataFrame({"label": pd.factorize(answers.index)[0], "rank": ranks})
    is_shared = keys["label"].isin(keys["label"][keys.duplicated()]).to_numpy()
    queries = _undone(answers, records, None).assign(
        cfx_target=[str(its.get("target")) for its in records]
    )
    queries = queries.astype(dict.fromkeys(queries.select_dtypes("number"), "float32"))
    keys["values"] = np.where(is_shared, cell_hashes(queries, index=False), 0)
    keys["twin"] = keys.groupby(list(keys)).cumcount()
    return keys.groupby(["label", "values", "twin"], sort=False).ngroup().to_numpy()


def _read(path: Path, setup: Setup) -> pd.DataFrame:
    if path.suffix.lower() == ".json":
        try:
            table = pd.DataFrame(json.loads(path.read_bytes()))
        except (OSError, ValueError) as error:
            raise CfxError(f"Cannot read {path}: {cause_of(error)}") from error
        return table.rename(columns={str(name): name for name in setup.X})
    for its in setup.training().schema.features if path.suffix.lower() != ".parquet" else ():
        texts = [level.strip() for level in its.levels or () if isinstance(level, str)]
        if "" in texts or len(set(texts)) < len(texts):
            raise CfxError(
                f"{its.name} has levels that are empty or differ only in spaces, which "
                f"{path.name} may have lost. Recheck a saved result, Parquet or JSON."
            )
    known = Dataset("the training rows", setup.X, None, None, kinds=setup.kinds)
    try:
        return next(iter(QueryBlocks(path, known, None)))[0]
    except CfxError as error:
        raise CfxError(
            f"{error} No option for reading applies to sent advice, so correct the file itself, "
            "or give it as cfx wrote it."
        ) from error


def _record(text: Any, row: dict[Hashable, Any], where: str) -> dict[str, Any]:
    try:
        record = json.loads(text)
        _target_of(record["target"])
        for item in (*record["was"], *record.get("to", ())):
            item[0] = _column(item[0], row)
        edited = [name for name, _, after in record["was"] if _differs(row.get(name, after), after)]
        record["follows"] = [_column(its, row) for its in record.get("follows", ())]
    except (TypeError, ValueError, KeyError) as error:
        raise CfxError(f"{where} has a {FOR_RECHECK} that cfx did not write.") from error
    if edited:
        raise CfxError(
            f"{where} does not have the {edited[0]} that its {FOR_RECHECK} states. "
            "Was the cell edited, or were only some columns sorted?"
        )
    return record


def _differs(cell: Any, stated: Any) -> bool:
    """Cells of unlike types are not compared, since a file may spell a level in its own way."""
    if isinstance(cell, str) and isinstance(stated, str):
        return cell.strip("' ").casefold() != stated.strip("' ").casefold()
    are_numbers = isinstance(cell, int | float) and isinstance(stated, int | float)
    return are_numbers and not math.isclose(cell, stated, rel_tol=SAME_WITHIN)


def _column(name: Any, row: dict[Hashable, Any]) -> Hashable:
    """JSON holds a tuple as a list, and a file's header holds any name as text."""
    name = tuple(name) if isinstance(name, list) else name
    return name if name in row else str(name)
