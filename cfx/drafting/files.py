"""The text of the two files. Users' names are quoted, so that they stay text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cfx.constraints.declared import USUAL_MAX_WAIT
from cfx.drafting.guesses import Guesses
from cfx.files.values import json_value
from cfx.meaning.flags import is_flag
from cfx.meaning.timing import unit_of
from cfx.table.labels import spoken, words_of
from cfx.table.schema import Schema

COMMENT_AT = 34  # the column at which remarks start
MOST_LEVELS_LISTED = 30
FLAG_WORDS = {"0": "no", "1": "yes"}
OPENING = """\
# cfx's guesses about {table}. Correct them: a line that starts with # is switched off.
# "Moves in" is the share of {answers} answers of default advice that change a feature.
defaults: [none, _self_]"""


def constraints_text(
    table: str, schema: Schema, guesses: Guesses, shares: np.ndarray, answers: int
) -> str:
    names = [_option(str(name)) for name in schema.names]

    def section(option: str, meaning: str, lines: Iterable[str]) -> list[str]:
        return ["", f"# {meaning}", f"{option}:", *lines]

    def pairs(values: Mapping[int, Any]) -> list[str]:
        return [f"  - [{names[j]}, {_option(its)}]" for j, its in values.items()]

    def one_way(sign: int) -> list[str]:
        return [
            _line(f"  - {names[j]}", why) for j, (way, why) in guesses.ways.items() if way == sign
        ]

    every = [
        _line(
            f"  {'' if j in guesses.fixed else '# '}- {names[j]}",
            f"moves in {shares[j]:.0%}; {_guess(guesses, j)}",
        )
        for j in np.argsort(-shares, kind="stable").tolist()
    ]
    orders = {j: [schema.features[j].levels[c] for c in its] for j, its in guesses.orders.items()}
    blocks = [f"  - [{', '.join(names[j] for j in block)}]" for block in guesses.one_hot]
    lines = [
        OPENING.format(table=_quoted(table), answers=answers),
        *section(
            "fixed",
            "Every feature. Switch on what nobody can change, such as the past.",
            every,
        ),
        *section("increase_only", "These only rise. A category needs an order.", one_way(1)),
        *section("decrease_only", "These only fall.", one_way(-1)),
        *section(
            "clocks",
            "Time moves these, together: [column, how far it moves in a month].\n"
            "# They move in no other way, so take out one that an action may set back to 0.",
            pairs(guesses.clocks),
        ),
        _line(f"# max_wait: {USUAL_MAX_WAIT}", "the longest wait, in months"),
        *section(
            "special_codes", "Values that are no amounts: [column, [codes]].", pairs(guesses.codes)
        ),
        *section("order", "Levels, lowest first: [column, [levels]].", pairs(orders)),
        *section("one_hot", "Columns that encode one category.", blocks),
        *section(
            "formulas",
            'Columns that are worked out from others, as in "ratio = debt / income".',
            [f"  - {_option(its)}" for its in guesses.formulas.values()]
            + [f"  # The training rows keep {_quoted(its)}." for its in guesses.relations],
        ),
        "",
        "# Default advice also keeps cfx's assumptions. To let a personal column change, or a",
        "# number go against its trend, give it a range, as in `ranges: [[age, [18, 80]]]`.",
    ]
    return "\n".join(lines) + "\n"


def _guess(guesses: Guesses, j: int) -> str:
    way = guesses.ways.get(j, (0,))[0]
    said = [
        f"fixed ({guesses.fixed[j]})"
        if j in guesses.fixed
        else "a clock"
        if j in guesses.clocks
        else "follows from others"
        if j in guesses.formulas
        else {1: "only rises", -1: "only falls", 0: "free"}[way],
        *["has codes"] * (j in guesses.codes),
        *["has an order"] * (j in guesses.orders),
    ]
    return ", ".join(said)


def labels_text(schema: Schema, classes: Sequence[Any], known: Mapping[str, Any]) -> str:
    """`known` are the labels so far, as `read_labels` gives them."""
    lines = [
        "# Your readers' words, for sentences and reports. Change what stands after each colon.",
        "# A number may have a unit, as in `unit: months`.",
        "features:",
        *(line for j in range(len(schema)) for line in _feature(schema, j, known)),
    ]
    names = known.get("classes", {})
    lines += ["classes:"] * bool(classes)
    lines += [f"  {_quoted(its)}: {_quoted(names.get(its, its))}" for its in map(spoken, classes)]
    return "\n".join(lines) + "\n"


def _feature(schema: Schema, j: int, known: Mapping[str, Any]) -> Iterator[str]:
    name, levels = schema.names[j], schema.features[j].levels
    is_a_flag = is_flag(schema, j) and schema.dtypes[name].kind in "iuf"
    entry, words = known.get("features", {}).get(str(name), {}), words_of(name)
    yield f"  {_quoted(name)}:"
    label = entry.get("label") or (words if str(name).isascii() and words else name)
    yield f"    label: {_quoted(label)}"
    if unit := entry.get("unit") or (not levels and unit_of(name) and f"{unit_of(name)}s"):
        yield f"    {'' if 'unit' in entry else '# '}unit: {_quoted(unit)}"
    own = {its: its for its in map(spoken, levels if len(levels) <= MOST_LEVELS_LISTED else ())}
    if worded := (FLAG_WORDS if is_a_flag else own) | entry.get("levels", {}):
        yield "    levels:"
        yield from (f"      {_quoted(level)}: {_quoted(text)}" for level, text in worded.items())


def _line(text: str, remark: str) -> str:
    return f"{text:<{COMMENT_AT}}  # {remark}"


def _quoted(text: Any) -> str:
    """JSON's strings are YAML's too, once the characters that YAML will not read are escaped."""
    quoted = json.dumps(str(text), ensure_ascii=False)
    return re.sub(
        "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda its: f"\\u{ord(its[0]):04x}", quoted
    )


def _option(value: Any) -> str:
    """For Hydra's YAML, in which ${ would start an interpolation."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_option, value))}]"
    value = json_value(value)
    if isinstance(value, str):
        return _quoted(re.sub(r"(\\*)\$\{", r"\1\1\\${", value))
    return json.dumps(value) if isinstance(value, bool) else spoken(value)
