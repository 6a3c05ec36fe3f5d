"""A user's training table."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cfx.blackbox.adapters import Adapter, adapter_for
from cfx.blackbox.box import TASKS
from cfx.blackbox.probing import holds_classes
from cfx.constraints.declared import as_list
from cfx.datasets.dataset import Dataset, FileTerms
from cfx.errors import CfxError, check_choice, listing
from cfx.files.reading import Table, read_table
from cfx.files.terms import Conventions, Terms
from cfx.table.kinds import has_trailing_minus, infer_kinds, looks_like_id
from cfx.table.labels import find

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
    any_case: Any = (),
    blanks: Any = (),
    zeros: Any = (),
    percent: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    model: Any = None,
) -> Dataset:
    """Read a table. A fitted `model` lends its spelling of columns, levels and classes."""
    check_choice("dataset.task", task, (None, *TASKS))
    check_choice("dataset.decimal", decimal, DECIMAL_MARKS)
    check_choice("dataset.percent", percent, (None, "points", "fraction"))
    adapter = None if model is None else adapter_for(model)
    levels = _model_levels(adapter)
    table = read_table(path, sheet=sheet, encoding=encoding, levels=text_levels(levels))
    needed = _spell_as_model(table, adapter)
    columns = list(table.frame)

    def named(names: Any, option: str) -> list[Hashable]:
        what = f"column in dataset.{option}:"
        return [columns[find(name, columns, what)] for name in as_list(names or ())]

    stated = {
        **dict.fromkeys(named(numeric, "numeric"), "numeric"),
        **dict.fromkeys(named(categorical, "categorical"), "categorical"),
        **dict.fromkeys([*named(ignore, "ignore"), *named(id, "id")], "carried"),
    }
    outcome_name = None if outcome is None else named([outcome], "outcome")[0]
    if outcome_name in needed:
        raise CfxError(f"The outcome {outcome_name!r} is one of the model's own inputs.")
    if adapter and adapter.classes and isinstance(adapter.classes[0], str | bool):
        levels[outcome_name] = adapter.classes
    # A saved model's columns are read as it saw them, and the others are left as they are.
    unused = [name for name in columns if needed and name not in (*needed, outcome_name)]
    if adapter and not needed:  # it does not name its columns
        needed = [n for n in columns if n != outcome_name and not looks_like_id(table.frame[n])]
    terms = {
        name: Terms(
            kind=stated.get(name, "carried" if name in unused else None),
            modelled=name in needed,
            as_written=stated.get(name) == "categorical",
            any_case=name in named(any_case, "any_case"),
            levels=levels.get(name, levels.get(str(name).replace(" ", "_"), ())),
        )
        for name in columns
    }
    conventions = Conventions(
        decimal=DECIMAL_MARKS[decimal] or table.decimal_mark(),
        percent=percent,
        blanks=[str(mark) for mark in as_list(blanks or ())],
        zeros=[str(mark) for mark in as_list(zeros or ())],
    )
    X = table.typed(terms, conventions)
    y = None if outcome_name is None else X.pop(outcome_name)
    if y is not None:
        X, y = with_known_outcome(X, y, table.notes)
        task = task or (None if adapter else task_of(y))
        if y.dtype.kind not in "fiu" and len(lone := y[~y.duplicated(keep=False)]):
            table.notes.append(f"Only row {lone.index[0]} has the outcome {lone.iloc[0]!r}.")
    hints = {name: _kind_meant(X[name], kind) for name, kind in stated.items() if name in X}
    unread = {name: "carried" for name in unused if has_trailing_minus(X[name])}
    kinds = infer_kinds(X, unread | hints)
    carried = {name: kind for name, kind in kinds.items() if kind == "carried"}
    return Dataset(
        Path(str(path).removesuffix(".gz")).stem,
        X,
        y,
        task,
        kinds=carried | hints,
        id_column=guess_id(X[list(carried)]) if id is None else next(iter(named(id, "id")), None),
        notes=table.notes,
        file=FileTerms(table.delimiter, encoding, conventions, terms),
    )


def _model_levels(adapter: Adapter | None) -> dict[Hashable, Any]:
    codings = adapter.codings(adapter.columns) if adapter and adapter.columns else {}
    return {name: list(coding.levels) for name, coding in codings.items() if coding.direct}


def text_levels(levels: Mapping[Hashable, Any]) -> set[str]:
    return {level for its in levels.values() for level in its if isinstance(level, str)}


def _spell_as_model(table: Table, adapter: Adapter | None) -> list[Hashable]:
    """The columns that the model names, which the table then spells as the model does."""
    if adapter is None or adapter.columns is None:
        return []
    try:
        return adapter.columns_among(list(table.frame), table.source) or []
    except CfxError:
        table.spell_columns_as(adapter.columns)
        return adapter.columns_among(list(table.frame), table.source) or []


def _kind_meant(column: pd.Series, stated: str) -> str:
    """In dataset.numeric, whole numbers still stay whole."""
    whole = stated == "numeric" and column.dtype.kind in "fiu" and not (column.dropna() % 1).any()
    return "whole" if whole else stated


def guess_id(table: pd.DataFrame) -> Hashable | None:
    return next(
        (n for n, cells in table.items() if looks_like_id(cells) and cells.notna().all()), None
    )


def with_known_outcome(
    X: pd.DataFrame, y: pd.Series, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    if y.notna().all():
        return X, y
    if y.isna().all():
        raise CfxError(f"The outcome column {y.name!r} is empty.")
    notes.append(f"Left out rows with no {y.name}: {listing(y.index[y.isna()], 10)}.")
    X, y = X[y.notna()], y.dropna().infer_objects()
    return X, y.astype(int) if y.dtype.kind == "f" and holds_classes(y) else y


def task_of(y: pd.Series) -> str:
    if not holds_classes(y):
        return "regression"
    if not 2 <= y.nunique() <= MAX_CLASSES:
        raise CfxError(
            f"The outcome {y.name!r} has {y.nunique()} labels; it needs 2 to {MAX_CLASSES}."
        )
    return "classification"
