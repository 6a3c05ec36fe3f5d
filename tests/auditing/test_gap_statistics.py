"""The rates that the manual states, by seeded simulation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cfx.auditing.conditions import Conditions
from cfx.auditing.differences import Side, in_means, in_shares
from cfx.auditing.gaps import gaps_between, widest_subgroups
from cfx.auditing.sampling import evened, sample_by_group

# How to draw efforts, and their mean.
SHAPES = {
    "two values": (lambda rng, n: 1.0 + (rng.random(n) < 0.06), 1.06),
    "lognormal": (lambda rng, n: rng.lognormal(size=n), np.exp(0.5)),
    "ties": (lambda rng, n: rng.choice([0.1, 0.2, 1, 3], n, p=[0.7, 0.2, 0.08, 0.02]), 0.25),
}


def side(values):
    return Side.of(np.asarray(values, float), np.ones(len(values)))


def grouped(*sizes):
    return pd.Categorical(np.repeat(np.arange(len(sizes)), sizes))


def has_gap(*tables):
    return any((table["verdict"] == "gap").any() for table in tables)


def at_most_5_percent(alarms):
    return stats.binomtest(int(sum(alarms)), len(alarms), 0.05, "greater").pvalue > 0.01


@pytest.mark.parametrize(("rows", "least_covered"), [(20, 0.85), (100, 0.91)])
@pytest.mark.parametrize("shape", SHAPES)
def test_effort_keeps_its_level_and_its_interval_agrees_and_covers(shape, rows, least_covered):
    (draw, mean), rng = SHAPES[shape], np.random.default_rng(0)
    alarms, covered = [], []
    for _ in range(200):
        own, other = draw(rng, rows), side(draw(rng, 200))
        alike, doubled = (in_means(side(k * own), other, 900, rng) for k in (1, 2))
        assert all((its.p < 0.05) == (its.low > 0 or its.high < 0) for its in (alike, doubled))
        alarms.append(alike.p < 0.05)
        covered.append(doubled.low <= mean <= doubled.high)
    assert at_most_5_percent(alarms) and np.mean(covered) > least_covered


def test_a_wider_spread_alone_is_no_gap():
    rng = np.random.default_rng(0)
    pairs = ((side(rng.normal(0, 4, 20)), side(rng.normal(0, 1, 200))) for _ in range(600))
    assert at_most_5_percent([in_means(*pair, 400, rng).p < 0.05 for pair in pairs])


def test_the_permutation_p_matches_a_count_of_every_split():
    own, other = [2, 2, 2, 2, 1, 1], [1, 1, 1, 1, 1, 1, 1, 2]
    sums = np.array([sum(split) for split in combinations(own + other, len(own))])
    found = in_means(side(own), side(other), 250_000, np.random.default_rng(0))
    assert found.p == pytest.approx(2 * (sums >= sum(own)).mean(), abs=0.005)


def test_shares_match_newcombes_worked_example():
    found = in_shares(side(np.arange(70) < 56), side(np.arange(80) < 48))
    assert found[:3] == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
    assert found.p == stats.fisher_exact([[56, 14], [48, 32]]).pvalue


def test_rounding_noise_is_no_gap():
    found = in_means(side([0.1 + 0.2] * 50), side([0.3] * 50), 900, np.random.default_rng(0))
    assert found == (0, 0, 0, 1)


def test_a_real_gap_survives_the_correction_over_many_groups():
    rng, groups = np.random.default_rng(0), grouped(200, *[20] * 49)
    effort = 1.0 + (rng.random(len(groups)) < np.where(groups == 7, 0.8, 0.06))
    measures = pd.DataFrame({"recourse": 1.0, "effort": effort})
    gaps = gaps_between({"g": groups}, measures)
    assert gaps.loc[gaps["verdict"] == "gap", "group"].tolist() == [7]
    pd.testing.assert_frame_equal(gaps, gaps_between({"g": groups}, measures))


def test_a_whole_audit_of_a_sample_by_group_keeps_its_level():
    """Age decides effort and recourse, and is alike in both sexes, so they have no gap."""
    rng, alarms = np.random.default_rng(0), []
    old = np.concatenate([np.arange(n) < n // 10 for n in (2000, 600)])
    sexes = {"sex": grouped(2000, 600)}
    cells = pd.Categorical(2 * sexes["sex"].codes + old)
    for seed in range(60):
        weight = sample_by_group(np.ones(len(old), bool), [cells], 500, seed)
        found = rng.random(len(old)) < np.where(old, 0.6, 0.9)
        effort = np.where(found, rng.lognormal(old * 1.0), np.nan)
        measures = pd.DataFrame({"recourse": found * 1.0, "effort": effort})
        measures = measures.where(pd.Series(weight > 0), axis=0).assign(weight=weight)
        holds = np.vstack([np.ones(500), rng.random((6, 500)) < 0.7])
        subgroups = widest_subgroups(sexes, measures, Conditions(list("abcdefg"), holds), seed)
        alarms.append(has_gap(gaps_between(sexes, measures, seed), subgroups))
    assert at_most_5_percent(alarms)


def test_a_gap_that_only_a_subgroup_has_is_located():
    rng = np.random.default_rng(0)
    group, holds = rng.random(2000) < 0.4, np.vstack([np.ones(2000), rng.random((3, 2000)) < 0.4])
    measures = pd.DataFrame({"recourse": 1.0, "effort": rng.normal(size=2000) + group * holds[2]})
    conditions = Conditions(["anyone", "old", "renting", "tall"], holds)
    first = widest_subgroups({"g": pd.Categorical(group)}, measures, conditions, 0).iloc[0]
    assert "renting" in first["where"] and first["verdict"] == "gap"
    assert first["low"] < 1 < first["high"]


def test_small_groups_are_drawn_in_full_and_the_others_share_the_rest():
    groups = grouped(5000, 1000, 40)
    weights = sample_by_group(np.ones(len(groups), bool), [groups], 500, 0)
    assert np.bincount(groups.codes, weights > 0).tolist() == [230, 230, 40]
    assert np.bincount(groups.codes, weights) == pytest.approx([5000, 1000, 40])


@pytest.mark.parametrize("size", [3, 30])  # fewer and more rows than groups
def test_every_row_counts_once_on_average(size):
    groups, among = grouped(100, 30, 10, 5, 3, 2), np.arange(150) > 0
    drawn = np.array([sample_by_group(among, [groups], size, seed) for seed in range(1000)])
    assert ((drawn > 0).sum(axis=1) == size).all() and not drawn[:, 0].any()
    totals = np.bincount(groups.codes, drawn.mean(axis=0))
    assert totals == pytest.approx([99, 30, 10, 5, 3, 2], rel=0.1)


def test_an_evened_sample_has_the_groups_in_their_true_shares():
    weights = np.repeat([10.0, 1.0], 5000)
    assert (weights[evened(weights, 0)] == 1).mean() == pytest.approx(1 / 11, abs=0.01)
