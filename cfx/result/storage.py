"""A saved result or explainer: a zip of Parquet tables and a JSON manifest. No pickle."""

import datetime
import io
import json
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.errors import CfxError, cause_of
from cfx.files.whole import whole_file
from cfx.table.labels import holds_containers, plain

FORMAT_VERSION = 2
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
    "decimal": (Decimal, Decimal),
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
            archive.writestr(f"{name}.parquet", flat.to_parquet(index=False))
            layouts[name] = {
                "index": list(table.index.names),
                "columns": list(table.columns),
                "packing": [packing for _, packing in packed],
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
                name: _table(pd.read_parquet(io.BytesIO(archive.read(f"{name}.parquet"))), layout)
                for name, layout in manifest["tables"].items()
            }
    except (OSError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise CfxError(f"Cannot read {path} as a saved {kind}: {cause_of(error)}") from error
    return tables, manifest["about"], manifest["format_version"]


def save(tables: Frames, about: dict[str, Any], path: Path) -> None:
    write_archive(tables, about, path, "result", FORMAT_VERSION)


def load(path: Path) -> tuple[Frames, dict[str, Any]]:
    tables, about, version = read_archive(path, "result", FORMAT_VERSION)
    if version == 1:
        tables["details"] = pd.DataFrame(
            columns=["row", "feature", "low", "high", "open", "consequence"]
        )
        for name, columns in ADDED_COLUMNS.items():
            for column, dtype in columns.items():
                tables[name][column] = pd.Series(None, tables[name].index, dtype).array
    return tables, about


def _table(flat: pd.DataFrame, layout: dict[str, Any]) -> pd.DataFrame:
    columns = [_unpack(flat[str(i)], packing) for i, packing in enumerate(layout["packing"])]
    depth = len(layout["index"])
    index = pd.MultiIndex.from_arrays(columns[:depth], names=layout["index"])
    names = map(_hashable, layout["columns"])
    table = pd.DataFrame(dict(zip(names, columns[depth:], strict=True)), index=flat.index)
    return table.set_axis(index if depth > 1 else index.get_level_values(0))


def _pack(column: pd.Series) -> tuple[pd.Series, dict[str, Any]]:
    """Parquet keeps neither mixed cells nor categories other than text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        return column.cat.codes, {
            "levels": levels.tolist(), "dtype": str(levels.dtype), "ordered": column.cat.ordered,
        }  # fmt: skip
    if column.dtype == object or holds_containers(column):
        return pd.Series([_dumps(cell) for cell in column], dtype=str), {"json": True}
    return column, {}


def _unpack(column: pd.Series, packing: dict[str, Any]) -> pd.Series:
    if "levels" in packing:
        levels = pd.Index(packing["levels"], dtype=packing["dtype"])
        return pd.Series(pd.Categorical.from_codes(column, levels, packing["ordered"]))
    if "json" in packing:
        return pd.Series([_hashable(_loads(cell)) for cell in column], dtype=object)
    return column


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _dumps(value: Any) -> str:
    def other(cell: Any) -> Any:
        for tag, (kind, _) in _TAGGED.items():
            if isinstance(cell, kind):
                return {"$cell": tag, "text": str(cell)}
        if isinstance(cell, np.ndarray):
            return cell.tolist()
        if isinstance(cell, pd.Interval):
            return {"$cell": "interval", "parts": [cell.left, cell.right, cell.closed]}
        return str(cell) if plain(cell) is cell else plain(cell)

    return json.dumps(value, default=other)


def _loads(text: str | bytes) -> Any:
    def revive(item: dict[str, Any]) -> Any:
        if item.get("$cell") == "interval":
            return pd.Interval(*item["parts"])
        return _TAGGED[item["$cell"]][1](item["text"]) if "$cell" in item else item

    return json.loads(text, object_hook=revive)
