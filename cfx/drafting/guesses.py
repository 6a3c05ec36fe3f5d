"""A guess for each feature. Some are bolder than cfx's assumptions, since a person checks them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from cfx.meaning.flags import one_hot_blocks
from cfx.meaning.orders import evident_order
from cfx.meaning.personal import AGE, kind_by_name
from cfx.meaning.timing import MONTHS_IN, SERVED, SINCE, USUAL_UNIT, unit_of
from cfx.problem.training import Training
from cfx.table.labels import words_of
from cfx.table.schema import Schema

PAST = re.compile(
    r"\b(ever|past|prior|previous|prev|late|defaults?|defaulted|claims|accidents|taken|sick)\b"
    r"|\blast (\d+ ?)?(year|month|week|quarter)|companies worked|absence"
    r"|history|delinq|delq|derog|bankrupt|\binq|enquir|pub rec"
)
SENSITIVE = re.compile(r"\bunion\b|politic|veteran|orientation")
TOTAL = re.compile(r"\b(total|lifetime|cumulative)\b")
PRODUCT = re.compile(r"([\d.]+) \* (.+) <= (.+) <= ([\d.]+) \* .+")  # as a relation writes one
OTHERS_SCORE = re.compile(r"\b(score|rating|fico|grade)\b|risk ?estimate")


@dataclass
class Guesses:
    """By feature position. Each text says why."""

    fixed: dict[int, str] = field(default_factory=dict)
    ways: dict[int, tuple[int, str]] = field(default_factory=dict)  # 1 for up, -1 for down
    clocks: dict[int, float] = field(default_factory=dict)  # how far each moves in a month
    codes: dict[int, tuple[float, ...]] = field(default_factory=dict)
    orders: dict[int, list[int]] = field(default_factory=dict)
    one_hot: list[list[int]] = field(default_factory=list)
    formulas: dict[int, str] = field(default_factory=dict)
    relations: list[str] = field(default_factory=list)


def guess(training: Training, heading: tuple[int, int] | None) -> Guesses:
    """`heading` is that of the goal, if all queries have the same."""
    schema, assumed = training.schema, training.assumptions()
    guesses = Guesses(codes={j: its.values for j, its in assumed.codes.items()})
    guesses.one_hot = one_hot_blocks(schema, training.rows)
    guesses.relations = training.relations(sensible=True)
    guesses.formulas = dict(_totals(training.schema, guesses.relations))
    personal = {j: trait.kind for trait in assumed.traits for j in trait.features}
    for j, feature in enumerate(schema.features):
        words = words_of(feature.name)
        is_amount = not feature.levels and feature.high > 1
        if order := evident_order(feature):
            guesses.orders[j] = order
        if j in personal:
            guesses.fixed[j] = personal[j]
        elif j in guesses.formulas:
            continue
        elif is_amount and (SERVED.search(words) or SINCE.search(words)):
            guesses.clocks[j] = _rate(feature.name)
        elif feature.levels and SERVED.search(words):
            guesses.fixed[j] = "time served, in bands that no clock can move"
        elif SENSITIVE.search(words):
            guesses.fixed[j] = "by its name, a private matter"
        elif PAST.search(words):
            guesses.fixed[j] = "by its name, the past"
        elif OTHERS_SCORE.search(words):
            guesses.fixed[j] = "by its name, someone else's score"
        elif j in assumed.rising:
            guesses.ways[j] = 1, "it cannot be undone"
        elif heading and (way := heading[1] * assumed.trends[heading[0], j]):
            guesses.ways[j] = way, "the model's overall trend"
    for j in personal if guesses.clocks else ():  # whoever waits grows older
        feature = schema.features[j]
        is_age = kind_by_name(feature.name) == AGE and re.search(r"\bage\b", words_of(feature.name))
        if is_age and not feature.levels and feature.high > MONTHS_IN["year"]:
            guesses.clocks[j] = _rate(feature.name)
            del guesses.fixed[j]
    return guesses


def _totals(schema: Schema, relations: list[str]) -> Iterator[tuple[int, str]]:
    """A column named as a total, which stays near the product of two others, follows from them."""
    names = list(map(str, schema.names))
    for found in filter(None, map(PRODUCT.fullmatch, relations)):
        least, product, total, most = found.groups()
        if float(least) <= 1 <= float(most) and TOTAL.search(words_of(total)):
            yield names.index(total.strip("`")), f"{total} = {product}"


def _rate(name: object) -> float:
    return 1 / MONTHS_IN[unit_of(name) or USUAL_UNIT]
