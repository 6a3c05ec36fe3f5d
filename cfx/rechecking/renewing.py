"""New advice that stays near to what each person was already told."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from cfx.constraints.declared import Constraints, Narrowed
from cfx.engine.refusals import MostRowsFailed
from cfx.explainer import Explainer, setup_of
from cfx.rechecking.sent import Sent
from cfx.result import Result

NEW_CHANGE_COSTS = 4  # times as much as one that the person was already told to make
PREFERENCE = f"A change that was not in the earlier advice costs {NEW_CHANGE_COSTS} times as much."


def renewed(
    explainer: Explainer,
    sent: Sent,
    lost: np.ndarray,
    options: dict[str, Any],
) -> Result:
    """For the queries at these positions, in their order."""
    queries, targets = sent.undone(sent.firsts[lost]), [sent.targets[i] for i in sent.firsts[lost]]
    constraints = sent.constraints
    limits = setup_of(explainer).pose(queries[:1], targets[:1], constraints).limits
    told: dict[int, set[Hashable]] = defaultdict(set)
    for owner, record in zip(sent.owners.tolist(), sent.records, strict=True):
        told[owner] |= {name for name, *_ in record["was"]} - set(record.get("follows", ()))
        told[owner] |= (
            set(limits.schema.names[-1:]) if "wait" in record and limits.clocks else set()
        )
    alike = defaultdict(list)
    for place, query in enumerate(lost.tolist()):
        alike[frozenset(told[query])].append(place)
    parts = []
    for names, places in alike.items():
        costs = {
            feature.name: NEW_CHANGE_COSTS * cost
            for j, (feature, cost) in enumerate(
                zip(limits.schema.features, limits.costs, strict=True)
            )
            if not names & {feature.name, *feature.columns} and j not in limits.clocks
        }
        # As a narrowing, since the user's own costs would lift cfx's assumptions about a column.
        preferring = Narrowed.of(constraints, Constraints(costs=costs))
        its_targets = [targets[place] for place in places]
        try:
            found = explainer.explain(
                queries.iloc[places], its_targets, constraints=preferring, **options
            )
        except MostRowsFailed as error:  # such as all who have a level that the model has lost
            found = error.result
            if len(found.summary) < len(places):
                raise
        parts.append(found)
    result = Result.joined(parts).select(np.argsort(np.concatenate(list(alike.values()))))
    result.about.update(constraints=constraints.describe())
    result.about["notes"].append(PREFERENCE)
    return result
