"""Narrows what the user stated by those of cfx's assumptions that the user has not overridden."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cfx.constraints.expressions import Fact, Rule
from cfx.constraints.stated import Stated
from cfx.meaning.assumptions import Assumptions
from cfx.meaning.codes import Codes, amounts_ends

SAY_HOW = ("increase_only", "decrease_only", "ranges", "allowed", "clocks")
SAY_THAT = ("changeable", "steps", "costs")


def assume(
    stated: Stated, everything: Assumptions, rules: Sequence[Rule], effects: Sequence[int]
) -> Assumptions:
    """Gives the assumptions that it has applied. The `effects` follow from other features."""
    assumed, schema = not_overridden(stated, everything, rules, effects), stated.schema
    stated.free[assumed.personal] = False
    low, high = amounts_ends(assumed.codes, len(schema))
    stated.ends = np.maximum(schema.low, low), np.minimum(schema.high, high)
    stated.floor = np.maximum(stated.floor, np.where(np.isnan(stated.low), low, -np.inf))
    stated.ceiling = np.minimum(stated.ceiling, np.where(np.isnan(stated.high), high, np.inf))
    stated.direction[list(assumed.rising)] = 1
    stated.orders.update({j: order for j, order in assumed.rising.items() if order})
    for j, unknown in assumed.unknowns.items():
        levels = stated.choices.get(j, np.arange(schema.high[j] + 1))
        stated.choices[j] = np.setdiff1d(levels, unknown)
    return assumed


def not_overridden(
    stated: Stated, assumed: Assumptions, rules: Sequence[Rule] = (), effects: Sequence[int] = ()
) -> Assumptions:
    """To say that a column may change lets it. To say how lifts its trend and its order too."""
    own = [str(text) for text in stated.constraints.rules or ()]  # a request's override nothing
    directed = {j for option in SAY_HOW for j in stated.named(option)} | set(effects)
    directed.update(j for rule in rules if rule.text in own for j in _subjects(rule))
    allowed = directed | {j for option in SAY_THAT for j in stated.named(option)}
    fixed = set(np.flatnonzero(~stated.free).tolist())
    traits = [
        its
        for its in assumed.traits
        if not allowed & set(its.features) and not fixed >= set(its.features)
    ]
    settled = directed | fixed | {j for trait in traits for j in trait.features}
    ordered = settled | set(stated.named("order"))
    return replace(
        assumed,
        traits=traits,
        codes={
            j: its
            for j, its in assumed.codes.items()
            if _are_still_codes(stated, j, its) and j not in stated.clocks
        },
        trends=assumed.trends * [j not in settled for j in range(len(stated.schema))],
        rising={j: its for j, its in assumed.rising.items() if j not in ordered},
        unknowns={j: its for j, its in assumed.unknowns.items() if j not in settled},
    )


def codes_held(
    stated: Stated, codes: Mapping[int, Codes], matrix: np.ndarray, queries: pd.DataFrame
) -> np.ndarray:
    """For each query and feature, whether the cell is a code: one of these, or a stated one."""
    held = np.zeros(matrix.shape, bool)
    for j, its in codes.items():
        held[:, j] = its.among(matrix[:, j]) & _are_still_codes(stated, j, its)
    for j, _ in stated.each("special_codes", categorical=False):
        held[:, j] = np.isnan(matrix[:, j]) & queries[stated.schema.names[j]].notna()
    return held


def _are_still_codes(stated: Stated, j: int, codes: Codes) -> bool:
    """False where the user has said what the feature's codes are, or that it may take one."""
    values = np.array(codes.values)
    taken = (stated.low[j] <= values) & (values < codes.low)
    taken |= (values <= stated.high[j]) & (values > codes.high)
    taken |= np.isin(values, stated.listed.get(j, ()))
    return not taken.any() and j not in stated.named("special_codes")


def _subjects(rule: Rule) -> list[int]:
    """The features whose own move a rule is about: its only one, or any beside its `old` value."""
    olds = {node.place for node in rule.tree.walk() if isinstance(node, Fact)}
    return [j for j in rule.features if j in olds or len(rule.features) == 1]
