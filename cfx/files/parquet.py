"""A Parquet file, or a folder of them, as frames whose rows are numbered from 1."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow
from pyarrow import parquet

from cfx.errors import CfxError, listing
from cfx.table.frames import from_arrow
from cfx.table.kinds import holds_text

INT96_UNIT = "us"  # Spark's timestamps; in nanoseconds, the year 9999 would overflow
UNNAMED_INDEX = r"__index_level_\d+__"


class Stored(NamedTuple):
    frame: pd.DataFrame
    by_pandas: bool  # so its dtypes are the user's own choice
    partitions: pd.DataFrame  # what the names of folders hold, as text


def parquet_blocks(path: Path, size: int | None) -> Iterator[Stored]:
    """A file in blocks of `size` rows; a folder in one."""
    if path.is_dir():
        yield _folder(path)
        return
    with parquet.ParquetFile(path, coerce_int96_timestamp_unit=INT96_UNIT) as file:
        if size is None or file.metadata.num_rows <= size:
            yield _stored(file.read(), 0, path.name)
            return
        first = 0
        for batch in file.iter_batches(size):
            yield _stored(pyarrow.Table.from_batches([batch]), first, path.name)
            first += len(batch)


def _folder(path: Path) -> Stored:
    from pyarrow import dataset

    form = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=INT96_UNIT)
    found = dataset.dataset(path, format=form, partitioning="hive")
    # Later files may have further columns, which the first one's schema would hide.
    schemas = [file.physical_schema for file in found.get_fragments()]
    if not schemas:
        raise CfxError(f"The folder {path.name} has no Parquet files.")
    schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
    names = [name for name in found.schema.names if name not in schema.names]
    keys = pyarrow.schema([(name, pyarrow.string()) for name in names])  # 02134 keeps its 0
    table = dataset.dataset(
        path,
        schema=pyarrow.schema([*schema, *keys], schema.metadata),
        format=form,
        partitioning=dataset.partitioning(keys, flavor="hive"),
    ).to_table()
    stored = _stored(table.drop_columns(names), 0, path.name)
    texts = {name: table[name].fill_null("").to_numpy() for name in names}
    return stored._replace(partitions=pd.DataFrame(texts, stored.frame.index, dtype=str))


def _stored(table: pyarrow.Table, first: int, source: str) -> Stored:
    """`first` counts the rows before these."""
    about = table.schema.pandas_metadata or {}
    frame = from_arrow(table).set_axis(pd.RangeIndex(first + 1, first + len(table) + 1))
    if frame.columns.has_duplicates:
        raise CfxError(f"{source} repeats {listing(frame.columns[frame.columns.duplicated()])}.")
    labels = {}  # the index of the frame that was saved
    for field, name in zip(table.column_names, frame.columns, strict=True):
        if re.fullmatch(UNNAMED_INDEX, field):
            column = frame.pop(name)
            if holds_text(column):  # numbers there only count the rows of an earlier table
                labels["row_id"] = column
        elif field in about.get("index_columns", ()):
            labels[name] = frame.pop(name)
    for index in about.get("index_columns", ()):
        if isinstance(index, dict) and index["name"]:  # a named range is kept only as metadata
            counted = range(index["start"], index["stop"], index["step"])[first:][: len(frame)]
            if len(counted) == len(frame):
                labels[index["name"]] = counted
    for name in reversed([name for name in labels if name not in frame]):
        frame.insert(0, name, labels[name])
    return Stored(frame, bool(about), pd.DataFrame())
