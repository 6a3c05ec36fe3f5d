"""An answer's changes, in the user's words."""

from typing import Any

import pandas as pd

from cfx.result.tables import Detail, Tables, changed_cells
from cfx.result.wording import NO_LEVEL, Wording
from cfx.table.labels import capitalised, joined, plain, spoken


def contrast(before: Any, after: Any) -> tuple[str, str]:
    """Both values, with as many digits as it takes to tell them apart."""
    short = spoken(before), spoken(after)
    return short if short[0] != short[1] else (repr(before), repr(after))


def changes_by_row(result: Tables, misses: bool = False) -> list[list[dict[str, Any]]]:
    """In the user's words. A one-hot block is one change. A wait is first, consequences last."""
    rows = result.nearest_misses if misses else result.counterfactuals
    cells = changed_cells(result.queries, rows, result.miss_owners if misses else result.owners)
    details = [Detail()] * len(cells) if misses else result.details_of(cells)
    checks = (result.miss_scores if misses else result.scores)["range_check"].fillna("").tolist()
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
            "was_blank": pd.isna(before),
            "shift": None,
            "onward": "",
            "end": None,  # of a range that is proved and stops short of the edge
            "is_proved": checks[row] == "proved",
            "follows": follows or str(name) in result.about.get("effects", ()),
            "timed": str(name) in clocks,
        }
        if name in blocks:
            empty = {
                "column": blocks[name],
                "feature": words.feature(blocks[name]),
                "before": NO_LEVEL,
                "after": NO_LEVEL,
            }
            block = changes[row].setdefault(blocks[name], change | empty)
            if block["was_blank"]:
                block["before"] = spoken(before)
            if after or not block["was_blank"]:
                block["after" if after else "before"] = words.feature(name)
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
                change["onward"] = _onward(change["shift"], end, is_open, change["is_proved"])
                change["end"] = end if change["is_proved"] and not is_open else None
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
        named |= {"was_blank": False, "end": None, "is_proved": check == "proved"}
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
    effects = (_arrow(its) for its in changes if its["follows"] and not its["timed"])
    return "; ".join([_after_the_wait(changes), *effects])


def _after_the_wait(changes: list[dict[str, Any]]) -> str:
    states = [
        f"{c['feature']} {'changed to' if c['shift'] is None else 'at'} {c['after']}{c['onward']}"
        for c in changes
        if not c["follows"] and not c["timed"]
    ]
    wait = changes[0]
    return f"In {wait['after']}{wait['onward']}, with {joined(states) or 'nothing else changed'}"


def _arrow(change: dict[str, Any]) -> str:
    move = f"{change['before']} → {change['after']}{change['onward']}"
    return f"{'so ' * change['follows']}{change['feature']}: {move}"


def sentence(changes: list[dict[str, Any]], outcome: str = "") -> str:
    """Such as "Lower term from 36 to 24 or less, and the model says approved."."""
    if changes and changes[0]["timed"]:
        opening = _after_the_wait(changes)
        opening = f"{opening}, {outcome}" if outcome else f"Apply again i{opening[1:]}"
    else:
        actions = [f"{_verb(its['shift'])} {_move(its)}" for its in changes if not its["follows"]]
        opening = capitalised(joined(actions)) + f", and {outcome}" * bool(outcome)
    effects = joined([_move(its) for its in changes if its["follows"]])
    return f"{opening}." + f" That also takes {effects}." * bool(effects)


def _verb(shift: float | None) -> str:
    return "change" if shift is None else "raise" if shift > 0 else "lower"


def _move(change: dict[str, Any]) -> str:
    """A level may hold an "and" or an "or" of its own, so it is quoted."""
    before, after = (
        change[end] if change["shift"] else f"“{change[end]}”" for end in ("before", "after")
    )
    return f"{change['feature']} from {before} to {after}{change['onward']}"
