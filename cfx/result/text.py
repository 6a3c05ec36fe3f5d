"""A result in words."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cfx.problem.labels import plain, spoken

if TYPE_CHECKING:
    from cfx.result.result import Result

OPTIONS_PRINTED = 10


def changed_cells(queries: pd.DataFrame, rows: pd.DataFrame, owners: np.ndarray) -> pd.DataFrame:
    """The row's position, the feature, and both values, for each cell that differs."""
    cells = []
    for name in rows:
        before, after = (pd.Series(a) for a in (queries[name].array.take(owners), rows[name].array))
        blanks = before.isna().to_numpy(), after.isna().to_numpy()
        both = ~(blanks[0] | blanks[1])
        differ = blanks[0] != blanks[1]
        differ[both] = before[both].to_numpy(object) != after[both].to_numpy(object)
        pairs = zip(before[differ].tolist(), after[differ].tolist(), strict=True)
        if before.dtype == np.float32:  # widening would show 0.3 as 0.30000001
            pairs = ((float(str(np.float32(a))), float(str(np.float32(b)))) for a, b in pairs)  # type: ignore[assignment]
        cells += [
            (row, name, *pair) for row, pair in zip(np.flatnonzero(differ), pairs, strict=True)
        ]
    cells.sort(key=lambda cell: cell[0])
    table = pd.DataFrame(cells, columns=["row", "feature", "before", "after"], dtype=object)
    return table.astype({"row": int})


def contrast(before: Any, after: Any) -> tuple[str, str]:
    """Both values, with as many digits as it takes to tell them apart."""
    short = spoken(before), spoken(after)
    return short if short[0] != short[1] else (repr(before), repr(after))


def changes_by_row(result: "Result", misses: bool = False) -> list[list[dict[str, Any]]]:
    rows = result.nearest_misses if misses else result.counterfactuals
    cells = changed_cells(result.queries, rows, result.miss_owners if misses else result.owners)
    changes: list[list[dict[str, Any]]] = [[] for _ in range(len(rows))]
    for row, feature, before, after in cells.itertuples(index=False):
        numbers = all(type(plain(v)) in (int, float) and pd.notna(v) for v in (before, after))
        shift = float(after - before) if numbers and feature not in result.about["levels"] else None
        old, new = contrast(before, after)
        changes[row].append({"feature": str(feature), "before": old, "after": new, "shift": shift})
    return changes


def arrows(changes: list[dict[str, Any]]) -> str:
    return "; ".join(f"{c['feature']}: {c['before']} → {c['after']}" for c in changes)


def verdict(prediction: Any, probability: float, target: str) -> str:
    """Such as "bad (31% good)"."""
    if pd.isna(probability):
        return spoken(prediction, 7)
    return f"{spoken(prediction)} ({100 * probability:.3g}% {target.split(' with probability')[0]})"


def story(result: "Result") -> list[dict[str, Any]]:
    """Each query with its options, as plain data for the terminal and the report."""
    queries = [
        {
            "label": str(row.Index),
            "cells": {
                str(name): spoken(value) for name, value in zip(result.queries, cells, strict=True)
            },
            "status": row.status,
            "reason": row.reason,
            "target": row.target,
            "prediction": verdict(row.prediction, row.probability, row.target),
            "options": [],
            "miss": None,
        }
        for row, cells in zip(
            result.summary.itertuples(), result.queries.itertuples(index=False), strict=True
        )
    ]
    for misses, scores, owners in (
        (False, result.scores, result.owners),
        (True, result.miss_scores, result.miss_owners),
    ):
        rows = zip(owners, changes_by_row(result, misses), scores.itertuples(), strict=True)
        for owner, changes, score in rows:
            query = queries[owner]
            option = {
                "changes": changes,
                "prediction": verdict(score.prediction, score.probability, query["target"]),
                "closeness": round(score.S_x, 5),
                "changed": int(score.changed),
            }
            if misses:
                query["miss"] = option
            else:
                query["options"].append(option)
    return queries


def describe(result: "Result", most: int) -> str:
    counts = result.summary["status"].value_counts()
    statuses = ", ".join(f"{count} {status}" for status, count in counts.items())
    lines = [f"{len(result.scores)} counterfactuals for {len(result.summary)} queries: {statuses}"]
    for query in story(result.head(most)):
        lines += [
            "",
            f"Query {query['label']}: now {query['prediction']}, wanted {query['target']}",
        ]
        for rank, option in enumerate(query["options"][:OPTIONS_PRINTED], 1):
            lines.append(f"  {rank}. {arrows(option['changes'])}  ⇒ {option['prediction']}")
        if len(query["options"]) > OPTIONS_PRINTED:
            lines.append(f"  … and {len(query['options']) - OPTIONS_PRINTED} more")
        if query["reason"]:
            lines.append(f"  {query['reason']}")
        if miss := query["miss"]:
            lines.append(
                f"  Nearest miss, not valid: {arrows(miss['changes'])}  ⇒ {miss['prediction']}"
            )
    if len(result.summary) > most:
        lines += ["", f"… and {len(result.summary) - most} more queries"]
    return "\n".join(printable(line) for line in lines)


def printable(text: str) -> str:
    """Control characters in users' text must not drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
