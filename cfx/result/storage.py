"""A saved result or explainer: a zip of Parquet tables and a JSON manifest. No pickle."""

import base64
import datetime
import hashlib
import io
import json
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import parquet

from cfx.errors import CfxError, cause_of, listing
from cfx.files.whole import whole_file
from cfx.files.writing import to_arrow
from cfx.result.tables import TABLES
from cfx.table.frames import from_arrow
from cfx.table.labels import plain

FORMAT_VERSION = 5
# The columns that format 2 added. In an older result they are blank: nobody measured them.
ADDED_SCORES = {"copied": "boolean", "robust": "boolean", "range_check": "string"}
ADDED_COLUMNS = {
    "scores": ADDED_SCORES,
    "miss_scores": ADDED_SCORES,
    "summary": {"proof": "string", "gap": "float", "cut_short": "boolean"},
}
Frames = dict[str, pd.DataFrame]

# Cells that JSON has no form for. Timestamp comes before date, which it derives from.
_TAGGED: dict[str, tuple[type, Any]] = {
    "timestamp": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "duration": (datetime.timedelta, pd.Timedelta),
    "decimal": (Decimal, Decimal),
    "uuid": (uuid.UUID, uuid.UUID),
    "na": (type(pd.NA), lambda text: pd.NA),
}


def write_archive(
    tables: Frames, about: dict[str, Any], path: Path, kind: str, version: int
) -> None:
    layouts = {}
    with whole_file(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, table in tables.items():
            levels = [table.index.get_level_values(i) for i in range(table.index.nlevels)]
            columns = [*(pd.Series(level) for level in levels), *(c for _, c in table.items())]
            packed = [_pack(column.reset_index(drop=True)) for column in columns]
            flat = pd.DataFrame({str(i): column for i, (column, _) in enumerate(packed)})
            content = io.BytesIO()
            parquet.write_table(to_arrow(flat), content)
            archive.writestr(f"{name}.parquet", content.getvalue())
            layouts[name] = {
                "index": list(table.index.names),
                "columns": list(table.columns),
                "packing": [packing for _, packing in packed],
                "sha256": hashlib.sha256(content.getvalue()).hexdigest(),
            }
        manifest = {"kind": kind, "format_version": version, "about": about, "tables": layouts}
        archive.writestr("manifest.json", _dumps(manifest))


def read_archive(path: Path, kind: str, newest: int) -> tuple[Frames, dict[str, Any], int]:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _loads(archive.read("manifest.json"))
            if (found := manifest.get("kind", "result")) != kind:
                raise CfxError(f"{path} is a saved {found}, not a saved {kind}.")
            if manifest["format_version"] > newest:
                raise CfxError(
                    f"{path} has format {manifest['format_version']}, and this cfx reads up to "
                    f"{newest}. Upgrade cfx."
                )
            tables = {
                name: _table(archive.read(f"{name}.parquet"), layout)
                for name, layout in manifest["tables"].items()
            }
        return tables, _with_names(manifest["about"]), manifest["format_version"]
    except (CfxError, MemoryError):
        raise
    except Exception as error:  # zip, zlib, JSON and Parquet each have their own
        raise CfxError(f"Cannot read {path} as a saved {kind}: {cause_of(error)}") from error


def _with_names(about: dict[str, Any]) -> dict[str, Any]:
    """JSON holds a column's name that is a tuple as a list."""

    def names(listed: list[Any]) -> list[Any]:
        return list(map(_hashable, listed))

    restored: dict[str, Any] = {}
    for key, value in about.items():
        if key in ("columns", "levels", "carried"):
            restored[key] = names(value)
        elif key in ("kinds", "special_codes"):
            restored[key] = [[_hashable(name), its] for name, its in value]
        elif key == "one_hot":
            restored[key] = list(map(names, value))
        elif key == "blocks":
            restored[key] = {block: names(its) for block, its in value.items()}
    return about | restored


def save(tables: Frames, about: dict[str, Any], path: Path) -> None:
    write_archive(tables, about, path, "result", FORMAT_VERSION)


def load(path: Path) -> tuple[Frames, dict[str, Any]]:
    tables, about, version = read_archive(path, "result", FORMAT_VERSION)
    if version == 1:
        tables["details"] = pd.DataFrame(
            columns=["row", "feature", "low", "high", "open", "consequence"]
        )
    if odd := set(TABLES) ^ (set(tables) - {"known_reasons"}):
        raise CfxError(f"{path} is damaged: its tables differ in {listing(sorted(odd))}.")
    if version == 1:
        for name, columns in ADDED_COLUMNS.items():
            for column, dtype in columns.items():
                tables[name][column] = pd.Series(None, tables[name].index, dtype).array
    if version < 3:  # nothing could wait
        for name in ("scores", "miss_scores"):
            tables[name]["wait"] = 0
    if version < 4:  # no refits were made, and the costs behind a distance were not stored
        for name in ("scores", "miss_scores"):
            tables[name][["distance", "holds"]] = np.nan
    return tables, about


def _table(content: bytes, layout: dict[str, Any]) -> pd.DataFrame:
    if layout.get("sha256") not in (None, hashlib.sha256(content).hexdigest()):
        raise ValueError("a table has changed since it was saved")
    stored = parquet.ParquetFile(io.BytesIO(content)).read()
    flat = from_arrow(stored)
    columns = [
        _unpack(flat[str(i)], stored[str(i)], packing)
        for i, packing in enumerate(layout["packing"])
    ]
    depth, index_names = len(layout["index"]), list(map(_hashable, layout["index"]))
    levels = [pd.Index(level, dtype=level.dtype) for level in columns[:depth]]
    index = pd.MultiIndex.from_arrays(levels) if depth > 1 else levels[0]
    names = map(_hashable, layout["columns"])
    table = pd.DataFrame(dict(zip(names, columns[depth:], strict=True)), index=flat.index)
    return table.set_axis(index.set_names(index_names))


def _pack(column: pd.Series) -> tuple[pd.Series, dict[str, Any]]:
    """Parquet keeps neither mixed cells, nor categories other than text, nor every dtype."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        packing = {"levels": levels.tolist(), "ordered": column.cat.ordered}
        return column.cat.codes, packing | _described(levels.dtype)
    if column.dtype == object:
        cells = [_dumps(_tagged_containers(cell)) for cell in column]
        return pd.Series(cells, dtype=str), {"json": True}
    return column, _described(column.dtype)


def _unpack(column: pd.Series, stored: Any, packing: dict[str, Any]) -> pd.Series:
    if "json" in packing:
        return pd.Series([_cell(_loads(cell)) for cell in column], dtype=object)
    dtype = _dtype(packing)
    if "levels" in packing:
        levels = pd.Index(list(map(_hashable, packing["levels"])), dtype, tupleize_cols=False)
        return pd.Series(pd.Categorical.from_codes(column, levels, packing["ordered"]))
    if isinstance(dtype, pd.ArrowDtype):
        return pd.Series(pd.arrays.ArrowExtensionArray(stored.cast(dtype.pyarrow_dtype)))
    return column if dtype is None else column.astype(dtype)


def _described(dtype: Any) -> dict[str, str]:
    """A name does not tell Arrow's types, nor how pandas stores text."""
    described = {"dtype": str(dtype)}
    if isinstance(dtype, pd.ArrowDtype):
        schema = pyarrow.schema([("", dtype.pyarrow_dtype)]).serialize()
        described["arrow"] = base64.b64encode(schema).decode()
    elif isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
        described["dtype"] = f"string[{dtype.storage}]"
    return described


def _dtype(packing: dict[str, Any]) -> Any:
    if "arrow" in packing:
        schema = pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(packing["arrow"])))
        return pd.ArrowDtype(schema.types[0])
    # pandas 2 has no dtype "str", and would write its blanks as "None".
    return None if packing.get("dtype") == "str" else packing.get("dtype")


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _tagged_containers(cell: Any) -> Any:
    """In a cell, a bare JSON list stands for a tuple."""
    if isinstance(cell, tuple):
        return list(map(_tagged_containers, cell))
    if isinstance(cell, dict):
        return {"$cell": "dict", "items": list(map(_tagged_containers, cell.items()))}
    if isinstance(cell, list):
        return {"$cell": "list", "items": list(map(_tagged_containers, cell))}
    if isinstance(cell, np.ndarray):
        items = list(map(_tagged_containers, cell.tolist()))
        return {"$cell": "array", "items": items, "dtype": str(cell.dtype)}
    return cell


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_cell, value))
    if not isinstance(value, dict) or "$cell" not in value:
        return value
    items = list(map(_cell, value["items"]))
    if value["$cell"] == "array":
        nested = value["dtype"] == "object"  # NumPy would unpack cells that are lists
        return np.fromiter(items, object) if nested else np.array(items, value["dtype"])
    return dict(items) if value["$cell"] == "dict" else items


def _dumps(value: Any) -> str:
    def other(cell: Any) -> Any:
        for tag, (kind, _) in _TAGGED.items():
            if isinstance(cell, kind):
                return {"$cell": tag, "text": str(cell)}
        if isinstance(cell, bytes):
            return {"$cell": "bytes", "hex": cell.hex()}
        if isinstance(cell, np.ndarray):
            return cell.tolist()
        if isinstance(cell, pd.Interval):
            return {"$cell": "interval", "parts": [cell.left, cell.right, cell.closed]}
        return str(cell) if plain(cell) is cell else plain(cell)

    return json.dumps(value, default=other)


def _loads(text: str | bytes) -> Any:
    def revive(item: dict[str, Any]) -> Any:
        tag = item.get("$cell")
        if tag == "interval":
            return pd.Interval(*item["parts"])
        if tag == "bytes":
            return bytes.fromhex(item["hex"])
        return item if tag is None or "items" in item else _TAGGED[tag][1](item["text"])

    return json.loads(text, object_hook=revive)
