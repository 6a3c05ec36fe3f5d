"""Joins tables that `write_table` wrote into one file, holding only one of them at a time."""

import csv
import shutil
from pathlib import Path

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
    with parquet.ParquetWriter(path, pyarrow.schema(fields)) as whole:
        for part in parts:
            whole.write_table(parquet.read_table(part).cast(whole.schema))


def _common(fields: list[pyarrow.Field]) -> pyarrow.Field:
    """One chunk's column may be blank or whole where another's is not; text holds any mixture."""
    try:
        schemas = [pyarrow.schema([field]) for field in fields]
        return pyarrow.unify_schemas(schemas, promote_options="permissive").field(0)
    except pyarrow.ArrowException:
        return fields[0].with_type(pyarrow.large_string())
