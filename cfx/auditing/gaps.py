"""Differences between groups, with intervals and with tests corrected for their number."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cfx.auditing.conditions import Conditions
from cfx.metrics.significance import holm

FALSE_ALARMS = 0.05  # the chance of any false finding in one table
FEWEST_ROWS = 20  # on each side of a comparison
SUBGROUPS = 3  # carried forward for each group
GAP, NO_GAP, TOO_FEW = "gap", "no clear gap", "too few to tell"
COLUMNS = ["by", "group", "reference", "measure", "rows", "gap", "low", "high", "p"]


def gaps_between(groupings: Mapping[str, pd.Categorical], measures: pd.DataFrame) -> pd.DataFrame:
    """Each group against the largest one, in each measure. A blank is a row not measured."""
    rows = []
    for names, own, other in _pairs(groupings):
        for measure, values in measures.items():
            compare = _means if measure == "effort" else _shares
            sides = (values[side].dropna().to_numpy(float) for side in (own, other))
            rows.append({**names, "measure": measure, **compare(*sides)})
    return _judged(pd.DataFrame(rows, columns=COLUMNS))


def widest_subgroups(
    groupings: Mapping[str, pd.Categorical],
    measures: pd.DataFrame,
    conditions: Conditions,
    seed: int,
) -> pd.DataFrame:
    """Half of the searched rows find where a gap is widest, and only the other half measure it."""
    searched = measures["recourse"].notna().to_numpy()
    measures = measures[searched]
    finding = np.random.default_rng(seed).permutation(len(measures)) % 2 == 0
    rows = []
    for names, own, other in _pairs(groupings):
        for measure, compare in (("recourse", _shares), ("effort", _means)):
            values = measures[measure].to_numpy(float)
            known = ~np.isnan(values)
            sides = own[searched] & known, other[searched] & known
            for first, second in _widest(conditions, np.nan_to_num(values), sides, finding):
                inside = ~finding & (conditions.holds[first] * conditions.holds[second] > 0)
                found = compare(*(values[side & inside] for side in sides))
                where = conditions.words(first, second)
                rows.append({**names, "where": where, "measure": measure, **found})
    return _judged(pd.DataFrame(rows, columns=["where", *COLUMNS]))


def _pairs(groupings: Mapping[str, pd.Categorical]) -> Iterator[tuple[dict[str, str], Any, Any]]:
    for by, groups in groupings.items():
        reference = groups.categories[np.bincount(groups.codes).argmax()]
        for group in groups.categories.drop(reference):
            yield (
                {"by": by, "group": group, "reference": reference},
                groups == group,
                groups == reference,
            )


def _widest(
    conditions: Conditions,
    values: np.ndarray,
    sides: tuple[np.ndarray, np.ndarray],
    finding: np.ndarray,
) -> list[tuple[int, int]]:
    """Pairs of conditions by the least that their gap could be, no two with one in common."""
    counts = np.array([conditions.sums(side & finding) for side in sides])
    enough = counts.min(axis=0) >= 1.5 * FEWEST_ROWS  # the other half must have enough too
    enough[0, 0] = False
    if not enough.any():
        return []
    counts = np.maximum(counts, 1)
    means = np.array([conditions.sums(values * (side & finding)) for side in sides]) / counts
    error = values[(sides[0] | sides[1]) & finding].std() * np.sqrt((1 / counts).sum(axis=0))
    least = np.where(enough, np.abs(means[0] - means[1]) - 2 * error, 0)
    pairs = list[tuple[int, int]]()
    while len(pairs) < SUBGROUPS and least.max() > 1e-12:
        pair = tuple(map(int, np.unravel_index(least.argmax(), least.shape)))
        pairs.append((pair[0], pair[1]))
        used = [i for i in pair if i]
        least[used] = least[:, used] = 0
    return pairs


def _shares(own: np.ndarray, other: np.ndarray) -> dict[str, float]:
    """Fisher's test, and Newcombe's interval from each side's Wilson interval."""
    if min(len(own), len(other)) < FEWEST_ROWS:
        return {"rows": len(own)}
    table = [[int(side.sum()), int(len(side) - side.sum())] for side in (own, other)]
    (low, high), (other_low, other_high) = (
        stats.binomtest(yes, yes + no).proportion_ci(1 - FALSE_ALARMS, "wilson")
        for yes, no in table
    )
    share, other_share = own.mean(), other.mean()
    return {
        "rows": len(own),
        "gap": share - other_share,
        "low": share - other_share - np.hypot(share - low, other_high - other_share),
        "high": share - other_share + np.hypot(high - share, other_share - other_low),
        "p": stats.fisher_exact(table).pvalue,
    }


def _means(own: np.ndarray, other: np.ndarray) -> dict[str, float]:
    """Welch's test and interval."""
    if min(len(own), len(other)) < FEWEST_ROWS:
        return {"rows": len(own)}
    gap = own.mean() - other.mean()
    if max(np.ptp(own), np.ptp(other)) < 1e-12:  # without spread there is nothing to test
        return {"rows": len(own), "gap": gap, "low": gap, "high": gap, "p": float(abs(gap) < 1e-12)}
    spreads = np.array([side.var(ddof=1) / len(side) for side in (own, other)])
    freedom = spreads.sum() ** 2 / (spreads**2 / [len(own) - 1, len(other) - 1]).sum()
    error = np.sqrt(spreads.sum())
    low, high = stats.t.interval(1 - FALSE_ALARMS, freedom, gap, error)
    return {
        "rows": len(own),
        "gap": gap,
        "low": low,
        "high": high,
        "p": 2 * stats.t.sf(abs(gap) / error, freedom),
    }


def _judged(table: pd.DataFrame) -> pd.DataFrame:
    table = table.astype(dict.fromkeys(("gap", "low", "high", "p"), float))
    tested = table["p"].notna()
    table.loc[tested, "p"] = holm(table.loc[tested, "p"].to_numpy())
    verdicts = np.where(tested, np.where(table["p"] < FALSE_ALARMS, GAP, NO_GAP), TOO_FEW)
    return table.assign(verdict=verdicts)
