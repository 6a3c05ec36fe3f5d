"""A result in words."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from cfx.result.tables import STATUSES, Detail, Tables, changed_cells
from cfx.result.wording import Wording
from cfx.table.labels import plain, printable, spoken

OPTIONS_PRINTED = 10
EVEN_CHANCE = 0.5


def contrast(before: Any, after: Any) -> tuple[str, str]:
    """Both values, with as many digits as it takes to tell them apart."""
    short = spoken(before), spoken(after)
    return short if short[0] != short[1] else (repr(before), repr(after))


def changes_by_row(result: Tables, misses: bool = False) -> list[list[dict[str, Any]]]:
    """In the user's words. A one-hot block is one change, and consequences come last."""
    rows = result.nearest_misses if misses else result.counterfactuals
    cells = changed_cells(result.queries, rows, result.miss_owners if misses else result.owners)
    details = [Detail()] * len(cells) if misses else result.details_of(cells)
    checks = result.scores["range_check"].fillna("").tolist()
    words = Wording(result.about)
    levels = set(result.about["levels"])
    blocks = {
        column: name for name, its in result.about.get("blocks", {}).items() for column in its
    }
    changes: list[dict[Any, dict[str, Any]]] = [{} for _ in range(len(rows))]
    for (row, name, before, after), (low, high, is_open, follows) in zip(
        cells, details, strict=True
    ):
        change: dict[str, Any] = {
            "column": str(name),
            "feature": words.feature(name),
            "shift": None,
            "onward": "",
            "follows": follows or str(name) in result.about.get("effects", ()),
        }
        if name in blocks:
            empty = {
                "column": blocks[name],
                "feature": words.feature(blocks[name]),
                "before": "none",
                "after": "none",
            }
            changes[row].setdefault(blocks[name], change | empty)[
                "after" if after else "before"
            ] = words.feature(name)
            continue
        change["before"], change["after"] = (
            words.value(name, text) for text in contrast(before, after)
        )
        if name not in levels and all(
            type(plain(v)) in (int, float) and v == v for v in (before, after)
        ):
            change["shift"] = shift = float(after - before)
            if low < high:
                end = words.value(name, spoken(high if shift > 0 else low, 7))
                change["onward"] = _onward(
                    shift > 0, None if is_open else end, checks[row] == "proved"
                )
        changes[row][name] = change
    return [sorted(its.values(), key=lambda change: change["follows"]) for its in changes]


def _onward(rising: bool, end: str | None, proved: bool) -> str:
    if end is None:
        return (" or more" if rising else " or less") + ("" if proved else " (range not proved)")
    return f" ({'up' if rising else 'down'} to {end}{'' if proved else ', not proved'})"


def arrows(changes: list[dict[str, Any]]) -> str:
    return "; ".join(
        f"{'so ' * c['follows']}{c['feature']}: {c['before']} → {c['after']}{c['onward']}"
        for c in changes
    )


def verdict(words: Wording, prediction: Any, probability: float, target: dict[str, Any]) -> str:
    """Such as "bad (31% good)"."""
    if "label" not in target:
        return words.amount(spoken(prediction, 7))
    if pd.isna(probability):
        return words.label(prediction)
    bounds = (
        target.get("most_probability", np.nan),
        target.get("least_probability") or EVEN_CHANCE,
    )
    line = next(bound for bound in bounds if pd.notna(bound))
    return (
        f"{words.label(prediction)} ({_percent(probability, line)}% {words.label(target['label'])})"
    )


def _percent(chance: float, line: float) -> str:
    """With as many digits as it takes to show its side of the line."""
    percent = 100 * chance
    texts = (spoken(percent if percent >= 1 else round(percent, n - 1), n) for n in range(3, 13))
    side = np.sign(chance - line)
    faithful = (its for its in texts if np.sign(float(its) - round(100 * line, 12)) == side)
    return next(faithful, spoken(percent))


def story(result: Tables) -> list[dict[str, Any]]:
    """Each query with its options, as plain data for the terminal and the report."""
    words = Wording(result.about)
    targets = result.targets.to_dict("records") or [{}] * len(result.summary)
    queries = [
        {
            "label": str(row.Index),
            "cells": [
                words.value(name, spoken(value))
                for name, value in zip(result.queries, cells, strict=True)
            ],
            "status": row.status,
            "failed": bool(failed),
            "reason": row.reason,
            "proof": row.proof if isinstance(row.proof, str) else "",
            "target": _wanted(words, row.target, target),
            "prediction": verdict(words, row.prediction, row.probability, target),
            "options": [],
            "miss": None,
        }
        for row, cells, target, failed in zip(
            result.summary.itertuples(),
            result.queries.itertuples(index=False),
            targets,
            result.failed,
            strict=True,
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
                "prediction": verdict(words, score.prediction, score.probability, targets[owner]),
                "closeness": round(score.S_x, 5),
                "changed": int(score.changed),
                "caveats": [] if misses else _caveats(score),
            }
            if misses:
                query["miss"] = option
            else:
                query["options"].append(option)
    return queries


def _wanted(words: Wording, text: str, target: dict[str, Any]) -> str:
    if not text or "label" not in target:
        return text and words.amount(text)
    return words.wish(target)


def _caveats(score: Any) -> list[str]:
    said = {
        "This is the whole record of a training row.": pd.notna(score.copied) and score.copied,
        "No robust answer was found. This one may not hold if the model is refitted.": pd.notna(
            score.robust
        )
        and not score.robust,
    }
    return [caveat for caveat, applies in said.items() if applies]


def counts_line(counts: Counter[str]) -> str:
    statuses = ", ".join(
        f"{n} {name}" for name, n in counts.most_common() if n and name in STATUSES
    )
    return (
        f"{counts['counterfactuals']} counterfactuals for {counts['queries']} queries: {statuses}"
    )


def part_notice(result: Tables) -> str:
    """Empty unless the result holds only some of its batch's queries."""
    if not (batch := result.about.get("part_of")):
        return ""
    held = f"only {len(result.summary):,} of the batch's {batch['queries']:,} queries"
    if "file" in batch:
        return f"This holds {held}, drawn at random. All of them are in {batch['file']}."
    return f"This holds {held}: the batch was stopped before its end."


def describe(result: Tables, most: int) -> str:
    lines = list(filter(None, [part_notice(result), counts_line(result.counts)]))
    for query in story(result.head(most)):
        lines += [
            "",
            f"Query {query['label']}: now {query['prediction']}, wanted {query['target']}",
        ]
        for rank, option in enumerate(query["options"][:OPTIONS_PRINTED], 1):
            lines.append(f"  {rank}. {arrows(option['changes'])}  ⇒ {option['prediction']}")
            lines += [f"     {caveat}" for caveat in option["caveats"]]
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
