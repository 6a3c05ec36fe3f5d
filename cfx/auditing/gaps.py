"""Gaps between groups, with tests corrected for their number.

`measures` has a row for each audited row, blank where it was not measured. Its `weight`, if it has
one, is how many declined rows a searched row stands for, and 0 for the others.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.conditions import Conditions
from cfx.auditing.differences import Side, in_means, in_shares
from cfx.metrics.significance import holm

FALSE_ALARMS = 0.05  # the chance of any false finding in an audit
PART_FOR_GAPS, PART_FOR_SUBGROUPS = 0.8, 0.2  # of that chance
FEWEST_ROWS = 20  # on each side of a comparison
SUBGROUPS = 3  # carried forward for each group
FEWEST_PERMUTATIONS = 10_000
FINEST_P = 0.005  # there are enough permutations for a corrected p to get this low
MEASURES = ("declined", "recourse", "effort")
GAP, NO_GAP, TOO_FEW = "gap", "no clear gap", "too few to tell"
COLUMNS = [
    "by",
    "group",
    "reference",
    "measure",
    "rows",
    "gap",
    "low",
    "high",
    "p",
    "value",
    "reference_value",
]


@dataclass(frozen=True)
class _Comparison:
    names: dict[str, str]
    measure: str
    own: pd.DataFrame  # each side's rows of the measures
    other: pd.DataFrame


def gaps_between(
    groupings: Mapping[str, pd.Categorical], measures: pd.DataFrame, seed: int = 0
) -> pd.DataFrame:
    """Each group against the largest one, in each measure."""
    comparisons, wanted = [], [measure for measure in MEASURES if measure in measures]
    for by, groups in groupings.items():
        rows = {group: measures[groups == group] for group in groups.categories}
        for names in _pairs(by, groups):
            own, other = rows[names["group"]], rows[names["reference"]]
            comparisons += [_Comparison(names, measure, own, other) for measure in wanted]
    return _judged(comparisons, COLUMNS, PART_FOR_GAPS, seed)


def widest_subgroups(
    groupings: Mapping[str, pd.Categorical],
    measures: pd.DataFrame,
    conditions: Conditions,
    seed: int,
) -> pd.DataFrame:
    """Half of the searched rows find where a gap is widest, and only the other half measure it."""
    searched = _weights(measures) > 0
    measures = measures[searched]
    finding = np.random.default_rng(seed).permutation(len(measures)) % 2 == 0
    comparisons = []
    for by, groups in groupings.items():
        for names in _pairs(by, groups):
            sides = [groups[searched] == names[side] for side in ("group", "reference")]
            for measure in ("recourse", "effort"):
                values = measures[measure].to_numpy(float)
                weights = np.array(sides) * (finding & ~np.isnan(values)) * _weights(measures)
                for first, second in _widest(conditions, np.nan_to_num(values), weights):
                    inside = ~finding & (conditions.holds[first] * conditions.holds[second] > 0)
                    where = names | {"where": conditions.words(first, second)}
                    own, other = (measures[side & inside] for side in sides)
                    comparisons.append(_Comparison(where, measure, own, other))
    return _judged(comparisons, ["where", *COLUMNS], PART_FOR_SUBGROUPS, seed)


def _weights(measures: pd.DataFrame) -> np.ndarray:
    return measures["weight"].to_numpy() if "weight" in measures else np.ones(len(measures))


def _pairs(by: str, groups: pd.Categorical) -> Iterator[dict[str, str]]:
    reference = groups.categories[np.bincount(groups.codes).argmax()]
    for group in groups.categories.drop(reference):
        yield {"by": by, "group": group, "reference": reference}


def _widest(
    conditions: Conditions, values: np.ndarray, weights: np.ndarray
) -> list[tuple[int, int]]:
    """Pairs of conditions by the least that their gap could be, no two with one in common.

    `weights` has a row for each side, which is 0 outside it.
    """
    needed = 1.5 * FEWEST_ROWS  # the other half must have enough too
    if (weights > 0).sum(axis=1).min() < needed:
        return []
    counts = np.array([conditions.sums(side > 0) for side in weights])
    enough = counts.min(axis=0) >= needed
    enough[0, 0] = False
    means = [
        conditions.sums(values * side) / np.maximum(conditions.sums(side), 1) for side in weights
    ]
    error = values[weights.any(axis=0)].std() * np.sqrt((1 / np.maximum(counts, 1)).sum(axis=0))
    least = np.where(enough, np.abs(means[0] - means[1]) - 2 * error, 0)
    pairs = list[tuple[int, int]]()
    while len(pairs) < SUBGROUPS and least.max() > 1e-12:
        pair = tuple(map(int, np.unravel_index(least.argmax(), least.shape)))
        pairs.append((pair[0], pair[1]))
        used = [i for i in pair if i]
        least[used] = least[:, used] = 0
    return pairs


def _judged(
    comparisons: list[_Comparison], columns: list[str], part: float, seed: int
) -> pd.DataFrame:
    """`part` is this table's part of the audit's chance of a false finding."""
    obstacles = [_why_untested(comparison) for comparison in comparisons]
    permutations = max(FEWEST_PERMUTATIONS, int(2 * obstacles.count("") / part / FINEST_P))
    rng, records = np.random.default_rng(seed), list[dict[str, Any]]()
    for its, obstacle in zip(comparisons, obstacles, strict=True):
        record = {**its.names, "measure": its.measure, "rows": its.own[its.measure].count()}
        if not obstacle:
            own, other = _side(its.own, its.measure), _side(its.other, its.measure)
            effort = its.measure == "effort"
            found = in_means(own, other, permutations, rng) if effort else in_shares(own, other)
            record |= found._asdict() | {"value": own.mean, "reference_value": other.mean}
        records.append(record)
    table = pd.DataFrame(records, columns=columns)
    table = table.astype(
        dict.fromkeys(("gap", "low", "high", "p", "value", "reference_value"), float)
    )
    tested = table["p"].notna()
    table.loc[tested, "p"] = np.minimum(holm(table.loc[tested, "p"].to_numpy()) / part, 1)
    verdicts = np.where(tested, np.where(table["p"] < FALSE_ALARMS, GAP, NO_GAP), TOO_FEW)
    return table.assign(verdict=verdicts, why_untested=obstacles)


def _side(rows: pd.DataFrame, measure: str) -> Side:
    values = rows[measure].to_numpy(float)
    weights = np.ones(len(rows)) if measure == "declined" else _weights(rows)  # it needs no search
    return Side.of(values[~np.isnan(values)], weights[~np.isnan(values)])


def _why_untested(comparison: _Comparison) -> str:
    """Empty if both sides have enough rows."""
    for rows, where in ((comparison.own, ""), (comparison.other, " in the largest group")):
        if rows[comparison.measure].count() < FEWEST_ROWS:
            return _shortage(rows, comparison.measure) + where
    return ""


def _shortage(rows: pd.DataFrame, measure: str) -> str:
    """The first step, from all rows to those with an answer, that leaves too few."""
    declined = rows["declined"] if "declined" in rows else pd.Series(1.0, rows.index)
    if measure != "declined" and declined.count() and not declined.any():
        return "nobody declined"
    if measure == "effort" and rows["recourse"].count() and not rows["recourse"].any():
        return "nobody with an answer"
    if len(rows) < FEWEST_ROWS:
        return "too few rows"
    if declined.count() < FEWEST_ROWS:
        return "too few that the model could score"
    if declined.sum() < FEWEST_ROWS:
        return "too few declined"
    if np.count_nonzero(_weights(rows)) < FEWEST_ROWS:
        return "too few in the sample"
    if rows["recourse"].count() < FEWEST_ROWS:
        return "too few searches that the model let finish"
    return "too few with an answer"
