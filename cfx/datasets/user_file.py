"""A user's training table, and their rows to explain."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.blackbox.box import TASKS, holds_classes
from cfx.blackbox.encoders import fitted_columns, fitted_levels, takes_categories
from cfx.constraints.declared import as_list
from cfx.datasets.dataset import Dataset
from cfx.errors import CfxError, check_choice, listing
from cfx.files.reading import Table, read_table
from cfx.table.labels import find
from cfx.table.schema import infer_kinds, looks_like_id

DECIMAL_MARKS = {None: None, "point": ".", "comma": ","}
MAX_CLASSES = 100


def from_file(
    path: str | Path,
    outcome: str | None = None,
    *,
    task: str | None = None,
    id: str | bool | None = None,
    numeric: Any = (),
    categorical: Any = (),
    ignore: Any = (),
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    model: Any = None,
) -> Dataset:
    """Read a table. A fitted `model` lends its spelling of columns, levels and classes."""
    check_choice("dataset.task", task, (None, *TASKS))
    check_choice("dataset.decimal", decimal, DECIMAL_MARKS)
    table = read_table(path, sheet=sheet, encoding=encoding)
    needed = fitted_columns(model) or []
    table.spell_columns_as(needed)
    columns = list(table.frame)

    def column(name: Any, option: str) -> Hashable:
        return columns[find(name, columns, f"column in dataset.{option}:")]

    stated: dict[Hashable, str] = {}
    for option, names, kind in (
        ("numeric", numeric, "numeric"),
        ("categorical", categorical, "categorical"),
        ("ignore", ignore, "carried"),
        ("id", id, "carried"),
    ):
        stated |= {column(name, option): kind for name in as_list(names or ())}
    outcome_name = None if outcome is None else column(outcome, "outcome")
    levels = fitted_levels(model)
    if outcome_name is not None and getattr(model, "classes_", None) is not None:
        classes = pd.Series(model.classes_).tolist()
        levels[outcome_name] = classes if isinstance(classes[0], str | bool) else []
    mark = DECIMAL_MARKS[decimal] or table.decimal_mark()
    # A saved model's columns are read as it saw them, and the others are left as they are.
    roles = dict.fromkeys((n for n in columns if needed and n != outcome_name), "carried") | stated
    roles |= {name: "modelled" for name in needed if stated.get(name, "carried") == "carried"}
    X = table.typed(roles, levels, mark)
    missing = [name for name in needed if name not in X or name == outcome_name]
    if missing:
        raise CfxError(f"The model needs columns that {table.source} lacks: {listing(missing)}.")
    y = None if outcome_name is None else X.pop(outcome_name)
    if y is not None:
        X, y = _with_known_outcome(X, y, table.notes)
        task = task or (None if model is not None else _task_of(y))
        if y.dtype.kind not in "fiu" and len(lone := y[~y.duplicated(keep=False)]):
            table.notes.append(f"Only row {lone.index[0]} has the outcome {lone.iloc[0]!r}.")
    if takes_categories(model):
        X = X.astype(dict.fromkeys(X.select_dtypes("str").columns.intersection(needed), "category"))
    # "numeric" only rules out categories: whole numbers still stay whole.
    hints = {n: k for n, k in stated.items() if n in X and (k != "numeric" or looks_like_id(X[n]))}
    kinds = infer_kinds(X, hints)
    id_column = column(id, "id") if id else None
    if id is None:
        id_column = guess_id(X[[name for name in X if kinds[name] == "carried"]])
    kinds = {name: kind for name, kind in kinds.items() if kind == "carried"} | hints
    return Dataset(
        Path(path).stem,
        X,
        y,
        task,
        kinds=kinds,
        id_column=id_column,
        notes=table.notes,
        decimal_marks={table.delimiter: mark},
    )


def guess_id(table: pd.DataFrame) -> Hashable | None:
    return next(
        (n for n, cells in table.items() if looks_like_id(cells) and cells.notna().all()), None
    )


def _with_known_outcome(
    X: pd.DataFrame, y: pd.Series, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    if y.notna().all():
        return X, y
    if y.isna().all():
        raise CfxError(f"The outcome column {y.name!r} is empty.")
    notes.append(f"Left out rows with no {y.name}: {listing(y.index[y.isna()], 10)}.")
    X, y = X[y.notna()], y.dropna().infer_objects()
    return X, y.astype(int) if y.dtype.kind == "f" and holds_classes(y) else y


def _task_of(y: pd.Series) -> str:
    if not holds_classes(y):
        return "regression"
    if not 2 <= y.nunique() <= MAX_CLASSES:
        raise CfxError(
            f"The outcome {y.name!r} has {y.nunique()} labels; it needs 2 to {MAX_CLASSES}."
        )
    return "classification"


def read_queries(
    path: str | Path,
    dataset: Dataset,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Rows to explain, read like the training table, and notes on the reading."""
    table = read_table(path, sheet=sheet, encoding=encoding)
    outcome = [] if dataset.y is None else [dataset.y.name]
    table.spell_columns_as([*dataset.X.columns, *outcome])
    table.frame = table.frame.drop(columns=outcome, errors="ignore")
    known = infer_kinds(dataset.X, dataset.kinds)
    levels = {
        n: dataset.X[n].dropna().unique().tolist() for n in known if known[n] == "categorical"
    }
    kinds = {name: known.get(name, "carried") for name in table.frame}
    for name in table.frame.columns.intersection(dataset.X.columns):
        if kinds[name] == "carried" and dataset.X[name].dtype.kind in "fb":
            kinds[name] = "modelled"
    mark = DECIMAL_MARKS[decimal] or table.decimal_mark() or _borrowed_mark(table, dataset, kinds)
    queries = table.typed(kinds, levels, mark)
    for name in queries.columns.intersection(levels):
        new = queries[name].dropna()[lambda cells: ~cells.isin(levels[cells.name])]
        if len(new):
            table.notes.append(
                f"In {name} of {table.source}, row {new.index[0]} has {new.tolist()[0]!r}, "
                "which the training table never has."
            )
    return queries, table.notes


def _borrowed_mark(table: Table, dataset: Dataset, kinds: dict[Hashable, str]) -> str | None:
    """The training file's decimal mark, unless it would make 20 of a whole column's 20.000."""
    mark = dataset.decimal_marks.get(table.delimiter)
    whole = (table.frame[name] for name in kinds if kinds[name] == "whole")
    unfit = mark and any(cells.str.contains(mark, regex=False).any() for cells in whole)
    return None if unfit else mark
