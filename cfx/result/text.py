"""A result in words."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from cfx.report.figures import chance, counted
from cfx.result.changes import arrows, changes_by_row, sentence
from cfx.result.tables import STATUSES, Tables
from cfx.result.wording import Wording
from cfx.secrets import printable
from cfx.table.labels import spoken

OPTIONS_PRINTED = 10
EVEN_CHANCE = 0.5
NO_FORESIGHT = (
    "Refits are the same model trained again on resamples of today's rows. They do not foresee a "
    "shift in the world, or a new kind of model."
)


def verdict(
    words: Wording, prediction: Any, probability: float, target: dict[str, Any], brief: bool = False
) -> str:
    """Such as "bad (31% chance of good)", or in brief "bad (31%)"."""
    if "label" not in target:
        return words.amount(spoken(prediction, 7))
    if pd.isna(probability):
        return words.label(prediction)
    bounds = (
        target.get("most_probability", np.nan),
        target.get("least_probability") or EVEN_CHANCE,
    )
    line = next(bound for bound in bounds if pd.notna(bound))
    wanted = "" if brief else f" chance of {words.label(target['label'])}"
    return f"{words.label(prediction)} ({chance(probability, line)}{wanted})"


def says(words: Wording, target: dict[str, Any]) -> str:
    """What stands before a verdict."""
    is_named_amount = "label" not in target and words.outcome
    return f"the predicted {words.outcome} is" if is_named_amount else "the model says"


def name_of(label: Any) -> str:
    """A query's label as text."""
    if isinstance(label, tuple):
        return " ".join(map(name_of, label))
    return (
        "without an ID"
        if pd.isna(label)
        else str(label).removesuffix(".0" * isinstance(label, float))
    )


def story(result: Tables, *, brief: bool = False) -> list[dict[str, Any]]:
    """Each query with its options, as plain data for the terminal and the report."""
    words = Wording(result.about)
    targets = result.target_records
    queries = [
        {
            "label": name_of(row.Index),
            "cells": [
                words.value(name, spoken(value))
                for name, value in zip(result.queries, cells, strict=True)
            ],
            "status": row.status,
            "failed": bool(failed),
            "reason": words.reason(row.reason),
            "proof": row.proof if isinstance(row.proof, str) else "",
            "target": _wanted(words, row.target, target),
            "prediction": verdict(words, row.prediction, row.probability, target, brief),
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
            prediction = verdict(words, score.prediction, score.probability, targets[owner], brief)
            option = {
                "changes": changes,
                "text": sentence(changes, f"{says(words, targets[owner])} {prediction}"),
                "prediction": prediction,
                "closeness": round(score.S_x, 5),
                "changed": int(score.changed),
                "caveats": [] if misses else _caveats(score),
                "holds": "" if misses else _holds(score.holds, result.about),
            }
            if misses:
                query["miss"] = option
            else:
                query["options"].append(option)
    return queries


def _wanted(words: Wording, text: str, target: dict[str, Any]) -> str:
    if not text or "label" not in target:
        return text and words.amounts(text)
    return words.wish(target)


def _holds(share: float, about: dict[str, Any]) -> str:
    if pd.isna(share):
        return ""
    return f"It held for {round(share * about['refits'])} of {about['refits']} refits of the model."


def notices(about: dict[str, Any]) -> list[str]:
    """What a reader must know of the other models behind the answers."""
    count = about.get("challengers", 0)
    others = "the challenger" if count == 1 else f"all {count} challengers"
    said = {f"Each answer is accepted by {others} too.": count, NO_FORESIGHT: about.get("refits")}
    return [text for text, applies in said.items() if applies]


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
    answers = counted(counts["counterfactuals"], "counterfactual")
    line = f"{answers} for {counted(counts['queries'], 'query', 'queries')}: {statuses}"
    assumed = f". For {counts['assumed']}, cfx's assumptions stand in the way."
    return line + assumed * bool(counts["assumed"])


def part_notice(result: Tables) -> str:
    """Empty unless the result holds only some of its batch's queries."""
    if not (batch := result.about.get("part_of")):
        return ""
    held = f"only {len(result.summary):,} of the batch's {batch['queries']:,} queries"
    if "file" in batch:
        return f"This holds {held}, drawn at random. All of them are in {batch['file']}."
    return f"This holds {held}: the batch was stopped before its end."


def describe(result: Tables, most: int) -> str:
    lines = list(
        filter(None, [part_notice(result), counts_line(result.counts), *notices(result.about)])
    )
    for query in story(result.preview(most)):
        lines += [
            "",
            f"Query {query['label']}: now {query['prediction']}, wanted {query['target']}",
        ]
        for rank, option in enumerate(query["options"][:OPTIONS_PRINTED], 1):
            lines.append(f"  {rank}. {arrows(option['changes'])}  ⇒ {option['prediction']}")
            lines += [
                f"     {caveat}" for caveat in (option["holds"], *option["caveats"]) if caveat
            ]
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
