"""A request's constraints joined to the server's, so that they can never loosen them."""

from dataclasses import replace
from typing import Any

import numpy as np

from cfx.constraints.declared import Constraints
from cfx.constraints.limits import Limits
from cfx.errors import CfxError
from cfx.service.requests import Tightening
from cfx.table.labels import find


def tightened(limits: Limits, asked: Tightening) -> Constraints:
    """`limits` are the server's. A feature that both together leave no room is fixed."""
    own, schema = limits.constraints, limits.schema
    Constraints(**asked.model_dump())  # refuses, say, a reversed range

    def each(option: str, stated: Any) -> dict[int, Any]:
        pairs = (
            stated.items() if isinstance(stated, dict) else ((name, None) for name in stated or ())
        )
        found = {
            schema.position(name, f"constraints.{option}", limits.unused): its
            for name, its in pairs
        }
        return {j: its for j, its in found.items() if j is not None}

    def both(option: str) -> tuple[dict[int, Any], dict[int, Any]]:
        return each(option, getattr(own, option)), each(option, getattr(asked, option))

    free = limits.free.copy()
    if asked.changeable is not None:
        free &= np.isin(np.arange(len(schema)), list(each("changeable", asked.changeable)))
    up, down = (
        {j for side in both(name) for j in side} for name in ("increase_only", "decrease_only")
    )
    free[list(up & down)] = False
    low = np.where(np.isnan(limits.low), schema.low, limits.low)
    high = np.where(np.isnan(limits.high), schema.high, limits.high)
    ranges, more = both("ranges")
    for j, (least, most) in more.items():
        low[j], high[j] = (
            max(low[j], low[j] if least is None else least),
            min(high[j], high[j] if most is None else most),
        )
        free[j] &= low[j] <= high[j]
        ranges |= {j: (float(low[j]), float(high[j]))} if free[j] else {}
    allowed, more = both("allowed")
    for j, values in more.items():
        levels = schema.features[j].levels
        codes = (
            [find(v, levels, f"level of {schema.names[j]}:") for v in values] if levels else values
        )
        kept = [
            value for value, code in zip(values, codes, strict=True)
            if isinstance(code, str)
            or (low[j] <= code <= high[j] and (j not in allowed or code in limits.choices[j]))
        ]  # fmt: skip
        free[j] &= bool(kept)
        allowed |= {j: kept} if kept else {}
    steps, more = both("steps")
    for j, step in more.items():
        if j in steps and not np.isclose(step / steps[j], max(round(step / steps[j]), 1)):
            raise CfxError(f"constraints.steps.{schema.names[j]} must be a multiple of {steps[j]}.")
    locked = {j for side in both("fixed") for j in side}
    free[list(locked)] = False
    costs = both("costs")
    by_feature: dict[str, Any] = {
        "ranges": ranges,
        "allowed": allowed,
        "steps": steps | more,
        "costs": costs[0] | costs[1],
    }
    lists: dict[str, Any] = {
        "fixed": locked,
        "changeable": np.flatnonzero(free),
        "increase_only": up - down,
        "decrease_only": down - up,
    }
    named: dict[str, Any] = {
        option: [schema.names[j] for j in sorted(its)] for option, its in lists.items()
    }
    named |= {
        option: {schema.names[j]: v for j, v in its.items()} for option, its in by_feature.items()
    }
    return replace(
        own,
        **named,
        max_changes=min(filter(None, (own.max_changes, asked.max_changes)), default=None),
        rules=[*(own.rules or ()), *asked.rules],
    )
