"""A request's constraints joined to the server's, so that they can never loosen them."""

from dataclasses import replace
from typing import Any

import numpy as np

from cfx.constraints.declared import Constraints
from cfx.constraints.limits import Limits
from cfx.errors import CfxError
from cfx.service.requests import Tightening
from cfx.table.gaps import in_gaps
from cfx.table.labels import find

ByFeature = dict[int, Any]


def tightened(limits: Limits, asked: Tightening) -> Constraints:
    """`limits` are the server's. A feature that both together leave no room stays as it is."""
    Constraints(**asked.model_dump())  # refuses, say, a reversed range
    own, names, both = limits.constraints, limits.schema.names, _Both(limits, asked)
    by_feature = {
        "ranges": both.ranges(),
        "allowed": both.allowed(),
        "steps": both.steps(),
        "costs": both.costs(),
    }
    up, down = both.one_way("increase_only", -1), both.one_way("decrease_only", 1)
    pinned = both.pinned | set(both.stated("fixed")[1]) | (up & down)
    free = set(np.flatnonzero(limits.free).tolist()) - pinned
    free &= free if asked.changeable is None else set(both.stated("changeable")[1])
    lists = {"changeable": free, "increase_only": up, "decrease_only": down - up}
    options: dict[str, Any] = {
        option: [names[j] for j in sorted(its)] for option, its in lists.items()
    }
    options |= {option: {names[j]: v for j, v in its.items()} for option, its in by_feature.items()}
    # An effect moves with its causes even where nobody may act on it.
    effects = limits.consequences.effects if limits.consequences else []
    still = [f"`{names[j]}` == old(`{names[j]}`)" for j in effects if j in pinned]
    return replace(
        own,
        **options,
        max_changes=min(filter(None, (own.max_changes, asked.max_changes)), default=None),
        rules=[*(own.rules or ()), *asked.rules, *still],
    )


class _Both:
    def __init__(self, limits: Limits, asked: Tightening) -> None:
        self.limits, self.schema, self.asked = limits, limits.schema, asked
        self.low = np.where(np.isnan(limits.low), self.schema.low, limits.low)
        self.high = np.where(np.isnan(limits.high), self.schema.high, limits.high)
        self.pinned: set[int] = set()

    def stated(self, option: str) -> tuple[ByFeature, ByFeature]:
        """The server's and the request's."""

        def by_feature(given: Any) -> ByFeature:
            pairs = given.items() if isinstance(given, dict) else ((n, None) for n in given or ())
            where = f"constraints.{option}"
            found = {self.schema.position(n, where, self.limits.unused): its for n, its in pairs}
            return {j: its for j, its in found.items() if j is not None}

        return by_feature(getattr(self.limits.constraints, option)), by_feature(
            getattr(self.asked, option)
        )

    def one_way(self, option: str, opposite: int) -> set[int]:
        own, more = self.stated(option)
        against = {j for j in more if self.limits.direction[j] == opposite}
        self.pinned |= against
        return {*own, *more} - against

    def ranges(self) -> ByFeature:
        ranges, more = self.stated("ranges")
        for j, (least, most) in more.items():
            self.low[j] = max(self.low[j], -np.inf if least is None else least)
            self.high[j] = min(self.high[j], np.inf if most is None else most)
            bounds, choices = (float(self.low[j]), float(self.high[j])), self.limits.choices.get(j)
            some = np.linspace(*bounds, 2) if choices is None else choices
            if bounds[0] <= bounds[1] and any(self._may_take(j, value) for value in some):
                ranges[j] = bounds
            else:
                self.pinned.add(j)
        return ranges

    def allowed(self) -> ByFeature:
        allowed, more = self.stated("allowed")
        for j, values in more.items():
            name, levels = self.schema.names[j], self.schema.features[j].levels
            codes = [find(v, levels, f"level of {name}:") for v in values] if levels else values
            if any(isinstance(code, str) for code in codes):
                raise CfxError(f"constraints.allowed.{name} must be numbers.")
            if kept := [
                v for v, code in zip(values, codes, strict=True) if self._may_take(j, code)
            ]:
                allowed[j] = kept
            else:
                self.pinned.add(j)
        return allowed

    def _may_take(self, j: int, code: float) -> bool:
        gapped = j in self.limits.gaps and in_gaps(np.array([code], float), self.limits.gaps[j])[0]
        chosen = code in self.limits.choices.get(j, [code])
        return self.low[j] <= code <= self.high[j] and chosen and not gapped

    def steps(self) -> ByFeature:
        steps, more = self.stated("steps")
        for j, step in more.items():
            if j in steps and not np.isclose(step / steps[j], max(round(step / steps[j]), 1)):
                raise CfxError(
                    f"constraints.steps.{self.schema.names[j]} must be a multiple of {steps[j]}."
                )
        return steps | more

    def costs(self) -> ByFeature:
        costs, more = self.stated("costs")
        return costs | {j: max(cost, costs.get(j, 0)) for j, cost in more.items()}
