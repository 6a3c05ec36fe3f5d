"""A result in words."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from cfx.result.tables import STATUSES, Detail, Tables, changed_cells
from cfx.result.wording import Wording
from cfx.table.labels import joined, plain, printable, spoken

OPTIONS_PRINTED = 10
EVEN_CHANCE = 0.5
NO_FORESIGHT = (
    "Refits are the same model trained again on resamples of today's rows. They do not foresee a "
    "shift in the world, or a new kind of model."
)


def contrast(before: Any, after: Any) -> tuple[str, str]:
    """Both values, with as many digits as it takes to tell them apart."""
    short = spoken(before), spoken(after)
    return short if short[0] != short[1] else (repr(before), repr(after))


def changes_by_row(result: Tables, misses: bool = False) -> list[list[dict[str, Any]]]:
    """In the user's words. A one-hot block is one change. A wait is first, consequences last."""
    rows = result.nearest_misses if misses else result.counterfactuals
    cells = changed_cells(result.queries, rows, result.miss_owners if misses else result.owners)
    details = [Detail()] * len(cells) if misses else result.details_of(cells)
    checks = result.scores["range_check"].fillna("").tolist()
    words = Wording(result.about)
    levels = set(result.about["levels"])
    blocks = {
        column: name for name, its in result.about.get("blocks", {}).items() for column in its
    }
    changes: list[dict[Any, dict[str, Any]]] = [
        {None: its} if its else {} for its in _waits(result, words, misses)
    ]
    clocks = (result.about.get("wait") or {}).get("clocks", ())
    for (row, name, before, after), (low, high, is_open, follows) in zip(
        cells, details, strict=True
    ):
        change: dict[str, Any] = {
            "column": str(name),
            "feature": words.feature(name),
            "shift": None,
            "onward": "",
            "follows": follows or str(name) in result.about.get("effects", ()),
            "timed": str(name) in clocks,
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
            # Numbers that stand for bands, as their labels show, have no up or down.
            change["shift"] = (
                None if _is_band(words, name, before, after) else float(after - before)
            )
            if low < high:
                end = words.value(name, spoken(high if after > before else low, 7))
                change["onward"] = _onward(change["shift"], end, is_open, checks[row] == "proved")
        changes[row][name] = change
    return [sorted(its.values(), key=lambda change: change["follows"]) for its in changes]


def _is_band(words: Wording, name: Any, *values: Any) -> bool:
    return all(words.names_level(name, spoken(value)) for value in values)


def _waits(result: Tables, words: Wording, misses: bool) -> list[dict[str, Any] | None]:
    """Each row's wait as a change, if it has one."""
    scores = result.miss_scores if misses else result.scores
    if not (about := result.about.get("wait")):
        return [None] * len(scores)
    ranged = result.details[result.details["feature"] == about["name"]]
    ranged = ranged[~ranged["open"].astype(bool)]  # only a wait that can be too long needs an end
    latest = {} if misses else dict(zip(ranged["row"], ranged["high"], strict=True))

    def change(row: int, length: int, check: str) -> dict[str, Any]:
        unproved = "" if check == "proved" else ", not proved"
        later = (
            f" (and up to {spoken(latest[row])}{unproved})" if latest.get(row, 0) > length else ""
        )
        name, after = about["name"], words.wait(length)
        named = {"column": name, "feature": words.feature(name), "before": "none", "after": after}
        return named | {"shift": length, "onward": later, "follows": False, "timed": True}

    rows = enumerate(zip(scores["wait"].tolist(), scores["range_check"], strict=True))
    return [change(row, length, check) if length else None for row, (length, check) in rows]


def _onward(shift: float | None, end: str, is_open: bool, proved: bool) -> str:
    if shift and is_open:
        return (" or more" if shift > 0 else " or less") + ("" if proved else " (range not proved)")
    way = "or on" if shift is None else "up" if shift > 0 else "down"
    return f" ({way} to {end}{'' if proved else ', not proved'})"


def arrows(changes: list[dict[str, Any]]) -> str:
    """Such as "term: 36 → 24 or less", or "In 14 months, with term at 24 or less"."""
    if not (changes and changes[0]["timed"]):
        return "; ".join(map(_arrow, changes))
    wait, others = changes[0], [its for its in changes if not its["timed"]]
    states = [
        f"{c['feature']} {'changed to' if c['shift'] is None else 'at'} {c['after']}{c['onward']}"
        for c in others
        if not c["follows"]
    ]
    opening = f"In {wait['after']}{wait['onward']}, with {joined(states) or 'nothing else changed'}"
    return "; ".join([opening, *(_arrow(its) for its in others if its["follows"])])


def _arrow(change: dict[str, Any]) -> str:
    move = f"{change['before']} → {change['after']}{change['onward']}"
    return f"{'so ' * change['follows']}{change['feature']}: {move}"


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
                "holds": "" if misses else _holds(score.holds, result.about),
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
    line = (
        f"{counts['counterfactuals']} counterfactuals for {counts['queries']} queries: {statuses}"
    )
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
    for query in story(result.head(most)):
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
