"""Joins tables that `write_table` wrote into one file, holding only one of them at a time."""

import csv
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import parquet

from cfx.files.whole import whole_file

JOINABLE = (".csv", ".tsv", ".parquet", ".json")


def join_tables(parts: list[Path], path: Path) -> None:
    join = {".parquet": _join_parquet, ".json": _join_json}.get(path.suffix.lower(), _join_text)
    with whole_file(path) as draft:
        join(parts, draft)


def _join_text(parts: list[Path], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as whole:
        for number, part in enumerate(parts):
            with part.open(encoding="utf-8-sig", newline="") as text:
                if number:  # a header may span lines
                    next(csv.reader(text, delimiter="\t" if path.suffix.lower() == ".tsv" else ","))
                shutil.copyfileobj(text, whole)


def _join_json(parts: list[Path], path: Path) -> None:
    with path.open("wb") as whole:
        for number, part in enumerate(parts):
            whole.write((b"," if number else b"[") + part.read_bytes()[1:-1].rstrip())
        whole.write(b"\n]")


def _join_parquet(parts: list[Path], path: Path) -> None:
    schemas = [parquet.read_schema(part) for part in parts]
    fields = [_common([schema.field(name) for schema in schemas]) for name in schemas[0].names]
    by_part = (zip(its, its.pandas_metadata["columns"], strict=True) for its in schemas)
    described = map(_pandas_entry, fields, zip(*by_part, strict=True))
    about = schemas[0].pandas_metadata | {"columns": list(filter(None, described))}
    with parquet.ParquetWriter(
        path, pyarrow.schema(fields, {"pandas": json.dumps(about)})
    ) as whole:
        for part in parts:
            whole.write_table(parquet.read_table(part).cast(whole.schema))


def _pandas_entry(
    field: pyarrow.Field, parts: Sequence[tuple[pyarrow.Field, Any]]
) -> dict[str, Any] | None:
    """Without it, pandas reads whole numbers that have blanks as floats, which damages long IDs."""
    entries = [entry for its, entry in parts if its.type == field.type]
    with_blanks = (
        its for its in entries if its["numpy_type"].startswith(("Int", "UInt", "boolean"))
    )
    return next(with_blanks, entries[0] if entries else None)


def _common(fields: list[pyarrow.Field]) -> pyarrow.Field:
    """One chunk's column may be blank or whole where another's is not; text holds any mixture."""
    try:
        schemas = [pyarrow.schema([field]) for field in fields]
        return pyarrow.unify_schemas(schemas, promote_options="permissive").field(0)
    except pyarrow.ArrowException:
        return fields[0].with_type(pyarrow.large_string())
