"""A result in words."""

from typing import Any

import pandas as pd

from cfx.result.tables import Tables, changed_cells
from cfx.table.labels import plain, printable, spoken

OPTIONS_PRINTED = 10


def contrast(before: Any, after: Any) -> tuple[str, str]:
    """Both values, with as many digits as it takes to tell them apart."""
    short = spoken(before), spoken(after)
    return short if short[0] != short[1] else (repr(before), repr(after))


def changes_by_row(result: Tables, misses: bool = False) -> list[list[dict[str, Any]]]:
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


def story(result: Tables) -> list[dict[str, Any]]:
    """Each query with its options, as plain data for the terminal and the report."""
    queries = [
        {
            "label": str(row.Index),
            "cells": {
                str(name): spoken(value) for name, value in zip(result.queries, cells, strict=True)
            },
            "status": row.status,
            "reason": row.reason,
            "proof": row.proof if isinstance(row.proof, str) else "",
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
                "copied": score.copied is True,
            }
            if misses:
                query["miss"] = option
            else:
                query["options"].append(option)
    return queries


def counts_line(result: Tables) -> str:
    counts = result.summary["status"].value_counts()
    statuses = ", ".join(f"{count} {status}" for status, count in counts.items())
    return f"{len(result.scores)} counterfactuals for {len(result.summary)} queries: {statuses}"


def describe(result: Tables, most: int) -> str:
    lines = [counts_line(result)]
    for query in story(result.head(most)):
        lines += [
            "",
            f"Query {query['label']}: now {query['prediction']}, wanted {query['target']}",
        ]
        for rank, option in enumerate(query["options"][:OPTIONS_PRINTED], 1):
            lines.append(f"  {rank}. {arrows(option['changes'])}  ⇒ {option['prediction']}")
            if option["copied"]:
                lines.append("     This is the whole record of a training row.")
        if len(query["options"]) > OPTIONS_PRINTED:
            lines.append(f"  … and {len(query['options']) - OPTIONS_PRINTED} more")
        if query["proof"] == "closest":
            lines.append("  Proved: no answer is closer than the first.")
        if query["reason"]:
            lines.append(f"  {query['reason']}")
        if miss := query["miss"]:
            lines.append(
                f"  Nearest miss, not valid: {arrows(miss['changes'])}  ⇒ {miss['prediction']}"
            )
    if len(result.summary) > most:
        lines += ["", f"… and {len(result.summary) - most} more queries"]
    return "\n".join(printable(line) for line in lines)
